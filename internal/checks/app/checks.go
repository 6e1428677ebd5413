package app

import (
	"context"

	"k8sdiag/internal/checks/autoscaler"
	"k8sdiag/internal/checks/change"
	"k8sdiag/internal/checks/deletion"
	"k8sdiag/internal/checks/impact"
	"k8sdiag/internal/checks/node"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/checks/quota"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/checks/webhook"
	"k8sdiag/internal/checks/workload"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// check answers for one object. Its first finding is healthy if nothing is wrong.
type check func(context.Context, *kube.Snapshot, kube.Ref, report.Options) report.Report

// checks has the checks of each kind, in order. Any other kind owns pods, and gets ownerChecks.
var checks = map[kube.Kind][]check{
	kube.KindIngress:            {service.Ingress},
	kube.KindService:            {service.Service},
	kube.KindClaim:              {scheduling.Claim},
	kube.KindAutoscaler:         {autoscaler.Autoscaler},
	kube.KindVolume:             {},
	kube.KindQuota:              {quota.Quota},
	kube.KindNamespace:          {},
	kube.KindValidatingWebhooks: {webhook.Configuration},
	kube.KindMutatingWebhooks:   {webhook.Configuration},
	kube.KindPod:                {checkPod},
	kube.KindNode:               {checkNode},
}

var ownerChecks = []check{workload.Workload, service.Addresses, quota.Unreachable}

func ownsPods(kind kube.Kind) bool {
	_, listed := checks[kind]
	return !listed
}

func checksOf(s *kube.Snapshot, ref kube.Ref) (list []check) {
	if deletion.Begun(s, ref) {
		list = append(list, deletion.Stuck)
	}
	if ownsPods(ref.Kind) {
		return append(list, ownerChecks...)
	}
	return append(list, checks[ref.Kind]...)
}

func checkPod(ctx context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	return impact.With(change.With(probes.Probes))(ctx, s, s.Pod(ref.Namespace, ref.Name), o)
}

func checkNode(ctx context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	return node.Node(ctx, s, s.Node(ref.Name), o)
}

package scheduling

import (
	"strings"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Kinds of culprit. A ScaleUp is named by the detail of its failure, or by the label that no group has.
const (
	KindScaleUp  kube.Kind = "ScaleUp"
	KindNodePool kube.Kind = "NodePool"
)

const (
	detailMaxSize        report.Detail = "max-size"
	detailPoolLimit      report.Detail = "pool-limit"
	detailClusterLimit   report.Detail = "cluster-limit"
	detailCloudQuota     report.Detail = "cloud-quota"
	detailStockOut       report.Detail = "stock-out"
	detailSubnetFull     report.Detail = "subnet-full"
	detailScaleUpFailed  report.Detail = "scale-up-failed"
	detailNodeLate       report.Detail = "node-late"
	detailPoolNotReady   report.Detail = "pool-not-ready"
	detailNoInstanceType report.Detail = "no-instance-type"
	detailNoGroup        report.Detail = "no-matching-group"
)

// refusal is why an adder adds no node.
type refusal struct {
	detail report.Detail
	// because is a clause that holds for every pod with this refusal.
	because string
	fix     report.Fix
	culprit report.Culprit
	// chosen is set if the adder had picked a group for the pod, which shows that the pod's spec can be met.
	chosen bool
	// overLabel is set if a label that the pod requires is why no group suits it.
	overLabel bool
	inferred  bool
}

// refuse makes a refusal under which all its pods are grouped.
func refuse(detail report.Detail, because, fix string, commands ...string) *refusal {
	return &refusal{detail: detail, because: because, fix: report.Advice(fix, commands...), culprit: report.Culprit{Kind: KindScaleUp, Name: string(detail)}}
}

// refuseOne makes a refusal that rests on the pod's own demands, and so has no culprit.
func refuseOne(detail report.Detail, because, fix string, commands ...string) *refusal {
	return &refusal{detail: detail, because: because, fix: report.Advice(fix, commands...)}
}

// cloudErrors knows the errors of AWS, Google Cloud and Azure, in lower case. The first match counts,
// since a lack of quota or of addresses often comes wrapped in words about capacity.
var cloudErrors = []struct {
	detail       report.Detail
	phrases      []string
	because, fix string
}{
	{
		detailCloudQuota, []string{"quota", "vcpulimitexceeded", "instancelimitexceeded", "maxspotinstancecountexceeded", "vcpu limit", "reached the limit on"},
		"a quota of the cloud account is used up",
		"Raise the cloud quota that ran out, or free some of it; the cloud's quota page shows which is at its limit.",
	},
	{
		detailSubnetFull, []string{"ip space exhausted", "ip_space_exhausted", "insufficientfreeaddresses", "enough free addresses", "subnetisfull"},
		"the nodes' subnet has no IP addresses left",
		"Give the nodes another subnet or address range, or free addresses in this one.",
	},
	{
		detailStockOut, []string{
			"out of resources", "outofresource", "resource_pool_exhausted", "stockout", "insufficientinstancecapacity", "unfulfillablecapacity",
			"insufficient capacity", "capacity is unavailable", "allocationfailed", "skunotavailable", "overconstrained",
		},
		"the cloud is out of capacity for such machines",
		"Offer more machine types or zones, or on-demand beside spot, so that the cloud has capacity for one of them. Until then it is tried again and again.",
	},
}

// cloudRefusal reads the cloud's error in a message. It is nil for one that is not known.
func cloudRefusal(message string) *refusal {
	message = strings.ToLower(message)
	for _, known := range cloudErrors {
		if inspect.MentionsAny(message, known.phrases...) {
			return refuse(known.detail, known.because, known.fix)
		}
	}
	return nil
}

// launchRefusal explains a machine that was asked for, and failed.
func (t *trial) launchRefusal(who string, failure *kube.Event) *refusal {
	f := cloudRefusal(failure.Message)
	switch {
	case failure.Reason == "NodeClassNotReady":
		f = t.poolNotReady("")
	case failure.Reason == "ScaleUpTimedOut":
		f = refuse(detailNodeLate, "the machines that it asked for did not join the cluster in time", joinAdvice, t.adderStatus(who)...)
	case f == nil:
		f = refuse(detailScaleUpFailed, "the cloud failed to make one", "Mend the error that the cloud gives for the new machine; its activity log has all of it.", t.adderStatus(who)...)
	}
	f.chosen = true
	return f
}

const joinAdvice = "Find out why the new machine does not join: the cloud's activity log says whether it was made, and its boot log whether its kubelet reached the API server."

func (t *trial) nodeIsLate(who string, asked time.Time) *refusal {
	f := refuse(detailNodeLate, "the scale-up that it began over 15 minutes ago has brought no node that fits", joinAdvice+" It was asked for at "+report.Instant(asked)+".", t.adderStatus(who)...)
	f.chosen = true
	return f
}

// adderStatus is the command that shows the state of an adder's groups or machines.
func (t *trial) adderStatus(who string) []string {
	if who == inspect.ClusterAutoscaler || who == autopilot {
		return []string{t.o.Kubectl("kube-system", "describe", "configmap", "cluster-autoscaler-status")}
	}
	return []string{t.o.Kubectl("", "describe", "nodeclaims")}
}

package whatif

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/admission"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// MaxReplicas is the most that one manifest may ask for, apart from DaemonSets.
const MaxReplicas = 20_000

// Manifest is what `kubectl apply` would be given.
type Manifest struct {
	Name    string
	Objects []model.APIObject
	// Foreign names the kinds of its other objects.
	Foreign []string
}

// podless are the usual kinds that the model lacks, and that lead to no pod.
var podless = []string{
	"ConfigMap", "Secret", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "NetworkPolicy", "CustomResourceDefinition",
	"Endpoints", "EndpointSlice", "APIService", "CSIDriver", "ServiceMonitor", "PodMonitor", "PrometheusRule", "Certificate", "Issuer", "HTTPRoute",
}

// CanRun says whether all the pods of a manifest would get a node. It fills in the defaults of the manifest's objects.
func CanRun(ctx context.Context, s *kube.Snapshot, m Manifest, o report.Options) (report.Report, error) {
	if !s.Covers(kube.KindNode) {
		return report.Report{}, errors.New("cannot answer without Nodes: " + s.Gap(kube.KindNode))
	}
	f := newForecast(ctx, s, kube.Ref{Kind: "Manifest", Name: m.Name}, o)
	if others := slices.DeleteFunc(report.Distinct(m.Foreign), func(kind string) bool { return slices.Contains(podless, kind) }); len(others) > 0 {
		f.admit(kube.Kind(others[0]), "any pods that controllers make for the manifest's "+words.List(others, maxNames))
	}
	owners, replicas := f.apply(m.Objects), 0
	var later [][]*scheduling.Rollout
	var lines []string
	describe := func(ref kube.Ref, rollouts []*scheduling.Rollout) {
		if f.checkNamespace(ref.Namespace); len(rollouts) > 0 {
			lines = append(lines, ref.String()+": "+turnover(rollouts))
		}
	}
	for _, ref := range owners {
		w := f.draft.Workload(ref)
		if replicas += f.replicasOf(w); replicas > MaxReplicas {
			return report.Report{}, fmt.Errorf("%s asks for more than the limit of %d replicas", m.Name, MaxReplicas)
		}
		report.AdmitGaps(&f.r, s, ref.Kind)
		rollouts := f.rolloutsOf(w)
		if describe(ref, rollouts); w.CronJob != nil {
			later = append(later, rollouts)
		} else {
			f.rollouts = append(f.rollouts, rollouts...)
		}
	}
	for _, obj := range m.Objects {
		if pod, ok := obj.(*corev1.Pod); ok && !isHelmTest(pod) {
			rollouts := f.barePod(pod)
			f.rollouts = append(f.rollouts, rollouts...)
			describe(kube.Ref{Kind: kube.KindPod, Namespace: pod.Namespace, Name: pod.Name}, rollouts)
		}
	}
	f.place(f.rollouts)
	f.warnOfSharedDisks()
	pods := toPlace(f.rollouts)
	// A CronJob's pods come when the rest runs, and seldom with those of another.
	for _, job := range later {
		if pods += toPlace(job); len(f.obstacles) == 0 {
			f.place(slices.Concat(f.rollouts, afterAll(job, f.rollouts)))
		}
	}
	report.AddLines(&f.r, "What it changes", report.FirstLines(lines, 12, "workload"))
	success := fmt.Sprintf("its %d new pods fit together", pods)
	if pods < 2 {
		success = []string{"it needs no new pod", "its one new pod fits"}[pods]
	}
	return f.conclude(m.Name, "run", success), nil
}

func afterAll(job, rest []*scheduling.Rollout) []*scheduling.Rollout {
	for _, r := range job {
		r.After = rest
	}
	return job
}

// isHelmTest reports an object that `helm template` prints, and only `helm test` creates.
func isHelmTest(obj model.APIObject) bool {
	return strings.HasPrefix(obj.GetAnnotations()["helm.sh/hook"], "test")
}

// apply puts all but the pods into the draft, and names the workloads. Claims come last, as they depend on classes and volumes.
func (f *forecast) apply(objects []model.APIObject) (owners []kube.Ref) {
	var claims []*corev1.PersistentVolumeClaim
	for _, obj := range objects {
		kind, _ := model.Typed(obj)
		ref, template := kube.Ref{Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}, templateOf(obj)
		switch obj := obj.(type) {
		case *corev1.Pod, *corev1.Node, *corev1.Event:
			continue
		case *corev1.PersistentVolumeClaim:
			claims = append(claims, obj)
			continue
		case *corev1.PersistentVolume:
			if obj.Status.Phase = corev1.VolumeAvailable; f.s.Has(ref) {
				continue
			}
		}
		if template != nil && !isHelmTest(obj) && !slices.Contains(owners, ref) {
			if owners = append(owners, ref); !f.s.Has(ref) {
				f.objects = append(f.objects, newObject{ref, admission.ObjectUsage(kind.Resource + "." + kind.Group)})
			}
		}
		if template != nil {
			admission.SetDefaults(&template.Spec)
		}
		f.draft.Add(obj)
	}
	for _, claim := range claims {
		f.createClaim(claim)
	}
	return owners
}

func templateOf(obj model.APIObject) *corev1.PodTemplateSpec {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		if strategy := &obj.Spec.Strategy; strategy.Type != appsv1.RecreateDeploymentStrategyType && strategy.RollingUpdate == nil {
			strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{}
		}
		return &obj.Spec.Template
	case *appsv1.ReplicaSet:
		return &obj.Spec.Template
	case *appsv1.StatefulSet:
		return &obj.Spec.Template
	case *appsv1.DaemonSet:
		return &obj.Spec.Template
	case *batchv1.Job:
		return &obj.Spec.Template
	case *batchv1.CronJob:
		return &obj.Spec.JobTemplate.Spec.Template
	}
	return nil
}

// checkNamespace notes what else could refuse or change the namespace's pods.
func (f *forecast) checkNamespace(name string) {
	namespace := f.draft.Namespace(name)
	if !f.s.ReadsNamespace(name) {
		f.admit(kube.KindPod, "what runs in namespace "+name+" now, and its quotas: it is not among those that are read")
	} else if namespace == nil && f.s.Listed(kube.KindNamespace) {
		f.admit(kube.KindNamespace, "namespace "+name+", which does not exist yet and must be created first")
	}
	if namespace != nil && slices.Contains([]string{"baseline", "restricted"}, namespace.Labels["pod-security.kubernetes.io/enforce"]) {
		f.admit(kube.KindNamespace, "the Pod Security level that namespace "+name+" enforces")
	}
	if len(f.s.WebhookConfigurations()) > 0 {
		f.admit(kube.KindMutatingWebhooks, "what admission webhooks refuse, or add to a new workload's pods")
	}
}

// warnOfSharedDisks finds the claims that pods on two nodes would need at once, which the scheduler does not mind.
func (f *forecast) warnOfSharedDisks() {
	var names []string
	for _, r := range f.rollouts {
		if r.Pod == nil || r.Replicas < 2 && (len(r.Old) == 0 || r.Unavailable > 0) {
			continue
		}
		for _, v := range r.Pod.Spec.Volumes {
			claim := f.draft.Claim(r.Pod.Namespace, inspect.ClaimName(r.Pod, &v))
			if v.Ephemeral == nil && claim != nil && slices.Equal(claim.Spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}) {
				names = append(names, claim.Name+" of "+f.draft.TopOwner(r.Pod).String())
			}
		}
	}
	f.warn(report.CodeMount, names, "pods that share a ReadWriteOnce claim may not start", "Claims that one node at a time can attach, and several pods would use").
		Advise("Give each pod its own claim with a StatefulSet, or run one replica with the strategy Recreate.")
}

func turnover(rollouts []*scheduling.Rollout) string {
	var old, kept, surge int
	for _, r := range rollouts {
		old, kept, surge = old+len(r.Old)-r.Remain, kept+r.Kept+r.Remain, max(surge, r.Surge*inspect.OneIf(len(r.Old) > 0 && r.Replicas > r.Kept))
	}
	text := words.Count(toPlace(rollouts), "new pod")
	for _, part := range []struct {
		count  int
		format string
	}{{old, ", %d to stop"}, {kept, ", %d unchanged"}, {surge, ", with a surge of up to %d"}} {
		if part.count > 0 {
			text += fmt.Sprintf(part.format, part.count)
		}
	}
	return text
}

package whatif

import (
	"cmp"
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/kube"
)

const helmHook, helmRelease, helmNamespace = "helm.sh/hook", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"

// stage is when Helm creates an object that `helm template` prints.
type stage int

const (
	withTheRest stage = iota
	beforeTheRest
	afterTheRest
	// otherTime is for a hook of an install in an upgrade, and the other way round.
	otherTime
	never
)

// release is what the cluster has of the Helm release that a manifest was rendered for.
type release struct {
	// installs and upgrades say which hooks may run. Both hold unless the cluster tells: Argo CD runs both kinds in each sync.
	installs, upgrades bool
	// dropped are its workloads that the manifest lacks, which `helm upgrade` deletes.
	dropped []*kube.Workload
}

func lasting(kind kube.Kind) bool {
	return kind == kube.KindDeployment || kind == kube.KindStatefulSet || kind == kube.KindDaemonSet
}

func releaseOf(s *kube.Snapshot, objects []model.APIObject) release {
	type name struct{ namespace, release string }
	names, wanted, absent := map[name]bool{}, map[kube.Ref]bool{}, 0
	for _, obj := range objects {
		ref := refOf(obj)
		if !lasting(ref.Kind) || obj.GetAnnotations()[helmHook] != "" {
			continue
		}
		wanted[ref] = true
		labels := obj.GetLabels()
		if stored := s.Workload(ref); stored != nil {
			names[name{stored.Annotations[helmNamespace], stored.Annotations[helmRelease]}] = true
			continue
		} else if cmp.Or(labels["app.kubernetes.io/managed-by"], labels["heritage"]) == "Helm" {
			names[name{ref.Namespace, cmp.Or(labels["app.kubernetes.io/instance"], labels["release"])}] = true
		}
		absent += inspect.OneIf(s.Listed(ref.Kind) && s.ReadsNamespace(ref.Namespace))
	}
	r := release{installs: true, upgrades: absent == 0 || absent < len(wanted)}
	for w := range s.Workloads() {
		if of := w.Annotations[helmRelease]; of != "" && lasting(w.Kind) && names[name{w.Annotations[helmNamespace], of}] {
			if r.installs, r.upgrades = false, true; !wanted[w.Ref()] && w.Owner == nil && w.Annotations["helm.sh/resource-policy"] != "keep" {
				r.dropped = append(r.dropped, w)
			}
		}
	}
	slices.SortFunc(r.dropped, func(a, b *kube.Workload) int { return inspect.CompareRefs(a.Ref(), b.Ref()) })
	return r
}

func (r release) stageOf(annotations map[string]string) stage {
	hooks := annotations[helmHook]
	runs := func(when string) bool {
		return r.installs && inspect.MentionsAny(hooks, when+"-install") || r.upgrades && inspect.MentionsAny(hooks, when+"-upgrade")
	}
	switch {
	case hooks == "":
		return withTheRest
	case runs("post"):
		return afterTheRest
	case runs("pre"):
		return beforeTheRest
	case inspect.MentionsAny(hooks, "-install", "-upgrade"):
		return otherTime
	}
	return never
}

// leavesOut reports a hook that is not going to run. It admits one that another tool might run all the same.
func (f *forecast) leavesOut(obj model.APIObject) bool {
	at, ref := f.stageOf(obj.GetAnnotations()), refOf(obj)
	if at == otherTime && (ref.Kind == kube.KindPod || templateOf(obj) != nil) {
		occasion := "a first install"
		if f.upgrades {
			occasion = "an upgrade"
		}
		f.skipped = append(f.skipped, ref.String())
		f.admit(ref.Kind, ref.String()+", a hook that Helm does not run in "+occasion)
	}
	return at >= otherTime
}

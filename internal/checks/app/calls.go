package app

import (
	"slices"

	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// maxHops is how far a fault is followed into the apps that this one calls.
const maxHops = 3

// trail leads from an app, through the Services that it calls, to a fault.
type trail struct {
	via  []kube.Ref
	root verdict
	// circle is set if the root in turn waits for an app on the way.
	circle bool
}

// follow goes on from a fault, for as long as that is blamed on a Service with a fault behind it.
func (v *survey) follow(t trail, next kube.Ref) trail {
	visited := map[kube.Ref]bool{t.root.ref: true}
	for len(t.via) < maxHops && next.Kind == kube.KindService && !visited[next] && v.o.Sees(next.Namespace) && v.s.Has(next) {
		faults, behind := v.look(v.s, next).faults, service.Behind(v.s, next)
		i := slices.IndexFunc(faults, func(f verdict) bool { return f.ref == next || slices.Contains(behind, f.ref) })
		if i < 0 {
			break
		}
		if visited[faults[i].ref] {
			t.circle = len(t.via) > 0
			break
		}
		t.via, t.root = append(t.via, next), faults[i]
		visited[next], visited[t.root.ref] = true, true
		next = blamedService(t.root.Report)
	}
	return t
}

func blamedService(r report.Report) kube.Ref {
	if culprit := kube.Ref(r.Facts.Culprit); culprit.Kind == kube.KindService {
		return culprit
	}
	return r.Facts.Behind
}

// brokenCall finds the nearest Service that a sound workload calls, itself or through others, and that takes no traffic.
// One that no workload was ever behind is taken to be an optional part.
func (v *survey) brokenCall(caller verdict) (trail, bool) {
	type step struct {
		workload kube.Ref
		via      []kube.Ref
	}
	seen := map[kube.Ref]bool{}
	for queue := []step{{workload: caller.ref}}; len(queue) > 0 && v.ctx.Err() == nil; queue = queue[1:] {
		from := queue[0]
		for _, called := range service.Called(v.s, from.workload) {
			if seen[called] || v.seen[called] || !v.o.Sees(called.Namespace) {
				continue
			}
			seen[called] = true
			behind := service.Behind(v.s, called)
			if r := service.Service(v.ctx, v.s, called, v.o); len(behind) > 0 && !Well(r) && r.Cause().Code != report.CodeUnknown {
				t := v.follow(trail{via: from.via, root: caller}, called)
				return t, t.root.ref != caller.ref
			}
			for _, workload := range behind {
				if len(from.via) < maxHops-1 {
					queue = append(queue, step{workload, append(slices.Clip(from.via), called)})
				}
			}
		}
	}
	return trail{}, false
}

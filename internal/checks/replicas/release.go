package replicas

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// release is the step to the pod's revision from one that worked.
type release struct {
	ref     kube.Ref
	at      time.Time
	changes []string
	// undo are the arguments of kubectl rollout undo, and target says where they lead.
	undo   []string
	target string
}

// Release adds to e that only the newest revision fails, if that is so, with what changed in it.
// The rollback becomes the first fix, unless the fault is known to lie outside the workload.
func (c *Comparison) Release(e *report.Explanation) bool {
	if c.owner == nil || len(c.well) > 0 || len(c.otherFailing) > 0 {
		return false
	}
	find := c.inPlaceRelease
	if c.owner.ReplicaSet != nil {
		find = c.deploymentRelease
	}
	r := find()
	if len(r.changes) == 0 {
		return false
	}
	position := 0
	if e.Culprit != (report.Culprit{}) {
		position = len(e.Fixes)
	}
	qualify(e, "since its latest release", DetailNewRevision, c.o.Blame(r.ref))
	if len(c.otherWell) > 0 {
		e.Say("Only the new revision fails, released at %s (%s).", report.Instant(r.at), words.List(r.changes, 2))
		e.Note("of the workload's pods, %d failing in the new revision and %d ready in an earlier one", len(c.failing), len(c.otherWell))
	} else {
		e.Say("It has failed since its release at %s (%s).", report.Instant(r.at), words.List(r.changes, 2))
		e.Note("no pod of an earlier revision is left to compare with")
	}
	e.Fixes = slices.Insert(e.Fixes, position, patch.Rollback(c.s, c.pod, r.target, r.undo, c.o))
	return true
}

func (c *Comparison) deploymentRelease() release {
	sets := inspect.Revisions(c.s, inspect.Controller(c.owner.Meta))
	if len(sets) < 2 || sets[0].Name != c.owner.Name {
		return release{}
	}
	serving := slices.IndexFunc(sets, func(set *kube.Workload) bool {
		return slices.ContainsFunc(c.otherWell, func(p *kube.Pod) bool { return inspect.Controller(p.Meta) == set.Ref() })
	})
	old, at := sets[max(serving, 1)], c.owner.Created
	if at.Before(old.Created) {
		// A rollback uses an old ReplicaSet again.
		at = c.firstFailing()
	}
	// A revision that was soon replaced may have been broken too.
	const proven = time.Hour
	if serving < 0 && (c.owner.Created.Sub(old.Created) < proven || !c.failingSince(at)) {
		return release{}
	}
	// A change of labels or annotations alone is a restart, and a rollback would only be another.
	changes := inspect.TemplateChanges(kube.Template{Spec: old.Template.Spec}, kube.Template{Spec: c.owner.Template.Spec}, c.o)
	n := inspect.Revision(old)
	return release{c.owner.Ref(), at, changes, []string{fmt.Sprint("--to-revision=", n)}, fmt.Sprint("revision ", n)}
}

// inPlaceRelease is that of a StatefulSet or DaemonSet, whose earlier templates show only in its pods.
func (c *Comparison) inPlaceRelease() release {
	if inspect.Outdated(c.s, c.pod, c.owner) {
		return release{}
	}
	// The rest of their specs differs from pod to pod.
	containers := func(p *kube.Pod) kube.Template {
		return kube.Template{Spec: &kube.PodSpec{PodSpec: corev1.PodSpec{InitContainers: p.Spec.InitContainers, Containers: p.Spec.Containers}, Dropped: p.Spec.Dropped}}
	}
	name := revisionOf(c.pod)[1]
	if c.owner.DaemonSet != nil {
		name = c.owner.Name + "-" + name
	}
	r := release{ref: kube.Ref{Kind: "ControllerRevision", Namespace: c.pod.Namespace, Name: name}, at: c.firstFailing(), target: "the previous revision"}
	if len(c.otherWell) > 0 {
		r.changes = inspect.TemplateChanges(containers(c.otherWell[0]), containers(c.pod), c.o)
	} else if generation, ok := c.replacedDaemons(); ok && c.failingSince(r.at) {
		r.changes = []string{fmt.Sprintf("generation %d of its template, with image %s", generation, c.image())}
	}
	return r
}

// replacedDaemons reports a DaemonSet whose template has changed, and whose failing pods are all much younger
// than their nodes: they took the place of others. A single pod may just have been deleted.
func (c *Comparison) replacedDaemons() (generation int, ok bool) {
	const served = 10 * time.Minute
	generation, _ = strconv.Atoi(c.pod.Labels["pod-template-generation"]) // zero is no release
	replaced, first := 0, c.firstFailing()
	for _, p := range c.failing {
		switch n := c.s.Node(p.NodeName); {
		case n != nil && p.Created.Sub(inspect.Later(n.Created, c.owner.Created)) > served:
			replaced++
		case p.Created.Equal(first):
			return 0, false
		}
	}
	return generation, c.owner.DaemonSet != nil && generation > 1 && replaced > 1
}

func (c *Comparison) image() string {
	if container := inspect.ContainerNamed(c.pod.Spec, c.status.Name); container != nil {
		return container.Image
	}
	return "unknown"
}

// BlameNetworkPlugin makes the DaemonSet of a failing pod of the network plugin the culprit. If a release broke it, the rollback leads.
func BlameNetworkPlugin(e *report.Explanation, s *kube.Snapshot, p *kube.Pod, o report.Options) {
	plugin, statuses := inspect.Controller(p.Meta), slices.Concat(p.InitContainers, p.Containers)
	e.Culprit, e.Fault = report.Culprit{}, "the network plugin, "+plugin.String()+", fails"
	ask := report.Advice("Get "+plugin.String()+" running again; if it was just changed, roll that back. Ask why it fails.", "k8sdiag workload "+report.ShellQuote(report.Target(plugin)))
	e.Fixes = slices.Insert(e.Fixes, 0, ask)
	if i := slices.IndexFunc(statuses, func(status kube.ContainerStatus) bool { return !status.Ready }); i >= 0 && Compare(s, p, statuses[i], o).Release(e) {
		e.Fault, e.Fixes[1].Description = e.Fault+" since its latest release", "Ask why "+plugin.String()+" fails."
	}
	e.Culprit = o.Blame(plugin)
}

func (c *Comparison) firstFailing() time.Time {
	return slices.MinFunc(c.failing, func(a, b *kube.Pod) int { return a.Created.Compare(b.Created) }).Created
}

// failingSince reports a pod that was made at about that time, and has not worked for a while since.
func (c *Comparison) failingSince(at time.Time) bool {
	const rollout, longestBackOff = 10 * time.Minute, 5 * time.Minute
	if c.pod.Created.Sub(at) > rollout {
		return false
	}
	if !c.pod.Ready() && c.pod.Conditions.Get("Ready").Since.Sub(c.pod.Created) < settling {
		return true
	}
	// Otherwise its runs, and the kubelet's waits between them, must fill its life.
	loop := time.Duration(c.status.Restarts+1) * runLength(c.status)
	for i := range min(c.status.Restarts+1, 5) {
		loop += 10 * time.Second << i
	}
	loop += time.Duration(max(c.status.Restarts-4, 0)) * longestBackOff
	return c.status.Restarts > 0 && loop >= c.s.Now.Sub(c.pod.Created)*3/4
}

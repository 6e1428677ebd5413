package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/change"
	"k8sdiag/internal/checks/deletion"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// rolloutState is a Deployment with its ReplicaSets.
type rolloutState struct {
	*kube.Workload
	// sets has the newest revision first. current has the Deployment's template, and is nil while a pause holds it back.
	sets    []*kube.Workload
	current *kube.Workload
}

func newRolloutState(s *kube.Snapshot, w *kube.Workload) rolloutState {
	r := rolloutState{Workload: w, sets: inspect.Revisions(s, w.Ref())}
	if len(r.sets) > 0 && (!w.Deployment.Spec.Paused || len(inspect.TemplateChanges(r.sets[0].Template, w.Template, report.Options{})) == 0) {
		r.current = r.sets[0]
	}
	return r
}

func (r rolloutState) condition(t appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	for _, c := range r.Deployment.Status.Conditions {
		if c.Type == t {
			return c
		}
	}
	return appsv1.DeploymentCondition{}
}

// unfinished reports a rollout under way, as against a finished one that has lost pods since.
func (r rolloutState) unfinished() bool {
	status := r.Deployment.Status
	reason := r.condition(appsv1.DeploymentProgressing).Reason
	return status.UpdatedReplicas < status.Replicas ||
		reason != "" && reason != "NewReplicaSetAvailable" && !r.Deployment.Spec.Paused && int(status.AvailableReplicas) < inspect.Replicas(r.Workload)
}

func (r rolloutState) pastDeadline() bool {
	return r.condition(appsv1.DeploymentProgressing).Reason == "ProgressDeadlineExceeded" && r.unfinished()
}

func (r rolloutState) heldByPause() bool {
	return r.Deployment.Spec.Paused && (r.unfinished() || r.current == nil && len(r.sets) > 0 || r.Deployment.Status.Replicas == 0 && len(r.sets) == 0 && inspect.Replicas(r.Workload) > 0)
}

func (r rolloutState) refusal(s *kube.Snapshot) createRefusal {
	for _, set := range r.sets {
		if refusal := refusalOf(s, set); refusal.message != "" {
			return refusal
		}
	}
	if c := r.condition(appsv1.DeploymentReplicaFailure); c.Status == corev1.ConditionTrue && len(r.sets) == 0 {
		return createRefusal{message: c.Message, since: inspect.Later(c.LastTransitionTime.Time, r.Created)}
	}
	if c := r.condition(appsv1.DeploymentProgressing); c.Reason == "ReplicaSetCreateError" {
		return createRefusal{message: c.Message, since: inspect.Later(c.LastTransitionTime.Time, r.Created)}
	}
	return createRefusal{}
}

func (r rolloutState) limits() (surge, unavailable int) {
	return inspect.RolloutLimits(r.Deployment.Spec.Strategy.RollingUpdate, inspect.Replicas(r.Workload))
}

func (r rolloutState) recreates() bool {
	return r.Deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
}

func deploymentStuckSince(s *kube.Snapshot, w *kube.Workload) time.Time {
	status := w.Deployment.Status
	if n := inspect.Replicas(w); !w.Deployment.Spec.Paused && int(status.Replicas) == n && int(status.UpdatedReplicas) == n && int(status.AvailableReplicas) == n {
		return time.Time{}
	}
	r := newRolloutState(s, w)
	moved := inspect.Later(r.condition(appsv1.DeploymentProgressing).LastUpdateTime.Time, w.Created)
	switch refusal := r.refusal(s); {
	case r.heldByPause():
		return moved
	case refusal.message != "" && r.pastDeadline():
		return refusal.since
	case refusal.message != "":
		// A quota may refuse the surge of a rollout that moves all the same.
		return inspect.Later(refusal.since, moved)
	case r.pastDeadline():
		return moved
	}
	return time.Time{}
}

func (c *workloadCase) deployment() report.Explanation {
	r := newRolloutState(c.s, c.w)
	pods := inspect.PodsUnder(c.s, c.ref)
	c.state, c.needs = c.readyOf(r.Deployment.Status.ReadyReplicas, inspect.Replicas(c.w)), []kube.Kind{kube.KindReplicaSet}
	switch refusal := r.refusal(c.s); {
	case r.heldByPause():
		return c.paused(r)
	case refusal.message != "":
		e := c.refused(refusal, report.CodeRolloutStuck)
		if r.pastDeadline() {
			e.Note("the rollout is past its deadline (ProgressDeadlineExceeded)")
		}
		if r.unfinished() {
			c.describeRollout(&e, r)
			if refusal.quotaOnPods() {
				c.adviseOnRoom(&e, r, nil)
			}
			c.adviseRollback(&e)
		}
		return e
	case r.unfinished():
		return c.unfinishedRollout(r, pods)
	}
	e := c.settled(pods, inspect.Replicas(c.w))
	if r.Deployment.Spec.Paused {
		e.Note("the Deployment is paused: scaling works, but a change of its template would wait")
	}
	return e
}

func (c *workloadCase) paused(r rolloutState) report.Explanation {
	e := report.Explain(report.CodeRolloutPaused, report.Confirmed, "it is paused, and its template has not been rolled out",
		"The Deployment is paused (spec.paused), so only %d of its %s have the present template. Scaling still works; template changes wait.",
		r.Deployment.Status.UpdatedReplicas, words.Count(int(r.Deployment.Status.Replicas), "pod"))
	if r.current == nil && len(r.sets) > 0 {
		c.show("Changes that wait", report.FirstLines(inspect.TemplateChanges(r.sets[0].Template, r.Template, c.o), 6, "change"))
	} else {
		c.describeRollout(&e, r)
	}
	e.Offer(patch.Resume(c.w, "Resume the rollout.", c.o))
	c.addTrouble(&e, probes.Troubles(c.ctx, c.s, inspect.LivePods(inspect.PodsUnder(c.s, c.ref)), c.o))
	return e
}

func (c *workloadCase) unfinishedRollout(r rolloutState, pods []*kube.Pod) report.Explanation {
	current, wanted := pods, inspect.Replicas(c.w)
	if r.current != nil {
		current, wanted = c.s.PodsOf(r.current.Ref()), inspect.Replicas(r.current)
	}
	fresh, trouble := inspect.LivePods(current), c.troubles(current, wanted)
	e := report.Explain(report.CodeRolloutStuck, report.Confirmed, "its rollout is stuck", "The rollout cannot go on.")
	if deadline := r.Deployment.Spec.ProgressDeadlineSeconds; r.pastDeadline() {
		e.Message = fmt.Sprintf("The rollout has made no progress for its progressDeadlineSeconds of %d (ProgressDeadlineExceeded). Kubernetes keeps trying, and does not roll back.", *cmp.Or(deadline, new(int32(600))))
	}
	minReady := inspect.Seconds(r.Deployment.Spec.MinReadySeconds)
	proving := slices.IndexFunc(fresh, func(p *kube.Pod) bool { return p.Ready() && c.s.Now.Sub(p.Conditions.Get("Ready").Since) < minReady })
	terminating := slices.IndexFunc(pods, func(p *kube.Pod) bool { return deletion.Blocks(c.s, p) })
	switch {
	case len(trouble) > 0:
		e.Brief += ", because " + trouble[0].Brief()
		e.Say("Its new pods do not become ready.")
	case r.recreates() && terminating >= 0:
		e.Brief += " behind an old pod that does not go away"
		e.Say("The strategy Recreate starts no new pod until every old one is gone.")
		c.stuckTerminating(&e, pods[terminating])
	case proving >= 0 && (minReady > time.Minute || r.pastDeadline()):
		e.Brief = fmt.Sprintf("each step of its rollout waits for minReadySeconds of %d", r.Deployment.Spec.MinReadySeconds)
		if !r.pastDeadline() {
			e.Message = "The rollout is held, not broken."
		}
		e.Say("A new pod counts as available only once it has been ready for minReadySeconds (%d); %s gets there at %s.",
			r.Deployment.Spec.MinReadySeconds, fresh[proving].Name, report.Instant(fresh[proving].Conditions.Get("Ready").Since.Add(minReady)))
		e.Offer(report.Advice("Wait for the rollout.").As(report.FixWait), c.object().Merge("Shorten minReadySeconds.", `{"spec":{"minReadySeconds":10}}`).
			GivingUp("The time in which a bad release shows itself before it replaces more pods.").Disturbing("The rollout replaces the old pods sooner."))
	case !r.pastDeadline():
		e = report.Explain(report.CodeHealthy, report.Inferred, "a rollout is under way", "A rollout is under way, and no new pod shows a fault.")
		c.progress = fmt.Sprintf("%d of %d pods are updated.", r.Deployment.Status.UpdatedReplicas, inspect.Replicas(c.w))
	default:
		e.Say("No new pod shows a fault; they may only be slower than the deadline allows.")
	}
	c.describeRollout(&e, r)
	if len(trouble) > 0 && c.oldPodsInTheWay(trouble[0]) {
		c.adviseOnRoom(&e, r, &trouble[0])
	}
	c.addTrouble(&e, trouble)
	if e.Code != report.CodeHealthy {
		c.adviseRollback(&e)
	}
	return e
}

// describeRollout shows the arithmetic that holds the rollout, and what it would change.
func (c *workloadCase) describeRollout(e *report.Explanation, r rolloutState) {
	for i, set := range r.sets {
		if status := set.ReplicaSet.Status; (i == 0 || status.Replicas > 0) && len(e.Evidence) < 5 {
			e.Note("revision %d (ReplicaSet %s): %d wanted, %d available", inspect.Revision(set), set.Name, inspect.Replicas(set), status.AvailableReplicas)
		}
	}
	if len(r.sets) == 1 {
		return
	}
	if surge, unavailable := r.limits(); !r.recreates() {
		n := inspect.Replicas(c.w)
		e.Note("replicas %d with maxSurge %d and maxUnavailable %d: at most %d pods (there are %d), and an old one goes only while more than %d are available (%d are)",
			n, surge, unavailable, n+surge, r.Deployment.Status.Replicas, n-unavailable, r.Deployment.Status.AvailableReplicas)
	}
	if old := change.Baseline(c.s, c.ref); old != nil {
		c.rolling = report.Section{
			Title: fmt.Sprintf("Changed from revision %d to %d", inspect.Revision(old), inspect.Revision(r.sets[0])),
			Lines: report.FirstLines(inspect.TemplateChanges(old.Template, r.sets[0].Template, c.o), 6, "change"),
		}
	}
}

// adviseRollback offers a way out of a rollout that is stuck, whether or not the release is at fault.
func (c *workloadCase) adviseRollback(e *report.Explanation) {
	e.Fixes = append(e.Fixes, change.Rollback(c.s, c.ref, c.o)...)
}

// oldPodsInTheWay reports that a new pod waits for something that an old one holds.
func (c *workloadCase) oldPodsInTheWay(t probes.Trouble) bool {
	if t.Pods[0].NodeName != "" {
		return slices.ContainsFunc(c.s.Events(t.Pods[0].Ref()), func(e *kube.Event) bool { return inspect.MentionsAny(e.Message, "Multi-Attach") })
	}
	old := change.Baseline(c.s, c.ref)
	if old == nil || !slices.Contains([]report.Code{report.CodeResources, report.CodePodLimit, report.CodeHostPort, report.CodePodAntiAffinity}, t.Report.Cause().Code) {
		return false
	}
	was, is := old.Template.Spec.Requests, t.Pods[0].Spec.Requests
	return t.Report.Cause().Code != report.CodeResources || is.MilliCPU <= was.MilliCPU && is.Memory <= was.Memory
}

// adviseOnRoom breaks the deadlock in which a new pod needs the room of an old one that may not go first.
func (c *workloadCase) adviseOnRoom(e *report.Explanation, r rolloutState, waiting *probes.Trouble) {
	if _, unavailable := r.limits(); unavailable > 0 || r.recreates() || r.Deployment.Status.UpdatedReplicas >= r.Deployment.Status.Replicas {
		return
	}
	e.Say("With maxUnavailable at 0 no old pod may go first, and the new one needs what an old one holds.")
	fix := c.object().Merge("Let an old pod go first.", `{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":1}}}}`).
		Disturbing("The rollout goes on, and stops old pods before their replacements are ready.")
	switch {
	case waiting != nil && slices.ContainsFunc(waiting.FirstFix(), func(f report.Fix) bool { return f.YAML == fix.YAML }):
	case waiting != nil && waiting.Pods[0].NodeName != "":
		// No node or quota would help a pod that waits for an old one's volume.
		e.Offer(fix)
	default:
		e.Offer(fix.GivingUp("The Deployment then runs one pod short during a rollout."))
	}
}

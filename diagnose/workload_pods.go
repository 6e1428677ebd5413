package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// troublesShown bounds the diagnoses of pods that one answer makes.
const troublesShown = 3

// podTrouble is the diagnosis of pods that fail alike.
type podTrouble struct {
	pods   []*kube.Pod
	report Report
}

func (t podTrouble) who() string {
	if len(t.pods) == 1 {
		return "pod " + t.pods[0].Name
	}
	return fmt.Sprintf("pod %s and %d more", t.pods[0].Name, len(t.pods)-1)
}

func (t podTrouble) line() string { return t.who() + ": " + t.report.Cause().Message }

// brief is the end of the pod's summary, where its cause stands.
func (t podTrouble) brief() string {
	if t.pods[0].NodeName == "" {
		return "its pods cannot be scheduled (" + string(t.report.Cause().Code) + ")"
	}
	_, cause, _ := strings.Cut(t.report.Summary, ": ")
	return strings.TrimSuffix(cmp.Or(cause, t.report.Summary), ".")
}

func (t podTrouble) finding() Finding {
	f := t.report.Cause()
	f.Message = sentenceCase(t.line())
	return f
}

func (t podTrouble) firstFix() []Fix {
	return slices.Clone(t.report.Fixes[:min(len(t.report.Fixes), 1)])
}

// troubleOfPods diagnoses the pods that are not well, one of each sort, the most numerous sort first.
func troubleOfPods(s *kube.Snapshot, pods []*kube.Pod, o Options) []podTrouble {
	var groups []podTrouble
	index := map[string]int{}
	for _, p := range pods {
		if sort := troubleSort(s, p); sort != "" {
			if _, ok := index[sort]; !ok {
				index[sort], groups = len(groups), append(groups, podTrouble{})
			}
			groups[index[sort]].pods = append(groups[index[sort]].pods, p)
		}
	}
	slices.SortStableFunc(groups, func(a, b podTrouble) int { return len(b.pods) - len(a.pods) })
	var found []podTrouble
	for _, g := range groups[:min(len(groups), 2*troublesShown)] {
		g.report = Probes(s, g.pods[0], o)
		same := slices.IndexFunc(found, func(t podTrouble) bool { return t.report.Cause() == g.report.Cause() })
		switch {
		case g.report.Cause().Code == CodeHealthy:
		case same >= 0:
			found[same].pods = append(found[same].pods, g.pods...)
		case len(found) < troublesShown:
			found = append(found, g)
		}
	}
	return found
}

// troubleSort is equal for pods that one diagnosis serves, and empty for a pod that is well or only new.
func troubleSort(s *kube.Snapshot, p *kube.Pod) string {
	if p.Phase == corev1.PodSucceeded || !p.Deleting.IsZero() {
		return ""
	}
	var signs []string
	for _, c := range slices.Concat(p.InitContainers, p.Containers) {
		switch end := cmp.Or(c.Terminated, c.LastRun); {
		case c.Waiting != nil && !slices.Contains([]string{"ContainerCreating", "PodInitializing", "CrashLoopBackOff"}, c.Waiting.Reason):
			signs = append(signs, c.Name+" waits")
		case c.Ready && (c.Restarts < 2 || s.Now.Sub(c.RunningSince) > stallPatience):
		case end != nil && (end.ExitCode != 0 || c.Restarts > 0), c.Waiting != nil && c.Waiting.Reason == "CrashLoopBackOff":
			signs = append(signs, c.Name+" ends "+cmp.Or(end, &kube.Termination{}).Reason)
		}
	}
	scheduled := p.Conditions.Get("PodScheduled")
	warned := slices.ContainsFunc(eventsOfObject(s, p.Ref(), p.UID), func(e *kube.Event) bool {
		return e.Type == corev1.EventTypeWarning && e.Reason != "Unhealthy" && e.Reason != "FailedScheduling"
	})
	young := s.Now.Sub(p.Created) < time.Minute && scheduled.Status != "False" && !warned && !p.Finished()
	if len(signs) == 0 && (p.Ready() || young) {
		return ""
	}
	return fmt.Sprint(p.Phase, p.Reason, p.NodeName == "", scheduled.Message, signs)
}

// podsAtFault is the answer when the controller has done its part.
func (c *workloadCase) podsAtFault(trouble []podTrouble) explanation {
	e := explanation{Finding: trouble[0].finding(), brief: trouble[0].brief()}
	c.addTrouble(&e, trouble)
	e.also = e.also[1:]
	return e
}

// addTrouble hangs the pods' causes, evidence and fixes under a controller's finding.
func (c *workloadCase) addTrouble(e *explanation, trouble []podTrouble) {
	for _, t := range trouble {
		e.also = append(e.also, t.finding())
		e.fixes = append(e.fixes, t.firstFix()...)
	}
	if len(trouble) == 0 {
		return
	}
	t := trouble[0]
	c.progress = t.report.Progress
	for _, section := range t.report.Sections[:min(len(t.report.Sections), 2)] {
		c.show(t.pods[0].Name+": "+section.Title, firstLines(section.Lines, 5, "line"))
	}
}

// podsUnder lists the pods of a controller and of the controllers that it owns.
func podsUnder(s *kube.Snapshot, ref kube.Ref) []*kube.Pod {
	pods := slices.Clone(s.PodsOf(ref))
	children := s.Children(ref)
	for _, child := range children {
		pods = append(pods, s.PodsOf(child.Ref())...)
	}
	if len(children) == 0 && ref.Kind == kube.KindDeployment {
		// A dump may lack the ReplicaSets in between.
		for p := range s.PodsIn(ref.Namespace) {
			if s.TopOwner(p) == ref {
				pods = append(pods, p)
			}
		}
	}
	return pods
}

func livePods(pods []*kube.Pod) []*kube.Pod {
	return slices.DeleteFunc(slices.Clone(pods), podIsLeaving)
}

// overdue reports a pod that should have been gone a while ago.
func overdue(s *kube.Snapshot, p *kube.Pod) bool {
	return !p.Deleting.IsZero() && s.Now.Sub(p.Deleting) > time.Minute
}

// lingering says why a deleted pod is still there.
func (c *workloadCase) lingering(e *explanation, p *kube.Pod) {
	e.say("Pod %s has been Terminating since %s.", p.Name, instant(deletionStart(p)))
	if n := c.s.Node(p.NodeName); n != nil && !n.Ready() {
		e.say("Its node %s is NotReady, and no kubelet confirms that it has stopped.", n.Name)
		e.advise("Bring "+n.Name+" back. Only if the machine is surely off (else two copies may run), release the pod by force.",
			c.o.Kubectl(p.Namespace, "delete", "pod", p.Name, "--force", "--grace-period=0"))
		return
	}
	e.cite(newestEvent(eventsOfObject(c.s, p.Ref(), p.UID), reasonIs("FailedKillPod", "FailedPreStopHook")))
	e.advise("See whether a finalizer holds the pod; if none does, its kubelet cannot stop it or unmount its volumes.",
		c.o.Kubectl(p.Namespace, "get", "pod", p.Name, "-o", "jsonpath={.metadata.finalizers}"))
}

// unreadySince is when a pod last stopped being ready, or was created.
func unreadySince(p *kube.Pod) time.Time {
	return laterOf(p.Created, p.Conditions.Get("Ready").Since)
}

// settled is the answer for a controller with nothing of its own to report.
func (c *workloadCase) settled(pods []*kube.Pod, wanted int) explanation {
	live := livePods(pods)
	trouble := troubleOfPods(c.s, live, c.o)
	strays := c.strays()
	var e explanation
	switch ready := len(slices.DeleteFunc(slices.Clone(live), func(p *kube.Pod) bool { return !p.Ready() })); {
	case len(trouble) > 0:
		e = c.podsAtFault(trouble)
	case len(strays) > 0:
		e, strays = orphanExplanation(c.s, strays[0], formerOwner(c.s, strays[0]), c.o), strays[1:]
	case wanted == 0:
		e = explained(CodeHealthy, Confirmed, "it is scaled to zero", "The %s asks for no pods.", c.ref.Kind)
	case ready < wanted && c.s.Listed(kube.KindPod):
		e = explained(CodeHealthy, Inferred, "the others are on their way", "The %s wants %s, and none that exists shows a fault.", c.ref.Kind, words.Count(wanted, "pod"))
	default:
		e = explained(CodeHealthy, Confirmed, "nothing is wrong", "The %s is where its spec wants it.", c.ref.Kind)
	}
	for _, p := range strays[:min(len(strays), 2)] {
		e.also = append(e.also, orphanExplanation(c.s, p, formerOwner(c.s, p), c.o).Finding)
	}
	if failed := len(slices.DeleteFunc(slices.Clone(pods), func(p *kube.Pod) bool { return p.Phase != corev1.PodFailed })); failed > 0 {
		e.note("it keeps the record of %s; `evicted` says why one failed", words.Count(failed, "failed pod"))
	}
	if overlap := c.overlap(); overlap != nil {
		e.also = append(e.also, overlap.Finding)
	}
	return e
}

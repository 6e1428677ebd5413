package autoscaler

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// The finer kinds of autoscaler-fight.
const (
	DetailSecondAutoscaler report.Detail = "second-autoscaler"
	DetailOtherWriter      report.Detail = "other-writer"
)

const (
	rescaled  = "SuccessfulRescale"
	ambiguous = "AmbiguousSelector"
	// rounds is how often an autoscaler must restore one size for that to be a fight, and slowestRound how far apart at most.
	rounds       = 3
	slowestRound = 15 * time.Minute
	// stabilization is how long an autoscaler waits by default before it scales down, and so the least that it takes to return to a size by itself.
	stabilization = 5 * time.Minute
)

var (
	newSize    = regexp.MustCompile(`^New size: (\d+);`)
	rivalsList = regexp.MustCompile(`multiple HPAs: \[(.*)\]`)
)

func (a scaler) secondAutoscaler() *fault {
	names, since := []string{a.ref.Name}, time.Time{}
	for _, other := range a.s.Autoscalers(a.ref.Namespace) {
		if inspect.ScaleTarget(other) == a.target && other.DeletionTimestamp == nil {
			names, since = append(names, other.Name), inspect.Later(since, other.CreationTimestamp.UTC())
		}
	}
	c, refused := a.failure(autoscalingv2.ScalingActive, ambiguous)
	if m := rivalsList.FindStringSubmatch(c.Message); refused && m != nil {
		names, since = append(names, strings.Fields(strings.ReplaceAll(m[1], a.ref.Namespace+"/", ""))...), c.Since
	}
	if names = report.Distinct(names); len(names) < 2 || a.s.Now.Sub(since) < installation {
		return nil
	}
	f := newFault(since, DetailSecondAutoscaler, report.Explain(CodeFight, report.Confirmed, "autoscalers "+words.List(names, 3)+" share the pods of "+a.targetName(),
		"Autoscalers %s each claim the pods of %s, so each can undo what another writes to replicas.", words.List(names, 3), a.targetName()))
	if refused {
		f.Message = fmt.Sprintf("Autoscalers %s each claim the pods of %s, so the controller lets none of them set replicas (%s).", words.List(names, 3), a.targetName(), ambiguous)
	}
	f.Advise("Keep one autoscaler for a workload, with all the metrics in it. If their targets differ, give those selectors that do not overlap.",
		a.o.Kubectl(a.ref.Namespace, append([]string{"get", "hpa"}, names...)...))
	return f
}

func (a scaler) otherWriter() *fault {
	event := inspect.NewestEvent(a.events, a.undone)
	if event == nil {
		return nil
	}
	size := newSize.FindStringSubmatch(event.Message)[1]
	rival := a.rival()
	f := newFault(event.First, DetailOtherWriter, report.Explain(CodeFight, rival.confidence, rival.name+" keeps resetting the replicas of "+a.targetName(),
		"The autoscaler keeps setting the replicas of %s to %s, and %s keeps changing them, so pods are made and killed without end.", a.targetName(), size, rival.name))
	f.Cite(event)
	f.Cite(inspect.NewestEvent(a.s.Events(a.target), func(e *kube.Event) bool {
		return e.Reason == "ScalingReplicaSet" && e.Count >= rounds-1 && !strings.Contains(e.Message+" ", " to "+size+" ")
	}))
	f.Advise(rival.fix)
	return f
}

// undone reports a rescale that is repeated in a way that the autoscaler's own moves cannot explain.
func (a scaler) undone(e *kube.Event) bool {
	size := newSize.FindString(e.Message)
	if e.Reason != rescaled || size == "" || e.Count < rounds {
		return false
	}
	round := e.Last.Sub(e.First) / time.Duration(e.Count-1)
	if round > slowestRound || a.s.Now.Sub(e.Last) > max(2*round, eventGap) {
		return false
	}
	// It never leaves its own bounds.
	if inspect.MentionsAny(e.Message, "below Spec.MinReplicas", "above Spec.MaxReplicas") {
		return true
	}
	return round < a.stabilization() && !slices.ContainsFunc(a.events, func(other *kube.Event) bool {
		return other.Reason == rescaled && !strings.HasPrefix(other.Message, size) && other.Last.After(e.First)
	})
}

func (a scaler) stabilization() time.Duration {
	if a.hpa != nil && a.hpa.Spec.Behavior != nil && a.hpa.Spec.Behavior.ScaleDown != nil && a.hpa.Spec.Behavior.ScaleDown.StabilizationWindowSeconds != nil {
		return inspect.Seconds(*a.hpa.Spec.Behavior.ScaleDown.StabilizationWindowSeconds)
	}
	return stabilization
}

// rival is the other writer of replicas.
type rival struct {
	name, fix  string
	confidence report.Confidence
}

// rival prefers what deploys the workload to managedFields, which name the autoscaler's controller half of the time.
func (a scaler) rival() rival {
	const leaveOut = "Take spec.replicas out of the workload's manifest, and leave the number to the autoscaler. The first apply without it may drop to 1 replica once."
	switch w := a.workload; {
	case w == nil:
	case w.Owner != nil:
		owner := string(w.Owner.Kind) + " " + w.Owner.Name
		return rival{"the operator of " + owner, "Point the autoscaler at " + owner + " if that can be scaled, or have it leave replicas alone.", report.Inferred}
	case w.Annotations["argocd.argoproj.io/tracking-id"] != "" || w.Labels["argocd.argoproj.io/instance"] != "":
		return rival{"Argo CD", leaveOut + " Or list /spec/replicas under the Application's ignoreDifferences, with the sync option RespectIgnoreDifferences=true.", report.Inferred}
	case w.Labels["kustomize.toolkit.fluxcd.io/name"] != "" || w.Labels["helm.toolkit.fluxcd.io/name"] != "" || w.Annotations["fluxcd.io/sync-checksum"] != "":
		return rival{"Flux", leaveOut, report.Inferred}
	case w.Edits != nil && w.Edits.Replicas.Manager != "" && w.Edits.Replicas.Manager != "kube-controller-manager":
		return rival{w.Edits.Replicas.Manager, leaveOut, report.Inferred}
	}
	return rival{"another writer", leaveOut, report.Confirmed}
}

package scheduling

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Claim says why a PersistentVolumeClaim has no volume, whether or not a pod uses it yet.
func Claim(ctx context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	if !o.Sees(ref.Namespace) {
		return report.Hidden(s, ref.Kind, "claim")
	}
	claim := s.Claim(ref.Namespace, ref.Name)
	e, state := report.Explain(report.CodeUnknown, report.Unknown, "nothing is known of it", "The claim is not among those that were read."), "was not found"
	if claim != nil {
		e, state = explainClaim(ctx, s, claim, o), "is Pending"
		if claim.Status.Phase != "" {
			state = "is " + string(claim.Status.Phase)
		}
	}
	r := e.Report(s, ref, ref.String()+" "+state)
	if report.AdmitGaps(&r, s, kube.KindClaim, kube.KindVolume); claim != nil && claim.Status.Phase != corev1.ClaimBound {
		report.AdmitGaps(&r, s, kube.KindStorageClass, kube.KindEvent)
	}
	return r
}

func explainClaim(ctx context.Context, s *kube.Snapshot, claim *corev1.PersistentVolumeClaim, o report.Options) report.Explanation {
	say := func(code report.Code, confidence report.Confidence, clause string) report.Explanation {
		return report.Explain(code, confidence, clause, "%s", report.Sentence(clause))
	}
	waiting := waitingConsumer(s, claim)
	if claim.DeletionTimestamp != nil && waiting == nil {
		return say(report.CodeHealthy, report.Confirmed, "it is being deleted, and no pod waits for it")
	}
	// A pod that does not exist stands in for whichever will use the claim.
	pod := &kube.Pod{Meta: kube.Meta{Namespace: claim.Namespace}, Spec: kube.NewPodSpec(&corev1.PodSpec{})}
	t := &trial{cluster: newCluster(ctx, s, pod, o), pod: pod}
	usable, ok := t.checkClaim(claim)
	switch {
	case len(t.podWide) > 0:
		return t.explainUnusable(t.podWide[0].(unusableClaim)) //nolint:forcetypeassert // checkClaim notes no other
	case !ok:
		return say(report.CodeUnknown, report.Unknown, "its StorageClass was not read, and may wait for a pod")
	case usable.delayed == nil:
		return say(report.CodeHealthy, report.Confirmed, "it has PersistentVolume "+claim.Spec.VolumeName)
	case waiting == nil:
		e := say(report.CodeHealthy, report.Confirmed, "it is bound once a pod uses it, as StorageClass "+usable.delayed.Name+" has WaitForFirstConsumer")
		if nearest := t.candidates(claim); !provisions(usable.delayed) && len(nearest) > 0 && nearest[0].distance > 0 {
			e.Evidence = candidateLines(t, nearest, nil)
		}
		return e
	}
	r := Pending(ctx, s, waiting, o)
	provisioning := claim.Annotations[volumehelpers.AnnSelectedNode] != "" && s.Now.Sub(waiting.Created) < bindingTime
	if event := t.claimEvent(claim); r.Facts.Culprit != t.blameClaim(claim.Name) || provisioning && (event == nil || event.Type != corev1.EventTypeWarning) {
		return say(report.CodeHealthy, report.Inferred, "it is bound once pod "+waiting.Name+" has a node")
	}
	e := say(report.CodeVolume, r.Cause().Confidence, "pod "+waiting.Name+" waits for it: "+r.Facts.Brief)
	e.Brief, e.Fixes = r.Facts.Brief, r.Fixes
	return e
}

func (t *trial) explainUnusable(f unusableClaim) report.Explanation {
	e := report.Explain(report.CodeVolume, report.Confirmed, f.brief(), "%s.", f.describe(t, nil))
	if e.Evidence = f.evidence; f.binding {
		e.Code, e.Confidence = report.CodeHealthy, report.Inferred
		return e
	}
	e.Culprit = t.culprit(f, &nodeGroup{})
	for _, edit := range f.remedies(t, nil) {
		fix := report.Advice(report.WithNotes(report.Sentence(edit.Clause()), []string{edit.Caution, edit.Assumes}), edit.Commands...)
		fix.Kind, fix.GivesUp, fix.Disturbs, fix.RevertedBy, fix.YAML = edit.Kind, edit.GivesUp, edit.Disturbs, edit.RevertedBy, edit.YAML
		e.Fixes = append(e.Fixes, fix)
	}
	if advice, _ := t.advice(f, nil); len(e.Fixes) == 0 || e.Fixes[0].Kind == report.FixTradeOff {
		e.Fixes = slices.Insert(e.Fixes, 0, advice)
	}
	return e
}

// waitingConsumer returns a pod without a node that uses the claim, or nil.
func waitingConsumer(s *kube.Snapshot, claim *corev1.PersistentVolumeClaim) *kube.Pod {
	for _, p := range s.PendingPods() {
		if p.Namespace == claim.Namespace && p.NodeName == "" && !inspect.Leaving(p) &&
			inspect.NeedsClaim(p, claim.Name) {
			return p
		}
	}
	return nil
}

package scheduling

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const (
	kueueGate       = "kueue.x-k8s.io/admission"
	kueueQueueLabel = "kueue.x-k8s.io/queue-name"
	// kueueHashLength is that of the suffix in a Workload's name, as in job-report-3f9a1.
	kueueHashLength = 5
)

// HeldByKueue explains a suspended Job that Kueue manages. It is not ok for any other.
func HeldByKueue(s *kube.Snapshot, job *kube.Workload, o report.Options) (e report.Explanation, ok bool) {
	workload := kueueWorkload(s, job.Ref(), job.Meta)
	if workload == "" && job.Labels[kueueQueueLabel] == "" {
		return e, false
	}
	e = kueueHold(s, job.Meta, workload, o).explain(o)
	e.Message = "Job " + job.Name + " is suspended: " + e.Message + ". Kueue resumes it on admission, and undoes a resume by hand."
	return e, true
}

func (t *trial) kueueGated() bool {
	return slices.ContainsFunc(t.pod.Spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool { return gate.Name == kueueGate })
}

// heedKueue leads with Kueue's reason for its gate, and reports whether that is known. To remove the gate is to jump the queue, so that never comes first.
func (t *trial) heedKueue(r *report.Report) bool {
	h := kueueHold(t.s, t.subject.Meta, kueueWorkload(t.s, t.subject.Ref(), t.subject.Meta), t.o)
	e := h.explain(t.o)
	if h.said == "" {
		r.Fixes = slices.Concat(e.Fixes, r.Fixes[:min(len(r.Fixes), report.MaxFixes-1)])
		return false
	}
	e.Code = r.Cause().Code // rules know a queue's pods by their gate
	prepend(r, e.Finding, e.Fixes[0], nil)
	r.Facts.Culprit, r.Facts.Fault = e.Culprit, e.Fault
	return true
}

// kueueWorkload names the Workload that stands for a Job or a pod in its queue, or is "" if no event tells.
func kueueWorkload(s *kube.Snapshot, ref kube.Ref, m kube.Meta) string {
	if name := m.Labels["kueue.x-k8s.io/pod-group-name"]; name != "" {
		return name
	}
	if e := inspect.NewestEvent(inspect.Events(s, ref, m.UID), inspect.ReasonIs("CreatedWorkload")); e != nil {
		return e.Message[strings.LastIndex(e.Message, "/")+1:]
	}
	// That event is gone after an hour, and the wait may be longer.
	prefix := strings.ToLower(string(ref.Kind)) + "-" + ref.Name + "-"
	for _, e := range s.EventsByReason("Pending") {
		if hash, ok := strings.CutPrefix(e.About.Name, prefix); ok && len(hash) == kueueHashLength && e.About.Kind == "Workload" && e.About.Namespace == ref.Namespace {
			return e.About.Name
		}
	}
	return ""
}

func kueueHold(s *kube.Snapshot, m kube.Meta, workload string, o report.Options) hold {
	h := hold{who: "Kueue", owner: "kueue", what: "its Workload", look: o.Kubectl(m.Namespace, "describe", "workloads.kueue.x-k8s.io")}
	if queue := m.Labels[kueueQueueLabel]; queue != "" {
		h.queue = m.Namespace + "/" + queue
	}
	if workload == "" {
		return h
	}
	h.what, h.look = "its Workload "+workload, o.Kubectl(m.Namespace, "describe", "workloads.kueue.x-k8s.io", workload)
	if events := s.Events(kube.Ref{Kind: "Workload", Namespace: m.Namespace, Name: workload}); len(events) > 0 && events[len(events)-1].Reason != "Admitted" {
		h.said = events[len(events)-1].Message
		h.detail, _ = queueReason([]string{h.said})
	}
	return h
}

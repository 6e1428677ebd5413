package logged

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/logcause"
	"k8sdiag/internal/report"
)

// vague reports a log that leaves open what the program failed on, or which peer.
func (r *reading) vague() bool {
	kind := r.cause.Kind
	return slices.Contains([]logcause.Kind{"", logcause.Exception, logcause.Panic}, kind) || r.lostPeer()
}

func (r *reading) lostPeer() bool {
	return r.cause.Host == "" && slices.Contains([]logcause.Kind{logcause.NoDatabase, logcause.Refused, logcause.TimedOut, logcause.Unresolved}, r.cause.Kind)
}

// preferLookup looks further for a failed lookup where the pod does not use the cluster's DNS:
// in all of the log, and in those of its other containers, which share its resolver.
func (r *reading) preferLookup(lines []string) {
	if !r.vague() || r.usesClusterDNS() {
		return
	}
	telling := func(c logcause.Cause) bool {
		return r.service(r.destinationOf(c.Host).Ref) != nil && c.Kind == logcause.Unresolved || c.Kind == logcause.NoDNS && r.Pod.Spec.DNSPolicy == corev1.DNSNone
	}
	if c := logcause.FailedLookup(lines); telling(c) {
		r.cause = c
		return
	}
	for _, other := range slices.Concat(r.Pod.Containers, r.Pod.InitContainers) {
		if other.Name == r.Status.Name || other.Ready || other.RunningSince.IsZero() {
			continue
		}
		if c := logcause.FailedLookup(r.s.Log(r.ctx, r.Pod, other, false).Lines); telling(c) {
			// The name is one that the other container asked for.
			r.cause, r.source = logcause.Cause{Kind: logcause.NoDNS, Line: c.Line}, "neighbour "+other.Name+"'s log"
			return
		}
	}
}

func (r *reading) blameDNSPolicy(e *report.Explanation) {
	e.Say("%s", report.Sentence(service.DNSSetting(r.Pod.Spec)))
	e.Fixes = append(e.Fixes, service.MendDNS(r.s, r.Pod, r.o)...)
}

// blameSettings adds to a vague failure an evident mistake in the container's addresses, and reports whether there is one.
func (r *reading) blameSettings(e *report.Explanation) bool {
	if !r.vague() || e.Culprit != (report.Culprit{}) {
		return false
	}
	mistake := service.Mistake(r.s, r.Pod, r.Status.Name, r.o)
	if mistake == nil && r.lostPeer() {
		mistake = service.StrayPort(r.s, r.Pod, r.Status.Name, r.o)
	}
	if mistake == nil {
		if r.Pod.Spec.DNSPolicy == corev1.DNSNone && !r.usesClusterDNS() {
			e.Say("It may be unable to resolve Services: %s.", service.DNSSetting(r.Pod.Spec))
		}
		return false
	}
	e.Brief += "; " + mistake.Brief
	e.Say("%s", mistake.Message)
	e.Confidence, e.Detail, e.Culprit, e.Fault = report.Inferred, cmp.Or(mistake.Detail, DetailPeerUnresolved), mistake.Culprit, mistake.Fault
	e.Fixes = slices.Concat(mistake.Fixes, e.Fixes)
	e.Fixes = e.Fixes[:min(len(e.Fixes), report.MaxFixes)]
	return true
}

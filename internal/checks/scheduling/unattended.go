package scheduling

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// DetailSchedulerStopped marks a pod that fits, and waits for a default scheduler that has stopped.
const DetailSchedulerStopped report.Detail = "scheduler-stopped"

// DefaultScheduler is the culprit of such a pod.
var DefaultScheduler = kube.Ref{Kind: report.KindScheduler, Name: corev1.DefaultSchedulerName}

// Takeover is how long a part of the control plane may be idle while another replica takes its lease.
const Takeover = 30 * time.Second

// Unattended returns the pods that the default scheduler has left alone for longer than a takeover, the oldest first, and
// since when. It returns none if the scheduler is only behind, or has dealt with a later pod.
func Unattended(s *kube.Snapshot) (pods []*kube.Pod, since time.Time) {
	for _, p := range s.PendingPods() {
		if awaitsFirstLook(s, p) && s.Now.Sub(p.Created) >= Takeover {
			pods = append(pods, p)
		}
	}
	if len(pods) == 0 {
		return nil, time.Time{}
	}
	newest, acted := LastScheduled(s)
	if pods = slices.DeleteFunc(pods, func(p *kube.Pod) bool { return p.Created.Before(newest) }); len(pods) == 0 || s.Now.Sub(acted) < Takeover {
		return nil, time.Time{}
	}
	slices.SortStableFunc(pods, func(a, b *kube.Pod) int { return a.Created.Compare(b.Created) })
	return pods, inspect.Later(pods[0].Created, acted)
}

// LastScheduled returns when the newest pod that the default scheduler has dealt with was made, and when it last dealt with one.
func LastScheduled(s *kube.Snapshot) (created, acted time.Time) {
	for p := range s.Pods() {
		if c := p.Conditions.Get("PodScheduled"); c.Status != "" && c.Reason != corev1.PodReasonSchedulingGated && forDefaultScheduler(p) && !p.NodeNameGiven && !inspect.Static(p) {
			created, acted = inspect.Later(created, p.Created), inspect.Later(acted, c.Since)
		}
	}
	return created, acted
}

func forDefaultScheduler(p *kube.Pod) bool {
	return cmp.Or(p.Spec.SchedulerName, corev1.DefaultSchedulerName) == corev1.DefaultSchedulerName
}

// awaitsFirstLook leaves out the pods that a running scheduler holds back without a word: for a gate, a device claim or the rest of a gang.
func awaitsFirstLook(s *kube.Snapshot, p *kube.Pod) bool {
	if p.NodeName != "" || !p.Deleting.IsZero() || p.Created.IsZero() || (&cluster{s: s, subject: p}).schedulerLooked() {
		return false
	}
	return forDefaultScheduler(p) && len(p.Spec.SchedulingGates)+len(p.Spec.ResourceClaims) == 0 && p.Spec.SchedulingGroup == nil && podGroup(p).Name == ""
}

// unattended reports whether the subject waits for a scheduler that has stopped.
func (c *cluster) unattended() bool {
	if !awaitsFirstLook(c.s, c.subject) {
		return false
	}
	pods, _ := Unattended(c.s)
	return slices.ContainsFunc(pods, c.isSubject)
}

package eviction

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// pressureLag is how long before it posts the condition a kubelet may begin to evict.
const pressureLag = 2 * time.Minute

// failedPod is a pod that a kubelet evicted or refused, with what it said.
type failedPod struct {
	kube.Departure
	message string
}

// UnderPressure adds to the explanation of a node's pressure, from a moment on, the container of which
// the kubelet measured the most, and how many pods it evicted and refused. It returns false if none is known.
func UnderPressure(e *report.Explanation, s *kube.Snapshot, node string, conditions []string, since time.Time, o report.Options) bool {
	var evicted, refused int
	var heaviest failedPod
	var most containerUsage
	var short corev1.ResourceName
	for _, failed := range failedOn(s, node, since.Add(-pressureLag)) {
		switch low := kubeletLowOn.FindStringSubmatch(failed.message); {
		case kubeletConditions.MatchString(failed.message):
			refused++
		case low != nil:
			evicted++
			for _, u := range usagesIn(failed.message) {
				if slices.Contains(conditions, pressureOf(low[1])) && u.used.Value() >= negligibleUse && u.used.Cmp(most.used) > 0 {
					heaviest, most, short = failed, u, corev1.ResourceName(low[1])
				}
			}
		}
	}
	var clauses []string
	if p := heaviest.Pod; p != nil && !o.Sees(p.Namespace) {
		clauses = append(clauses, "a pod in another namespace used "+readableAmount(most.used.String()))
	} else if p != nil {
		clauses = append(clauses, fmt.Sprintf("container %s of %s used %s%s", most.container, report.PodAndOwner(p.Ref(), heaviest.Workload), readableAmount(most.used.String()), limitClause(p, most.container, short)))
		e.Note("the kubelet says of pod %s/%s: %s", p.Namespace, p.Name, report.Verbatim(heaviest.message))
		e.Fixes = slices.Insert(e.Fixes, 0, report.Advice(fmt.Sprintf("Find why container %s of %s uses so much %s. Give it a request for what it needs and a limit near that, so that it alone is stopped.", most.container, heaviest.Workload, short)))
		// The kubelet evicts whoever is first in line, which proves no cause unless the use is a real share of the node.
		if n := s.Node(node); n != nil && most.used.Value() >= n.Allocatable.Get(short)/10 {
			e.Culprit = o.Blame(heaviest.Workload)
		}
	}
	if toll := tollClause(evicted, refused); toll != "" {
		clauses = append(clauses, toll)
	}
	for _, clause := range clauses {
		e.Say("%s", report.Sentence(clause))
	}
	if len(clauses) > 0 {
		e.Brief += ": " + strings.Join(clauses, "; ")
	}
	return len(clauses) > 0
}

// pressureOf names the condition that goes with a resource in an eviction's message.
func pressureOf(short string) string {
	switch short {
	case "memory":
		return "MemoryPressure"
	case "pids":
		return "PIDPressure"
	}
	return "DiskPressure"
}

// limitClause is empty for a pod whose spec was not seen.
func limitClause(p *kube.Pod, container string, name corev1.ResourceName) string {
	spec := inspect.ContainerNamed(p.Spec, container)
	if spec == nil {
		return ""
	}
	if limit, ok := spec.Resources.Limits[name]; ok {
		return ", with a limit of " + limit.String()
	}
	return ", with no limit"
}

func tollClause(evicted, refused int) string {
	were := func(n int) string {
		if n == 1 {
			return "1 pod was"
		}
		return words.Count(n, "pod") + " were"
	}
	switch {
	case evicted > 0 && refused > 0:
		return fmt.Sprintf("%s evicted, and %d refused", were(evicted), refused)
	case evicted > 0:
		return were(evicted) + " evicted"
	case refused > 0:
		return were(refused) + " refused"
	}
	return ""
}

// failedOn lists the pods that a node's kubelet has marked Evicted since a moment: those that remain, those seen to leave, and those that only an event tells of.
func failedOn(s *kube.Snapshot, node string, since time.Time) (found []failedPod) {
	counted := map[string]bool{}
	add := func(d kube.Departure, message string) {
		if key := cmp.Or(d.Pod.UID, d.Pod.Ref().String()); !counted[key] && !d.At.Before(since) {
			counted[key], found = true, append(found, failedPod{d, message})
		}
	}
	for _, p := range s.PodsOn(node) {
		if p.Reason == "Evicted" {
			add(departureOfPresent(s, p), p.Message)
		}
	}
	for d := range s.EachDeparture(0) {
		if d.Pod.NodeName == node && d.Pod.Reason == "Evicted" {
			add(d, d.Pod.Message)
		}
	}
	for _, e := range s.EventsByReason("Evicted") {
		if e.Host != node || e.About.Kind != kube.KindPod {
			continue
		}
		p := s.Pod(e.About.Namespace, e.About.Name)
		if p == nil || e.AboutUID != "" && e.AboutUID != p.UID {
			p = &kube.Pod{Meta: kube.Meta{Namespace: e.About.Namespace, Name: e.About.Name, UID: e.AboutUID}, Spec: &kube.PodSpec{}}
			adoptByName(s, p)
		}
		add(kube.Departure{Pod: p, Workload: s.TopOwner(p), At: e.Last}, e.Message)
	}
	return found
}

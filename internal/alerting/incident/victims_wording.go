package incident

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8sdiag/internal/checks/fleet"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// A thread has a line for each of the worst victims, and only the names of the next.
const victimLines, victimNames = 8, 40

var nouns = map[kube.Kind]string{
	kube.KindNode: "node", kube.KindNamespace: "namespace", kube.KindClaim: "claim", kube.KindVolume: "volume", kube.KindAutoscaler: "autoscaler",
	kube.KindService: "Service", kube.KindIngress: "Ingress object", kube.KindValidatingWebhooks: "webhook configuration", kube.KindMutatingWebhooks: "webhook configuration",
}

// noun is what a count calls one of the part's subjects. A pod stands for itself only in its deletion.
func (p *Part) noun(ref kube.Ref) string {
	if ref.Kind == kube.KindPod && p.Signal == rules.DeletionStuck {
		return "pod"
	}
	return cmp.Or(nouns[ref.Kind], "workload")
}

// countOf gives "2 nodes and 5 workloads".
func countOf(victims []*Part) string {
	counts := map[string]int{}
	for _, p := range victims {
		for _, ref := range p.About {
			counts[p.noun(ref)]++
		}
	}
	var parts []string
	for _, noun := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, words.Count(counts[noun], noun))
	}
	return words.List(parts, len(parts))
}

type predicate struct{ one, many string }

var victimStates = map[string]predicate{
	rules.PodPending:      {"cannot start", "cannot start"},
	rules.PodCrashing:     {"is crash-looping", "are crash-looping"},
	rules.PodUnready:      {"is not ready", "are not ready"},
	rules.NodeNotReady:    {"is not ready", "are not ready"},
	rules.NodePressure:    {"is under pressure", "are under pressure"},
	rules.NodeUnfit:       {"is unfit for pods", "are unfit for pods"},
	rules.NodeFlapping:    {"is flapping", "are flapping"},
	rules.WorkloadProblem: {"cannot get its pods", "cannot get their pods"},
	rules.EvictionLoop:    {"is evicted over and over", "are evicted over and over"},
	rules.WrongAddress:    {"cannot reach a Service", "cannot reach a Service"},
	rules.DeletionStuck:   {"is stuck Terminating", "are stuck Terminating"},
	rules.Autoscaler:      {"cannot scale", "cannot scale"},
	rules.Eviction:        {"lost pods", "lost pods"},
}

// Damage gives "30 workloads cannot start".
func Damage(victims []*Part) string {
	state, known := victimStates[victims[0].Signal]
	if !known || slices.ContainsFunc(victims, func(p *Part) bool { return p.Signal != victims[0].Signal }) {
		state = predicate{"is affected", "are affected"}
	}
	if len(subjectsOf(victims)) == 1 {
		return countOf(victims) + " " + state.one
	}
	return countOf(victims) + " " + state.many
}

// Consequence follows the words for a culprit's own problem: ", so 5 workloads cannot start".
func Consequence(victims []*Part) string {
	var nodes, others []*Part
	for _, p := range victims {
		// The only other DaemonSet that a node blames is its network plugin.
		if p.ofNode() && p.Culprit.Kind == kube.KindDaemonSet && !fleet.CloudController(kube.Ref(p.Culprit)) {
			nodes = append(nodes, p)
		} else {
			others = append(others, p)
		}
	}
	var clauses []string
	if len(nodes) > 0 {
		clauses = append(clauses, Damage(nodes)+" for lack of a network plugin")
	}
	if len(others) > 0 {
		clauses = append(clauses, Damage(others))
	}
	consequence := ", so " + words.List(clauses, len(clauses))
	if outage := outageAmong(victims); outage != "" {
		consequence += ". " + outage
	}
	return consequence
}

// outageAmong gives "Cluster DNS is down" if a victim is one that the whole cluster needs.
func outageAmong(victims []*Part) string {
	if i := slices.IndexFunc(victims, func(p *Part) bool { return p.Active() && p.Impact.RoleDown }); i >= 0 {
		return victims[i].Impact.Outage()
	}
	return ""
}

// perNamespace reports a culprit that stands for an object of that name in each victim's namespace.
func perNamespace(culprit report.Culprit) bool {
	return culprit.Kind == "Secret" || culprit.Kind == "ConfigMap"
}

func namespacesOf(victims []*Part) (namespaces []string) {
	for _, ref := range subjectsOf(victims) {
		if ref.Namespace != "" {
			namespaces = append(namespaces, ref.Namespace)
		}
	}
	return report.Distinct(namespaces)
}

// sharedFault is what the first victim's diagnosis says of the culprit, if the others fail in the same way.
func sharedFault(victims []*Part) string {
	first := victims[0]
	if first.Report == nil || first.Report.Facts.Culprit.Name != first.Culprit.Name ||
		slices.ContainsFunc(victims, func(p *Part) bool { return p.Signal == first.Signal && p.Labels["detail"] != first.Labels["detail"] }) {
		return ""
	}
	return first.Report.Facts.Fault
}

// VictimsTitle gives "30 workloads cannot start: Secret db-credentials is missing in team-a and team-b".
func VictimsTitle(victims []*Part) string {
	damage, culprit, fault := Damage(victims), culpritOf(victims), sharedFault(victims)
	if outage := outageAmong(victims); outage != "" {
		damage = outage + ". " + damage
	}
	switch {
	case fault == "":
		return fmt.Sprintf("%s because of %s", damage, culprit)
	case culprit.Kind == kube.KindNode:
		return fmt.Sprintf("%s on node %s: %s", damage, culprit.Name, fault)
	case perNamespace(culprit):
		fault += " in " + words.List(namespacesOf(victims), 5)
	}
	return damage + ": " + fault
}

// victimsCause adds to the leading part's cause who suffers from it.
func victimsCause(lead *Part, own, victims []*Part) string {
	names := words.List(namesOf(subjectsOf(victims)), 5)
	switch {
	case !ledByVictim(own):
		return fmt.Sprintf("%s This affects %s.", lead.cause(), names)
	case lead.ofNode():
		return lead.cause()
	}
	return fmt.Sprintf("They are %s. In %s: %s", names, namesOf(lead.About)[0], lead.cause())
}

// OneFix is the first fix of a culprit's report. Where that helps only the report's own subject, it says so.
func OneFix(r report.Report, victims []*Part) []report.Fix {
	if len(r.Fixes) == 0 {
		return r.Fixes
	}
	fix, culprit := r.Fixes[0], r.Facts.Culprit
	alike := slices.DeleteFunc(slices.Clone(victims), func(p *Part) bool { return p.Culprit.Kind != culprit.Kind || p.Culprit.Name != culprit.Name })
	others := slices.DeleteFunc(namespacesOf(alike), func(namespace string) bool { return namespace == r.Subject.Namespace })
	switch {
	case perNamespace(culprit) && len(others) > 0:
		fix.Description += fmt.Sprintf(" Do the same in %s: each namespace needs its own.", words.List(others, victimNames))
	case culprit.Kind == kube.KindNamespace && len(alike) > 1:
		fix.Description += fmt.Sprintf(" That is for %s alone: each workload needs its own change.", r.Subject.Name)
	case culprit.Kind == "ResourceQuota" && len(alike) > 1 && alike[0].Signal != rules.WrongAddress:
		fix.Description += fmt.Sprintf(" That is for %s alone: allow for %s too.", r.Subject.Name, words.Count(len(alike)-1, "more workload"))
	}
	return []report.Fix{fix}
}

// VictimsSection lists the victims, the first ones with their state.
func VictimsSection(victims []*Part) report.Section {
	section := report.Section{Title: countOf(victims) + " affected"}
	for _, p := range victims[:min(len(victims), victimLines)] {
		section.Lines = append(section.Lines, p.Title())
	}
	if len(victims) > victimLines {
		section.Lines = append(section.Lines, "also "+words.List(namesOf(subjectsOf(victims[victimLines:])), victimNames))
	}
	return section
}

package diagnose_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/question"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// scenarioAnswer is what one question gave: a word for each result, and all of it as text.
type scenarioAnswer struct {
	results []string
	reports []diagnose.Report
	text    strings.Builder
}

func (a *scenarioAnswer) verdict() string { return cmp.Or(strings.Join(a.results, ", "), "none") }

func (a *scenarioAnswer) line(format string, args ...any) { fmt.Fprintf(&a.text, format+"\n", args...) }

// report writes every released field, and does not depend on how a terminal or Slack shows them.
func (a *scenarioAnswer) report(r diagnose.Report) {
	a.results, a.reports = append(a.results, string(r.Cause().Code)), append(a.reports, r)
	a.line("%s:%s:%s/%s  %s", r.Subject.Cluster, r.Subject.Kind, r.Subject.Namespace, r.Subject.Name, r.Summary)
	for _, f := range r.Findings {
		a.line("%s, %s: %s", strings.TrimSuffix(string(f.Code)+"/"+string(f.Detail), "/"), f.Confidence, f.Message)
	}
	if c := r.Facts.Culprit; r.Cause().Detail != "" && c.Name != "" {
		a.line("culprit: %s %s", c.Kind, c.Name)
	}
	for _, n := range r.Nodes {
		if len(n.Blockers) == 0 {
			a.line("node %s", n.Name)
		}
		for _, b := range n.Blockers {
			a.line("node %s, %s: %s [%s]", n.Name, b.Code, b.Message, b.Reason)
		}
	}
	for _, section := range r.Sections {
		a.line("%s:", section.Title)
		for _, line := range section.Lines {
			a.line("  %s", line)
		}
	}
	for _, fix := range r.Fixes {
		a.line("%s: %s", map[bool]string{false: "fix", true: "checked fix"}[fix.Checked], fix.Description)
		for _, command := range fix.Commands {
			a.line("  $ %s", command)
		}
		if fix.Kind != "" {
			a.line("  %s", strings.Join(strings.Fields(fmt.Sprint("[", fix.Kind, "] ", fix.GivesUp, " ", fix.Disturbs, " ", fix.RevertedBy)), " "))
		}
	}
	for _, gap := range r.NotChecked {
		a.line("not checked: %s", gap)
	}
	if r.Progress != "" {
		a.line("progress: %s", r.Progress)
	}
}

func (a *scenarioAnswer) failed(err error) bool {
	if err == nil {
		return false
	}
	a.results = append(a.results, "error")
	a.line("%v", err)
	if choice, ok := errors.AsType[*diagnose.ChoiceError](err); ok {
		a.line("problem: %s; choices: %v", choice.Problem, choice.Choices)
	}
	return true
}

// scenarioQuestion is TOPIC [TARGET], followed by options such as sees(shop).
type scenarioQuestion struct {
	topic, target string
	args          map[string][]string
	options       diagnose.Options
}

func (q scenarioQuestion) arg(name string) string { return strings.Join(q.args[name], ", ") }

func (c *scenarioCluster) ask(text string) *scenarioAnswer {
	c.asked++
	parts := splitOutside(text, ' ')
	q := scenarioQuestion{topic: parts[0], args: map[string][]string{}}
	for _, part := range parts[1:] {
		target, err := strconv.Unquote(part)
		switch name, args := parseCall(part); {
		case err == nil:
			q.target = target
		case name != part:
			q.args[name] = args
		case part == "hide-values":
			q.options.HideValues = true
		case part == "quote-logs":
			q.options.QuoteLogs = true
		default:
			q.target = part
		}
	}
	q.options.Context = q.arg("context")
	if visible, confined := q.args["sees"]; confined {
		q.options.Visible = func(namespace string) bool { return slices.Contains(visible, namespace) }
	}
	a := &scenarioAnswer{}
	defer func() { checkFacts(c.t, q.options, a.reports...) }()
	switch q.topic {
	case "reconcile":
		a.report(diagnose.Reconcile(c.observation(q), q.options))
	case question.CanDrain, question.CanRun:
		c.view(func(s *kube.Snapshot) {
			reports, err := question.Ask(c.t.Context(), s, question.Question{Topic: q.topic, Target: q.target, Manifest: c.manifest, Options: q.options})
			if !a.failed(err) {
				a.report(reports[0])
				a.results = []string{string(reports[0].Answer)}
				for _, f := range reports[0].Findings {
					a.results = append(a.results, string(f.Code))
				}
			}
		})
	case "audit":
		log := kube.NewAuditLog()
		c.check(log.Read(c.t.Context(), kube.AuditFile{Name: "audit.log", Reader: strings.NewReader(c.auditLog.String() + q.arg("append"))}))
		for _, r := range diagnose.Audit(log, q.options) {
			a.report(r)
		}
	default:
		c.view(func(s *kube.Snapshot) {
			if !a.explain(s, q) && !a.list(s, q) && !a.find(s, q) {
				c.t.Fatalf("cannot ask %q", text)
			}
		})
	}
	return a
}

// explain answers the questions about one object.
func (a *scenarioAnswer) explain(s *kube.Snapshot, q scenarioQuestion) bool {
	ofPod := map[string]func(*kube.Snapshot, *kube.Pod, diagnose.Options) diagnose.Report{"pending": diagnose.Pending, "placement": diagnose.Placement, "probes": diagnose.Probes}
	pod := refOf("Pod/" + q.target)
	var r diagnose.Report
	var err error
	switch q.topic {
	case "pending", "placement", "probes":
		r = ofPod[q.topic](s, s.Pod(pod.Namespace, pod.Name), q.options)
	case "evicted":
		r, err = diagnose.Evicted(s, pod.Namespace, pod.Name, q.options)
	case "explain":
		r = diagnose.Explain(s, refOf(q.target), q.options)
	case "typed":
		topic, target, _ := strings.Cut(q.target, " ")
		var reports []diagnose.Report
		if reports, err = question.Ask(context.Background(), s, question.Question{Topic: topic, Target: target, Options: q.options, Rules: rules.Default()}); err == nil {
			if len(reports) == 0 {
				return true
			}
			r = reports[0]
		}
	case "workload":
		r = diagnose.Workload(s, refOf(q.target), q.options)
	case "node":
		r, err = diagnose.Node(s, q.target, q.options)
	case "noise":
		r = diagnose.Noise(s, refOf(q.target), q.arg("writer"), q.options)
	case "outage":
		var nodes []*kube.Node
		for _, name := range expandNames(q.target) {
			deleted, _, _ := s.DeletedNode(name)
			nodes = append(nodes, cmp.Or(s.Node(name), deleted))
		}
		r = diagnose.Outage(s, nodes, q.options)
	default:
		return false
	}
	if !a.failed(err) {
		a.report(r)
	}
	return true
}

// list answers the questions that detection asks of the whole cluster.
func (a *scenarioAnswer) list(s *kube.Snapshot, q scenarioQuestion) bool {
	switch q.topic {
	case "stuck":
		for _, w := range diagnose.StuckWorkloads(s) {
			a.results = append(a.results, w.Ref.Name)
			a.line("%s, for %s", w.Ref, noon.Sub(w.Since))
		}
	case "drains":
		for _, d := range diagnose.BlockedDrains(s, q.options) {
			a.line("%s, for %s", d.Node, noon.Sub(d.Since))
			a.report(d.Report)
		}
	case "departures", "past-evictions":
		departures := s.Departures(0)
		if q.topic == "past-evictions" {
			departures = diagnose.PastEvictions(s)
		}
		for _, d := range departures {
			exit := diagnose.Departed(s, d, q.options)
			a.line("actor %q, planned %t, eviction %t", exit.Actor, exit.Planned, exit.Eviction)
			a.report(exit.Report)
		}
	case "misplaced":
		for _, p := range diagnose.Misplaced(s) {
			a.results = append(a.results, p.Name)
		}
	case "flaps":
		a.results = append(a.results, strconv.Itoa(diagnose.Flaps(s, q.target, kube.FlapWindow)))
	default:
		return false
	}
	return true
}

// find resolves what a person typed.
func (a *scenarioAnswer) find(s *kube.Snapshot, q scenarioQuestion) bool {
	var ref kube.Ref
	var err error
	switch q.topic {
	case "find-pod":
		var prefer func(*kube.Pod) bool
		if phase := q.arg("prefer"); phase != "" {
			prefer = func(p *kube.Pod) bool { return string(p.Phase) == phase }
		}
		var p *kube.Pod
		if p, err = diagnose.FindPod(s, q.target, q.arg("in"), prefer, q.options); err == nil {
			ref = p.Ref()
		}
	case "find-node":
		var n *kube.Node
		if n, err = diagnose.FindNode(s, q.target); err == nil {
			ref = n.Ref()
		}
	case "find-workload":
		ref, err = diagnose.FindWorkload(s, q.target, q.arg("in"), q.options)
	case "find-evicted":
		ref, err = diagnose.FindEvicted(s, q.target, q.arg("in"), q.options)
	default:
		return false
	}
	if !a.failed(err) {
		a.results = append(a.results, ref.String())
	}
	return true
}

// observation is the last minute of the journal, as kube.Observe would give it, or what a dump shows.
func (c *scenarioCluster) observation(q scenarioQuestion) kube.Observation {
	if c.dump != "" {
		seen, found, err := kube.ObserveDump(c.saved(), kube.ObserveOptions{Target: q.target})
		if !found {
			c.t.Fatalf("%s is not in the dump: %v", q.target, err)
		}
		return seen
	}
	seen := kube.Observation{Cluster: "prod", Target: refOf(q.target), Start: noon.Add(-time.Minute), Length: time.Minute, Generation: 1}
	q.args[string(kube.RelationSelf)] = []string{q.target}
	for _, relation := range []kube.Relation{kube.RelationSelf, kube.RelationOwned, kube.RelationAlso} {
		for _, name := range q.args[string(relation)] {
			whole, known := c.cache.Journal().Activity(refOf(name), time.Time{})
			if !known {
				c.t.Fatalf("the journal does not know %s", name)
			}
			activity := kube.Activity{Object: whole.Object, Since: seen.Start, Managers: whole.Managers}
			for _, w := range c.cache.Journal().Writes(whole.Object) {
				if !w.At.Before(seen.Start) {
					activity.Add(w)
					seen.Writes = append(seen.Writes, w)
				}
			}
			seen.Objects = append(seen.Objects, kube.ObservedObject{Activity: activity, Relation: relation})
		}
	}
	slices.SortStableFunc(seen.Writes, func(a, b kube.Write) int { return a.At.Compare(b.At) })
	c.check(json.Unmarshal(c.encode(c.decode(seen.Target, "{"+q.arg("with")+"}")), &seen))
	return seen
}

package question

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/checks/app"
	"k8sdiag/internal/checks/writers"
	"k8sdiag/internal/question/find"
	"k8sdiag/internal/recovery"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/suggest"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

const (
	evictionsWithin = time.Hour
	mostDecisions   = 12
)

// outcome is what the rules made of a signal. Signals with equal outcomes are listed once.
type outcome struct {
	signal, cause, writer string
	rule, entry           string
	// owner is the pod that owns the pod of the signal, if one does.
	owner          string
	undecided, due bool
}

// why says what the rules make of an object's signals. Whether they were posted is for the running bot to add.
func why(ctx context.Context, s *kube.Snapshot, q Question) (report.Report, error) {
	ref, err := findAnything(ctx, s, q)
	if err != nil {
		return report.Report{}, err
	}
	_, pass := signalsNow(ctx, s, q, func(p detect.Problem) bool { return p.About == ref || ownerOfPod(s, p.About) == ref })
	if len(pass.Failed) > 0 {
		return recovery.Unexplained(s.Cluster, ref, recovery.Bug), nil
	}
	r := report.Report{Subject: report.Subject{Cluster: s.Cluster, Kind: string(ref.Kind), Namespace: ref.Namespace, Name: ref.Name}}
	listed := map[outcome]bool{}
	add := func(p detect.Problem, entry string) {
		decided := q.Rules.Classify(p.Signal)
		this := outcome{signal: p.Signal.Kind, cause: p.Signal.Cause, writer: p.Signal.Update.Writer, entry: entry, undecided: p.Undecided}
		if p.About.Kind == kube.KindPod && p.Object() != p.About {
			this.owner = p.About.Name
		}
		text := "whitelist entry " + entry + " covers it, so no rule is asked."
		if entry == "" {
			text = describe(decided, p, q.Options)
		}
		if rule := decided.Rule; rule != nil && entry == "" && !p.Undecided {
			this.rule, this.due = rule.ID, rule.Verdict == rules.Benign || rule.Due(p.Signal)
		}
		if listed[this] || len(listed) == mostDecisions {
			return
		}
		listed[this] = true
		what := this.signal
		if this.cause != "" {
			what += " (" + this.cause + ")"
		}
		if this.writer != "" {
			what += " by " + writers.User(q.Options, this.writer)
		}
		if this.owner != "" {
			what += " of pods that " + this.owner + " owns"
		}
		r.Findings = append(r.Findings, report.Finding{Code: report.CodeRuleDecision, Message: "Signal " + what + ": " + text, Confidence: report.Confirmed})
	}
	for _, p := range pass.Problems {
		add(p, "")
	}
	for _, w := range slices.Backward(s.Journal.Writes(ref)) {
		write, entry := detect.Whitelistable(s.Cluster, w), ""
		if i := slices.IndexFunc(q.Whitelist, func(e silences.Entry) bool { return e.Matches(write) }); i >= 0 {
			entry = q.Whitelist[i].ID
		}
		add(detect.Update(s, w), entry)
	}
	if len(r.Findings) == 0 {
		r.Findings = []report.Finding{{Code: report.CodeRuleDecision, Message: noSignal(ctx, s, ref, q.Options), Confidence: report.Confirmed}}
	}
	r.Summary, r.Findings[0].InSummary = ref.String()+". "+r.Findings[0].Message, true
	return r, nil
}

// noSignal keeps "why checkout" from passing for good news while another part of that app is broken.
func noSignal(ctx context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) string {
	if s.Workload(ref) != nil {
		if r := app.Explain(ctx, s, ref, o); !app.Well(r) && r.Cause().Code != report.CodeUnknown {
			return "It gives no signal of its own, but explain finds a fault. " + r.Summary
		}
	}
	return "It gives no signal now, so no rule has anything to decide."
}

// findAnything finds a node or a workload. A pod stands for its workload, as it does in incidents.
func findAnything(ctx context.Context, s *kube.Snapshot, q Question) (kube.Ref, error) {
	if name, err := find.EvictedFrom(ctx, s, q.target()); err == nil && name != "" {
		return kube.Ref{Kind: kube.KindNode, Name: name}, nil
	}
	node, nodeErr := find.NodeEvenIfDeleted(ctx, s, q.target())
	if nodeErr == nil && strings.Contains(strings.ToLower(q.Target), node.Name) {
		return node.Ref(), nil
	}
	ref, err := find.Workload(ctx, s, q.target(), q.Options)
	if err == nil {
		return cmp.Or(ownerOfPod(s, ref), ref), nil
	}
	if pod, err := find.Evicted(ctx, s, q.target(), q.Options); err == nil {
		if d, ok := s.Departure(pod.Namespace, pod.Name); ok {
			return d.Workload, nil
		}
	}
	if nodeErr == nil {
		return node.Ref(), nil
	}
	for _, w := range s.Journal.RecentWrites() {
		if target := strings.ToLower(q.Target); q.includes(w.Object.Namespace) && slices.Contains([]string{
			strings.ToLower(string(w.Object.Kind)) + "/" + w.Object.Name, w.Object.Namespace + "/" + strings.ToLower(string(w.Object.Kind)) + "/" + w.Object.Name,
		}, target) {
			return w.Object, nil
		}
	}
	return ref, neither(q.Target, nodeErr, err)
}

// neither joins the reasons why a target is no node and no workload, and offers the nearest names of both.
func neither(target string, noNode, noWorkload error) error {
	nodes, mayBeNode := errors.AsType[*report.ChoiceError](noNode)
	workloads, mayBeWorkload := errors.AsType[*report.ChoiceError](noWorkload)
	switch {
	case !mayBeNode:
		return noWorkload
	case !mayBeWorkload:
		return noNode
	}
	typed := words.Clip(path.Base(strings.ToLower(strings.TrimSpace(target))), 63)
	choices := slices.Concat(workloads.Choices, nodes.Choices)
	matches := slices.DeleteFunc(slices.Clone(choices), func(c report.Choice) bool { return !strings.HasPrefix(path.Base(c.Target), typed) })
	if len(matches) > 0 {
		return &report.ChoiceError{Problem: fmt.Sprintf("%q does not single out a workload or node", typed), Choices: matches}
	}
	slices.SortStableFunc(choices, func(a, b report.Choice) int {
		return suggest.Distance(typed, path.Base(a.Target)) - suggest.Distance(typed, path.Base(b.Target))
	})
	return &report.ChoiceError{Problem: fmt.Sprintf("there is no workload or node %q", typed), Choices: choices[:min(len(choices), 3)]}
}

// ownerOfPod returns the top-level owner of a pod, and the zero reference for anything else.
func ownerOfPod(s *kube.Snapshot, ref kube.Ref) kube.Ref {
	if pod := s.Pod(ref.Namespace, ref.Name); pod != nil && ref.Kind == kube.KindPod {
		return s.TopOwner(pod)
	}
	return kube.Ref{}
}

func describe(d rules.Decision, p detect.Problem, o report.Options) string {
	if p.Undecided {
		return "no rule is asked, because its node is not ready or its controller cannot be seen."
	}
	var text string
	// A rule's condition, and so its error, may name any namespace.
	quoted := o.Visible == nil
	for _, err := range d.Errors {
		if quoted {
			text += err.Error() + "; "
		} else {
			text = "an earlier rule fails; "
		}
	}
	rule := d.Rule
	if rule == nil {
		return text + "no rule matches, so nothing is posted."
	}
	text += "rule " + rule.ID
	if rule.Origin != "" {
		text += " (" + rule.Origin + ")"
	}
	if rule.When != "" && quoted {
		text += ", when " + rule.When + ","
	}
	switch rule.Verdict {
	case rules.Benign:
		return text + " calls it benign, so nothing is posted."
	case rules.Digest:
		text += " sends it to the digest only"
	default:
		text += " alerts as " + rule.SeverityOf(p.Signal)
	}
	if !rule.Due(p.Signal) {
		text += fmt.Sprintf(" once it has lasted %s; so far it has lasted %s", words.Duration(rule.Wait(p.Signal)), words.Duration(p.Signal.Age))
	}
	if rule.Count > 1 {
		text += fmt.Sprintf(" when it happens %d times within %s", rule.Count, words.Duration(rule.Window))
	}
	return text + "."
}

package question

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

const (
	evictionsWithin = time.Hour
	mostDecisions   = 12
)

// why tells what the rules make of an object's signals. Whether they were posted is for the running bot to add.
func why(s *kube.Snapshot, q Question) (diagnose.Report, error) {
	ref, err := findAnything(s, q)
	if err != nil {
		return diagnose.Report{}, err
	}
	_, problems := signalsNow(s, q.Options, func(p detect.Problem) bool { return p.About == ref })
	r := diagnose.Report{Subject: diagnose.Subject{Cluster: s.Cluster, Kind: string(ref.Kind), Namespace: ref.Namespace, Name: ref.Name}}
	add := func(p detect.Problem, decision string) {
		what := p.Signal.Kind
		if p.Signal.Cause != "" {
			what += " (" + p.Signal.Cause + ")"
		}
		if p.Signal.Update.Writer != "" {
			what += " by " + p.Signal.Update.Writer
		}
		f := diagnose.Finding{Code: diagnose.CodeRuleDecision, Message: "Signal " + what + ": " + decision, Confidence: diagnose.Confirmed}
		alike := func(other diagnose.Finding) bool { return detect.Steady(other.Message) == detect.Steady(f.Message) }
		if len(r.Findings) < mostDecisions && !slices.ContainsFunc(r.Findings, alike) {
			r.Findings = append(r.Findings, f)
		}
	}
	for _, p := range problems {
		add(p, decision(q.Rules, p))
	}
	for _, w := range slices.Backward(s.Journal.Writes(ref)) {
		p, write := detect.Update(s, w), detect.Whitelistable(s.Cluster, w)
		if i := slices.IndexFunc(q.Whitelist, func(e silences.Entry) bool { return e.Matches(write) }); i >= 0 {
			add(p, "whitelist entry "+q.Whitelist[i].ID+" covers it, so no rule is asked.")
		} else {
			add(p, decision(q.Rules, p))
		}
	}
	if len(r.Findings) == 0 {
		r.Findings = []diagnose.Finding{{Code: diagnose.CodeRuleDecision, Message: "It gives no signal now, so no rule has anything to decide.", Confidence: diagnose.Confirmed}}
	}
	r.Summary = ref.String() + ". " + r.Findings[0].Message
	return r, nil
}

// findAnything finds a node or a workload. A pod stands for its workload, as it does in incidents.
func findAnything(s *kube.Snapshot, q Question) (kube.Ref, error) {
	node, nodeErr := findNode(s, q.Target)
	if nodeErr == nil && strings.Contains(strings.ToLower(q.Target), node) {
		return kube.Ref{Kind: kube.KindNode, Name: node}, nil
	}
	ref, err := diagnose.FindWorkload(s, q.Target, q.Namespace, q.Options)
	if err == nil {
		if pod := s.Pod(ref.Namespace, ref.Name); ref.Kind == kube.KindPod && pod != nil {
			return s.TopOwner(pod), nil
		}
		return ref, nil
	}
	if pod, err := diagnose.FindEvicted(s, q.Target, q.Namespace, q.Options); err == nil {
		if d, ok := s.Departure(pod.Namespace, pod.Name); ok {
			return d.Workload, nil
		}
	}
	if nodeErr == nil {
		return kube.Ref{Kind: kube.KindNode, Name: node}, nil
	}
	for _, w := range s.Journal.RecentWrites() {
		if target := strings.ToLower(q.Target); q.includes(w.Object.Namespace) && slices.Contains([]string{
			strings.ToLower(string(w.Object.Kind)) + "/" + w.Object.Name, w.Object.Namespace + "/" + strings.ToLower(string(w.Object.Kind)) + "/" + w.Object.Name,
		}, target) {
			return w.Object, nil
		}
	}
	return ref, err
}

func decision(set *rules.Set, p detect.Problem) string {
	if p.Undecided {
		return "no rule is asked, because its node is not ready or its controller cannot be seen."
	}
	d := set.Classify(p.Signal)
	var text string
	for _, err := range d.Errors {
		text += err.Error() + "; "
	}
	rule := d.Rule
	if rule == nil {
		return text + "no rule matches, so nothing is posted."
	}
	text += "rule " + rule.ID
	if rule.Origin != "" {
		text += " (" + rule.Origin + ")"
	}
	if rule.When != "" {
		text += ", when " + rule.When + ","
	}
	switch rule.Verdict {
	case rules.Benign:
		return text + " calls it benign, so nothing is posted."
	case rules.Digest:
		text += " sends it to the digest only"
	default:
		text += " alerts as " + rule.Severity
	}
	if !rule.Due(p.Signal) {
		text += fmt.Sprintf(" once it has lasted %s; so far it has lasted %s", words.Duration(rule.Wait(p.Signal)), words.Duration(p.Signal.Age))
	}
	if rule.Count > 1 {
		text += fmt.Sprintf(" when it happens %d times within %s", rule.Count, words.Duration(rule.Window))
	}
	return text + "."
}

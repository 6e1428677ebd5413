package engine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/alerting/alertlabels"
	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/state/inbox"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// firstReading is how long a new alert waits for a cluster that is still being read.
const firstReading = time.Minute

// Share says which of Alertmanager's alerts are an engine's.
type Share struct {
	// Inbox is nil for none.
	Inbox *inbox.Inbox
	// Clusters names all that are watched. The first one's engine also shows the alerts that are of none of them.
	Clusters []string
	// AnyLabel is set if the one cluster has no configured name, so that a label cluster cannot contradict it.
	AnyLabel bool
}

// clusterOf returns the watched cluster that an alert is of.
func (s Share) clusterOf(a inbox.Alert) (name string, known bool) {
	label := a.Labels["cluster"]
	if s.AnyLabel || label == "" && len(s.Clusters) == 1 {
		return s.Clusters[0], true
	}
	if i := slices.IndexFunc(s.Clusters, func(name string) bool { return strings.EqualFold(name, label) }); i >= 0 {
		return s.Clusters[i], true
	}
	return s.Clusters[0], false
}

// alertGroup is the firing alerts of one name about one workload, node or object.
type alertGroup struct {
	topic   string
	members []firing
	// about is their workload or object. If known is false, it is only what the first one's labels say.
	about            kube.Ref
	known, elsewhere bool
}

type firing struct {
	inbox.Alert
	// object is what its labels name, or zero.
	object kube.Ref
}

// binding is where an alert was in the last pass. It stays there when its pod is gone.
type binding struct {
	topic string
	about kube.Ref
}

// recallAlerts runs under the book's lock.
func (p *pass) recallAlerts(part *incident.Part) {
	if !part.Active() {
		return
	}
	for _, id := range part.Alerts.IDs {
		p.bound[id] = binding{part.Topic, part.About[0]}
	}
	if part.Follows {
		p.hostChannels[part.Key] = part.Route.Channel
	}
}

// findAlerts comes after our own problems, so that an alert finds their threads.
func (p *pass) findAlerts(ctx context.Context, unreachable error) {
	if p.Share.Inbox == nil {
		return
	}
	var groups []*alertGroup
	byTopic := map[string]*alertGroup{}
	for _, a := range p.Share.Inbox.Alerts() {
		cluster, ours := p.Share.clusterOf(a)
		if cluster != p.Cluster {
			continue
		}
		if p.alerts[a.ID] = a; !a.Firing(p.s.Now) {
			continue
		}
		_, told := p.bound[a.ID]
		if ours && !p.synced && (told || unreachable == nil && p.s.Now.Sub(a.First) < firstReading) {
			p.heldAlerts[a.ID] = true
			continue
		}
		alone := p.place(a, ours)
		if g := byTopic[alone.topic]; g != nil {
			g.members = append(g.members, alone.members...)
		} else {
			byTopic[alone.topic], groups = alone, append(groups, alone)
		}
	}
	for _, g := range groups {
		p.fireAlerts(ctx, g)
	}
}

// place returns the group that an alert would be by itself.
func (p *pass) place(a inbox.Alert, ours bool) *alertGroup {
	labels, s := alertlabels.Labels(a.Labels), p.s
	if !ours {
		s = nil
	}
	object := labels.Subject(s)
	g := &alertGroup{members: []firing{{a, object}}, about: object, elsewhere: !ours}
	if ours && p.synced && object.Name != "" {
		if owner, known := detect.OwnerOf(s, object); known {
			g.about, g.known = owner, true
		}
	}
	switch g.topic = "alert " + a.Name() + " "; {
	case object.Name == "":
		g.about = kube.Ref{Kind: incident.KindAlert, Namespace: labels.Namespace(), Name: a.Name()}
		g.topic += labels.Family()
	case g.known:
		g.topic += g.about.String()
	default:
		g.topic += alertlabels.Stem(object).String() + "*"
	}
	if !ours {
		g.topic += " in " + a.Labels["cluster"]
	}
	if was, ok := p.bound[a.ID]; ok {
		g.topic = was.topic
		if !g.known && ours && was.about.Kind != kube.KindPod {
			_, g.known = detect.OwnerOf(s, was.about)
			g.about = was.about
		}
	}
	return g
}

// fireAlerts puts each alert of a group to the rules, and fires one part for each rule that takes some.
func (p *pass) fireAlerts(ctx context.Context, g *alertGroup) {
	found, ok := p.diagnoseAlerts(ctx, g, nil)
	if !ok {
		for _, m := range g.members {
			p.heldAlerts[m.ID] = true
		}
		p.again(p.s.Now.Add(busyPass / 5))
		return
	}
	var taking []*rules.Rule
	taken := map[*rules.Rule][]alertProblem{}
	for _, m := range g.members {
		problem := p.alertProblem(g, m, found)
		rule, verdict := p.classify(problem.Problem)
		p.countVerdict(problem.Signal.Kind, m.ID, verdict)
		switch {
		case verdict == verdictError:
			p.heldAlerts[m.ID] = true
		case rule == nil || rule.Verdict == rules.Benign:
			p.dismissedAlerts[m.ID] = true
		case !rule.Due(problem.Signal):
			p.heldAlerts[m.ID] = true
			p.again(problem.Since.Add(rule.Wait(problem.Signal)))
		default:
			if taken[rule] == nil {
				taking = append(taking, rule)
			}
			taken[rule] = append(taken[rule], problem)
		}
	}
	for _, rule := range taking {
		p.fired = append(p.fired, p.alertPart(ctx, g, rule, taken[rule], found))
	}
}

// alertProblem is an alert as the rules see it.
type alertProblem struct {
	detect.Problem
	firing
}

func (p *pass) alertProblem(g *alertGroup, m firing, found alertFinding) alertProblem {
	cause, since := found.report.Cause(), m.Since()
	signal := rules.Signal{Kind: rules.Alertmanager, Alert: rules.AlertFacts{AlertName: m.Name(), AlertSeverity: m.Labels["severity"]}, Common: rules.Common{
		Cluster: p.Cluster, ObjectKind: string(m.object.Kind), Namespace: g.about.Namespace, Name: m.object.Name, Labels: map[string]string{},
		Cause: string(cause.Code), Detail: string(cause.Detail), Confidence: string(cause.Confidence), Age: max(0, p.s.Now.Sub(since)),
	}}
	switch g.about.Kind {
	case kube.KindNode:
		signal.NodeName = g.about.Name
	case incident.KindAlert, kube.KindClaim, kube.KindAutoscaler, kube.KindQuota:
	default:
		if g.known || g.about.Kind != kube.KindPod {
			signal.Workload, signal.WorkloadKind = g.about.Name, string(g.about.Kind)
		}
	}
	problem := detect.Problem{Signal: signal, About: g.about, Since: since, Target: m.Name()}
	if g.elsewhere {
		problem.Signal.Cluster = m.Labels["cluster"]
	} else {
		if pod := p.s.Pod(m.object.Namespace, m.object.Name); pod != nil && m.object.Kind == kube.KindPod {
			maps.Copy(signal.Labels, pod.Labels)
			problem.Signal.NodeName = pod.NodeName
		} else if w := p.s.Workload(g.about); w != nil {
			maps.Copy(signal.Labels, w.Labels)
		}
		p.detector.Assess(p.s, &problem)
	}
	maps.Copy(signal.Labels, m.Labels)
	return alertProblem{problem, m}
}

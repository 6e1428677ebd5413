package incident

import (
	"cmp"
	"slices"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/notify"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

const (
	// together is how close in time nodes must fail to be one incident. The node
	// controller notices within one lease renewal and one monitor period.
	together = 30 * time.Second
	// Aftermath is how long a node's thread takes consequences once the node is back or gone.
	// The pods of a deleted node are collected up to a minute later.
	Aftermath = 2 * time.Minute
	// maxParts keeps a record within the store's limit. More nodes make another incident.
	maxParts = 1000
	// recovery is how long a victim stays in the thread of a culprit that is mended: the kubelet's longest back-off, and a minute.
	recovery = 6 * time.Minute
)

// stays reports whether an active part still belongs in its thread. While a victim recovers, it gives fresh its culprit.
func (t *Tracker) stays(at placed, fresh *Part) bool {
	old, in := at.part, at.incident
	switch {
	case old.Quiet != fresh.Quiet, !fresh.ShownTo(in.Thread.Audience):
		return false
	case old.Received():
		return t.alertStays(at, fresh)
	case old.Follows:
		rerouted := !old.Occurrence() && fresh.Route.Channel != in.Channel()
		return t.hosts(in, old.BecauseOf) && !hiddenBy(in, fresh) && !rerouted
	case old.Occurrence():
		return true
	case old.Route.Channel != fresh.Route.Channel:
		return false
	}
	if old.blames() && fresh.Culprit != old.Culprit && sharedAmong(in.Parts, in.inEpisode) && !slices.ContainsFunc(in.Parts, old.victim) {
		cleared := cmp.Or(old.Cleared, t.now)
		if fresh.blames() || t.now.Sub(cleared) > recovery {
			return false
		}
		fresh.Culprit, fresh.Roots, fresh.Cleared = old.Culprit, old.Roots, cleared
		if fresh.Code != old.Code || fresh.Labels["detail"] != old.Labels["detail"] {
			// Another problem must not take over the culprit's message.
			fresh.Explanation, fresh.Labels = Explanation{}, old.Labels
		}
		return true
	}
	home := t.threadOfCause(fresh, in)
	return home == nil || home == in
}

// threadOfCause returns the open incident that has what part follows from, or else other victims of its culprit.
// Where several would do, the part's present one is chosen.
func (t *Tracker) threadOfCause(part *Part, present *Incident) *Incident {
	if part.Symptom() {
		if in := t.holder(t.byTopic[part.Topic], part, present, func(p *Part) bool { return !p.Symptom() && !p.Occurrence() }); in != nil {
			return in
		}
	}
	if !part.blames() {
		return nil
	}
	var roots []placed
	for _, root := range part.Roots {
		roots = append(roots, t.byAbout[root]...)
	}
	// A silence on some victims must neither hide the others nor be undone by them.
	alike := func(p *Part) bool { return p.Muted == part.Muted }
	if in := t.holder(roots, part, present, func(p *Part) bool { return alike(p) || present != nil && slices.Contains(present.Parts, p) }); in != nil {
		return in
	}
	if present != nil && present.shared() {
		return present
	}
	return t.holder(t.byCulprit[part.Culprit], part, nil, func(p *Part) bool {
		// A node has many ways to fail.
		return p.Culprit == part.Culprit && alike(p) && (p.Culprit.Kind != kube.KindNode || p.Code == part.Code)
	})
}

// holder returns the incident of the first candidate that suits, or preferred if it has one.
func (t *Tracker) holder(candidates []placed, part *Part, preferred *Incident, suits func(*Part) bool) (first *Incident) {
	for _, at := range candidates {
		if p := at.part; !p.Active() || p.Follows || t.byKey[p.Key].part != p || !suits(p) {
			continue
		}
		if at.incident == preferred {
			return preferred
		}
		if first == nil && takes(at.incident, part) {
			if first = at.incident; preferred == nil {
				break
			}
		}
	}
	return first
}

func takes(in *Incident, part *Part) bool {
	return in.Quiet == part.Quiet && in.Channel() == part.Route.Channel && len(in.Parts) < maxParts && part.ShownTo(in.Thread.Audience)
}

// hostFor returns the incident of the node that caused part, if part belongs in its thread.
func (t *Tracker) hostFor(part *Part) *Incident {
	if part.Received() {
		return t.hostForAlert(part)
	}
	if part.BecauseOf == "" {
		return nil
	}
	may := func(in *Incident) bool {
		return !hiddenBy(in, part) && !in.Quiet && in.Channel() == part.Route.Channel && part.ShownTo(in.Thread.Audience) && t.hosts(in, part.BecauseOf)
	}
	if in := t.newest(t.withNode, func(in *Incident) bool { return may(in) && in.Lead().family() == part.family() }); in != nil {
		return in
	}
	return t.newest(t.withNode, may)
}

// hiddenBy reports whether a node's silence, or its lack of a thread, would hide part. Whoever silenced a node
// expected its evictions, but not workloads that stay down.
func hiddenBy(node *Incident, part *Part) bool {
	critical := part.Severity == rules.Critical
	return !part.Occurrence() && !part.Muted && (node.Silence != nil && (!node.Posted() || critical) || node.Thread.Summary != "" && critical)
}

func (t *Tracker) hosts(in *Incident, node string) bool {
	// A node that was gone before its message was due leaves no thread to join.
	if !in.Open() && !in.Posted() && in.Silence == nil && !in.Owed() {
		return false
	}
	return slices.ContainsFunc(in.Parts, func(p *Part) bool {
		return slices.Contains(p.About, kube.Ref{Kind: kube.KindNode, Name: node}) && p.ofNode() && (p.Active() || t.now.Sub(p.Ended) < Aftermath)
	})
}

// threadFor returns the open incident that part belongs to, reopening or opening one if need be.
func (t *Tracker) threadFor(part *Part) *Incident {
	var in *Incident
	if part.Received() {
		in = t.threadForAlert(part)
	} else {
		in = t.ownThreadFor(part)
	}
	switch {
	case in == nil:
		in = &Incident{ID: t.newID(part), Cluster: t.cluster, Quiet: part.Quiet, Created: t.now}
		t.tx.Incidents[in.ID] = in
		t.age[in], t.live = len(t.live), append(t.live, in)
		t.Opened = append(t.Opened, in)
		t.begin(in, part, t.now.Add(t.timing.GroupWait))
	case !in.Open() && !in.Posted() && in.Owed():
		// Its first episode is still on its way to Slack, and stays due.
		t.begin(in, part, in.Due)
	case !in.Open():
		t.begin(in, part, t.now.Add(t.timing.GroupWait))
	}
	return in
}

func (t *Tracker) ownThreadFor(part *Part) *Incident {
	in := t.threadOfCause(part, nil)
	left := t.byKey[part.Key]
	if in == nil && part.Rival != "" {
		in = t.newest(t.live, func(in *Incident) bool { return takes(in, part) && slices.ContainsFunc(in.Parts, part.fights) })
	}
	if in == nil {
		in = t.newest(slices.Concat(t.withTopic[part.Topic], t.withCulprit[part.Culprit]), func(in *Incident) bool {
			leaves := in == left.incident && left.part.Active()
			return takes(in, part) && !leaves && (in.Open() && continues(in, part) ||
				!in.Open() && t.now.Sub(in.Resolved) < t.timing.ReopenWithin && returns(in, part))
		})
	}
	if in == nil && !part.Occurrence() {
		// Its victims may have been seen first.
		in = t.holder(t.byRoot[part.About[0]], part, nil, func(p *Part) bool { return part.victim(p) && p.Muted == part.Muted })
	}
	if in == nil && part.Signal == rules.NodeNotReady {
		in = t.newest(t.withNode, func(in *Incident) bool { return takes(in, part) && in.Open() && failedWith(in, part) })
	}
	if in == nil || !in.Open() {
		return cmp.Or(t.alertedThread(part), in)
	}
	return in
}

// family is equal for the signals of one problem.
func (p *Part) family() string {
	switch {
	case p.Signal == rules.NodeFlapping:
		return rules.NodeNotReady
	case p.Signal != rules.Eviction || p.BecauseOf == "":
		return p.Signal
	case p.Code == diagnose.CodeNodePressure || p.Code == diagnose.CodeAdmissionRejected:
		return rules.NodePressure
	}
	return rules.NodeNotReady
}

// continues reports whether part is more of the problem that an open incident is about. Any other would take over its message.
func continues(in *Incident, part *Part) (same bool) {
	for _, p := range in.Parts {
		switch {
		case p.Topic != part.Topic || p.Follows || !p.Active() && p.Ended.Before(in.Opened):
		case p.Symptom() && !part.Occurrence() && (part.Symptom() || part.Signal != rules.WorkloadProblem):
			same = same || p.Active()
		case p.Signal == rules.NodeFlapping && p.blames() && part.Signal == rules.NodeNotReady:
			// A node that really dies must not be lost among those that a setting makes flap.
			return false
		case p.family() != part.family() || p.Signal == rules.WorkloadProblem && p.Code != part.Code && p.Key != part.Key:
			return false
		case p.Occurrence() && !part.Occurrence() && p.Lapsed.Before(part.Since.Add(-Aftermath)):
			return false
		default:
			same = same || p.Active()
		}
	}
	return same
}

// returns reports whether part is the problem of a resolved incident again. Any other leaves that message as the record.
func returns(in *Incident, part *Part) bool {
	own := in.Own()
	return len(own) > 0 && own[0].Outcome != notify.Moved && slices.ContainsFunc(own, func(p *Part) bool {
		switch {
		case p.Symptom() != own[0].Symptom() || p.Culprit != part.Culprit || p.Culprit != own[0].Culprit:
			return false
		case p.family() != part.family() || p.Occurrence() != part.Occurrence() || p.Topic != part.Topic && !p.blames():
			return false
		}
		was, is := p.Labels["detail"], part.Labels["detail"]
		return p.family() == rules.NodeNotReady && !p.Occurrence() || p.Code == part.Code && (was == is || was == "" || is == "")
	})
}

func (t *Tracker) begin(in *Incident, part *Part, due time.Time) {
	in.Opened, in.Since, in.Due, in.Resolved = t.now, part.Since, due, time.Time{}
	in.Widest = nil
}

func failedWith(in *Incident, part *Part) bool {
	flapping := slices.ContainsFunc(in.Parts, func(p *Part) bool { return p.Signal == rules.NodeFlapping && p.Active() })
	// An incident that has reopened is one node's recurring trouble, and would bury another's outage.
	return !flapping && in.Opened.Equal(in.Created) && slices.ContainsFunc(in.Parts, func(p *Part) bool {
		return p.Active() && p.Rule == part.Rule && Together(p.Since, part.Since)
	})
}

// Together reports whether nodes that failed at these times failed together.
func Together(a, b time.Time) bool { return a.Sub(b).Abs() <= together }

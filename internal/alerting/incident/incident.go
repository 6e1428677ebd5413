// Package incident is the life of a problem: which firing rules share a thread,
// when it opens, resolves and reopens, and what has been delivered.
//
// The JSON form of its types is stored. Add fields; never rename one.
package incident

import (
	"cmp"
	"slices"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/link"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/report"
	"k8sdiag/internal/signals"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

// Incident is one thread. It is open while any of its own parts is active.
type Incident struct {
	ID      string  `json:"id"`
	Cluster string  `json:"cluster"`
	Parts   []*Part `json:"parts"`
	// Quiet incidents go to the digest only.
	Quiet bool `json:"quiet,omitempty"`

	// Created is when it first opened. Opened and Since are of the present episode:
	// when the bot opened it, and when the problem began by the cluster's timestamps.
	Created  time.Time `json:"created"`
	Opened   time.Time `json:"opened"`
	Since    time.Time `json:"since"`
	Resolved time.Time `json:"resolved,omitzero"`
	// Due is when it has gathered its members and may be posted.
	Due time.Time `json:"due"`
	// Stale is since when its cluster has not been followed.
	Stale time.Time `json:"stale,omitzero"`

	// Widest explains the most nodes that were down at once in this episode, if there were several.
	Widest *Explanation `json:"widest,omitempty"`

	// Silence is what mutes it. It stays as it was once the incident resolves.
	Silence *silences.Silence `json:"silence,omitempty"`
	// Muted names every silence that ever muted it, by ID.
	Muted map[string]string `json:"muted,omitempty"`
	// Mutes has their matchers, which tell whether a confined channel may see them. It is kept only while one is confined.
	Mutes map[string]silences.Matchers `json:"mutes,omitempty"`
	Ack   Ack                          `json:"ack,omitzero"`

	// Revision rises with every change that people might see.
	Revision int `json:"revision"`
	// Thread is the chat's delivery state, and OtherThreads that of the other receivers, by name.
	Thread       Thread             `json:"thread"`
	OtherThreads map[string]*Thread `json:"otherThreads,omitempty"`
	// Pages are its alerts in Alertmanager. It has several after a rise to critical, or if other incidents have moved into it.
	Pages []Page `json:"pages,omitempty"`
}

// Ack says who has taken an incident. An empty By withdraws it.
type Ack struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// Part is one rule firing for one group. Its slices, maps and pointers are
// replaced, never changed, so that a shallow copy is safe to read.
type Part struct {
	// Key is the rule and the group. Parts with one Topic share a thread.
	Key      string            `json:"key"`
	Topic    string            `json:"topic"`
	Rule     string            `json:"rule"`
	Signal   string            `json:"signal"`
	Severity string            `json:"severity"`
	Quiet    bool              `json:"quiet,omitempty"`
	Group    map[string]string `json:"group"`
	// Labels are those that all its members have in common.
	Labels silences.Labels `json:"labels,omitempty"`
	Route  Route           `json:"route"`

	// BecauseOf is the node whose trouble caused it. A part that Follows appears in
	// that node's thread, and neither holds it open nor counts for its silence.
	BecauseOf string `json:"becauseOf,omitempty"`
	Follows   bool   `json:"follows,omitempty"`

	// Culprit is what all its members suffer from, and Roots the workloads whose own incident would explain that.
	// Cleared is since when the diagnosis no longer says so.
	Culprit report.Culprit `json:"culprit,omitzero"`
	Roots   []kube.Ref     `json:"roots,omitempty"`
	Cleared time.Time      `json:"cleared,omitzero"`
	// Terse parts keep no report, since another victim's stands for theirs.
	Terse bool `json:"terse,omitempty"`
	// Muted is set while a silence matches the part itself.
	Muted bool `json:"muted,omitempty"`

	// About lists the workloads, nodes or objects. Count is of pods or writes.
	About []kube.Ref `json:"about"`
	Count int        `json:"count"`
	// Impact is how the first of them stands, if it is a workload.
	Impact report.Impact `json:"impact,omitzero"`
	// After is, for a failed Job that is not the first of its namespace, when that one failed.
	After time.Time `json:"after,omitzero"`
	// Seen identifies the latest occurrences, so that one seen again is counted once.
	Seen []string `json:"seen,omitempty"`
	// Writes are the different writes behind update noise.
	Writes []silences.Write `json:"writes,omitempty"`
	// Rival is the writer whose changes these writes undo.
	Rival string `json:"rival,omitempty"`
	// Alerts is set if it was Received. It then Follows if it is told in the thread of our own incident.
	Alerts Alerts `json:"alerts,omitzero"`

	Explanation

	// Since is when it began by the cluster's timestamps, and Fired when its rule fired.
	Since time.Time `json:"since"`
	Fired time.Time `json:"fired"`
	// Raised is when it fired, or when its severity last rose.
	Raised time.Time `json:"raised,omitzero"`
	// Lapsed is when it last held or happened, and zero while a condition holds.
	Lapsed  time.Time     `json:"lapsed,omitzero"`
	KeepFor time.Duration `json:"keepFor,omitempty"`
	Ended   time.Time     `json:"ended,omitzero"`
	// Ending says why it ended, if not because the problem was put right.
	Ending      string          `json:"ending,omitempty"`
	Outcome     notify.Outcome  `json:"outcome,omitempty"`
	Whitelisted *silences.Entry `json:"whitelisted,omitempty"`
}

// Explanation is the cause, evidence and fixes of a part.
type Explanation struct {
	Code  diagnose.Code `json:"code"`
	Cause string        `json:"cause"`
	// RuleMessage is the rule's own message at its age in whole minutes, to see whether it has changed.
	// Format 1 has a hash here, which the next pass replaces.
	RuleMessage string `json:"gist,omitempty"`
	// Object is what to ask about for a fresh answer, and Target how a person would name it. Format 1 has only Target.
	Object kube.Ref         `json:"object,omitzero"`
	Target string           `json:"target,omitempty"`
	Report *diagnose.Report `json:"report,omitempty"`
	Logs   []string         `json:"logs,omitempty"`
	// Links came with an alert.
	Links []link.Link `json:"links,omitempty"`
	// Audience is whom it was worded for. It may name whatever they may see.
	Audience []string `json:"audience,omitzero"`
}

// Route is where a part is posted. Channel is empty if none may see it.
type Route struct {
	Channel string          `json:"channel"`
	Mention string          `json:"mention,omitempty"`
	Runbook string          `json:"runbook,omitempty"`
	Links   []link.Template `json:"links,omitempty"`
}

// Open reports whether the problem is still there.
func (in *Incident) Open() bool { return in.Resolved.IsZero() }

// Active reports whether the part still fires.
func (p *Part) Active() bool { return p.Ended.IsZero() }

// Kind is the declaration of the part's signal.
func (p *Part) Kind() signals.Kind { return signals.Named(p.Signal) }

// Occurrence is true for something that happened once, and false for a condition that holds.
func (p *Part) Occurrence() bool { return p.Kind().Occurrence != 0 }

// Symptom reports whether the part may merely follow from another problem of its workload's pods.
func (p *Part) Symptom() bool {
	heldUp := p.Code == diagnose.CodeRolloutStuck || p.Code == diagnose.CodeDaemonSetGap || p.Code == diagnose.CodeCronJobBlocked
	return p.Signal == rules.PodUnready || p.Signal == rules.WorkloadProblem && heldUp && p.Culprit.Kind != report.KindWebhook
}

func (p *Part) ofNode() bool { return p.Kind().NodeHealth }

// Own returns the parts that make the incident, the leading one first:
// the active ones or, once it has resolved, all of its last episode.
func (in *Incident) Own() []*Part {
	var own []*Part
	for _, p := range in.Parts {
		if in.owns(p) {
			own = append(own, p)
		}
	}
	victims := victimTopics(own)
	slices.SortStableFunc(own, func(a, b *Part) int {
		return cmp.Or(
			falseFirst(a.Outcome == notify.Moved, b.Outcome == notify.Moved),
			falseFirst(a.Received(), b.Received()),
			falseFirst(victims[a.Topic], victims[b.Topic]),
			rules.SeverityRank(b.Severity)-rules.SeverityRank(a.Severity),
			a.Kind().Rank-b.Kind().Rank,
		)
	})
	return own
}

func (in *Incident) owns(p *Part) bool {
	return !p.Follows && (p.Active() || !in.Open() && !p.Ended.Before(in.Opened))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// Severity is the highest of its own parts: a victim may be worse off than the culprit that leads.
func (in *Incident) Severity() string {
	severity := in.Lead().Severity
	for _, p := range in.Own() {
		if rules.SeverityRank(p.Severity) > rules.SeverityRank(severity) {
			severity = p.Severity
		}
	}
	return severity
}

// Lead returns the part that gives the channel message its title and cause.
func (in *Incident) Lead() *Part {
	if own := in.Own(); len(own) > 0 {
		return own[0]
	}
	return in.Parts[0]
}

// Channel is where its rules route it.
func (in *Incident) Channel() string { return in.Parts[0].Route.Channel }

// Worse orders incidents, the one that most needs a person first.
func Worse(a, b *Incident) int {
	x, y := a.Lead(), b.Lead()
	return cmp.Or(
		rules.SeverityRank(b.Severity())-rules.SeverityRank(a.Severity()),
		len(b.Parts)-len(a.Parts),
		y.Count-x.Count,
		a.Since.Compare(b.Since),
		cmp.Compare(x.Key, y.Key),
	)
}

// MutedBy returns the silence that ends first among those that mute the open
// incident, or nil if any of its parts is not muted.
func (in *Incident) MutedBy(inForce silences.Set, now time.Time) *silences.Silence {
	if len(inForce) == 0 {
		return nil
	}
	own := in.Own()
	// The culprit's own problem stays muted once its victims have recovered.
	culprit := culpritOf(slices.Concat(own, in.episode()))
	var labelSets []silences.Labels
	for _, p := range own {
		// A rollout that its silenced pods hold up is the same problem, not a new one.
		heldUp := p.Signal == rules.WorkloadProblem && p.Symptom() && slices.ContainsFunc(own, func(pods *Part) bool {
			return pods.Topic == p.Topic && pods.Signal != p.Signal && rules.SeverityRank(pods.Severity) >= rules.SeverityRank(p.Severity)
		})
		if !heldUp {
			labelSets = append(labelSets, withCulprit(p.Labels, culprit))
		}
	}
	return inForce.Muting(now, labelSets...)
}

// Clone returns a copy that stays as it is when the incident changes.
func (in *Incident) Clone() *Incident {
	c := *in
	c.OtherThreads, c.Pages = cloneThreads(in.OtherThreads), slices.Clone(in.Pages)
	c.Parts = make([]*Part, len(in.Parts))
	for i, p := range in.Parts {
		part := *p
		c.Parts[i] = &part
	}
	return &c
}

// Posted reports whether the incident has a channel message.
func (in *Incident) Posted() bool { return in.Thread.Message.Ref != notify.MessageRef{} }

// Owed reports whether a channel must hear of the incident, now or once it is due.
// A condition that passed while it gathered members is not worth a message, and
// neither is anything that ended under a silence or a whitelist entry.
func (in *Incident) Owed() bool {
	switch {
	case in.Quiet || in.Silence != nil:
		return false
	case in.Open():
		return true
	}
	lead := in.Lead()
	return lead.Whitelisted == nil && lead.Outcome != notify.Moved && (lead.Occurrence() || in.Resolved.After(in.Due))
}

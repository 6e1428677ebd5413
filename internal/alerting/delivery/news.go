package delivery

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/text/words"
	"k8sdiag/rules"
)

// news is what a thread's readers must notice. An edit notifies nobody, so it is also a reply.
type news struct {
	text string
	// urgent news mentions the route's group.
	urgent bool
	due    time.Time
	// tells is the state that it tells of. Silent news changes that state without a reply.
	tells  incident.Told
	silent bool
}

func toldOf(in *incident.Incident, now time.Time) incident.Told {
	lead := in.Lead()
	told := incident.Told{At: now, Episode: in.Opened, Resolved: !in.Open(), Severity: lead.Severity, Count: extent(in)}
	if in.Thread.Told.Episode.Equal(in.Opened) {
		told.Causes, told.Count = in.Thread.Told.Causes, max(told.Count, in.Thread.Told.Count)
	}
	if !slices.Contains(told.Causes, string(lead.Code)) {
		told.Causes = append(slices.Clone(told.Causes), string(lead.Code))
	}
	for _, p := range in.Parts {
		told.Parts = append(told.Parts, p.Key)
	}
	return told
}

// extent counts the pods or nodes that the leading rule fires on.
func extent(in *incident.Incident) (n int) {
	for _, p := range in.Peers() {
		n += p.Count
	}
	return n
}

func newsOf(in *incident.Incident, groupWait time.Duration) news {
	told := in.Thread.Told
	sameEpisode := told.Episode.Equal(in.Opened)
	if !in.Open() && told.Resolved && sameEpisode && len(newParts(in)) == 0 {
		return news{}
	}
	lead := in.Lead()
	n := news{tells: toldOf(in, told.At), due: in.Opened}
	switch {
	case in.Open() && in.Silence != nil:
		n.tells = told
		n.tells.Muted, n.silent = true, !told.Muted
	case !in.Open() && (in.Silence != nil || lead.Whitelisted != nil):
		n.silent = true
	case !in.Open() && !told.Resolved:
		n.text = strings.TrimSpace(fmt.Sprintf("✅ Resolved after %s: %s. %s", words.Duration(in.Resolved.Sub(in.Since)), in.Title(), lead.Ending))
		n.tells.Parts = told.Parts
	case !in.Open() && !sameEpisode:
		if n.silent = !in.Owed(); !n.silent {
			n.text = "It happened again, and is over: " + in.Line()
		}
	case in.Open() && told.Resolved:
		n.text, n.urgent, n.due = "🔁 Back again: "+in.Line(), true, in.Due
	case in.Open() && told.Muted:
		n.text, n.urgent = "🔔 The silence has ended, and the problem is still there: "+in.Line(), true
	default:
		n.text, n.urgent, n.due = development(in)
		n.due = latest(n.due, told.At).Add(groupWait)
	}
	return n
}

// development is what has changed within an episode, and since when.
func development(in *incident.Incident) (text string, urgent bool, since time.Time) {
	told, lead, added := in.Thread.Told, in.Lead(), newParts(in)
	count, ofWrites := extent(in), lead.Signal == rules.NodeUpdate || lead.Signal == rules.ObjectUpdate
	switch {
	case in.Open() && rules.SeverityRank(lead.Severity) > rules.SeverityRank(told.Severity):
		return "⬆️ Worse, now " + lead.Severity + ": " + in.Line(), true, lead.Fired
	case in.Open() && lead.Signal == rules.NodeNotReady && count > told.Count:
		return "⬆️ Worse: " + in.Line(), true, time.Time{}
	case len(added) > 0:
		lines := make([]string, len(added))
		for i, p := range added {
			lines[i] = p.Line()
		}
		return "Also: " + strings.Join(lines[:min(len(lines), 5)], "\n"), false, added[0].Fired
	case !in.Open() || ofWrites:
	case count >= max(2*told.Count, told.Count+3):
		return fmt.Sprintf("⬆️ Worse, up from %d: %s", told.Count, in.Line()), false, time.Time{}
	case !slices.Contains(told.Causes, string(lead.Code)) && worthTelling(lead):
		return "The cause has changed: " + in.Line(), false, time.Time{}
	}
	return "", false, time.Time{}
}

// newParts lists the parts that readers have not heard of, and should.
func newParts(in *incident.Incident) (added []*incident.Part) {
	for _, p := range in.Parts {
		if (p.Active() || p.Occurrence()) && !p.Quiet && worthTelling(p) && !slices.Contains(in.Thread.Told.Parts, p.Key) &&
			(p.Signal != rules.NodeNotReady || p == in.Lead()) {
			added = append(added, p)
		}
	}
	return added
}

// worthTelling is false for what merely follows from pods that do not run.
func worthTelling(p *incident.Part) bool {
	return p.Signal != rules.PodUnready && (p.Signal != rules.WorkloadProblem || p.Code != diagnose.CodeRolloutStuck)
}

// alarming tells an incident that is too grave to be only a line in a summary that was posted earlier.
func alarming(in *incident.Incident) bool {
	told := in.Thread.Told
	return in.Open() && in.Owed() && in.Lead().Severity == rules.Critical && (told.Severity != rules.Critical || !told.Episode.Equal(in.Opened))
}

func (c *Courier) postNotice(ctx context.Context, id string) error {
	in := c.read(id)
	if in == nil {
		return nil
	}
	parent, n := in.Thread.Message.Ref, newsOf(in, c.Config().GroupWait)
	if in.Thread.Summary != "" {
		n = news{text: "🔴 " + in.Line(), urgent: true, tells: toldOf(in, c.Now())}
		c.editSummary(in.Thread.Summary, func(s *incident.Summary) { parent = s.Message.Ref })
	}
	key := postKey(id, in.Thread.Generation, fmt.Sprint("notice", in.Thread.Notices))
	p := posting{subject: id, key: key, in: parent}
	sending := incident.Notice{Tells: n.tells}
	if earlier := in.Thread.Notice; earlier != nil {
		// If that one never arrived, the next plan tells the present state instead.
		p.before.Tried, sending = earlier.Tried, *earlier
	} else if n.text != "" {
		p.send = func() (incident.Post, error) {
			reply := notify.Notice{Text: n.text}
			if n.urgent {
				reply.Mention = in.Lead().Route.Mention
			}
			ref, err := c.Sink.Reply(ctx, parent, reply, key)
			return incident.Post{Ref: ref}, err
		}
	}
	p.record = func(post incident.Post) {
		c.edit(id, func(live *incident.Incident) {
			switch t := &live.Thread; {
			case !post.Posted.IsZero():
				t.Notice, t.Notices, t.Told = nil, t.Notices+1, sending.Tells
				t.Told.At = post.Posted
			case !post.Tried.IsZero():
				t.Notice = &incident.Notice{Tells: sending.Tells, Tried: post.Tried}
			default:
				t.Notice = nil
			}
		})
	}
	return c.postOnce(ctx, p)
}

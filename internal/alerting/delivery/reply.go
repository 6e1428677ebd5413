package delivery

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/text/words"
	"k8sdiag/rules"
)

// reply is a change that a thread's readers must notice, which an edit would not make them.
type reply struct {
	text string
	// mention notifies the route's group, and broadcast the channel.
	mention, broadcast bool
	due                time.Time
	// status becomes the thread's Notified once the reply is posted or, if it is silent, at once and without a post.
	status incident.Status
	silent bool
}

// statusOf is the incident's present status. Within an episode it keeps the causes and the highest count of the last one.
func statusOf(in *incident.Incident, last incident.Status, now time.Time) incident.Status {
	lead := in.Lead()
	status := incident.Status{At: now, Episode: in.Opened, Resolved: !in.Open(), Severity: in.Severity(), Count: affected(in), Heard: last.Heard}
	if last.Episode.Equal(in.Opened) {
		status.Causes, status.Count = last.Causes, max(status.Count, last.Count)
	}
	if !slices.Contains(status.Causes, string(lead.Code)) {
		status.Causes = append(slices.Clone(status.Causes), string(lead.Code))
	}
	for _, p := range in.Parts {
		status.Parts = append(status.Parts, p.Key)
	}
	return status
}

// affected counts the pods or nodes that the leading rule fires on, or those of a culprit's victims.
func affected(in *incident.Incident) (n int) {
	parts := in.Victims()
	if len(parts) == 0 {
		parts = in.Peers()
	}
	for _, p := range parts {
		n += p.Count
	}
	return n
}

// replyFor compares an incident with what its readers were last notified of. The zero reply means no change.
func replyFor(in *incident.Incident, last incident.Status, groupWait time.Duration) reply {
	sameEpisode := last.Episode.Equal(in.Opened)
	if !in.Open() && last.Resolved && sameEpisode && len(newParts(in, last)) == 0 {
		return reply{}
	}
	lead := in.Lead()
	r := reply{status: statusOf(in, last, last.At), due: in.Opened}
	news, unheard := newsOf(in, last, groupWait)
	switch {
	case in.Open() && in.Silence != nil:
		r.status = last
		r.status.Muted, r.silent = true, !last.Muted
	case !in.Open() && (in.Silence != nil || lead.Whitelisted != nil):
		r.silent = true
	case !in.Open() && !last.Resolved:
		r.text = strings.TrimSpace(fmt.Sprintf("%s %s after %s: %s. %s", lead.Outcome.Icon(), lead.Outcome.Word(), words.Duration(in.Resolved.Sub(in.Since)), in.Title(), lead.Ending))
		r.status.Parts = last.Parts
	case !in.Open() && !sameEpisode:
		if r.silent = !in.Owed(); !r.silent {
			r.text = "It happened again, and is over: " + in.Line()
		}
	case in.Open() && last.Resolved:
		r.text, r.due, r.broadcast = "🔁 Back again: "+in.Line(), in.Due, unheard && !news.delayed
		if r.mention = r.broadcast; r.broadcast {
			r.text += fmt.Sprintf(" If it comes and goes in the next %s, only its thread will say so.", words.Duration(flapPeriod))
		}
	case in.Open() && last.Muted:
		r.text, r.mention, r.broadcast = unmuted(in), true, true
	case unheard && !news.delayed && news.part.Follows:
		others := slices.DeleteFunc(newParts(in, last), func(p *incident.Part) bool { return p == news.part })
		r.text, r.mention, r.broadcast, r.due = "⬆️ Worse: "+linesOf(slices.Insert(others, 0, news.part)), true, true, news.due
	case unheard && !news.delayed:
		r.text, r.mention, r.broadcast, r.due = "⬆️ Worse, now "+in.Severity()+": "+in.Line(), true, true, news.due
		if !sameEpisode {
			r.text = "🔁 Back again: " + in.Line()
		} else if last.Severity == in.Severity() {
			r.text = "⬆️ Worse: " + in.Line()
		}
	default:
		r.text, r.mention, r.due = changeInEpisode(in, last)
		r.due = latest(r.due, last.At).Add(groupWait)
		if r.text == "" && unheard {
			r.text, r.mention, r.broadcast, r.due = lasts(in, news.part), true, true, news.due
		}
	}
	return r
}

// unmuted words why a silenced incident is heard again.
func unmuted(in *incident.Incident) string {
	own := in.Own()
	loud := slices.DeleteFunc(slices.Clone(own), func(p *incident.Part) bool { return p.Muted })
	if len(loud) > 0 && len(loud) < len(own) {
		return "🔔 No silence covers this: " + linesOf(loud)
	}
	return "🔔 The silence has ended, and the problem is still there: " + in.Line()
}

// lasts words news that was held back. The incident's own line may be of something else.
func lasts(in *incident.Incident, part *incident.Part) string {
	switch {
	case part.Follows:
		return "⬆️ Worse: " + part.Line()
	case in.Lead().Signal == rules.NodeFlapping:
		return "🔁 This time it lasts: " + part.Line()
	}
	return "🔁 This time it lasts: " + in.Line()
}

func linesOf(parts []*incident.Part) string {
	var lines []string
	for _, p := range parts[:min(len(parts), 5)] {
		lines = append(lines, p.Line())
	}
	return strings.Join(lines, "\n")
}

// changeInEpisode words what got worse, joined or changed its cause, and says since when.
func changeInEpisode(in *incident.Incident, last incident.Status) (text string, mention bool, since time.Time) {
	lead, added := in.Lead(), newParts(in, last)
	count, ofWrites := affected(in), lead.Signal == rules.NodeUpdate || lead.Signal == rules.ObjectUpdate
	switch {
	case in.Open() && rules.SeverityRank(in.Severity()) > rules.SeverityRank(last.Severity):
		return "⬆️ Worse, now " + in.Severity() + ": " + in.Line(), true, lead.Fired
	case in.Open() && lead.Signal == rules.NodeNotReady && count > last.Count:
		return "⬆️ Worse: " + in.Line(), true, time.Time{}
	case len(added) > 0:
		// Our own rule may have joined an alert whose route mentions others.
		first := in.Parts[0]
		return "Also: " + linesOf(added), first.Received() && slices.Contains(added, lead) && lead.Route.Mention != first.Route.Mention, added[0].Fired
	case !in.Open() || ofWrites:
	case count >= max(2*last.Count, last.Count+3) && len(in.Victims()) > 0:
		return "⬆️ Worse: " + in.Line(), false, time.Time{}
	case count >= max(2*last.Count, last.Count+3):
		return fmt.Sprintf("⬆️ Worse, up from %d: %s", last.Count, in.Line()), false, time.Time{}
	case !slices.Contains(last.Causes, string(lead.Code)) && !lead.Symptom() && (!lead.Received() || lead.Alerts.Faulty):
		return "The cause has changed: " + in.Line(), false, time.Time{}
	}
	return "", false, time.Time{}
}

// newParts lists the parts that readers have not been notified of, and should be.
func newParts(in *incident.Incident, last incident.Status) (added []*incident.Part) {
	lead, shared := in.Lead(), len(in.Victims()) > 0
	for _, p := range in.Parts {
		// More nodes of an outage, and more victims of a culprit, are counted instead.
		counted := p != lead && (p.Signal == rules.NodeNotReady || shared && !p.Follows)
		if (p.Active() || p.Occurrence()) && !p.Quiet && !p.Symptom() && (!p.Received() || !p.Muted) && !counted && !slices.Contains(last.Parts, p.Key) {
			added = append(added, p)
		}
	}
	return added
}

func (w *worker) postReply(ctx context.Context, in *incident.Incident) error {
	t := w.thread(in)
	r := replyFor(in, t.Notified, w.Config().GroupWait)
	var o outgoing
	if pending := t.PendingReply; pending != nil {
		// It is only looked for. If it never arrived, the next plan replies with the present state instead.
		o.before.Tried, r.status = pending.Tried, pending.Status
	} else if now := w.Now(); r.text != "" && !r.due.After(now) {
		notice := notify.Notice{Text: r.text, Broadcast: r.broadcast}
		if r.broadcast {
			r.status = heard(r.status, in, t.Notified.Muted, now)
		}
		if r.mention {
			notice.Mention = in.Lead().Route.Mention
		}
		o.message = notice
	}
	o.record = func(p incident.Post) {
		w.editThread(in.ID, func(_ *incident.Incident, live *incident.Thread) {
			switch live.PendingReply = nil; {
			case p.Sent():
				live.Replies, live.Notified = live.Replies+1, r.status
				live.Notified.At = p.Posted
			case !p.Tried.IsZero():
				live.PendingReply = &incident.PendingReply{Status: r.status, Tried: p.Tried}
			}
		})
	}
	return w.postOnce(ctx, in.ID, postKey(in.ID, t.Generation, fmt.Sprint("notice", t.Replies)), t.Message.Ref, o)
}

package terminal

import (
	"context"
	"io"
	"strings"
	"sync"
	"time"

	"k8sdiag/internal/notify"
	"k8sdiag/internal/text/words"
	"k8sdiag/rules"
)

// ChannelID marks the messages that were printed, and that Slack therefore does not have.
const ChannelID = "terminal"

// Channel prints what would be posted to Slack. A terminal cannot edit, so it shows posts and replies only.
type Channel struct {
	out io.Writer
	now func() time.Time
	mu  sync.Mutex
}

// NewChannel returns a channel that writes to out.
func NewChannel(out io.Writer, now func() time.Time) *Channel { return &Channel{out: out, now: now} }

// Post prints a message. An alert comes with its evidence, so Details print nothing.
func (c *Channel) Post(_ context.Context, parent notify.MessageRef, m notify.Message, key string) (notify.MessageRef, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, ref := newPage(c.out), notify.MessageRef{Channel: ChannelID, TS: key}
	switch m := m.(type) {
	case notify.Alert:
		p.alert(c.stamp(), m)
	case notify.Notice:
		if parent.TS != "" {
			m.Text = "↳ " + m.Text
		}
		lead := c.stamp()
		for line := range strings.SplitSeq(m.Text, "\n") {
			p.line(plain, "%s %s", lead, line)
			lead = " "
		}
	case notify.Overflow:
		p.line(yellow, "%s %s, in short:", c.stamp(), words.Count(len(m.Alerts), "more incident"))
	case notify.OverflowPage:
		for _, a := range m {
			_, title := label(a)
			p.line(plain, "  %s. %s", title, a.Cause)
		}
	case notify.Digest:
		p.digest(c.stamp(), m)
	default:
		return ref, nil
	}
	p.margin = ""
	p.gap()
	return ref, p.flush()
}

// Update prints a summary's page again, since incidents that joined it would otherwise never show. Other edits print nothing.
func (c *Channel) Update(ctx context.Context, ref notify.MessageRef, m notify.Message) (err error) {
	if _, isPage := m.(notify.OverflowPage); isPage {
		_, err = c.Post(ctx, ref, m, ref.TS)
	}
	return err
}

// Find finds nothing: what may have been printed is printed again.
func (*Channel) Find(context.Context, string, string, string, time.Time) (notify.MessageRef, bool, error) {
	return notify.MessageRef{}, false, nil
}

func (c *Channel) stamp() string { return c.now().UTC().Format(time.TimeOnly) + "Z" }

func label(a notify.Alert) (style, string) {
	s, state := cyan, strings.ToUpper(a.Severity)
	switch {
	case !a.Resolved.IsZero():
		s, state = green, strings.ToUpper(a.Outcome.Word())+" after "+words.Duration(a.Resolved.Sub(a.Since))
	case a.Severity == rules.Critical:
		s = red
	case a.Severity == rules.Warning:
		s = yellow
	}
	if a.Cluster != "" {
		state += ", " + a.Cluster
	}
	return s, "[" + state + "] " + a.Title
}

func (p *page) alert(stamp string, a notify.Alert) {
	s, title := label(a)
	p.line(s, "%s %s", stamp, title)
	p.margin = "  "
	p.line(plain, "%s", a.Cause)
	p.line(faint, "rule %s, incident %s", a.Rule, a.ID)
	if a.Note != "" {
		p.line(plain, "%s", a.Note)
	}
	for _, l := range a.Links {
		p.line(plain, "%s: %s", l.Text, l.URL)
	}
	findings := a.Report.Findings
	if len(findings) > 0 && a.CauseIsFinding {
		findings = findings[1:]
	}
	p.findings(findings, false)
	p.evidence(a.Report)
}

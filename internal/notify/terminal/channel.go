package terminal

import (
	"context"
	"fmt"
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

func (c *Channel) print(key string, write func(*page)) (notify.MessageRef, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := newPage(c.out)
	write(p)
	p.margin = ""
	p.gap()
	return notify.MessageRef{Channel: ChannelID, TS: key}, p.flush()
}

func (c *Channel) stamp() string { return c.now().UTC().Format(time.TimeOnly) + "Z" }

func label(a notify.Alert) (style, string) {
	s, state := cyan, strings.ToUpper(a.Severity)
	switch {
	case !a.Resolved.IsZero():
		s, state = green, "RESOLVED after "+words.Duration(a.Resolved.Sub(a.Since))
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

// PostAlert prints an incident with its evidence.
func (c *Channel) PostAlert(_ context.Context, _ string, a notify.Alert, key string) (notify.MessageRef, error) {
	return c.print(key, func(p *page) {
		s, title := label(a)
		p.line(s, "%s %s", c.stamp(), title)
		p.margin = "  "
		p.line(plain, "%s", a.Cause)
		p.line(faint, "rule %s, incident %s", a.Rule, a.ID)
		if a.Note != "" {
			p.line(plain, "%s", a.Note)
		}
		findings := a.Report.Findings
		if len(findings) > 0 && strings.Contains(a.Cause, findings[0].Message) {
			findings = findings[1:]
		}
		p.findings(fmt.Sprint(a.Report.Sections), findings, "Also")
		p.evidence(a.Report)
	})
}

// Reply prints news of an incident.
func (c *Channel) Reply(ctx context.Context, _ notify.MessageRef, n notify.Notice, key string) (notify.MessageRef, error) {
	return c.PostNotice(ctx, "", "↳ "+n.Text, key)
}

// PostNotice prints text.
func (c *Channel) PostNotice(_ context.Context, _, text, key string) (notify.MessageRef, error) {
	return c.print(key, func(p *page) {
		lead := c.stamp()
		for line := range strings.SplitSeq(text, "\n") {
			p.line(plain, "%s %s", lead, line)
			lead = " "
		}
	})
}

// PostOverflow prints the head of a summary. Its pages follow.
func (c *Channel) PostOverflow(_ context.Context, _ string, o notify.Overflow, key string) (notify.MessageRef, error) {
	return c.print(key, func(p *page) {
		p.line(yellow, "%s %s, in short:", c.stamp(), words.Count(len(o.Alerts), "more incident"))
	})
}

// PostOverflowPage prints a line for each incident.
func (c *Channel) PostOverflowPage(_ context.Context, _ notify.MessageRef, alerts []notify.Alert, key string) (notify.MessageRef, error) {
	return c.print(key, func(p *page) {
		for _, a := range alerts {
			_, title := label(a)
			p.line(plain, "  %s. %s", title, a.Cause)
		}
	})
}

// UpdateOverflowPage prints the page again, since incidents that joined it would otherwise never show.
func (c *Channel) UpdateOverflowPage(ctx context.Context, ref notify.MessageRef, alerts []notify.Alert) error {
	_, err := c.PostOverflowPage(ctx, ref, alerts, ref.TS)
	return err
}

// PostDetails prints nothing: PostAlert has.
func (*Channel) PostDetails(_ context.Context, _ notify.MessageRef, _ notify.Alert, key string) (notify.MessageRef, error) {
	return notify.MessageRef{Channel: ChannelID, TS: key}, nil
}

// UpdateAlert prints nothing.
func (*Channel) UpdateAlert(context.Context, notify.MessageRef, notify.Alert) error { return nil }

// UpdateDetails prints nothing.
func (*Channel) UpdateDetails(context.Context, notify.MessageRef, notify.Alert) error { return nil }

// UpdateOverflow prints nothing.
func (*Channel) UpdateOverflow(context.Context, notify.MessageRef, notify.Overflow) error { return nil }

// Find finds nothing: what may have been printed is printed again.
func (*Channel) Find(context.Context, string, string, string, time.Time) (notify.MessageRef, bool, error) {
	return notify.MessageRef{}, false, nil
}

package terminal

import (
	"strings"

	"k8sdiag/internal/notify"
	"k8sdiag/internal/text/words"
)

func (p *page) digest(stamp string, d notify.Digest) {
	const layout = "Jan 2 15:04"
	p.line(bold, "%s %s, %s to %s", stamp, strings.TrimSpace("Digest "+d.Name), d.From.Format(layout), d.To.Format(layout+" MST"))
	p.margin = "  "
	p.line(plain, "%s fired (%d in the period before), %s.", words.Count(d.Fired, "incident"), d.FiredBefore, d.Outcomes())
	if d.MedianToResolve > 0 {
		p.line(plain, "Median time to resolve: %s.", words.Duration(d.MedianToResolve))
	}
	p.causes("Incidents by cause", d.Causes)
	p.causes("Not alerted, by rule", d.Quiet)
	p.tallies("Noisiest nodes", "write", d.Nodes)
	p.tallies("Noisiest writers", "write", d.Writers)
	p.tallies("Silenced", "incident", d.Silenced)
	p.tallies("Whitelisted", "write", d.Whitelisted)
	for _, s := range d.Expiring {
		p.line(plain, "Ends %s: silence %s", s.End.In(d.To.Location()).Format(layout), s.Matchers)
	}
	for _, s := range d.Suggestions {
		p.line(plain, "Suggested whitelist entry, for %s: %s", words.Count(s.Writes, "write"), s.Entry)
	}
}

func (p *page) causes(title string, causes []notify.CauseCount) {
	for i, c := range causes {
		if i == 0 {
			p.line(bold, "%s", title)
		}
		p.line(plain, "  %s: %d", c.Cause, c.Count)
		for _, a := range c.Examples {
			p.line(plain, "    %s", a.Title)
		}
	}
}

func (p *page) tallies(title, noun string, tallies []notify.Tally) {
	for i, t := range tallies {
		if i == 0 {
			p.line(bold, "%s", title)
		}
		p.line(plain, "  %s: %s", t.Name, words.Count(t.Count, noun))
	}
}

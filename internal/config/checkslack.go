package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"k8sdiag/internal/access"
	"k8sdiag/internal/link"
	"k8sdiag/internal/text/suggest"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

var (
	channelName = regexp.MustCompile(`^#?[\pL\pM\pN_.-]+$`)
	userID      = regexp.MustCompile(`^[UW][A-Z0-9]+$`)
	groupID     = regexp.MustCompile(`^S[A-Z0-9]+$`)
	teamID      = regexp.MustCompile(`^[TE][A-Z0-9]+$`)
)

func (c checker) checkDelivery() {
	f := c.file
	c.checkChannel(&c.Slack.Channel)
	c.checkURL(&c.Slack.APIURL)
	c.Slack.APIURL = strings.TrimSuffix(c.Slack.APIURL, "/") + "/"
	if c.Storm.Threads < 1 {
		f.Errorf(&c.Storm.Threads, "it must be at least 1")
	}
	if c.Storm.Window < time.Second {
		f.Errorf(&c.Storm.Window, "it must be at least 1s")
	}
	for i := range c.Routes {
		c.checkRoute(&c.Routes[i])
	}
	names := map[string]bool{}
	for i := range c.Digests {
		d := &c.Digests[i]
		if d.Schedule.String() == "" && !f.Given(&d.Schedule) {
			f.Errorf(d, `a digest needs a schedule, such as "0 9 * * 1-5"`)
		}
		if d.Channel != "" {
			c.checkChannel(&d.Channel)
		}
		d.Channel = cmp.Or(d.Channel, c.Slack.Channel)
		c.checkMatchers(&d.Match)
		// A digest's progress is stored under its name, so the default name must not change when digests are reordered.
		d.Name = cmp.Or(d.Name, "digest-"+shortHash(d.Schedule, d.Channel, d.Match))
		if names[d.Name] && d.Schedule.String() != "" {
			f.Errorf(d, "an earlier digest is the same, or has the same name")
		}
		names[d.Name] = true
	}
}

func (c checker) checkRoute(r *Route) {
	c.checkMatchers(&r.Match)
	if r.Channel+r.Mention+r.Runbook == "" && len(r.Links) == 0 {
		c.file.Errorf(r, "a route needs a channel, a mention, a runbook or links")
	}
	if r.Channel != "" {
		c.checkChannel(&r.Channel)
	}
	if r.Runbook != "" {
		c.checkURL(&r.Runbook)
	}
	if r.Mention != "" && !groupID.MatchString(r.Mention) && !userID.MatchString(r.Mention) {
		c.file.Errorf(&r.Mention, "%q is not the Slack ID of a user group (S…) or a user (U…)", r.Mention)
	}
	if len(r.Links) > link.MaxPerRoute {
		c.file.Errorf(&r.Links, "a route takes up to %d links", link.MaxPerRoute)
		return
	}
	for i := range r.Links {
		c.checkLink(&r.Links[i])
	}
}

func (c checker) checkLink(t *link.Template) {
	switch text := strings.TrimSpace(t.Text); {
	case text == "" || !c.file.Given(&t.URL):
		c.file.Errorf(t, "a link needs a text and a url")
		return
	case utf8.RuneCountInString(text) > link.MaxText:
		c.file.Errorf(&t.Text, "Slack takes up to %d characters on a button", link.MaxText)
	case strings.Contains(text, "{{"):
		c.file.Errorf(&t.Text, "only the url takes {{ fields }}")
	}
	for _, flaw := range link.Check(t.URL) {
		c.file.ErrorIn(&t.URL, flaw.Offset, flaw.Message)
	}
}

func (c checker) checkChannel(channel *string) {
	if !channelName.MatchString(*channel) || utf8.RuneCountInString(strings.TrimPrefix(*channel, "#")) > 80 {
		c.file.Errorf(channel, `%q is not a channel such as "#k8s-alerts" or C0123456789`, *channel)
	}
}

// checkMatchers refuses a rule or a severity that no incident has.
func (c checker) checkMatchers(ms *silences.Matchers) {
	known := map[string][]string{"severity": {rules.Critical, rules.Warning, rules.Info}}
	if c.Rules != nil {
		for _, r := range c.Rules.Rules() {
			known["rule"] = append(known["rule"], r.ID)
		}
	}
	for _, m := range *ms {
		values := known[m.Key]
		if values == nil || m.Op != silences.Equal && m.Op != silences.NotEqual ||
			slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(v, m.Value) }) {
			continue
		}
		c.file.Errorf(ms, "no %s is called %q; the nearest is %s", m.Key, m.Value, suggest.Nearest(m.Value, values, 1)[0])
	}
}

func (c checker) checkAccess() {
	f := c.file
	for _, people := range []*access.Permit{&c.Access.Silence, &c.Access.Whitelist} {
		for i := range people.Users {
			if id := &people.Users[i]; !userID.MatchString(*id) {
				f.Errorf(id, "%q is not a Slack member ID such as U0123456789; a profile's menu has Copy member ID", *id)
			}
		}
		for i := range people.Groups {
			if id := &people.Groups[i]; !groupID.MatchString(*id) {
				f.Errorf(id, "%q is not a Slack user group ID such as S0123456789", *id)
			}
		}
	}
	for i := range c.Access.ExternalTeams {
		if id := &c.Access.ExternalTeams[i]; *id != "*" && !teamID.MatchString(*id) {
			f.Errorf(id, `%q is not "*" or the Slack ID of a workspace (T…) or an organization (E…)`, *id)
		}
	}
	for i := range c.Access.Channels {
		entry := &c.Access.Channels[i]
		if entry.Channel == "" || entry.Namespaces == nil {
			f.Errorf(entry, "an entry needs a channel and its namespaces")
		} else if entry.Channel != "*" {
			c.checkChannel(&entry.Channel)
		}
		for j := range entry.Namespaces {
			pattern := &entry.Namespaces[j]
			if _, err := path.Match(*pattern, ""); err != nil || strings.ContainsAny(*pattern, ", ") {
				f.Errorf(pattern, "%q is not a namespace or a pattern such as team-a-*", *pattern)
			}
		}
	}
}

func (c checker) checkWhitelistAndMaintenance() {
	f := c.file
	for i := range c.Whitelist {
		e := &c.Whitelist[i]
		if !f.Given(&e.Writer) || !f.Given(&e.Paths) {
			f.Errorf(e, `an entry needs a writer ("*" for any) and paths ([] for writes that change nothing)`)
		} else if err := e.Validate(); err != nil {
			f.Errorf(e, "%v", err)
		}
		// Hits are counted by ID, which therefore follows the content.
		e.ID, e.Author = "config-"+shortHash(e), "config"
	}
	names := map[string]bool{}
	for i := range c.Maintenance {
		w := &c.Maintenance[i]
		w.Name = cmp.Or(w.Name, fmt.Sprint(i+1))
		if names[w.Name] {
			f.Errorf(w, "two windows are called %q", w.Name)
		}
		names[w.Name] = true
		if !f.Given(&w.Schedule) || !f.Given(&w.Duration) || !f.Given(&w.Match) {
			f.Errorf(w, "a maintenance window needs a schedule, a duration and match")
			continue
		}
		if w.Duration < time.Second {
			f.Errorf(&w.Duration, "it must be at least 1s")
		}
		if err := w.Match.Validate(); err != nil {
			f.Errorf(&w.Match, "%v", err)
		}
		c.checkMatchers(&w.Match)
	}
}

func shortHash(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return fmt.Sprintf("%x", sum[:4])
}

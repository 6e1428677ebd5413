package preview

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/demo/slackstandin"
)

const (
	// homeTab takes the place of a channel's ID when the Home tab is shown.
	homeTab = "home"
	// mostShown bounds a pane. The newest messages are kept.
	mostShown = 300
)

// panes are the parts of the page as HTML, by element ID.
type panes struct {
	Version string            `json:"version"`
	HTML    map[string]string `json:"html"`
}

// screen is what the panes' templates read.
type screen struct {
	Channels []slackstandin.Channel
	Channel  slackstandin.Channel // zero on the Home tab
	Messages []post
	Omitted  int
	Thread   []post // the parent first
	Home     *slackstandin.View
	Modal    *slackstandin.View
}

type post struct {
	slackstandin.Message
	Replies  int
	InThread bool
	// Parent is the text of the thread that a broadcast reply comes from.
	Parent string
}

// servePanes answers once the panes differ from the version that the browser
// has, or after a while, since ages move on by themselves.
func (p *Page) servePanes(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 15*time.Second)
	defer cancel()
	var (
		current panes
		err     error
	)
	_ = p.Slack.Wait(ctx, func() bool {
		current, err = p.render(p.screen(r.FormValue("channel"), r.FormValue("thread")))
		return err != nil || current.Version != r.FormValue("version")
	})
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	writeJSON(w, current)
}

func (p *Page) render(s screen) (panes, error) {
	templates, hash := p.templates(), sha256.New()
	rendered := panes{HTML: map[string]string{}}
	for _, name := range []string{"sidebar", "title", "messages", "thread", "modal"} {
		var html strings.Builder
		if err := templates.ExecuteTemplate(&html, name, s); err != nil {
			return panes{}, err
		}
		rendered.HTML[name] = strings.TrimSpace(html.String())
		hash.Write([]byte(html.String()))
	}
	rendered.Version = fmt.Sprintf("%.12x", hash.Sum(nil))
	return rendered, nil
}

func (p *Page) screen(channelID, threadTS string) screen {
	you := p.Slack.User(You)
	s := screen{Channels: p.Slack.Channels()}
	if modal, open := you.Modal(); open {
		s.Modal = &modal
	}
	if channelID == homeTab {
		home, _ := you.Home()
		s.Home = &home
		return s
	}
	s.Channel = p.channel(channelID)

	all, replies, texts := p.Slack.AllMessages(), map[string]int{}, map[string]string{}
	for _, m := range all {
		texts[m.TS] = m.Text
		if m.VisibleTo == "" {
			replies[m.ThreadTS]++
		}
	}
	for _, m := range all {
		if m.Channel != s.Channel.ID || m.VisibleTo != "" && m.VisibleTo != You {
			continue
		}
		if m.ThreadTS == "" || m.Broadcast {
			s.Messages = append(s.Messages, post{Message: m, Replies: replies[m.TS], Parent: texts[m.ThreadTS]})
		}
		if threadTS != "" && (m.TS == threadTS || m.ThreadTS == threadTS) {
			s.Thread = append(s.Thread, post{Message: m, InThread: true})
		}
	}
	s.Omitted = max(0, len(s.Messages)-mostShown)
	s.Messages = s.Messages[s.Omitted:]
	return s
}

// channel falls back to the first channel that has a message.
func (p *Page) channel(id string) slackstandin.Channel {
	channels := p.Slack.Channels()
	i := slices.IndexFunc(channels, func(c slackstandin.Channel) bool { return c.ID == id })
	if i < 0 {
		i = slices.IndexFunc(channels, func(c slackstandin.Channel) bool { return len(p.Slack.Messages(c.ID)) > 0 })
	}
	return channels[max(i, 0)]
}

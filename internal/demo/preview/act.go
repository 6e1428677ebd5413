package preview

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"k8sdiag/internal/demo/slackstandin"
)

const mostActBytes = 64 << 10

// act is something that the person did on the page.
type act struct {
	Do      string `json:"do"`
	Channel string `json:"channel"`
	// On is a message's TS, "modal" or "home". For typed text, it is the thread's parent, if any.
	On      string `json:"on"`
	Control string `json:"control"`
	Value   string `json:"value"`
	// Values are all inputs of the modal, by control.
	Values map[string]string `json:"values"`
}

func (p *Page) serveAct(w http.ResponseWriter, r *http.Request) {
	var a act
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, mostActBytes)).Decode(&a); err != nil {
		http.Error(w, fmt.Sprintf("an action is JSON of at most %d KiB: %v", mostActBytes>>10, err), http.StatusBadRequest)
		return
	}
	// The modal shows a FieldErrors itself.
	if err := p.perform(a); err != nil && !errors.As(err, new(slackstandin.FieldErrors)) {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (p *Page) perform(a act) error {
	you := p.Slack.User(You)
	switch a.Do {
	case "type":
		return p.typed(a)
	case "home":
		return you.OpenHome()
	case "submit":
		return you.Submit(a.Values)
	case "close":
		return you.CloseModal()
	case "choose":
		on, found := p.clickable(a)
		if !found {
			return errors.New("that is no longer there")
		}
		return you.Choose(on, a.Control, a.Value)
	}
	return fmt.Errorf("unknown action %q", a.Do)
}

func (p *Page) clickable(a act) (slackstandin.Clickable, bool) {
	switch a.On {
	case "modal":
		return p.Slack.User(You).Modal()
	case homeTab:
		return p.Slack.User(You).Home()
	}
	return p.Slack.Reload(slackstandin.Message{Channel: p.channel(a.Channel).ID, TS: a.On})
}

var encodeEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// typed sends a mention in a thread or after "@k8sdiag", and the slash command otherwise.
func (p *Page) typed(a act) error {
	you, channel := p.Slack.User(You), p.channel(a.Channel).ID
	text, mention := strings.CutPrefix(strings.TrimSpace(a.Value), "@k8sdiag")
	text = encodeEntities.Replace(strings.TrimSpace(strings.TrimPrefix(text, "/k8sdiag")))
	var err error
	switch {
	case a.On != "":
		_, err = you.MentionInThread(slackstandin.Message{Channel: channel, TS: a.On}, text)
	case mention:
		_, err = you.Mention(channel, text)
	default:
		err = you.Command(channel, text)
	}
	return err
}

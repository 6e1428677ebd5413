package slackstandin

import (
	"net/http"
	"time"
)

const (
	responseURLUses = 5
	responseURLLife = 30 * time.Minute
)

// responder is what stands behind one response URL.
type responder struct {
	user, channel string
	// original is the TS of the clicked message or, after a command, of the last answer.
	original string
	clicked  bool
	issued   time.Time
	uses     int
}

func (s *Server) newResponseURL(r *responder) string {
	id := s.newID("R")
	r.issued = s.opts.Now()
	s.responders[id] = r
	return "http://" + s.addr + "/respond/" + id
}

func (s *Server) serveResponseURL(w http.ResponseWriter, r *http.Request) {
	a, err := readArgs(w, r)
	s.serveCall(w, r, ResponseURL, a, func(call *Call) reply {
		var refused *refusal
		status := http.StatusNotFound
		switch to := s.responders[r.PathValue("id")]; {
		case to == nil:
			refused = violation("invalid_url")
		case to.uses >= responseURLUses:
			refused = violation("used_url")
		case s.opts.Now().Sub(to.issued) > responseURLLife:
			refused = violation("expired_url")
		case err != nil:
			refused, status = violation("invalid_payload", err.Error()), http.StatusBadRequest
		default:
			to.uses++
			refused, status = s.respond(to, a), http.StatusBadRequest
		}
		if refused == nil {
			return reply{status: http.StatusOK, body: object{"ok": true}}
		}
		answer := s.refused(call, refused)
		answer.status = status
		return answer
	})
}

// respond shows a message that came through a response URL or in a command's
// ack. Neither asks whether the bot is in the channel.
func (s *Server) respond(to *responder, a args) *refusal {
	original := s.message(to.channel, to.original)
	if a.flag("delete_original") {
		s.remove(to.original)
		if a["text"] == "" && a["blocks"] == "" {
			return nil
		}
		original = nil
	}
	c, refused := s.readContent(a)
	if refused != nil {
		return refused
	}
	// After a click, replacing is the default. It never changes who can see the message.
	if original != nil && (a.flag("replace_original") || to.clicked && !a.off("replace_original")) {
		s.write(original, c)
		original.Edits++
		return nil
	}
	m := &Message{Channel: to.channel, User: BotUserID, VisibleTo: to.user}
	switch {
	case a["response_type"] == "in_channel":
		m.VisibleTo, m.ThreadTS, m.unfurls = "", a["thread_ts"], a.unfurls()
	case original != nil:
		m.ThreadTS = original.ThreadTS
	}
	s.write(m, c)
	s.add(m)
	if !to.clicked {
		to.original = m.TS
	}
	return nil
}

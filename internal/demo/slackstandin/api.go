package slackstandin

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"
)

const mostRequestBytes = 4 << 20

// Call is one request that the app made, to the Web API or to a response URL.
type Call struct {
	Method string // such as "chat.update", or ResponseURL
	Time   time.Time
	// Args are the arguments without the token. Objects and arrays are JSON.
	Args map[string]string
	// Error is Slack's error name, or what an injected fault did. It is empty on success.
	Error string
	// TooSoon says that the call ignored an earlier Retry-After.
	TooSoon bool
}

// ResponseURL stands for posts to response URLs where a method's name is asked for.
const ResponseURL = "response_url"

// Calls lists the calls of a method, or of all methods for "", oldest first.
func (s *Server) Calls(method string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []Call
	for _, call := range s.calls {
		if method == "" || call.Method == method {
			found = append(found, call)
		}
	}
	return found
}

// args are a call's arguments, the same whether they came as a form or as JSON.
type args map[string]string

func (a args) flag(name string) bool { return a[name] == "true" || a[name] == "1" }
func (a args) off(name string) bool  { return a[name] == "false" || a[name] == "0" }

// object is a JSON object on its way out.
type object map[string]any

// refusal is an answer with ok: false.
type refusal struct {
	code      string
	details   []string
	needed    string // the missing scope
	violation bool
}

func refuse(code string) *refusal { return &refusal{code: code} }

func violation(code string, details ...string) *refusal {
	return &refusal{code: code, details: details, violation: true}
}

func (s *Server) require(scope string) *refusal {
	if scope == "" || s.granted(scope) {
		return nil
	}
	return &refusal{code: "missing_scope", needed: scope}
}

type method struct {
	serve     func(*Server, args) (object, *refusal)
	scope     string // scopes that depend on the channel are checked by serve
	perMinute float64
}

const (
	tier2 = 20
	tier3 = 50
	tier4 = 100
)

var methods = map[string]method{
	"auth.test":             {serve: (*Server).authTest, perMinute: 600},
	"apps.connections.open": {serve: (*Server).openConnection, perMinute: tier3},
	"chat.postMessage":      {serve: (*Server).postMessage, perMinute: 300, scope: "chat:write"},
	"chat.update":           {serve: (*Server).updateMessage, perMinute: tier3, scope: "chat:write"},
	"chat.delete":           {serve: (*Server).deleteMessage, perMinute: tier3, scope: "chat:write"},
	"chat.postEphemeral":    {serve: (*Server).postEphemeral, perMinute: tier4, scope: "chat:write"},
	"chat.getPermalink":     {serve: (*Server).permalink, perMinute: 600},
	"conversations.history": {serve: (*Server).history, perMinute: tier3},
	"conversations.replies": {serve: (*Server).replies, perMinute: tier3},
	"conversations.info":    {serve: (*Server).channelInfo, perMinute: tier3},
	"conversations.list":    {serve: (*Server).listChannels, perMinute: tier2},
	"usergroups.users.list": {serve: (*Server).groupMembers, perMinute: tier2, scope: "usergroups:read"},
	"views.open":            {serve: (*Server).openView, perMinute: tier4},
	"views.push":            {serve: (*Server).pushView, perMinute: tier4},
	"views.update":          {serve: (*Server).updateView, perMinute: tier4},
	"views.publish":         {serve: (*Server).publishView, perMinute: tier4},
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("method")
	a, err := readArgs(w, r)
	token := cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), a["token"])
	delete(a, "token")

	s.serveCall(w, r, name, a, func(call *Call) reply {
		m, known := methods[name]
		if !known {
			return s.refused(call, violation("unknown_method"))
		}
		if err != nil {
			return s.refused(call, violation("invalid_form_data", err.Error()))
		}
		if refused := cmp.Or(s.authorize(name, token), s.require(m.scope)); refused != nil {
			return s.refused(call, refused)
		}
		w.Header().Set("X-OAuth-Scopes", strings.Join(s.opts.Scopes, ","))
		if wait := s.overLimit(name, m.perMinute, a["channel"]); wait > 0 {
			return s.throttle(call, wait)
		}
		body, refused := m.serve(s, a)
		if refused != nil {
			return s.refused(call, refused)
		}
		body["ok"] = true
		return reply{status: http.StatusOK, body: body}
	})
}

// SetTokens revokes the app's tokens for new ones.
func (s *Server) SetTokens(botToken, appToken string) {
	defer s.edit()()
	s.botToken, s.appToken = botToken, appToken
}

func (s *Server) authorize(method, token string) *refusal {
	wanted := s.botToken
	if method == "apps.connections.open" {
		wanted = s.appToken
	}
	switch token {
	case wanted:
		return nil
	case "":
		return refuse("not_authed")
	case s.botToken, s.appToken:
		return refuse("not_allowed_token_type")
	}
	return refuse("invalid_auth")
}

func (s *Server) refused(call *Call, r *refusal) reply {
	call.Error = r.code
	if r.violation {
		s.violate("%s", strings.Join(append([]string{call.Method + ": " + r.code}, r.details...), "; "))
	}
	body := object{"ok": false, "error": r.code}
	if r.needed != "" {
		body["needed"], body["provided"] = r.needed, strings.Join(s.opts.Scopes, ",")
	}
	if len(r.details) > 0 {
		body["response_metadata"] = object{"messages": r.details}
	}
	return reply{status: http.StatusOK, body: body}
}

func readArgs(w http.ResponseWriter, r *http.Request) (args, error) {
	r.Body = http.MaxBytesReader(w, r.Body, mostRequestBytes)
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		return jsonArgs(body)
	}
	err := r.ParseForm()
	a := args{}
	for name := range r.Form {
		a[name] = r.Form.Get(name)
	}
	return a, err
}

func jsonArgs(body []byte) (args, error) {
	a := args{}
	if len(body) == 0 {
		return a, nil
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(body, &members); err != nil {
		return nil, err
	}
	for name, raw := range members {
		var text string // null leaves it empty
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		a[name] = text
	}
	return a, nil
}

func (s *Server) authTest(args) (object, *refusal) {
	self := object{
		"url": "http://" + s.addr + "/", "team": "Stand-in", "team_id": TeamID,
		"user": "k8sdiag", "user_id": BotUserID, "bot_id": BotID,
	}
	if len(s.opts.GridTeams) > 0 {
		self["enterprise_id"] = EnterpriseID
	}
	return self, nil
}

func (s *Server) groupMembers(a args) (object, *refusal) {
	users, exists := s.groups[a["usergroup"]]
	if !exists {
		return nil, refuse("no_such_subteam")
	}
	return object{"users": users}, nil
}

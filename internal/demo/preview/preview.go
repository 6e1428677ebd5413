// Package preview shows a Slack stand-in's workspace as a web page: channels,
// threads, the Home tab and modals, with working buttons and a command box.
//
// The server renders the app's real blocks through html/template, so all text
// is escaped in one place. The script only swaps panes and reports clicks.
package preview

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"k8sdiag/internal/demo/slackstandin"
)

// You is the Slack user ID of whoever has the page open.
const You = "UPREVIEW"

//go:embed page
var files embed.FS

// Page is the preview of one workspace.
type Page struct {
	Slack *slackstandin.Server
	// Source says what the bot is watching, such as "a recording".
	Source string
	// Suggestions are commands to offer under the command box.
	Suggestions []string
	// Now is the bot's clock, from which ages are counted.
	Now func() time.Time

	parse  sync.Once
	parsed *template.Template
}

// Listen opens addr, which must be on loopback: the page has no login.
func Listen(addr string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, fmt.Errorf("the preview's address must look like 127.0.0.1:8420: %w", err)
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("the preview has no login, so it listens only on loopback, not on %q: use 127.0.0.1, and ssh -L from elsewhere", addr)
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("serving the preview: %w", err)
	}
	return listener, nil
}

// Serve serves the page until ctx ends.
func (p *Page) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: p.handler(), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving the preview: %w", err)
	}
	return nil
}

func (p *Page) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = p.templates().ExecuteTemplate(w, "page", p) // It fails only if the browser has left.
	})
	for _, name := range []string{"page.css", "page.js", "morph.js"} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "page/"+name) })
	}
	mux.HandleFunc("GET /panes", p.servePanes)
	mux.HandleFunc("POST /act", p.serveAct)
	return sameSiteOnly(http.NewCrossOriginProtection().Handler(mux))
}

// sameSiteOnly keeps other sites in the same browser away from the cluster's
// data. A foreign Host is what DNS rebinding looks like from here.
func sameSiteOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site := r.Header.Get("Sec-Fetch-Site")
		followedLink := r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
		switch {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "the preview answers only to localhost and loopback addresses", http.StatusForbidden)
		case site != "" && site != "none" && site != "same-origin" && !followedLink:
			http.Error(w, "the preview refuses requests from other sites", http.StatusForbidden)
		default:
			w.Header().Set("Content-Security-Policy",
				"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Referrer-Policy", "no-referrer")
			w.Header().Set("Cache-Control", "no-store")
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func writeJSON(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // It fails only if the browser has left.
}

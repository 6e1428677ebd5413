//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"k8sdiag/internal/testenv/lab"
)

var screenshots = flag.String("screenshots", "", "a folder in which to save what the browser shows")

// browser is one tab of headless Chromium, driven over the DevTools protocol.
type browser struct {
	*testing.T
	conn  *websocket.Conn
	calls int
}

func openBrowser(t *testing.T, url string) *browser {
	t.Helper()
	devTools := lab.FreeAddr(t)
	lab.StartProcess(t, lab.Tool(t, "chromium"), "--headless", "--no-sandbox", "--no-zygote", "--disable-gpu", "--user-data-dir=profile",
		"--disable-background-networking", "--disable-component-update", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--window-size=1440,1140", "--remote-debugging-port="+strings.TrimPrefix(devTools, "127.0.0.1:"), url)
	b := &browser{T: t}
	lab.Eventually(t, "a tab", func() error {
		var tabs []struct{ Type, WebSocketDebuggerURL string }
		list, err := lab.Get("http://" + devTools + "/json")
		if err != nil || json.Unmarshal([]byte(list), &tabs) != nil {
			return fmt.Errorf("%s: %w", list, err)
		}
		for _, tab := range tabs {
			if tab.Type == "page" {
				b.conn, _, err = new(websocket.Dialer).Dial(tab.WebSocketDebuggerURL, nil) //nolint:bodyclose // the connection owns it
				return err
			}
		}
		return errors.New("there is none")
	})
	t.Cleanup(func() { b.conn.Close() })
	return b
}

type devToolsCall struct {
	ID     int             `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params,omitempty"`
}

type devToolsResult struct {
	Result struct{ Value string }
	Data   []byte
}

func (b *browser) call(method, format string, args ...any) devToolsResult {
	b.Helper()
	b.calls++
	var reply struct {
		ID     int
		Result devToolsResult
	}
	err := b.conn.WriteJSON(devToolsCall{b.calls, method, fmt.Appendf(nil, format, args...)})
	for err == nil && reply.ID != b.calls {
		err = b.conn.ReadJSON(&reply)
	}
	if err != nil {
		b.Fatal(err)
	}
	return reply.Result
}

func (b *browser) eval(script string) string {
	quoted, _ := json.Marshal(script)
	return b.call("Runtime.evaluate", `{"expression":%s}`, quoted).Result.Value
}

func (b *browser) sees(selector string, phrases ...string) {
	b.Helper()
	lab.Eventually(b, selector, func() error {
		return lacks(b.eval(fmt.Sprintf("document.querySelector(%q).innerText", selector)), phrases...)
	})
}

// click presses the mouse on the first match of a selector that lies in an element with the given text.
func (b *browser) click(within, selector string) {
	b.Helper()
	var place string
	lab.Eventually(b, selector, func() error {
		place = b.eval(fmt.Sprintf(`{ const e = [...document.querySelectorAll(%q)].find(e => e.closest("article, form, nav").innerText.includes(%q));
			e.scrollIntoView({block: "center"}); const r = e.getBoundingClientRect(); '"x":' + (r.x + r.width/2) + ',"y":' + (r.y + r.height/2) }`, selector, within))
		return lacks(place, `"x"`)
	})
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", `{"type":%q,"button":"left","clickCount":1,%s}`, event, place)
	}
}

func (b *browser) write(selector, text string) {
	b.click("", selector)
	b.call("Input.insertText", `{"text":%q}`, text)
}

func (b *browser) command(text string) {
	b.write("#command input", text)
	b.call("Input.dispatchKeyEvent", `{"type":"keyDown","key":"Enter","text":"\r","windowsVirtualKeyCode":13}`)
}

func (b *browser) screenshot(name string) {
	if *screenshots == "" {
		return
	}
	if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), b.call("Page.captureScreenshot", "{}").Data, 0o600); err != nil {
		b.Fatal(err)
	}
}

func TestThePreviewInABrowser(t *testing.T) {
	t.Parallel()
	addr := lab.FreeAddr(t)
	demo := lab.StartProcess(t, lab.Binary(t), "demo", "--web", "--listen", addr)
	lab.Eventually(t, "the preview", func() error { return lacks(demo.Logs(), "http://"+addr) })
	b := openBrowser(t, "http://"+addr)
	b.sees("body", "Preview, not Slack", "ml/gpu-app", "worker-2: not ready", "worker-4: flapping", "Digest")
	b.screenshot("digest")
	b.click("ml/gpu-app", "button.replies")
	b.sees("#thread", "kubectl -n ml patch deployment gpu-app")
	b.sees("#thread a.button", "Dashboard")
	b.screenshot("preview")
	b.click("worker-2: not ready", "button.replies")
	b.sees("#thread", "evicted from worker-2")
	b.command("explain db")
	b.sees("#messages article:last-of-type", "db-0 is stuck Terminating")
	b.command("can-drain worker-3")
	b.sees("#messages article:last-of-type", "Yes, node worker-3 can be drained", "shop/db-2")
	b.screenshot("questions")
	b.eval(`void (document.getElementById("thread").scrollTop = 450)`)
	b.screenshot("node")

	b.click("ml/gpu-app", `[data-control$="silence_custom"]`)
	b.sees("#modal", "Would match 1 open incident")
	b.write(`#modal [data-control$="reason"]`, "<img src=x> new pool")
	b.screenshot("silence")
	b.click("", `#modal [type="submit"]`)
	b.sees("#messages article", "ml/gpu-app", "Silenced by", "<img src=x> new pool", "Undo silence")

	b.command("node worker-4")
	b.sees("#messages article:last-of-type", "only visible to you", "Timeline")
	b.screenshot("answer")
	b.click("", `[data-channel="home"]`)
	b.sees("#messages", "Silences (1)", "new pool")
	b.screenshot("home")
	if images := b.eval("String(document.images.length)"); images != "0" {
		t.Errorf("typed text became %s images", images)
	}
	if code := demo.Terminate(); code != 0 {
		t.Errorf("the preview exits with %d", code)
	}
}

package bot

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slack-go/slack"
)

const callTimeout = 10 * time.Second

// Options configure a Client. Only BotToken is needed to post.
type Options struct {
	// AppToken selects Socket Mode. Without it, SigningSecret selects signed HTTP.
	BotToken, AppToken, SigningSecret string
	// APIURL is Slack's own if empty.
	APIURL string
	// Dial, if set, opens the connections to Slack in place of net.Dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Replicas is how many processes share the app, or 0 if that is not known. More sockets than that draw a warning.
	Replicas int
	// Unpaced drops the client's own rate limits, for a stand-in that has none.
	Unpaced bool
	Log     *slog.Logger
	// OnError hears of each failed call, and OnDrop of each request that was
	// refused. Their arguments come from small fixed sets.
	OnError func(method, class string)
	OnDrop  func(what string)
}

// Client calls Slack's Web API. It is safe for concurrent use, keeps to Slack's
// rate limits, and fails with a *DeliveryError.
type Client struct {
	options   Options
	log       *slog.Logger
	http      *http.Client
	api       *slack.Client
	pace      *pacer
	workspace workspace
	// echoesThreads is set once a reply has come back with its thread_ts.
	echoesThreads atomic.Bool
}

// NewClient makes a Client. It does not contact Slack.
func NewClient(o Options) *Client {
	if o.OnError == nil {
		o.OnError = func(string, string) {}
	}
	if o.OnDrop == nil {
		o.OnDrop = func(string) {}
	}
	httpClient := &http.Client{
		Timeout:   callTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: o.Dial, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 8},
		// Tokens travel in request bodies, which must not follow a redirect.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	apiURL := strings.TrimSuffix(cmp.Or(o.APIURL, slack.APIURL), "/") + "/"
	return &Client{
		options:   o,
		log:       cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		http:      httpClient,
		api:       slack.New(o.BotToken, slack.OptionHTTPClient(httpClient), slack.OptionAPIURL(apiURL), slack.OptionAppLevelToken(o.AppToken)),
		pace:      newPacer(o.Unpaced),
		workspace: workspace{channelIDs: map[string]string{}, missed: map[channelSearch]time.Time{}},
	}
}

// call makes one attempt at a method. A channel is given only where the limit is per channel.
func (c *Client) call(ctx context.Context, method, channel string, do func() error) error {
	if err := c.pace.wait(ctx, method, channel); err != nil {
		return err
	}
	err := do()
	if err == nil {
		return nil
	}
	failure := classify(method, err)
	if failure.Class == Throttled && method != responseURL {
		c.pace.hold(method, failure.RetryAfter)
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		c.options.OnError(method, string(failure.Class))
	}
	return failure
}

// patiently repeats an attempt that surely had no effect, for answers that have no outbox behind them.
func patiently(ctx context.Context, attempt func() error) error {
	const attempts, longestWait = 4, time.Minute
	for n := 1; ; n++ {
		err := attempt()
		failure := failureOf(err)
		harmless := failure.Class == Throttled || failure.Class == Transient && !refused(failure)
		if !harmless || n == attempts || failure.RetryAfter > longestWait {
			return err
		}
		if !sleep(ctx, max(failure.RetryAfter, time.Duration(n)*250*time.Millisecond)) {
			return err
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

package bot

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slack-go/slack"
)

const (
	callTimeout = 10 * time.Second
	// maxAnswer holds a page of history whose messages are all of the largest size.
	maxAnswer = 32 << 20
)

// Options configure a Client. Only BotToken is needed to post.
type Options struct {
	// AppToken selects Socket Mode. Without it, SigningSecret selects signed HTTP.
	BotToken, AppToken, SigningSecret string
	// Rotated, if set, is asked at each use for the present values of those three. It does not change the transport.
	Rotated func() (botToken, appToken, signingSecret string)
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
	pace      *pacer
	workspace workspace
	setbacks  *setbacks
	// channelNames goes by ID.
	channelNames expiring[string]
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
	if o.Rotated == nil {
		o.Rotated = func() (string, string, string) { return o.BotToken, o.AppToken, o.SigningSecret }
	}
	httpClient := &http.Client{
		Timeout:   callTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: o.Dial, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 8},
		// Tokens travel in request bodies, which must not follow a redirect.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	o.APIURL = strings.TrimSuffix(cmp.Or(o.APIURL, slack.APIURL), "/") + "/"
	return &Client{
		options:   o,
		log:       cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		http:      httpClient,
		pace:      newPacer(o.Unpaced),
		setbacks:  newSetbacks(),
		workspace: workspace{channelIDs: map[string]string{}, missed: map[channelSearch]time.Time{}},
	}
}

// api is slack-go's client with the present tokens. It holds no state of its own.
func (c *Client) api() *slack.Client {
	botToken, appToken, _ := c.options.Rotated()
	return slack.New(botToken, slack.OptionHTTPClient(c.http), slack.OptionAPIURL(c.options.APIURL), slack.OptionAppLevelToken(appToken))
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

// request posts where slack-go reads too much of the answer, or too little. It fails with slack-go's errors.
func (c *Client) request(ctx context.Context, url, contentType, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	case http.StatusTooManyRequests:
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // without it, classify sets a default
		return nil, &slack.RateLimitedError{RetryAfter: time.Duration(seconds) * time.Second}
	}
	return nil, slack.StatusCodeError{Code: response.StatusCode, Status: response.Status}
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

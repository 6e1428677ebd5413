package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/klog/v2"

	"k8sdiag/internal/cluster/model"
)

// Client is a connection to one API server.
type Client struct {
	Dynamic  dynamic.Interface
	Metadata metadata.Interface

	rest      rest.Interface
	discovery *discovery.DiscoveryClient
	dialer    *connrotation.Dialer
	host      string
}

// NewClient makes no request. The config's Timeout bounds the server's silence, and not a whole request.
func NewClient(cfg *rest.Config) (*Client, error) {
	cfg = rest.CopyConfig(cfg)
	dial, timeout := cfg.Dial, cfg.Timeout
	if dial == nil {
		dial = (&net.Dialer{Timeout: replyTimeout, KeepAlive: 30 * time.Second}).DialContext
	}
	c := &Client{dialer: connrotation.NewDialer(dial)}
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return retryAfterTransport{idleTransport{next, timeout}}
	})
	// Inflating a large list costs both ends more than sending it, and a timeout would end every watch.
	cfg.Dial, cfg.Timeout, cfg.DisableCompression = c.dialer.DialContext, 0, true
	cfg.UserAgent, cfg.WarningHandlerWithContext = cmp.Or(cfg.UserAgent, "k8sdiag"), rest.NoWarnings{}
	cfg.ContentConfig = rest.ContentConfig{NegotiatedSerializer: scheme.Codecs.WithoutConversion()}
	if err := c.connect(cfg); err != nil {
		return nil, fmt.Errorf("preparing the connection to the API server: %w", err)
	}
	return c, nil
}

func (c *Client) connect(cfg *rest.Config) error {
	shared, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return err
	}
	cfg.QPS, cfg.RateLimiter = -1, nil
	plain, err := rest.UnversionedRESTClientForConfigAndClient(cfg, shared)
	if err != nil {
		return err
	}
	c.rest, c.host = withoutRetries{plain}, plain.Get().URL().Host
	c.discovery = discovery.NewDiscoveryClient(c.rest)
	cfg.QPS, cfg.Burst = 100, 300
	if c.Dynamic, err = dynamic.NewForConfigAndClient(cfg, shared); err == nil {
		c.Metadata, err = metadata.NewForConfigAndClient(cfg, shared)
	}
	return err
}

// withoutRetries lets a failure show at once. client-go would try ten more times, while the data passed for fresh.
type withoutRetries struct{ rest.Interface }

func (c withoutRetries) Get() *rest.Request { return c.Interface.Get().MaxRetries(0) }

// Disconnect drops all connections. A new request on one that hangs would only hang too.
func (c *Client) Disconnect() { c.dialer.CloseAll() }

// WithoutClientLogs keeps client-go's log lines from users. Every failure is also returned, and is reported there.
func WithoutClientLogs(ctx context.Context) context.Context {
	return klog.NewContext(ctx, klog.Logger{})
}

// explain rewords the errors of client-go that name a whole URL, or quote a proxy's error page.
func (c *Client) explain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("reaching the API server at %s: %w", c.host, failed.Err)
	}
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := &refused.ErrStatus
		unread := status.Message == "" || apierrors.IsUnexpectedServerError(err)
		if unread {
			status.Message = http.StatusText(int(status.Code))
		}
		if status.Code == http.StatusUnauthorized {
			status.Message = "the API server rejects the credentials: " + status.Message
		} else if unread {
			status.Message = fmt.Sprintf("the API server answered %d %s", status.Code, status.Message)
		}
	}
	return err
}

// Version is zero if the server refuses to say. As a first request, it also waits out a login.
func (c *Client) Version(ctx context.Context) (model.Version, error) {
	server, err := c.askVersion(ctx)
	if apierrors.IsTooManyRequests(err) {
		sleep(ctx, min(retryAfter(err), busyPatience))
		server, err = c.askVersion(ctx)
	}
	if apierrors.IsForbidden(err) || apierrors.IsTooManyRequests(err) {
		return server, nil
	}
	return server, err
}

func (c *Client) askVersion(ctx context.Context) (model.Version, error) {
	var info *version.Info
	answered := make(chan error, 1)
	// A login plugin cannot be cancelled, so it is left behind.
	go func() {
		var err error
		info, err = c.discovery.ServerVersionWithContext(WithoutClientLogs(ctx))
		answered <- err
	}()
	var err error
	select {
	case err = <-answered:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return model.Version{}, c.explain(err)
	}
	return model.ParseVersion(info.GitVersion), nil
}

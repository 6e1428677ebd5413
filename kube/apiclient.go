package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"k8sdiag/internal/cluster/model"
)

const (
	// replyPatience is for small replies, listPatience for the gaps within a list. The server gives up on a list after 60 s.
	replyPatience = 10 * time.Second
	listPatience  = 70 * time.Second
	acceptAny     = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
)

// apiClient makes GET requests, and no others. It hands out replies as streams,
// which client-go's typed clients cannot do for lists.
type apiClient struct {
	http   *http.Client
	base   *url.URL
	dialer *connrotation.Dialer
}

func newAPIClient(cfg *rest.Config) (*apiClient, error) {
	cfg = rest.CopyConfig(cfg)
	if cfg.UserAgent == "" {
		cfg.UserAgent = "k8sdiag"
	}
	dial := cfg.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: replyPatience, KeepAlive: 30 * time.Second}).DialContext
	}
	c := &apiClient{dialer: connrotation.NewDialer(dial)}
	// Inflating a large list costs both ends more than sending it, and a timeout would end every watch.
	cfg.Dial, cfg.Timeout, cfg.DisableCompression = c.dialer.DialContext, 0, true
	var err error
	if c.base, _, err = rest.DefaultServerUrlFor(cfg); err == nil {
		c.http, err = rest.HTTPClientFor(cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("preparing the connection to the API server: %w", err)
	}
	return c, nil
}

// disconnect drops all connections. A new request on one that hangs would only hang too.
func (c *apiClient) disconnect() { c.dialer.CloseAll() }

type apiRequest struct {
	path  string
	query url.Values
	// accept is JSON if empty.
	accept string
	// patience is how long the server may stay silent, before or within its reply.
	patience time.Duration
	// gather is the least time between reads that found little. Each read costs a
	// wake-up and a packet for flow control, so a busy watch is cheaper read in batches.
	gather time.Duration
}

// apiReply is the body of a successful response.
type apiReply struct {
	body     io.ReadCloser
	protobuf bool

	ctx      context.Context
	cancel   context.CancelCauseFunc
	silence  *time.Timer
	patience time.Duration
	gather   time.Duration
	drained  time.Time
}

// silenceError is a server that took a request and said nothing for this long.
type silenceError time.Duration

func (e silenceError) Error() string {
	return fmt.Sprintf("no answer for %v", time.Duration(e).Round(time.Second))
}

// get returns a *apierrors.StatusError if the server refuses.
func (c *apiClient) get(ctx context.Context, r apiRequest) (*apiReply, error) {
	target := c.base.JoinPath(r.path)
	target.RawQuery = r.query.Encode()
	reply := &apiReply{patience: r.patience}
	reply.ctx, reply.cancel = context.WithCancelCause(ctx)
	reply.silence = time.AfterFunc(r.patience, func() { reply.cancel(silenceError(r.patience)) })
	request, err := http.NewRequestWithContext(reply.ctx, http.MethodGet, target.String(), nil)
	var response *http.Response
	if err == nil {
		if request.Header.Set("Accept", r.accept); r.accept == "" {
			request.Header.Set("Accept", runtime.ContentTypeJSON)
		}
		response, err = c.http.Do(request) //nolint:bodyclose // apiReply.Close does
	}
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		defer reply.Close()
		return nil, fmt.Errorf("reaching the API server at %s: %w", c.base.Host, reply.cause(err))
	}
	// Over HTTP/1 a read gives one chunk, however many are waiting.
	if reply.body = response.Body; response.ProtoMajor == 2 {
		reply.gather = r.gather
	}
	reply.protobuf = strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf)
	if response.StatusCode != http.StatusOK {
		defer reply.Close()
		body, _ := io.ReadAll(io.LimitReader(reply, 64<<10))
		if reply.protobuf {
			body = unwrapProtobuf(body)
		}
		return nil, statusError(response.StatusCode, body, reply.protobuf)
	}
	return reply, nil
}

func (c *apiClient) getJSON(ctx context.Context, path string, into any) error {
	reply, err := c.get(ctx, apiRequest{path: path, patience: replyPatience})
	if err != nil {
		return err
	}
	defer reply.Close()
	if err := json.UnmarshalRead(io.LimitReader(reply, model.MaxObjectBytes), into, model.LenientJSON); err != nil {
		return fmt.Errorf("reading %s from %s: %w", path, c.base.Host, err)
	}
	return nil
}

// version is zero if the server will not tell.
func (c *apiClient) version(ctx context.Context) (Version, error) {
	var info struct {
		GitVersion string `json:"gitVersion"`
	}
	if err := c.getJSON(ctx, "/version", &info); err != nil && !apierrors.IsForbidden(err) && !apierrors.IsTooManyRequests(err) {
		return Version{}, err
	}
	return model.ParseVersion(info.GitVersion), nil
}

func (r *apiReply) Read(p []byte) (int, error) {
	time.Sleep(r.gather - time.Since(r.drained))
	r.silence.Reset(r.patience)
	n, err := r.body.Read(p)
	if n < len(p) {
		r.drained = time.Now()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.cause(err)
	}
	return n, err
}

func (r *apiReply) cause(err error) error {
	if cause := context.Cause(r.ctx); cause != nil {
		return cause
	}
	return err
}

func (r *apiReply) Close() {
	r.silence.Stop()
	r.cancel(nil)
	if r.body != nil {
		_ = r.body.Close()
	}
}

// statusError reads a Status. A proxy's own error page gives one made from the code.
func statusError(code int, body []byte, protobuf bool) error {
	var status metav1.Status
	var err error
	if protobuf {
		err = status.Unmarshal(body)
	} else {
		err = json.Unmarshal(body, &status, model.LenientJSON)
	}
	if err != nil || status.Code == 0 {
		status = metav1.Status{Code: int32(code)}
	}
	if status.Message == "" {
		status.Message = fmt.Sprintf("the API server answered %d %s", status.Code, http.StatusText(int(status.Code)))
	} else if status.Code == http.StatusUnauthorized {
		status.Message = "the API server rejects the credentials: " + status.Message
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// refusal reports whether err is the server's own answer, and not a failure to get one.
func refusal(err error) bool {
	_, ok := errors.AsType[*apierrors.StatusError](err)
	return ok
}

package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	// maxRetryAfter keeps a mistaken header from blinding the bot for hours.
	maxRetryAfter = 5 * time.Minute
	// A single request is tried again this often, and for this long, while the server is busy.
	busyRetries, busyPatience = 10, 150 * time.Second
	maxStatusBytes            = 64 << 10
)

// retryAfterTransport makes Retry-After show in the request's error. client-go drops
// the header if it holds a date, or if the reply has a Status as well.
type retryAfterTransport struct{ next http.RoundTripper }

func (t retryAfterTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusTooManyRequests {
		return response, err
	}
	header := response.Header.Get("Retry-After")
	seconds, _ := strconv.Atoi(header)
	if date, err := http.ParseTime(header); err == nil {
		seconds = int(time.Until(date).Seconds()) + 1
	}
	if seconds = min(seconds, int(maxRetryAfter.Seconds())); seconds <= 0 {
		return response, nil
	}
	response.Header.Set("Retry-After", strconv.Itoa(seconds))
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxStatusBytes)) // the code says enough without it
	decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if status, ok := decoded.(*metav1.Status); ok {
		if status.Details == nil {
			status.Details = &metav1.StatusDetails{}
		}
		status.Details.RetryAfterSeconds = max(status.Details.RetryAfterSeconds, int32(seconds)) //nolint:gosec // bounded above
		if body, err = json.Marshal(status); err != nil {
			return nil, err
		}
		response.Header.Set("Content-Type", runtime.ContentTypeJSON)
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}

// retryAfter is how long a busy server asks to be left alone, within reason.
func retryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}

// patiently repeats a request while the server is busy or still filling its caches.
func patiently(ctx context.Context, request func() error) error {
	giveUp := time.Now().Add(busyPatience)
	for try := 0; ; try++ {
		err := request()
		pause := max(retryAfter(err), time.Second)
		if busy := apierrors.IsTooManyRequests(err) || retryAfter(err) > 0; !busy || try == busyRetries || pause > time.Until(giveUp) {
			return err
		}
		sleep(ctx, pause)
	}
}

package watch

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

// trickle answers in protobuf with three bytes, one for each read.
type trickle struct{ httpVersion int }

func (t trickle) RoundTrip(*http.Request) (*http.Response, error) {
	body := io.NopCloser(iotest.OneByteReader(strings.NewReader("abc")))
	return &http.Response{ProtoMajor: t.httpVersion, Header: http.Header{"Content-Type": {runtime.ContentTypeProtobuf}}, Body: body}, nil
}

func TestOnlyPodWatchesOverHTTP2AreReadInBatches(t *testing.T) {
	for _, tc := range []struct {
		url         string
		httpVersion int
		want        time.Duration
	}{
		{"/api/v1/pods?watch=true", 2, 3 * podBatchInterval},
		{"/api/v1/pods?watch=true", 1, 0},
		{"/api/v1/pods?watch=true&sendInitialEvents=true", 2, 0},
		{"/api/v1/pods", 2, 0},
		{"/api/v1/nodes?watch=true", 2, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			response, err := idleTransport{next: trickle{tc.httpVersion}}.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, tc.url, nil))
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if text, _ := io.ReadAll(response.Body); string(text) != "abc" || time.Since(start) != tc.want {
				t.Errorf("%+v: read %q in %v", tc, text, time.Since(start))
			}
		})
	}
}

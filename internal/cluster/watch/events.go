package watch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"

	"k8sdiag/internal/cluster/model"
)

// errBroken marks a watch that ended without the server's saying why. It can be resumed.
var errBroken = errors.New("the watch broke")

// eventDecoder is the apiwatch.Decoder of one watch. client-go's own passes a broken
// connection off as a regular end, after which nobody would know that the data is stale.
type eventDecoder struct {
	*collection
	body io.ReadCloser
	// fail is told why the watch ended, unless that was regular.
	fail func(error)

	// streaming is set for a streaming list, and last is then its closing bookmark.
	streaming bool
	repeated  bool
	last      model.APIObject

	frames   streaming.Decoder
	protobuf bool
}

func (d *eventDecoder) Close() { _ = d.body.Close() }

func (d *eventDecoder) Decode() (apiwatch.EventType, runtime.Object, error) {
	// A streaming list ends at its bookmark, so that a short watch follows. The bookmark
	// is repeated, because a Reflector gives up on a watch that ends at once without an event.
	if d.last != nil {
		if d.repeated = !d.repeated; d.repeated {
			return apiwatch.Bookmark, d.last, nil
		}
		return "", nil, io.EOF
	}
	eventType, obj, err := d.next()
	switch {
	case err == nil:
		if d.streaming && eventType == apiwatch.Bookmark && obj.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true" {
			d.last = obj
		}
		return eventType, obj, nil
	case d.streaming:
		d.fail(err)
		return apiwatch.Error, &metav1.Status{}, nil // the Reflector falls back to a list
	case !errors.Is(err, io.EOF):
		d.fail(err)
	}
	return "", nil, io.EOF
}

func (d *eventDecoder) next() (apiwatch.EventType, model.APIObject, error) {
	var event metav1.WatchEvent
	if err := d.readFrame(&event); err != nil {
		return "", nil, fmt.Errorf("%w: %w", errBroken, err)
	}
	e := encoded{event.Object.Raw, d.protobuf}
	if e.protobuf {
		if e.data = protobufField(bytes.TrimPrefix(e.data, []byte(protobufPrefix)), fieldOfEnvelope); e.data == nil {
			return "", nil, errBadProtobuf
		}
	}
	if eventType := apiwatch.EventType(event.Type); eventType != apiwatch.Error {
		obj, err := d.decode(e)
		return eventType, obj, err
	}
	status := metav1.Status{Code: 500} // stays if the server's own cannot be read
	if e.protobuf {
		_ = status.Unmarshal(e.data)
	} else {
		_ = json.Unmarshal(e.data, &status, model.LenientJSON)
	}
	return "", nil, d.client.explain(&apierrors.StatusError{ErrStatus: status})
}

func (d *eventDecoder) readFrame(event *metav1.WatchEvent) error {
	if d.frames == nil {
		r := bufio.NewReaderSize(d.body, 32<<10)
		start, err := r.Peek(1)
		if err != nil {
			return err
		}
		// A protobuf frame starts with the high byte of its length.
		mediaType := runtime.ContentTypeJSON
		if d.protobuf = start[0] <= 1; d.protobuf {
			mediaType = runtime.ContentTypeProtobuf
		}
		format, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
		d.frames = streaming.NewDecoder(format.StreamSerializer.NewFrameReader(io.NopCloser(r)), format.StreamSerializer)
	}
	_, _, err := d.frames.Decode(nil, event)
	return err
}

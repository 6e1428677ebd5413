package watch

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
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

	// onItem is set for a streaming list, and takes its items. last is its closing bookmark.
	onItem func(model.APIObject)
	last   model.APIObject
	ended  bool

	frames   streaming.Decoder
	protobuf bool
}

func (d *eventDecoder) Close() { _ = d.body.Close() }

func (d *eventDecoder) Decode() (apiwatch.EventType, runtime.Object, error) {
	if d.onItem != nil {
		return d.decodeList()
	}
	eventType, obj, err := d.next()
	if err == nil {
		return eventType, obj, nil
	}
	if !errors.Is(err, io.EOF) {
		d.fail(err)
	}
	return "", nil, io.EOF
}

// decodeList shows the Reflector only how a streaming list ends, and then closes it, so that a short watch
// follows. The bookmark is repeated, because a Reflector gives up on a watch that closes without an event.
func (d *eventDecoder) decodeList() (apiwatch.EventType, runtime.Object, error) {
	if d.ended {
		return "", nil, io.EOF
	}
	for d.ended = d.last != nil; d.last == nil; {
		switch eventType, obj, err := d.next(); {
		case err == nil && eventType == apiwatch.Added:
			d.onItem(obj)
		case err != nil || eventType != apiwatch.Bookmark:
			d.fail(cmp.Or(err, errors.New("a streaming list went on to changes before it had ended")))
			d.ended = true
			return apiwatch.Error, &metav1.Status{}, nil // the Reflector falls back to a list
		case obj.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
			d.last = obj
		}
	}
	return apiwatch.Bookmark, d.last, nil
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
		if d.protobuf = start[0] <= 1; d.protobuf {
			d.frames = streaming.NewDecoder(protobuf.LengthDelimitedFramer.NewFrameReader(io.NopCloser(r)), protobufEvents{})
		} else {
			format, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeJSON)
			d.frames = streaming.NewDecoder(format.StreamSerializer.NewFrameReader(io.NopCloser(r)), format.StreamSerializer)
		}
	}
	_, _, err := d.frames.Decode(nil, event)
	return err
}

// protobufEvents decodes a WatchEvent without the copy of its object that client-go makes. See BenchmarkStream.
type protobufEvents struct{}

func (protobufEvents) Decode(frame []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	const fieldOfType, fieldOfObject, fieldOfRaw = 1, 2, 1
	event := into.(*metav1.WatchEvent)
	event.Type, event.Object.Raw = string(protobufField(frame, fieldOfType)), protobufField(protobufField(frame, fieldOfObject), fieldOfRaw)
	return event, nil, nil
}

package kube

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"k8sdiag/internal/cluster/model"
)

// A protobuf reply is this prefix and a runtime.Unknown, whose field 2 holds the object.
// Every list has its metadata in field 1 and its items in field 2.
const (
	protobufPrefix    = "k8s\x00"
	fieldOfEnvelope   = 2
	fieldOfListMeta   = 1
	fieldOfListItems  = 2
	fieldOfEventType  = 1
	fieldOfEventValue = 2
	fieldOfRawValue   = 1
)

var errBadProtobuf = errors.New("the API server's reply is not valid protobuf")

// wireObject is an encoded object. Its bytes are valid until the next is read.
type wireObject struct {
	data     []byte
	protobuf bool
}

// readList hands over a list's items as they arrive, so that a list of any
// length takes the memory of one item.
func readList(reply *apiReply, each func(wireObject) error) (metav1.ListMeta, error) {
	if reply.protobuf {
		return readProtobufList(bufio.NewReaderSize(reply, 64<<10), each)
	}
	return readJSONList(jsontext.NewDecoder(reply, model.LenientJSON), each)
}

func readProtobufList(r *bufio.Reader, each func(wireObject) error) (meta metav1.ListMeta, err error) {
	if _, err := r.Discard(len(protobufPrefix)); err != nil {
		return meta, midReply(err)
	}
	var left int
	for {
		field, size, _, err := readFieldHeader(r)
		if err != nil {
			return meta, err
		}
		if left = size; field == fieldOfEnvelope {
			break
		}
		if _, err := r.Discard(size); err != nil {
			return meta, midReply(err)
		}
	}
	var buffer []byte
	for left > 0 {
		field, size, headerSize, err := readFieldHeader(r)
		if err == nil {
			buffer, err = readSized(r, buffer, size)
		}
		switch {
		case err != nil:
		case field == fieldOfListMeta:
			err = meta.Unmarshal(buffer)
		case field == fieldOfListItems:
			err = each(wireObject{buffer, true})
		}
		if err != nil {
			return meta, err
		}
		left -= headerSize + size
	}
	return meta, nil
}

func readFieldHeader(r *bufio.Reader) (field protowire.Number, size, headerSize int, err error) {
	tag, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, 0, midReply(err)
	}
	length, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, 0, midReply(err)
	}
	field, wireType := protowire.DecodeTag(tag)
	if wireType != protowire.BytesType || int(length) < 0 {
		return 0, 0, 0, errBadProtobuf
	}
	return field, int(length), protowire.SizeVarint(tag) + protowire.SizeVarint(length), nil
}

func readSized(r io.Reader, buffer []byte, size int) ([]byte, error) {
	if size < 0 || size > model.MaxObjectBytes {
		return nil, model.ErrObjectTooLarge
	}
	buffer = slices.Grow(buffer[:0], size)[:size]
	_, err := io.ReadFull(r, buffer)
	return buffer, midReply(err)
}

// midReply keeps a reply that was cut off from passing for a whole one.
func midReply(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func readJSONList(decoder *jsontext.Decoder, each func(wireObject) error) (meta metav1.ListMeta, err error) {
	if token, err := decoder.ReadToken(); err != nil {
		return meta, midReply(err)
	} else if token.Kind() != '{' {
		return meta, errors.New("the API server's reply is not a list")
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return meta, err
		}
		switch field := token.String(); {
		case field == "metadata":
			err = json.UnmarshalDecode(decoder, &meta)
		case field == "items" && decoder.PeekKind() == '[':
			err = readJSONItems(decoder, each)
		default:
			err = decoder.SkipValue()
		}
		if err != nil {
			return meta, err
		}
	}
	return meta, nil
}

func readJSONItems(decoder *jsontext.Decoder, each func(wireObject) error) error {
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		var value jsontext.Value
		if value, err = decoder.ReadValue(); err == nil {
			err = each(wireObject{data: value})
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// readWatch hands over a watch's events until the server ends it, which gives nil, or sends an error.
func readWatch(reply *apiReply, each func(watch.EventType, wireObject) error) error {
	var next func() (watch.EventType, wireObject, error)
	if reply.protobuf {
		next = protobufEvents(bufio.NewReaderSize(reply, 32<<10))
	} else {
		next = jsonEvents(jsontext.NewDecoder(reply, model.LenientJSON))
	}
	for {
		eventType, object, err := next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the watch broke: %w", err)
		case eventType == watch.Error:
			return statusError(http.StatusInternalServerError, object.data, object.protobuf)
		}
		if err := each(eventType, object); err != nil {
			return err
		}
	}
}

func protobufEvents(r *bufio.Reader) func() (watch.EventType, wireObject, error) {
	var size [4]byte
	var frame []byte
	return func() (watch.EventType, wireObject, error) {
		_, err := io.ReadFull(r, size[:])
		if err == nil {
			frame, err = readSized(r, frame, int(binary.BigEndian.Uint32(size[:])))
		}
		if err != nil {
			return "", wireObject{}, err
		}
		object := unwrapProtobuf(protobufField(protobufField(frame, fieldOfEventValue), fieldOfRawValue))
		if object == nil {
			return "", wireObject{}, errBadProtobuf
		}
		return watch.EventType(protobufField(frame, fieldOfEventType)), wireObject{object, true}, nil
	}
}

func jsonEvents(decoder *jsontext.Decoder) func() (watch.EventType, wireObject, error) {
	return func() (watch.EventType, wireObject, error) {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object jsontext.Value  `json:"object"`
		}
		err := json.UnmarshalDecode(decoder, &event)
		return event.Type, wireObject{data: event.Object}, err
	}
}

func unwrapProtobuf(envelope []byte) []byte {
	return protobufField(bytes.TrimPrefix(envelope, []byte(protobufPrefix)), fieldOfEnvelope)
}

// protobufField returns the first length-delimited field of that number, or nil.
func protobufField(message []byte, wanted protowire.Number) []byte {
	for len(message) > 0 {
		field, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if field == wanted && wireType == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(field):size])
			return value
		}
		message = message[size:]
	}
	return nil
}

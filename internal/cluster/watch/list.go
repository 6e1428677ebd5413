package watch

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/cluster/model"
)

// A protobuf reply is this prefix and a runtime.Unknown, whose field 2 holds the object.
// Every list has its metadata in field 1 and its items in field 2.
const (
	protobufPrefix                    = "k8s\x00"
	fieldOfEnvelope                   = 2
	fieldOfListMeta, fieldOfListItems = 1, 2
)

var errBadProtobuf = errors.New("the API server's reply is not valid protobuf")

type protobufMessage interface{ Unmarshal([]byte) error }

// encoded is one object. Its bytes are valid until the next is read.
type encoded struct {
	data     []byte
	protobuf bool
}

// readList hands over a list's items as they arrive, so that a list of any length takes the memory of
// one item. client-go decodes a reply whole, and paging is no way out, because most servers ignore the
// limit of a list from their cache. BenchmarkList compares the two.
func readList(body io.Reader, each func(encoded) error) (metav1.ListMeta, error) {
	r := bufio.NewReaderSize(body, 64<<10)
	switch start, err := r.Peek(len(protobufPrefix)); {
	case err != nil:
		return metav1.ListMeta{}, midReply(err)
	case string(start) == protobufPrefix:
		return readProtobufList(r, each)
	}
	type item struct{}
	var list struct {
		Meta  metav1.ListMeta `json:"metadata"`
		Items []item          `json:"items"`
	}
	var itemErr error
	err := json.UnmarshalRead(r, &list, model.LenientJSON, json.WithUnmarshalers(json.UnmarshalFunc(func(data []byte, _ *item) error {
		itemErr = each(encoded{data: data})
		return itemErr
	})))
	if itemErr != nil {
		err = itemErr
	} else if err != nil {
		err = model.BadField("the API server's reply is not a list", err)
	}
	return list.Meta, err
}

func readProtobufList(r *bufio.Reader, each func(encoded) error) (meta metav1.ListMeta, err error) {
	var field protowire.Number
	left := len(protobufPrefix)
	for field != fieldOfEnvelope {
		if _, err := r.Discard(left); err != nil {
			return meta, midReply(err)
		}
		if field, left, err = readFieldHeader(r); err != nil {
			return meta, err
		}
	}
	var buffer []byte
	for left > 0 {
		field, size, err := readFieldHeader(r)
		if err != nil {
			return meta, err
		}
		if size > model.MaxObjectBytes {
			return meta, model.ErrObjectTooLarge
		}
		buffer = slices.Grow(buffer[:0], size)[:size]
		switch _, err = io.ReadFull(r, buffer); {
		case err != nil:
		case field == fieldOfListMeta:
			err = meta.Unmarshal(buffer)
		case field == fieldOfListItems:
			err = each(encoded{buffer, true})
		}
		if err != nil {
			return meta, midReply(err)
		}
		left -= protowire.SizeTag(field) + protowire.SizeBytes(size)
	}
	return meta, nil
}

func readFieldHeader(r *bufio.Reader) (field protowire.Number, size int, err error) {
	tag, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, midReply(err)
	}
	length, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, midReply(err)
	}
	field, wireType := protowire.DecodeTag(tag)
	if wireType != protowire.BytesType || int(length) < 0 {
		return 0, 0, errBadProtobuf
	}
	return field, int(length), nil
}

// midReply keeps a reply that was cut off from passing for a whole one.
func midReply(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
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

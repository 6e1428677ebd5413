package dump

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/cluster/model"
)

// jsonSplitter cuts a stream of JSON values into objects, without holding a whole list.
type jsonSplitter struct {
	decoder *jsontext.Decoder
	source  *meteredReader
	queue   *decodeQueue
	items   int
}

func splitJSON(text io.Reader, queue *decodeQueue) error {
	source := &meteredReader{r: text}
	s := &jsonSplitter{decoder: jsontext.NewDecoder(source, model.LenientJSON), source: source, queue: queue}
	for {
		token, err := s.decoder.ReadToken()
		switch {
		case err == io.EOF: //nolint:errorlint // only the bare value is a clean end
			return nil
		case err != nil:
		case token.Kind() == '{':
			err = s.object()
		case token.Kind() == '[':
			if err = s.array(metav1.TypeMeta{}); err == nil {
				err = queue.endList(metav1.TypeMeta{})
			}
		default:
			err = fmt.Errorf("byte %d: %w: %s", s.decoder.InputOffset(), errForeign, hint)
		}
		if err != nil {
			return s.explain(err)
		}
	}
}

// object passes on the items of a top-level object, and then the object without them.
func (s *jsonSplitter) object() error {
	var own metav1.TypeMeta
	rest := []byte{'{'}
	for s.decoder.PeekKind() != '}' {
		token, err := s.decoder.ReadToken()
		if err != nil {
			return err
		}
		field := token.String()
		if field == "items" && s.decoder.PeekKind() == '[' {
			if _, err = s.decoder.ReadToken(); err == nil {
				err = s.array(own)
			}
			if err != nil {
				return err
			}
			if own.Kind == "" {
				own.Kind = "List" // unless it is yet to come
			}
			continue
		}
		value, err := s.decoder.ReadValue()
		if err != nil {
			return err
		}
		noteType(&own, field, value)
		rest, _ = jsontext.AppendQuote(rest, field)
		rest = append(append(append(rest, ':'), value...), ',')
	}
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	if err := s.queue.endList(own); err != nil {
		return err
	}
	rest, _ = jsontext.AppendQuote(append(rest, `"kind":`...), own.Kind)
	return s.queue.add(s.item(append(rest, '}')))
}

func (s *jsonSplitter) array(list metav1.TypeMeta) error {
	for s.decoder.PeekKind() != ']' {
		value, err := s.decoder.ReadValue()
		if err != nil {
			return err
		}
		hasKind := list.Kind != "" || peekType(value).Kind != ""
		if err := s.queue.addToList(s.item(value.Clone()), list, hasKind); err != nil {
			return err
		}
	}
	_, err := s.decoder.ReadToken()
	return err
}

func (s *jsonSplitter) item(text []byte) rawItem {
	s.items++
	s.source.unclaimed = 0
	return rawItem{text: text, number: s.items}
}

func (s *jsonSplitter) explain(err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	if cut, ok := errors.AsType[cutLogError](err); ok {
		return cut
	}
	switch {
	case errors.Is(err, model.ErrObjectTooLarge):
		return fmt.Errorf("item %d: %w", s.items+1, model.ErrObjectTooLarge)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the file is cut off after %d whole items: save it again", s.items)
	case isSyntax:
		return fmt.Errorf("item %d, byte %d: bad JSON: %w", s.items+1, syntax.ByteOffset, syntax.Err)
	}
	return err
}

// meteredReader fails once too much has been read since the last whole object.
type meteredReader struct {
	r         io.Reader
	unclaimed int
}

func (m *meteredReader) Read(p []byte) (int, error) {
	if m.unclaimed > model.MaxObjectBytes {
		return 0, model.ErrObjectTooLarge
	}
	n, err := m.r.Read(p[:min(len(p), 64<<10)])
	m.unclaimed += n
	return n, err
}

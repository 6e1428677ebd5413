package dump

import (
	"bufio"
	"errors"
	"io"
	"regexp"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// headSize is how much of a file is looked at to tell its form.
const headSize = 4096

var firstLineEndsInCR = regexp.MustCompile(`^[^\r\n]*\r+[^\r\n]`)

// linesOf buffers a text, and gives it line feeds if its lines end in CR alone.
func linesOf(r io.Reader) (*bufio.Reader, error) {
	text := bufio.NewReaderSize(r, bufferSize)
	head, err := text.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !firstLineEndsInCR.Match(head) {
		return text, nil
	}
	return bufio.NewReaderSize(transform.NewReader(text, runes.Map(func(r rune) rune {
		if r == '\r' {
			return '\n'
		}
		return r
	})), bufferSize), nil
}

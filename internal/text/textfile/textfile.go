// Package textfile reads files as editors and shells save them.
package textfile

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader gives UTF-8 without a byte order mark, also from the UTF-16 that PowerShell's > writes.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

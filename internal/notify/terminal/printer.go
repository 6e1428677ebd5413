// Package terminal writes reports, alerts and digests as plain text. Nothing
// that came from a cluster can steer the terminal.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"k8sdiag/internal/text/words"
)

// IsTerminal reports whether w is a person's screen.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// style is an ANSI graphic rendition.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "1;31"
	green  style = "32"
	yellow style = "1;33"
	cyan   style = "36"
)

// page gathers lines, so that a message is written whole or not at all.
type page struct {
	out    io.Writer
	colour bool
	margin string
	text   strings.Builder
}

func newPage(out io.Writer) *page {
	return &page{out: out, colour: IsTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (p *page) line(s style, format string, args ...any) {
	text := words.Inert(fmt.Sprintf(format, args...))
	if p.colour && s != plain {
		text = "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	p.text.WriteString(p.margin + text + "\n")
}

func (p *page) gap() { p.text.WriteString(strings.TrimRight(p.margin, " ") + "\n") }

func (p *page) flush() error {
	_, err := io.WriteString(p.out, p.text.String())
	return err
}

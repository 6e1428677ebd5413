package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"k8sdiag/internal/notify/terminal"
)

// progressLine is one line of standard error that is rewritten in place, on a terminal only.
type progressLine struct{ out io.Writer }

func newProgressLine(cmd *cobra.Command) progressLine {
	if !terminal.IsTerminal(cmd.ErrOrStderr()) {
		return progressLine{io.Discard}
	}
	return progressLine{cmd.ErrOrStderr()}
}

func (p progressLine) show(format string, args ...any) {
	fmt.Fprintf(p.out, "\r\x1b[K"+format, args...)
}

func (p progressLine) clear() { p.show("") }

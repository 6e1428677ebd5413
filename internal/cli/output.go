package cli

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"k8sdiag/diagnose"
	"k8sdiag/internal/notify/terminal"
)

// printReport prints one report: in JSON, an object.
func (g *globals) printReport(cmd *cobra.Command, report diagnose.Report) error {
	if g.output == jsonOutput {
		return printJSON(cmd, report.Published())
	}
	return terminal.WriteReports(cmd.OutOrStdout(), report)
}

// printReports prints any number of reports: in JSON, an array.
func (g *globals) printReports(cmd *cobra.Command, reports []diagnose.Report) error {
	if g.output == jsonOutput {
		published := make([]diagnose.Report, len(reports))
		for i, r := range reports {
			published[i] = r.Published()
		}
		return printJSON(cmd, published)
	}
	return terminal.WriteReports(cmd.OutOrStdout(), reports...)
}

// printJSON writes an absent list as [], so that programs need not check for null.
func printJSON[T any](cmd *cobra.Command, value T) error {
	encoder := jsontext.NewEncoder(cmd.OutOrStdout(), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return json.MarshalEncode(encoder, value)
}

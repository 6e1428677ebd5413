package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"k8sdiag/internal/config"
	"k8sdiag/internal/text/words"
	"k8sdiag/rules"
)

func newRulesCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rules",
		Short: "Check and test rules",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newRulesCheckCommand(g), newRulesTestCommand(g))
	return cmd
}

func newRulesCheckCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:     "check [FILE...]",
		Short:   "Check a config and rule files, and list the rules in the order in which they are tried",
		Example: "  k8sdiag rules check config.yaml\n  k8sdiag rules check --config config.yaml new-rules.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := config.LoadRules(cmd.InOrStdin(), g.configPath, append(args, g.files...))
			if err != nil {
				return err
			}
			rows := ruleRows(set)
			if g.output == jsonOutput {
				return printJSON(cmd, rows)
			}
			return writeRuleRows(cmd.OutOrStdout(), rows)
		},
	}
}

type ruleRow struct {
	ID           string        `json:"id"`
	Signal       string        `json:"signal"`
	When         string        `json:"when"`
	Verdict      rules.Verdict `json:"verdict"`
	Severity     string        `json:"severity"`
	CriticalWhen string        `json:"criticalWhen,omitempty"`
	Fires        string        `json:"fires"`
	Disabled     bool          `json:"disabled"`
	Origin       string        `json:"origin"`
	// HiddenBy is an earlier rule that takes every signal that this one could.
	HiddenBy string `json:"hiddenBy,omitempty"`
}

func ruleRows(set *rules.Set) []ruleRow {
	var rows []ruleRow
	for _, r := range set.Rules() {
		row := ruleRow{
			ID: r.ID, Signal: r.Signal, When: r.When, Verdict: r.Verdict, Severity: r.Severity, CriticalWhen: r.CriticalWhen,
			Fires: "at once", Disabled: r.Disabled, Origin: cmp.Or(r.Origin, "default"),
		}
		if r.Count > 1 {
			row.Fires = fmt.Sprintf("%d in %s", r.Count, words.Duration(r.Window))
		} else if r.For > 0 {
			row.Fires = "after " + words.Duration(r.For)
		}
		if i := slices.IndexFunc(rows, func(earlier ruleRow) bool {
			return !earlier.Disabled && earlier.Signal == r.Signal && (earlier.When == "" || earlier.When == r.When)
		}); i >= 0 && !r.Disabled {
			row.HiddenBy = rows[i].ID
		}
		rows = append(rows, row)
	}
	return rows
}

func writeRuleRows(w io.Writer, rows []ruleRow) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	text := "RULE\tSIGNAL\tVERDICT\tSEVERITY\tFIRES\tFROM\n"
	var notes, warnings strings.Builder
	for _, r := range rows {
		if r.Disabled {
			r.Verdict = "disabled"
		}
		if r.Disabled || r.Verdict == rules.Benign {
			r.Severity, r.Fires = "-", "-"
		}
		text += strings.Join([]string{r.ID, r.Signal, string(r.Verdict), cmp.Or(r.Severity, "as sent"), r.Fires, words.Inert(r.Origin)}, "\t") + "\n"
		if r.CriticalWhen != "" && r.Severity != "-" {
			fmt.Fprintf(&notes, "%s is critical when %s.\n", r.ID, words.Inert(r.CriticalWhen))
		}
		if r.HiddenBy != "" {
			fmt.Fprintf(&warnings, "Warning: %s never decides, because %s comes first and takes all its signals.\n", r.ID, r.HiddenBy)
		}
	}
	_, err := fmt.Fprintf(table, "%s\n%s%s%s, no errors.\n", text, &notes, &warnings, words.Count(len(rows), "rule"))
	return errors.Join(err, table.Flush())
}

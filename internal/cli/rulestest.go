package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"k8sdiag/internal/ruletest"
	"k8sdiag/internal/text/words"
)

func newRulesTestCommand(g *globals) *cobra.Command {
	var pattern string
	cmd := &cobra.Command{
		Use:     "test FILE...",
		Short:   "Run YAML tests of rules, with no cluster and no waiting",
		Example: "  k8sdiag rules test my-rules_test.yaml\n  k8sdiag rules test --config config.yaml --run payments tests/*.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			results, err := runRuleTests(append(args, g.files...), g.configPath, pattern)
			if err != nil {
				return err
			}
			failed := 0
			for _, r := range results {
				failed += min(1, len(r.Failures))
			}
			if g.output == jsonOutput {
				err = printJSON(cmd, results)
			} else {
				_, err = io.WriteString(cmd.OutOrStdout(), describeRuleTests(results, failed))
			}
			if err == nil && failed > 0 {
				return fmt.Errorf("%d of %s failed", failed, words.Count(len(results), "test"))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&pattern, "run", "", "run only the tests whose names match this regular expression")
	return cmd
}

func runRuleTests(paths []string, configPath, pattern string) ([]ruletest.Result, error) {
	if len(paths) == 0 {
		return nil, errors.New("name a test file, as in: k8sdiag rules test my-rules_test.yaml")
	}
	chosen, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("--run: %w", err)
	}
	var results []ruletest.Result
	var errs []error
	for _, path := range paths {
		if suite, err := ruletest.Load(path, configPath); err != nil {
			errs = append(errs, err)
		} else {
			results = append(results, suite.Run(chosen.MatchString)...)
		}
	}
	if len(errs) == 0 && len(results) == 0 {
		return nil, fmt.Errorf("no test's name matches %q", pattern)
	}
	return results, errors.Join(errs...)
}

func describeRuleTests(results []ruletest.Result, failed int) string {
	var b strings.Builder
	line := func(format string, args ...any) { b.WriteString(words.Inert(fmt.Sprintf(format, args...)) + "\n") }
	list := func(title string, items []string) {
		if len(items) == 0 {
			items = []string{"none"}
		}
		for _, item := range items {
			line("        %-5s %s", title, item)
			title = ""
		}
	}
	for _, r := range results {
		if len(r.Failures) == 0 {
			line("ok    %s", r.Name)
			continue
		}
		line("FAIL  %s", r.Name)
		for _, f := range r.Failures {
			line("      %s:%d: %s", r.File, f.Line, f.Message)
			list("want:", f.Want)
			list("got:", f.Got)
		}
	}
	if failed == 0 {
		line("%s passed.", words.Count(len(results), "test"))
	}
	return b.String()
}

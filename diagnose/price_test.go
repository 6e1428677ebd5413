package diagnose_test

import (
	"regexp"
	"slices"
	"testing"

	"k8sdiag/diagnose"
	"k8sdiag/internal/report"
)

var (
	changingCommand = regexp.MustCompile(`^kubectl( --context \S+)?( -n \S+)? (patch|delete|set|scale|label|annotate|taint|cordon|uncordon|drain|create|expose|replace|cnpg|rollout (undo|restart|resume)) `)
	// A finalizer is in no manifest.
	manifestCommand = regexp.MustCompile(`^kubectl( --context \S+)?( -n \S+)? (patch|set|scale) `)
	onlyLooks       = regexp.MustCompile(`--dry-run=server`)
	noManifest      = regexp.MustCompile(`/metadata/finalizers/`)
)

// checkPrices holds every fix of every case and scenario to the rules on a fix's price.
func checkPrices(t *testing.T, r diagnose.Report) {
	t.Helper()
	for i, fix := range r.Fixes {
		runs := func(kind *regexp.Regexp) bool {
			return slices.ContainsFunc(fix.Commands, func(command string) bool { return kind.MatchString(command) && !onlyLooks.MatchString(command) })
		}
		switch {
		case runs(changingCommand) && (fix.Kind == "" || fix.Disturbs == ""):
			t.Errorf("a change has no kind, or does not say what it disturbs: %+v", fix)
		case runs(manifestCommand) && !runs(noManifest) && fix.YAML == "":
			t.Errorf("a patch has no YAML: %+v", fix)
		case (fix.Kind == report.FixTradeOff) != (fix.GivesUp != ""):
			t.Errorf("a trade-off, and nothing else, says what it gives up: %+v", fix)
		case i > 0 && r.Fixes[0].Kind == report.FixTradeOff && fix.Kind != "" && fix.Kind != report.FixTradeOff:
			t.Errorf("the trade-off %q is recommended over %q", r.Fixes[0].Description, fix.Description)
		}
	}
}

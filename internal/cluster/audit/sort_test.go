package audit

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/cluster/writes"
)

// counting is a log in which a few objects count up, one write a second.
func counting(n int) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprintf(`{"auditID":"%[1]d","level":"RequestResponse","verb":"patch","objectRef":{"resource":"widgets","name":"w%[2]d"},"responseStatus":{"code":200},`+
			`"responseObject":{"metadata":{"resourceVersion":"%[1]d"},"spec":{"n":%[1]d}},"stageTimestamp":%[3]q}`+"\n", i+1, i%3, time.Unix(18e8+int64(i), 0).Format(time.RFC3339)))
	}
	return lines
}

var smallLimits = sortLimits{window: 4 << 10, memory: 16 << 10, disk: 1 << 30}

func readWithin(t *testing.T, limits sortLimits, lines []string, piped bool) (*Log, []writes.Activity) {
	t.Helper()
	var in io.Reader = strings.NewReader(strings.Join(lines, ""))
	if piped {
		in = io.MultiReader(in)
	}
	log := NewLog()
	log.limits = limits
	if err := log.Read(t.Context(), File{"f", in}); err != nil {
		t.Fatal(err)
	}
	return log, slices.Collect(log.Drain())
}

func setTempDir(t *testing.T, dir string) {
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
}

func TestALogLargerThanMemoryIsSorted(t *testing.T) {
	dir := t.TempDir()
	setTempDir(t, dir)
	// The copies are further apart than the Deduplicator remembers.
	const n = 17000
	lines := counting(n)
	_, want := readWithin(t, defaultLimits, lines, false)
	twice := slices.Concat(lines, lines)
	rand.New(rand.NewPCG(1, 2)).Shuffle(n, func(i, j int) { twice[i], twice[j] = twice[j], twice[i] })
	for _, piped := range []bool{false, true} {
		log, got := readWithin(t, sortLimits{window: 4 << 10, memory: 1 << 20, disk: 1 << 30}, twice, piped)
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(writes.WriteGroup{})); diff != "" || log.Events != 2*n || log.Duplicates != n || log.Unsorted != nil {
			t.Errorf("%d events, %d duplicates, %v\n%s", log.Events, log.Duplicates, log.Unsorted, diff)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestWithoutRoomToSortOnlyDisorderIsAdmitted(t *testing.T) {
	lines := counting(300)
	jittered, backwards := slices.Clone(lines), slices.Clone(lines)
	jittered[100], jittered[103] = jittered[103], jittered[100]
	slices.Reverse(backwards)
	full := smallLimits
	full.disk = 40 << 10
	missing := filepath.Join(t.TempDir(), "missing")
	for name, c := range map[string]struct {
		lines                    []string
		limits                   sortLimits
		dir                      string
		piped, portions, doubted bool
	}{
		"a file that is nearly in order": {lines: jittered, limits: smallLimits, dir: missing},
		"a pipe that is in order":        {lines: lines, limits: smallLimits, dir: missing, piped: true, portions: true},
		"no temporary file":              {lines: backwards, limits: smallLimits, dir: missing, portions: true, doubted: true},
		"past the limit":                 {lines: backwards, limits: full, dir: t.TempDir(), portions: true, doubted: true},
	} {
		t.Run(name, func(t *testing.T) {
			setTempDir(t, c.dir)
			log, got := readWithin(t, c.limits, c.lines, c.piped)
			if log.Writes != len(lines) || (log.Unsorted != nil) != c.portions || got[0].Gaps.Order != c.doubted {
				t.Errorf("%d writes, %v, and the gaps %+v", log.Writes, log.Unsorted, got[0].Gaps)
			}
		})
	}
}

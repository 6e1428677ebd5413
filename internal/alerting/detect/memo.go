package detect

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/kube"
)

// nodeVisitsPerPass bounds how long one pass holds up the watches. A diagnosis
// takes time in proportion to the number of nodes.
const nodeVisitsPerPass = 20_000

// Diagnosis is a report, without its list of nodes.
type Diagnosis struct {
	Report *diagnose.Report
	// Gist differs when the report does, other than by the passing of time.
	Gist string
}

type remembered struct {
	Diagnosis
	made, used time.Time
}

type memo struct {
	entries map[string]*remembered
	now     time.Time
	life    time.Duration
	budget  int
}

// begin drops what is no longer asked for. The more there is to diagnose, the
// longer a diagnosis is reused, so that refreshing stays near 1% of a core.
func (m *memo) begin(s *kube.Snapshot) {
	if m.entries == nil {
		m.entries = map[string]*remembered{}
	}
	for key, e := range m.entries {
		if e.used.Before(m.now) {
			delete(m.entries, key)
		}
	}
	nodes := max(1, len(s.Nodes()))
	m.now, m.budget = s.Now, max(1, nodeVisitsPerPass/nodes)
	m.life = min(max(time.Duration(len(m.entries)*nodes)*5*time.Millisecond, 3*time.Second), 5*time.Minute)
}

func (m *memo) affords(alike string) bool {
	return m.budget > 0 || m.entries[alike] != nil
}

// Explain diagnoses p for an audience, which names the options; "" is everybody.
func (d *Detector) Explain(s *kube.Snapshot, p Problem, audience string, o diagnose.Options) Diagnosis {
	m := &d.memo
	if p.alike == "" {
		return condense(p.diagnose(s, o))
	}
	key := p.alike + audience
	e := m.entries[key]
	if e == nil || m.budget > 0 && m.now.Sub(e.made) >= m.life {
		m.budget--
		e = &remembered{Diagnosis: condense(p.diagnose(s, o)), made: m.now}
		m.entries[key] = e
	}
	e.used = m.now
	return e.Diagnosis
}

// spans matches what words.Duration writes.
var spans = regexp.MustCompile(`\b(\d+[dhms]){1,2}\b`)

// Steady returns text without its spans of time, which change by themselves.
func Steady(text string) string { return spans.ReplaceAllString(text, "") }

func condense(r diagnose.Report) Diagnosis {
	r.Nodes = nil
	// "100m" of CPU looks like a span of time too; commands and the cause are therefore compared as they are.
	findings := make([]string, len(r.Findings))
	for i, f := range r.Findings {
		findings[i] = fmt.Sprintf("{%s %s %s}", f.Code, f.Message, f.Confidence)
	}
	steady := Steady(fmt.Sprint(r.Summary, findings, r.Sections, r.NotChecked, r.Progress))
	sum := sha256.Sum256(fmt.Append([]byte(steady), r.Cause().Message, r.Fixes))
	return Diagnosis{Report: &r, Gist: hex.EncodeToString(sum[:8])}
}

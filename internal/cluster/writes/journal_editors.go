package writes

import (
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/cluster/model"
)

// The audited edits of so many workloads and Services are kept, and so many of each.
const maxEdited, maxEditsEach = 2000, 8

// specEdit is an audited write to the spec of a workload or Service, whose diff the journal does not keep.
type specEdit struct {
	at      time.Time
	writer  Writer
	manager string
}

func (a *journalAudit) noteEdit(e *AuditEvent) {
	switch e.Object.Kind {
	case model.KindDeployment, model.KindStatefulSet, model.KindDaemonSet, model.KindService:
	default:
		return
	}
	// The Deployment's controller writes the number of each new revision.
	if !e.Stored() || e.Verb != "update" && e.Verb != "patch" || e.Subresource == "status" || strings.HasSuffix(e.Writer.Name, ":deployment-controller") {
		return
	}
	if a.edits == nil {
		a.edits = map[model.Ref][]specEdit{}
	}
	known, next := a.edits[e.Object], specEdit{e.At, e.Writer, e.Manager}
	if known == nil {
		if a.edited = append(a.edited, e.Object); len(a.edited) > maxEdited {
			delete(a.edits, a.edited[0])
			a.edited = a.edited[1:]
		}
	}
	if !slices.Contains(known, next) {
		a.edits[e.Object] = append(known[max(0, len(known)+1-maxEditsEach):], next)
	}
}

// Editor returns the audited user who wrote a workload or Service at about that time, under that field
// manager if one is given. It returns the zero Writer if nobody did, or several.
func Editor(j *Journal, ref model.Ref, at time.Time, manager string) (editor Writer) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, e := range j.audit.edits[ref] {
		if e.at.Sub(at).Abs() > sourceSlack || manager != "" && e.manager != "" && e.manager != manager {
			continue
		}
		if editor.Name != "" && editor.Name != e.writer.Name {
			return Writer{}
		}
		editor = e.writer
	}
	return editor
}

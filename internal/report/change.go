package report

import (
	"cmp"
	"strings"
	"time"
)

// ChangeKind says what was changed.
type ChangeKind string

// The kinds of change.
const (
	ChangeRelease ChangeKind = "release"
	ChangeScale   ChangeKind = "scale"
	ChangeService ChangeKind = "service"
	ChangeNode    ChangeKind = "node"
)

// Change is something that was changed just before the trouble, and that could have caused it.
type Change struct {
	Kind   ChangeKind `json:"kind"`
	Object Subject    `json:"object"`
	// Others counts the further nodes that were changed in the same way.
	Others int `json:"others,omitzero"`
	// Message says it in one sentence, which holds no age.
	Message string `json:"message"`
	// At is zero if it is not known. Manager is a field manager, User is from audit, and Cause is the change-cause.
	At      time.Time `json:"at,omitzero"`
	Manager string    `json:"manager,omitempty"`
	User    string    `json:"user,omitempty"`
	Cause   string    `json:"changeCause,omitempty"`
	// Fields start with those that bear on the trouble.
	Fields []ChangedField `json:"fields"`
	// Revision is that of a release, ComparedWith the one that Fields start from, and RollbackTo one that is known to have been healthy.
	Revision     string `json:"revision,omitempty"`
	ComparedWith string `json:"comparedWith,omitempty"`
	RollbackTo   string `json:"rollbackTo,omitempty"`
}

// ChangedField is one difference. It never has the value of a variable, a command or an annotation.
type ChangedField struct {
	Container string `json:"container,omitempty"`
	// Field is named as in the API, and Key is the part of it: a variable, a label, or a probe's setting.
	Field string `json:"field"`
	Key   string `json:"key,omitempty"`
	How   How    `json:"how"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

// How says what became of a field.
type How string

// A field is added, removed or changed. It is set if only its present value is known.
const (
	Added   How = "added"
	Removed How = "removed"
	Changed How = "changed"
	Set     How = "set"
)

// Clause words the difference without its container: "image app:1 → app:2".
func (f ChangedField) Clause() string {
	name, values := strings.TrimSpace(f.Field+" "+f.Key), cmp.Or(f.From, "none")+" → "+cmp.Or(f.To, "none")
	switch f.Field {
	case "resources", "ports":
		if f.Key != "" && (f.Field == "resources" || f.How == Changed) {
			name = f.Key
		}
	case "command":
		name = "command or args"
	case "labels", "annotations", "taints":
		name = strings.TrimSuffix(f.Field, "s") + " " + f.Key
	case "containers":
		name = "container " + f.Key
	}
	switch {
	case f.From == "" && f.To == "":
		return name + " " + string(f.How)
	case f.How == Set:
		return name + " now " + f.To
	case f.Field == "containers":
		return name + " added, with image " + f.To
	case f.Field == "labels" || f.Field == "selector" || f.Field == "nodeSelector":
		return name + ": " + values
	}
	return name + " " + values
}

// String words the difference in full.
func (f ChangedField) String() string {
	if f.Container == "" {
		return f.Clause()
	}
	return "container " + f.Container + ": " + f.Clause()
}

package report

import "slices"

// Fix is a change, or a next step, and the shell commands for it.
type Fix struct {
	Description string   `json:"description"`
	Commands    []string `json:"commands"`
	// Checked is set only if the analysis, run again with the change made, found the problem gone.
	// It says that the fix works, not that it is wise.
	Checked bool `json:"checked"`
	// Kind is empty for a step that only looks, or that leaves the change to the reader.
	Kind FixKind `json:"kind,omitempty"`
	// GivesUp is a sentence on the intent or the protection that a trade-off loses.
	GivesUp string `json:"givesUp,omitempty"`
	// Disturbs is a sentence on what making the change does to what runs now.
	Disturbs string `json:"disturbs,omitempty"`
	// RevertedBy is a sentence on the tool or operator that would undo the change, and where to make it last.
	RevertedBy string `json:"revertedBy,omitempty"`
	// YAML shows the change as lines of the object's manifest, for those who fix things by pull request.
	YAML string `json:"yaml,omitempty"`
}

// FixKind says how far a fix departs from what the cluster's people meant.
type FixKind string

// A trade-off is never the recommendation while there is a fix of another of these kinds.
const (
	// FixWait changes nothing, since something is already solving the problem.
	FixWait FixKind = "wait"
	// FixRestore brings back what was there or should be: a node, zone, pool, quota, autoscaler or dependency.
	FixRestore FixKind = "restore"
	// FixCorrect corrects an evident slip.
	FixCorrect FixKind = "correct"
	// FixTradeOff changes the author's intent, or lowers a protection.
	FixTradeOff FixKind = "trade-off"
)

// RestartsNothing is what a change disturbs that leaves all pods running.
const RestartsNothing = "Restarts nothing."

// Advice is a fix that is not checked. Its commands print as [], not as null.
func Advice(description string, commands ...string) Fix {
	return Fix{Description: description, Commands: append([]string{}, commands...)}
}

// As returns the fix with its kind set.
func (f Fix) As(kind FixKind) Fix {
	f.Kind = kind
	return f
}

// GivingUp returns the fix as a trade-off that loses what the sentence says.
func (f Fix) GivingUp(sentence string) Fix {
	f.Kind, f.GivesUp = FixTradeOff, sentence
	return f
}

// Disturbing returns the fix with a sentence on what it does to what runs now.
func (f Fix) Disturbing(sentence string) Fix {
	f.Disturbs = sentence
	return f
}

// TradeOffsLast returns the fixes in their order, but with no trade-off before a fix of another kind. A step without a kind stays where it is.
func TradeOffsLast(fixes []Fix) []Fix {
	end := 0
	for i, f := range fixes {
		if f.Kind != "" && f.Kind != FixTradeOff {
			end = i + 1
		}
	}
	first, later := make([]Fix, 0, len(fixes)), []Fix{}
	for _, f := range fixes[:end] {
		if f.Kind == FixTradeOff {
			later = append(later, f)
		} else {
			first = append(first, f)
		}
	}
	return append(first, slices.Concat(later, fixes[end:])...)
}

// FixLabel adds to a label what is known of the fix. A check shows that a fix works, and no more.
func FixLabel(label string, f Fix) string {
	switch {
	case f.Checked && f.Kind == FixTradeOff:
		return label + " (works, but is a trade-off)"
	case f.Checked:
		return label + " (checked to work)"
	case f.Kind == FixTradeOff:
		return label + " (a trade-off)"
	}
	return label
}

// Cost is a labelled sentence on the price of a fix.
type Cost struct{ Label, Text string }

// Costs lists what to read before pasting a fix.
func Costs(f Fix) []Cost {
	all := []Cost{{"Gives up", f.GivesUp}, {"Disturbs", f.Disturbs}, {"May not last", f.RevertedBy}}
	return slices.DeleteFunc(all, func(c Cost) bool { return c.Text == "" })
}

// Package silences holds the two ways to quiet the bot. A silence mutes
// incidents by their labels, for a time. A whitelist entry classifies writes to
// certain fields as harmless, and so cannot hide an outage, a flap or an eviction.
package silences

import "time"

// Labels identify an incident. Keys are cluster, namespace, workload, node,
// rule, severity, kind, name, cause, writer, zone, and label.KEY for the object's own labels.
type Labels map[string]string

// Op is how a matcher compares.
type Op string

// Regular expressions match the whole value.
const (
	Equal     Op = "="
	NotEqual  Op = "!="
	Regexp    Op = "=~"
	NotRegexp Op = "!~"
)

// Matcher tests one label. An absent label counts as empty.
type Matcher struct {
	Key   string `json:"key"`
	Op    Op     `json:"op"`
	Value string `json:"value"`
}

// Matchers match when all of them do.
type Matchers []Matcher

// Silence mutes the incidents that it matches from Start until End.
type Silence struct {
	ID       string    `json:"id"`
	Matchers Matchers  `json:"matchers"`
	Author   string    `json:"author"`
	Reason   string    `json:"reason,omitempty"`
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	// RemovedBy is who ended it early, at End.
	RemovedBy string `json:"removedBy,omitempty"`
}

// Entry whitelists one writer's changes to some fields of one kind.
type Entry struct {
	ID string `json:"id"`
	// Cluster and Name narrow the entry; empty means all. Name is "NS/NAME" for a namespaced kind.
	Cluster string `json:"cluster,omitempty" yaml:"cluster"`
	Name    string `json:"name,omitempty" yaml:"name"`
	Kind    string `json:"kind" yaml:"kind"`
	// Writer is a user or a field manager. Empty stands for a writer that is not known, and "*" for any.
	Writer string `json:"writer" yaml:"writer"`
	// Paths must cover every changed path; each covers itself and what lies below it.
	// An entry without paths matches only writes that change nothing.
	Paths   []string  `json:"paths" yaml:"paths"`
	Author  string    `json:"author,omitempty"`
	Reason  string    `json:"reason,omitempty" yaml:"reason"`
	Created time.Time `json:"created"`
	// RemovedBy and Removed record its removal.
	RemovedBy string    `json:"removedBy,omitempty"`
	Removed   time.Time `json:"removed,omitzero"`
}

// Write is what an Entry is matched against.
type Write struct {
	Cluster, Kind, Name string
	// Writers holds every name that the writer is known by: its user and its field manager.
	Writers []string
	Paths   []string
}

// Package silences holds the two ways to quiet the bot. A silence mutes
// incidents by their labels, for a time. A whitelist entry classifies writes to
// certain fields as harmless, and so cannot hide an outage, a flap or an eviction.
package silences

import "time"

// Labels identify an incident. Keys are cluster, namespace, workload, node,
// rule, severity, kind, cause and writer.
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
	Cluster string `json:"cluster,omitempty"`
	Name    string `json:"name,omitempty"`
	Kind    string `json:"kind"`
	// Writer is a user or a field manager. Empty stands for a writer that is not known, and "*" for any.
	Writer string `json:"writer"`
	// Paths must cover every changed path. An entry without paths matches only writes that change nothing.
	Paths   []string  `json:"paths"`
	Author  string    `json:"author,omitempty"`
	Reason  string    `json:"reason,omitempty"`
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

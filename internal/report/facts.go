package report

import (
	"path"
	"slices"
	"strings"
	"time"

	"k8sdiag/kube"
)

// Facts hold what rules, grouping and renderers need of a report, so that none of them reads its sentences.
type Facts struct {
	// Headline is the cause as Report.Headline words it. Empty means the first finding's message.
	Headline string `json:"headline,omitempty"`
	// Reworded is set if the headline lacks that message letter for letter, as it starts with a capital.
	Reworded bool `json:"reworded,omitzero"`
	// Brief is the clause that ends the summary, for a check that builds on another's answer.
	Brief   string  `json:"-"`
	Culprit Culprit `json:"culprit,omitzero"`
	// Fault is a clause about the culprit that holds for all its victims: "Secret db is missing". It may be empty.
	Fault string `json:"fault,omitempty"`
	// Behind is the Service or workload that serves a culprit such as a webhook or a driver, if that is known.
	Behind kube.Ref `json:"behind,omitzero"`
	// UsualStart is, after a release, the longest that a pod of the revision before took to become ready.
	UsualStart time.Duration `json:"-"`
	// Urgent marks, in a list, what its rule calls critical.
	Urgent bool   `json:"-"`
	Impact Impact `json:"impact,omitzero"`
	// Gaps has one entry for each line of NotChecked, in the same order. A report stored without facts has none.
	Gaps []Gap `json:"gaps,omitempty"`
	// Unexplained is set if the diagnosis failed, so that any cause may be the true one.
	Unexplained bool `json:"unexplained,omitzero"`
	// WithAge lists the messages and lines of evidence that hold an age, and so change with the clock.
	WithAge []string `json:"withAge,omitempty"`
}

// Culprit is what is really at fault. It is zero if that is the subject itself,
// is not known, or is in a namespace that the reader may not see.
type Culprit struct {
	// Kind is a kind of Kubernetes, or one of the kinds below.
	Kind      kube.Kind `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
}

// Kinds of culprit that are not objects of Kubernetes.
const (
	KindRegistry  kube.Kind = "Registry"  // a registry's host
	KindWebhook   kube.Kind = "Webhook"   // an admission webhook's name
	KindWriter    kube.Kind = "Writer"    // a user or field manager; of several that fight, the first by name
	KindNodeGroup kube.Kind = "NodeGroup" // the nodes with one label, named key=value
	KindScheduler kube.Kind = "Scheduler" // a schedulerName
)

// Label is how rules, routes and silences name the culprit: "Service/shop/db".
func (c Culprit) Label() string { return path.Join(string(c.Kind), c.Namespace, c.Name) }

// String is how a sentence names it.
func (c Culprit) String() string {
	switch c.Kind {
	case KindRegistry, KindWebhook, KindWriter, KindScheduler:
		return strings.ToLower(string(c.Kind)) + " " + c.Name
	}
	return kube.Ref(c).String()
}

// Blame names an object as the culprit, unless the reader may not see it.
func (o Options) Blame(ref kube.Ref) Culprit {
	if ref.Name == "" || !o.Sees(ref.Namespace) {
		return Culprit{}
	}
	return Culprit(ref)
}

// BlameNode names a node as the culprit, if its name is known.
func BlameNode(name string) Culprit {
	return Options{}.Blame(kube.Ref{Kind: kube.KindNode, Name: name})
}

// Impact is the damage in numbers. A check leaves at zero what it does not count.
type Impact struct {
	// Ready and Desired count the pods of the subject's workload.
	Ready   int `json:"ready,omitzero"`
	Desired int `json:"desired,omitzero"`
	// Down tells that the workload was serving and has no ready pod, or that its role is not filled.
	Down bool `json:"down,omitzero"`
	// Service names one of its Services that has no ready pod.
	Service string `json:"service,omitempty"`
	// RoleDown tells that no ready pod fills its Role. Webhook is the name of the one that it serves.
	Role     Role   `json:"role,omitempty"`
	RoleDown bool   `json:"roleDown,omitzero"`
	Webhook  string `json:"webhook,omitempty"`
	// Pods and Nodes count those that the problem affects.
	Pods     int `json:"pods,omitzero"`
	Nodes    int `json:"nodes,omitzero"`
	Restarts int `json:"restarts,omitzero"`
	// Completions counts those of a Job, and MissedRuns those of a CronJob.
	Completions int `json:"completions,omitzero"`
	MissedRuns  int `json:"missedRuns,omitzero"`
}

// Published returns the report as it is printed in JSON: without its facts and its findings' flags.
func (r Report) Published() Report {
	r.Facts, r.Findings = Facts{}, slices.Clone(r.Findings)
	for i := range r.Findings {
		r.Findings[i] = r.Findings[i].unmarked()
	}
	return r
}

// unmarked drops the flags, which hold only within one report.
func (f Finding) unmarked() Finding {
	f.InSummary, f.InEvidence = false, false
	return f
}

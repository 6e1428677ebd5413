// Package fleet finds the one cause behind a symptom that nodes share: the network plugin, the cloud
// controller, certificates, the way to the API server, or a whole zone, pool or kubelet version.
package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// The causes that nodes share.
const (
	DetailNoNetworkPlugin report.Detail = "no-network-plugin"
	DetailPluginDown      report.Detail = "network-plugin-down"
	DetailCloudController report.Detail = "cloud-controller"
	DetailCertificates    report.Detail = "certificates-expired"
	DetailAPIPath         report.Detail = "api-server-path"
	DetailGroupDown       report.Detail = "node-group-down"
)

// KindComponent is the kind of a culprit that every node needs, and that is no object of the API.
const KindComponent kube.Kind = "Component"

// Shared reports whether a detail is one of this package's.
func Shared(detail report.Detail) bool {
	return slices.Contains([]report.Detail{DetailNoNetworkPlugin, DetailPluginDown, DetailCloudController, DetailCertificates, DetailAPIPath, DetailGroupDown}, detail)
}

const (
	// joinTimeout is how long a new node may take to become ready while others are.
	joinTimeout = 10 * time.Minute
	// atOnce is how close in time nodes must fail for one cause to be likely.
	atOnce = 15 * time.Minute
	// upgradeLasts is the same for nodes that an upgrade takes one by one.
	upgradeLasts = 6 * time.Hour
	// booting is how long the first node of an empty cluster may take to get its network and its cloud labels.
	booting = 2 * time.Minute
)

// Cause is what some nodes suffer from. It is shared, and must not be changed.
type Cause struct {
	Detail     report.Detail
	Confidence report.Confidence
	// Fault is a clause that names the cause, and Symptom one that says what the nodes show.
	Fault, Symptom string
	Culprit        report.Culprit
	Nodes          []*kube.Node
	Evidence       []string
	Fixes          []report.Fix
}

// Clause gives the cause and its symptom.
func (c *Cause) Clause() string {
	if c.Detail == DetailGroupDown {
		return c.Fault + ", as " + c.Symptom
	}
	return c.Fault + ", so " + c.Symptom
}

// Survey is one look at a cluster's nodes. It works out each cause once, however many nodes are asked about.
type Survey struct {
	ctx context.Context
	s   *kube.Snapshot
	o   report.Options
	// known holds the causes by symptom or by group, and nil where there is none.
	known map[string]*Cause
}

// NewSurvey starts a look at the nodes.
func NewSurvey(ctx context.Context, s *kube.Snapshot, o report.Options) *Survey {
	return &Survey{ctx: ctx, s: s, o: o, known: map[string]*Cause{}}
}

// CauseOf returns what keeps the node and others like it out of service, or nil if its trouble is its own or none.
func (v *Survey) CauseOf(n *kube.Node) *Cause {
	for _, suspect := range []struct {
		name    string
		shows   func(*kube.Node) bool
		explain func([]*kube.Node) *Cause
	}{
		{"certificates", inspect.Unreachable, v.certificates},
		{"cloud", uninitialised, v.cloudController},
		{"network", lacksNetwork, v.networkPlugin},
		{"routes", lacksRoute, v.cloudRoutes},
		{"path", inspect.Unreachable, v.apiPath},
	} {
		if !suspect.shows(n) {
			continue
		}
		cause := v.once(suspect.name, func() *Cause { return suspect.explain(v.nodesThat(suspect.shows)) })
		if cause != nil && slices.Contains(cause.Nodes, n) {
			return cause
		}
	}
	return v.groupOf(n)
}

func (v *Survey) once(key string, find func() *Cause) *Cause {
	cause, ok := v.known[key]
	if !ok {
		cause = find()
		v.known[key] = cause
	}
	return cause
}

// nodesThat leaves out the nodes that are on their way out.
func (v *Survey) nodesThat(holds func(*kube.Node) bool) (nodes []*kube.Node) {
	for _, n := range v.s.Nodes() {
		if holds(n) && !Retired(n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// Retired reports a node that is being removed.
func Retired(n *kube.Node) bool { return !n.Deleting.IsZero() || inspect.NodeRemover(n) != "" }

// Joining reports a node so new that it need not be ready yet.
func Joining(s *kube.Snapshot, n *kube.Node) bool {
	return s.Now.Sub(n.Created) < joinTimeout && !inspect.Unreachable(n) && len(s.Transitions(n.Name)) == 0
}

// settled drops the nodes that are only joining, unless no node has got any further.
func (v *Survey) settled(nodes []*kube.Node) []*kube.Node {
	// A cluster that scales from zero has had nodes before, and its first one is no different.
	system := v.s.Namespace(metav1.NamespaceSystem)
	regrowing := !slices.ContainsFunc(nodes, func(n *kube.Node) bool {
		return v.s.Now.Sub(n.Created) > booting || n.ProviderID == "" && (system == nil || n.Created.Sub(system.Created) < time.Hour)
	})
	if len(nodes) == len(v.s.Nodes()) && !regrowing {
		return nodes
	}
	return slices.DeleteFunc(nodes, func(n *kube.Node) bool { return Joining(v.s, n) })
}

// count starts a clause about the nodes, and ends with the verb's form that suits them.
func (v *Survey) count(nodes []*kube.Node, one, many string) string {
	switch all := len(v.s.Nodes()); {
	case all == 1:
		return "the only node, " + nodes[0].Name + ", " + one
	case len(nodes) == 1:
		return "node " + nodes[0].Name + " " + one
	case len(nodes) == all && all == 2:
		return "both nodes " + many
	case len(nodes) == all:
		return fmt.Sprintf("all %d nodes %s", all, many)
	default:
		return fmt.Sprintf("%d of %d nodes (%s) %s", len(nodes), all, words.List(Names(nodes), 3), many)
	}
}

// Names lists the nodes' names.
func Names(nodes []*kube.Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	return names
}

func downSince(n *kube.Node) time.Time { return n.Conditions.Get("Ready").Since }

// latestWave keeps the nodes that failed at once with the last of them. One that was dead before has its own cause.
func latestWave(nodes []*kube.Node, within time.Duration) []*kube.Node {
	var last time.Time
	for _, n := range nodes {
		last = inspect.Later(last, downSince(n))
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n *kube.Node) bool { return last.Sub(downSince(n)) > within })
}

func restore(description string, commands ...string) report.Fix {
	return report.Advice(description, commands...).As(report.FixRestore)
}

func askAbout(ref kube.Ref) string {
	return "k8sdiag workload " + report.ShellQuote(report.Target(ref))
}

package rules

import (
	"maps"
	"strings"
	"time"

	"k8sdiag/internal/signals"
)

// The kinds of signal. A rule is written for one of them.
const (
	PodPending         = signals.PodPending
	PodCrashing        = signals.PodCrashing
	PodUnready         = signals.PodUnready
	PodMisplaced       = signals.PodMisplaced
	Eviction           = signals.Eviction
	EvictionLoop       = signals.EvictionLoop
	DrainBlocked       = signals.DrainBlocked
	NodeNotReady       = signals.NodeNotReady
	NodeFlapping       = signals.NodeFlapping
	NodePressure       = signals.NodePressure
	NodeUnfit          = signals.NodeUnfit
	NodeUpdate         = signals.NodeUpdate
	ObjectUpdate       = signals.ObjectUpdate
	WorkloadProblem    = signals.WorkloadProblem
	ServiceBroken      = signals.ServiceBroken
	IngressBroken      = signals.IngressBroken
	WrongAddress       = signals.WrongAddress
	DeletionStuck      = signals.DeletionStuck
	Autoscaler         = signals.Autoscaler
	WebhookDown        = signals.WebhookDown
	ClusterUnreachable = signals.ClusterUnreachable

	QuotaExhausted      = signals.QuotaExhausted
	ControlPlaneStopped = signals.ControlPlaneStopped
	Alertmanager        = signals.Alertmanager
)

// Signal is what rules are asked about: a condition that holds now, or, for
// Eviction, NodeUpdate and ObjectUpdate, something that happened once.
// A rule sees Common and the part for its kind, as one flat set of names.
type Signal struct {
	Kind string
	Common
	Pod        PodFacts        // PodPending, PodCrashing, PodUnready, PodMisplaced, Eviction
	Impact     ImpactFacts     // those of Pod, and WorkloadProblem
	Controller ControllerFacts // WorkloadProblem
	Eviction   EvictionFacts   // Eviction
	Node       NodeFacts       // NodeNotReady, NodeFlapping, NodePressure, NodeUnfit, DrainBlocked
	Update     UpdateFacts     // NodeUpdate, ObjectUpdate
	Webhook    WebhookFacts    // WebhookDown
	Alert      AlertFacts      // Alertmanager
}

// groupValues are the labels that a rule can group by.
var groupValues = map[string]func(*Signal) string{
	"namespace": func(s *Signal) string { return s.Namespace },
	"workload":  func(s *Signal) string { return s.Workload },
	"node":      func(s *Signal) string { return s.NodeName },
	"zone":      func(s *Signal) string { return s.Node.Zone },
	"kind":      func(s *Signal) string { return s.ObjectKind },
	"name":      func(s *Signal) string { return s.Name },
	"writer":    func(s *Signal) string { return s.Update.Writer },
	"cause":     func(s *Signal) string { return s.Cause },
	"culprit":   func(s *Signal) string { return s.Culprit },
	"detail":    func(s *Signal) string { return s.Detail },
	"alertname": func(s *Signal) string { return s.Alert.AlertName },
}

// MatchLabels returns the signal's labels for routes and silences: its cluster, and all that a rule can group by. Empty ones are left out.
func (s *Signal) MatchLabels() map[string]string {
	labels := map[string]string{"cluster": s.Cluster}
	for key, value := range groupValues {
		labels[key] = value(s)
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}

// Common is what every signal has. What does not apply is empty.
type Common struct {
	Cluster    string `expr:"cluster" doc:"The cluster's display name."`
	ObjectKind string `expr:"kind" doc:"The object's kind, such as Pod, Node or Deployment."`
	Namespace  string `expr:"namespace" doc:"The object's namespace."`
	Name       string `expr:"name" doc:"The object's name."`
	// Workload is the pod's own name when nothing owns it.
	Workload        string            `expr:"workload" doc:"The name of the top-level owner."`
	WorkloadKind    string            `expr:"workloadKind" doc:"The kind of the top-level owner; Pod for a bare pod."`
	NodeName        string            `expr:"node" doc:"The node, or the pod's node."`
	Labels          map[string]string `expr:"labels" doc:"The object's labels."`
	NodeLabels      map[string]string `expr:"nodeLabels" doc:"The labels of that node."`
	NamespaceLabels map[string]string `expr:"namespaceLabels" doc:"The labels of the namespace."`
	Cause           string            `expr:"cause" doc:"The code of the first finding, such as taint."`
	Detail          string            `expr:"detail" doc:"The finer kind of that cause, such as missing-variable; empty if none is known."`
	Culprit         string            `expr:"culprit" doc:"What is at fault, where many can suffer from it, such as Secret/db-credentials or Service/shop/db; else empty."`
	Confidence      string            `expr:"confidence" doc:"confirmed, inferred or unknown."`
	Age             time.Duration     `expr:"age" doc:"How long the condition has held, by the object's own timestamps."`
}

// PodFacts describe the pod of a signal.
type PodFacts struct {
	Scheduled     bool `expr:"scheduled" doc:"The pod is bound to a node."`
	HelpOnWay     bool `expr:"helpOnWay" doc:"An autoscaler is adding a node for it, or a preemption is making room."`
	Restarts      int  `expr:"restarts" doc:"Restarts of all its containers."`
	Priority      int  `expr:"priority" doc:"The pod's priority."`
	Retrying      bool `expr:"retrying" doc:"It crashed or was evicted, and its Job still has retries."`
	ReleaseFailed bool `expr:"releaseFailed" doc:"It is an unready pod of a release that has plainly failed, and is not just slow."`
}

// ImpactFacts describe how the signal's workload stands. They are empty for a Job.
type ImpactFacts struct {
	Ready       int    `expr:"ready" doc:"The workload's ready pods. One in a crash loop never counts."`
	Desired     int    `expr:"desired" doc:"The pods that it should have; 0 for a Job."`
	Down        bool   `expr:"down" doc:"It was serving and has no ready pod, or no ready pod fills its role, or a Service that is in use leads nowhere."`
	ServiceDown bool   `expr:"serviceDown" doc:"One of its Services has no ready pod."`
	Role        string `expr:"role" doc:"dns, network or webhook, for cluster DNS, the network plugin or a fail-closed webhook; else empty."`
}

// ControllerFacts describe a controller with a finding of its own.
type ControllerFacts struct {
	Repeat bool `expr:"repeated" doc:"A failed Job that no CronJob owns, within 24 hours after another that alerted in its namespace."`
}

// EvictionFacts describe why a pod left.
type EvictionFacts struct {
	Actor         string `expr:"actor" doc:"Who removed the pod, if known."`
	Planned       bool   `expr:"planned" doc:"A drain, an autoscaler's consolidation or a descheduler did it."`
	NodeAnnounced bool   `expr:"nodeAnnounced" doc:"It went with a node that was drained, or had a spot or shutdown notice."`
}

// NodeFacts describe the node of a signal.
type NodeFacts struct {
	Zone      string   `expr:"zone" doc:"The node's zone."`
	Silent    bool     `expr:"silent" doc:"The kubelet stopped reporting, rather than reporting NotReady."`
	Cordoned  bool     `expr:"cordoned" doc:"The node is cordoned."`
	Leaving   bool     `expr:"leaving" doc:"An autoscaler is removing the node, or it is being deleted."`
	Joining   bool     `expr:"joining" doc:"The node is new and has not been ready yet."`
	Flaps     int      `expr:"flaps" doc:"Times that it stopped being ready in the last 30 minutes."`
	Pressures []string `expr:"pressures" doc:"Its true pressure conditions, such as DiskPressure."`
	Pods      int      `expr:"pods" doc:"The number of pods on it."`
	Drained   bool     `expr:"drained" doc:"It was cordoned and drained before it stopped being ready."`
	Announced bool     `expr:"announced" doc:"A spot or shutdown notice came before it stopped being ready."`
	Suffering bool     `expr:"suffering" doc:"It was drained or announced, and a workload that ran on it has not recovered."`
}

// WebhookFacts describe a webhook with no backend.
type WebhookFacts struct {
	BlocksPods bool `expr:"blocksPods" doc:"The webhook has a rule for the creation of pods."`
}

// AlertFacts describe an alert that Alertmanager sent. Its other labels are laid over the object's, in Common.Labels.
type AlertFacts struct {
	AlertName     string `expr:"alertname" doc:"The alert's name."`
	AlertSeverity string `expr:"alertSeverity" doc:"Its label severity, as it was sent."`
}

// severity maps the words that teams use to ours.
func (a AlertFacts) severity() string {
	switch strings.ToLower(a.AlertSeverity) {
	case "critical", "crit", "page", "emergency", "fatal", "disaster", "p0", "p1":
		return Critical
	case "info", "informational", "notice", "low", "none":
		return Info
	}
	return Warning
}

// UpdateFacts describe one write.
type UpdateFacts struct {
	Class          string   `expr:"class" doc:"What the write did, such as heartbeat or timestamp-churn."`
	Paths          []string `expr:"paths" doc:"The changed field paths."`
	Writer         string   `expr:"writer" doc:"The user or field manager that wrote; empty if unknown."`
	WriterEvidence string   `expr:"writerEvidence" doc:"audit, managedFields or unknown."`
	Generation     bool     `expr:"generationMoved" doc:"The write raised metadata.generation."`
}

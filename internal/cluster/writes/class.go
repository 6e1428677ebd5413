package writes

import (
	"regexp"
	"slices"
	"strings"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/rawjson"
)

// timestampPattern finds times as programs print them: RFC 3339 and its kin, date(1), RFC 1123, and Unix time.
var timestampPattern = regexp.MustCompile(`20\d\d[-/.]?\d\d[-/.]?\d\d[T _-]?\d\d[:._-]?\d\d(?:[:._-]?\d\d)?(?:[.,]\d+)?(?:[^"]{0,16} m=\+[\d.]+)?` +
	`|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[\w ,-]{6,20} \d\d:\d\d:\d\d` +
	`|\b[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b`)

// onlyTimeMoved reports whether two values are the same but for the times in them.
func onlyTimeMoved(before, after string) bool {
	const longest = 4096
	if before == "" || after == "" || len(before) > longest || len(after) > longest {
		return false
	}
	if isRFC3339(before) && isRFC3339(after) || strings.HasPrefix(before[1:], withheldTimeMark) && strings.HasPrefix(after[1:], withheldTimeMark) {
		return true
	}
	return timestampPattern.ReplaceAllLiteralString(before, "\x00") == timestampPattern.ReplaceAllLiteralString(after, "\x00")
}

// isRFC3339 spares the usual timestamp, in its quotes, the pattern.
func isRFC3339(raw string) bool {
	return len(raw) >= 22 && len(raw) <= 32 && raw[5] == '-' && raw[11] == 'T' && raw[14] == ':' && raw[len(raw)-2] == 'Z'
}

// classPrecedence orders classes: a write has that of its weightiest change.
var classPrecedence = []WriteClass{
	WriteNoOp, WriteHeartbeat, WriteImages, WriteVolumes, WriteReorder, WriteTimestampChurn, WriteCloud, WriteOther,
	WritePodCIDR, WriteTaint, WriteCordon, WritePressure, WriteReady, WriteDeletion,
}

// Noisy reports whether repeated writes of this class are waste, rather than a control loop at work.
func (c WriteClass) Noisy() bool {
	switch c {
	case WriteNoOp, WriteTimestampChurn, WriteReorder, WriteFight, WriteOpaque, WriteOther, WriteEarlyHeartbeat:
		return true
	}
	return false
}

// Routine reports whether a healthy object gets writes of this class all its life.
func (c WriteClass) Routine() bool {
	return c == WriteHeartbeat || c == WriteImages || c == WriteVolumes
}

// plentiful classes may come from every node all the time, and are kept apart so that they push out nothing else.
func (c WriteClass) plentiful() bool { return c.Routine() || c == WriteEarlyHeartbeat }

func classOfChanges(kind model.Kind, changes []fieldChange) WriteClass {
	heartbeat := slices.ContainsFunc(changes, func(c fieldChange) bool { return c.step(3) == "lastHeartbeatTime" })
	rank := 0
	for _, c := range changes {
		// A node's list that gains or loses an item may well come in a new order.
		if c.reordered && kind == model.KindNode && c.step(0) == "status" && !c.shufflesConditions() &&
			slices.ContainsFunc(changes, func(other fieldChange) bool { return !other.reordered && other.step(1) == c.step(1) }) {
			continue
		}
		rank = max(rank, slices.Index(classPrecedence, classOfChange(kind, c, heartbeat)))
	}
	return classPrecedence[rank]
}

func classOfChange(kind model.Kind, c fieldChange, heartbeat bool) WriteClass {
	switch {
	case c.step(0) == "metadata" && c.step(1) == "deletionTimestamp":
		return WriteDeletion
	case kind == model.KindLease && c.step(1) == "renewTime", c.step(2) == "control-plane.alpha.kubernetes.io/leader":
		return WriteHeartbeat
	case kind == model.KindNode:
		if class := classOfNodeField(c, heartbeat); class != "" {
			return class
		}
	}
	switch {
	case c.reordered:
		return WriteReorder
	case onlyTimeMoved(c.before, c.after):
		return WriteTimestampChurn
	}
	return WriteOther
}

var cloudLabelPrefixes = []string{
	"topology.kubernetes.io/", "failure-domain.beta.kubernetes.io/", "node.kubernetes.io/instance-type",
	"beta.kubernetes.io/instance-type", "topology.k8s.aws/", "topology.gke.io/", "k8s.io/cloud-provider-",
}

// classOfNodeField returns "" for a field that has no meaning of its own.
func classOfNodeField(c fieldChange, heartbeat bool) WriteClass {
	section, field := c.step(0), c.step(1)
	switch {
	case section == "status" && field == "conditions":
		return classOfCondition(c, heartbeat)
	case c.reordered:
		return ""
	case section == "status" && field == "images":
		return WriteImages
	case section == "status" && (field == "volumesInUse" || field == "volumesAttached"):
		return WriteVolumes
	case section == "status" && field == "addresses", section == "spec" && field == "providerID":
		return WriteCloud
	case field == "labels" && slices.ContainsFunc(cloudLabelPrefixes, func(p string) bool { return strings.HasPrefix(c.step(2), p) }):
		return WriteCloud
	case section != "spec":
		return ""
	case field == "podCIDR" || field == "podCIDRs":
		return WritePodCIDR
	case field == "unschedulable":
		return WriteCordon
	case field == "taints" && (len(c.steps) <= 3 || !onlyTimeMoved(c.before, c.after)):
		return WriteTaint
	}
	return ""
}

func classOfCondition(c fieldChange, heartbeat bool) WriteClass {
	name, field := c.step(2), c.step(3)
	// A healthy status that follows none is the first that was seen, not a transition.
	first := func(healthy string) bool { return c.before == "" && rawjson.Unquote(c.after) == healthy }
	switch {
	case field != "status":
		// A failing kubelet rewords its message on every report.
		if heartbeat || name == "Ready" && field != "lastTransitionTime" {
			return WriteHeartbeat
		}
		return ""
	case name == "Ready" && first("True"), name != "Ready" && first("False"):
		return WriteHeartbeat
	case name == "Ready":
		return WriteReady
	case name == "MemoryPressure" || name == "DiskPressure" || name == "PIDPressure" || name == "OutOfDisk":
		return WritePressure
	case name == "NetworkUnavailable":
		return WriteCloud
	}
	return WriteOther
}

// Kubelet reports whether the writer is a node's kubelet.
func (w Writer) Kubelet() bool {
	if w.UserAgent == "" {
		return w.Name == "kubelet" || strings.HasPrefix(w.Name, "system:node:")
	}
	// Other agents borrow the kubelet's certificate, and K3s has a kubelet inside.
	return strings.HasPrefix(w.UserAgent, "kubelet/") || w.Name == "kubelet" ||
		strings.HasPrefix(w.Name, "system:node") && !strings.HasPrefix(w.UserAgent, "kubectl") && w.Name != "system:node-problem-detector"
}

// Controller returns the name of the built-in controller that wrote, such as "node-controller", or "".
func (w Writer) Controller() string {
	name, ok := strings.CutPrefix(w.Name, "system:serviceaccount:kube-system:")
	if w.Name == "system:kube-controller-manager" || strings.HasPrefix(w.UserAgent, "kube-controller-manager/") && !ok {
		// Without service account credentials only the user agent tells controllers apart.
		name, ok = w.UserAgent[strings.LastIndexAny(w.UserAgent, "/:")+1:], true
	}
	if !ok || !strings.HasSuffix(name, "-controller") {
		return ""
	}
	return name
}

// classOfSender is all that can be said of a write whose content is unknown.
func classOfSender(e *AuditEvent) WriteClass {
	if e.Object.Kind == model.KindLease {
		return WriteHeartbeat
	}
	if e.Object.Kind != model.KindNode {
		return WriteOpaque
	}
	if e.Writer.Kubelet() && e.Subresource == "status" {
		return WriteHeartbeat
	}
	switch e.Writer.Controller() {
	case "node-controller":
		if e.Subresource == "" {
			return WriteTaint
		}
		// It replaces the status only to mark a silent node Unknown.
		if e.Verb == "update" {
			return WriteReady
		}
		return WriteCloud
	case "ttl-controller":
		return WriteRegistration
	case "attachdetach-controller":
		return WriteVolumes
	case "route-controller", "cloud-node-controller":
		return WriteCloud
	}
	return WriteOpaque
}

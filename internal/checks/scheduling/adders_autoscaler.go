package scheduling

import (
	"regexp"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

// autopilot runs the cluster autoscaler, but has no node groups that its users can change.
const autopilot = "GKE Autopilot"

var (
	groupAskedFor = regexp.MustCompile(`\{(\S+) \d+->\d+`)
	clusterLimit  = regexp.MustCompile(`max cluster [^:]*reached|max total nodes|exceeded quota`)
)

// autoscalerStance reads the events of the cluster autoscaler.
func (t *trial) autoscalerStance(survey *nodeSurvey) stance {
	d := dealings{events: inspect.PodEvents(t.s, t.subject, "TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp")}
	if len(d.events) == 0 {
		return stance{}
	}
	who := inspect.ClusterAutoscaler
	if t.subject.Annotations["autopilot.gke.io/warden-version"] != "" || len(t.nodes) > 0 && strings.HasPrefix(t.nodes[0].Name, "gk3-") {
		who = autopilot
	}
	ofGroups := t.groupFailures()
	d.failure = inspect.NewestEvent(slices.Concat(ofGroups, d.events), func(e *kube.Event) bool {
		return t.recent(e) && (e.Reason == "FailedScaleUp" || e.About != t.subject.Ref() && d.askedOf(e))
	})
	last := d.newest()
	switch {
	case asksForNode(last) && (d.failure == nil || d.failure.Last.Before(last.Last) && !d.keepsFailing()):
		return t.awaiting(who, d)
	case d.failure == nil && !t.recent(last):
		return t.silent(who, last)
	}
	s := stance{who: who, evidence: t.cite(d.failure, last)}
	atMax := inspect.MentionsAny(last.Message, "max node group size reached", "max limit reached")
	backsOff := strings.Contains(last.Message, "in backoff")
	switch {
	case d.failure != nil && (backsOff || !atMax):
		s.refusal = t.launchRefusal(who, d.failure)
	case atMax && !backsOff && t.wantsOnlyRoom(survey):
		s.refusal = refuse(detailMaxSize, "its node group is at its maximum size", "Raise the maximum size of the pod's node group, which costs more nodes, or free room in it.", t.adderStatus(who)...)
	case backsOff:
		// A group that backs off is not tried for this pod, so the failure was over another.
		failure := inspect.NewestEvent(ofGroups, t.recent)
		s.refusal, s.evidence = t.backoff(who, failure), t.cite(failure, last)
	case clusterLimit.MatchString(last.Message):
		s.refusal = refuse(detailClusterLimit, "the cluster has reached its limit on nodes or their resources",
			"Raise the autoscaler's limit for the whole cluster (--max-nodes-total, --cores-total, --memory-total or --gpu-total; on GKE, the limits of node auto-provisioning), or free some of it.")
	case strings.Contains(last.Message, "not ready for scale-up"):
		s.refusal = refuse(detailPoolNotReady, "a node group is not healthy enough to grow", "Repair or remove the group's nodes that are not ready or never registered.", t.adderStatus(who)...)
	default:
		s.refusal = t.noGroup(who, survey, last.Message, atMax)
	}
	return s
}

// groupFailures lists the failed scale-ups of all groups. Except on GKE, they are filed under the autoscaler's ConfigMap and not under a pod.
func (t *trial) groupFailures() []*kube.Event {
	return slices.Concat(t.s.EventsByReason("ScaleUpTimedOut"), t.s.EventsByReason("FailedToScaleUpGroup"), t.s.EventsByReason("ScaleUpFailed"))
}

// keepsFailing reports whether so many tries have failed that the next is no reason to wait.
func (d dealings) keepsFailing() bool {
	var failures int32
	for _, e := range d.events {
		if e.Reason == "FailedScaleUp" {
			failures += max(e.Count, 1)
		}
	}
	return max(failures, d.failure.Count) >= 3
}

// askedOf reports whether a failure is of a group that had been asked for this pod's node.
func (d dealings) askedOf(failure *kube.Event) bool {
	return slices.ContainsFunc(d.events, func(ask *kube.Event) bool {
		return !failure.Last.Before(ask.First) && slices.ContainsFunc(groupAskedFor.FindAllStringSubmatch(ask.Message, -1), func(m []string) bool {
			return inspect.MentionsAny(failure.Message, "group "+m[1]+" ", "group "+m[1]+":")
		})
	})
}

func (t *trial) backoff(who string, failure *kube.Event) *refusal {
	if failure == nil {
		return refuse(detailScaleUpFailed, "it is in backoff after a failed scale-up",
			"Find out why the last scale-up failed, in the autoscaler's status or the cloud's activity log, and mend that. It tries again within 30 minutes.", t.adderStatus(who)...)
	}
	f := t.launchRefusal(who, failure)
	f.chosen, f.inferred = false, true
	return f
}

// noGroup explains that the pod would fit no new node of any group that may grow.
func (t *trial) noGroup(who string, survey *nodeSurvey, message string, atMax bool) *refusal {
	if who == autopilot {
		return refuseOne(detailNoGroup, "it has no kind of node that suits the pod", "Hold the pod's selectors and requests against the compute classes, accelerators and zones that Autopilot offers in this region.")
	}
	var need, fix string
	for _, failure := range survey.closestFailures() {
		switch f := failure.(type) {
		case unmatched:
			if label := t.absentLabel(survey); label != "" {
				need, fix = "has that label", "If a node group with "+label+" is at zero nodes, tell the autoscaler its labels and taints"+t.templateHint("label/"+f.required.Key)+". Otherwise add such a group."
			}
		case insufficient:
			if f.allocatable == 0 && fix == "" {
				need, fix = "offers that", "If a node group with "+string(f.name)+" is at zero nodes, tell the autoscaler what its nodes offer"+t.templateHint("resources/"+string(f.name))+". Otherwise add such a group."
			} else if f.want > f.allocatable && fix == "" {
				need, fix = "has nodes so large", "Add a node group whose nodes have "+string(f.name)+" "+amountText(f.name, f.want)+" left beside their DaemonSets, if the pod needs that much."
			}
		case *volumeUnreachable:
			need, fix = "can reach the volume", "Give the autoscaler a node group in the volume's zone alone, with "+f.needs+". If that is at zero nodes, tell it the label"+t.templateHint("label/"+f.key)+"."
		}
	}
	if fix == "" {
		need, fix = "would fit the pod", "Put a node group that fits the pod under the autoscaler: check that it discovers the group, and that the group's nodes are large enough. Or grow that group by hand."
	}
	because := "it knows of no node group that " + need
	if strings.Contains(message, "taint") && !t.wantsOnlyRoom(survey) {
		fix += " It rules out a group for a taint: if that is the one meant, the pod must tolerate it."
	}
	if atMax {
		because += ", unless it is one that is at its maximum size"
		fix += " A group at its maximum is not tried, so raise that if it is the one meant; no present node would fit the pod even when empty."
	}
	f := refuseOne(detailNoGroup, because, fix, t.adderStatus(who)...)
	f.overLabel = t.absentLabel(survey) != ""
	return f
}

// templateHint names the tag from which the autoscaler learns of an empty group. GKE has no need of one.
func (t *trial) templateHint(suffix string) string {
	if slices.Contains(t.labelKeys(), "cloud.google.com/gke-nodepool") {
		return ", by setting them on the node pool and not on its nodes"
	}
	tag := "k8s.io/cluster-autoscaler/node-template/" + suffix
	if slices.Contains(t.labelKeys(), "kubernetes.azure.com/cluster") {
		return ", by setting them on the node pool, or with the scale set's tag " + strings.ReplaceAll(tag, "/", "_")
	}
	return ", on AWS with the Auto Scaling group's tag " + tag
}

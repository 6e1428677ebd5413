package scheduling

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const nodePoolLabel = "karpenter.sh/nodepool"

// A NodePool was once a Provisioner, and a NodeClaim a Machine.
var (
	nominatedClaim = regexp.MustCompile(`(nodeclaim|machine)/([\w.-]+)`)
	nominatedNode  = regexp.MustCompile(`(?:node/|schedule on )([\w.-]+)`)
	poolAtLimit    = regexp.MustCompile(`exceed (?:provisioner )?limits|limits have been exhausted`)
	poolNamed      = regexp.MustCompile(`(?:NodePool=|(?:nodepool|provisioner):? "|for nodepool )([\w.-]+)`)
	unknownLabel   = regexp.MustCompile(`label "([^"]+)" does not have known values|incompatible requirements, key ([^\s,]+)`)
	poolTaint      = regexp.MustCompile(`did not tolerate (?:taint \(taint=)?([\w./-]+)`)
)

// fromKarpenter tells its events, which EKS Auto Mode files under another name, from the scheduler's.
func fromKarpenter(e *kube.Event) bool {
	return e.Component == "karpenter" || e.Component == "eks-auto-mode/compute" ||
		strings.HasPrefix(e.Message, "Failed to schedule pod, ") || strings.HasPrefix(e.Message, "Pod should schedule on")
}

// karpenterStance reads Karpenter's events about the pod, the NodeClaims made for it, and the NodePools.
func (t *trial) karpenterStance() stance {
	d := dealings{events: slices.DeleteFunc(inspect.PodEvents(t.s, t.subject, "FailedScheduling", "Nominated"), func(e *kube.Event) bool { return !fromKarpenter(e) })}
	s := stance{who: inspect.Karpenter}
	if len(d.events) == 0 {
		return t.withUnreadyPool(s)
	}
	last := d.newest()
	if last.Component == "eks-auto-mode/compute" {
		s.who = "Karpenter (EKS Auto Mode)"
	}
	for _, e := range d.events {
		d.failure = cmp.Or(t.claimFailure(e), d.failure)
	}
	switch existing := t.settledNode(last); {
	case existing != nil:
		s.evidence = []string{s.who + " adds no node, as it expects the pod to fit on " + existing.Name + ", which is there already."}
	case t.claimFailure(last) != nil:
		s.refusal, s.evidence = t.launchRefusal(s.who, d.failure), t.cite(d.failure)
	case asksForNode(last):
		return t.awaiting(s.who, d)
	case !t.recent(last):
		return t.silent(s.who, last)
	default:
		var said kube.Event
		s.refusal, said = t.poolRefusal(last)
		s.evidence = t.cite(&said)
		// For some minutes after a failed launch, Karpenter acts as if those instance types did not exist.
		if d.failure != nil && s.refusal.detail != detailPoolLimit {
			s.refusal, s.evidence = t.launchRefusal(s.who, d.failure), t.cite(d.failure, &said)
		} else if s.refusal.detail == detailNoGroup {
			return t.withUnreadyPool(s)
		}
	}
	return s
}

// claimFailure returns the recent event of a failed launch of the NodeClaim that a nomination names, or nil.
func (t *trial) claimFailure(nomination *kube.Event) *kube.Event {
	m := nominatedClaim.FindStringSubmatch(nomination.Message)
	if m == nil || !asksForNode(nomination) {
		return nil
	}
	claim := kube.Ref{Kind: "NodeClaim", Name: m[2]}
	if m[1] == "machine" {
		claim.Kind = "Machine"
	}
	return inspect.NewestEvent(t.s.Events(claim), func(e *kube.Event) bool {
		return t.recent(e) && (e.Reason == "InsufficientCapacityError" || e.Reason == "NodeClassNotReady" || e.Reason == "LaunchFailed")
	})
}

// settledNode returns the node that a nomination names, if that is no longer starting.
func (t *trial) settledNode(nomination *kube.Event) *kube.Node {
	if m := nominatedNode.FindStringSubmatch(nomination.Message); m != nil && asksForNode(nomination) {
		if n := t.s.Node(m[1]); n != nil && n.Ready() && t.s.Now.Sub(n.Created) > scaleUpTimeout {
			return n
		}
	}
	return nil
}

// poolRefusal picks, from Karpenter's verdicts on each NodePool, that of the one which comes closest. It returns the event cut down to that.
func (t *trial) poolRefusal(e *kube.Event) (*refusal, kube.Event) {
	closeness := []report.Detail{detailNoGroup, detailPoolNotReady, detailNoInstanceType, detailPoolLimit}
	best, said := refuseOne(detailNoGroup, "no NodePool suits the pod", "Add a NodePool that suits the pod, or widen one.", t.describePool("")), *e
	rank := 0
	for verdict := range strings.SplitSeq(e.Message, "; ") {
		var pool string
		if m := poolNamed.FindStringSubmatch(verdict); m != nil {
			pool = m[1]
		}
		f := t.poolVerdict(verdict, pool)
		if f == nil {
			continue
		}
		// Taints are tried first, so a pool that fails on a label has got further.
		if own := 2*slices.Index(closeness, f.detail) + 2 - inspect.OneIf(poolTaint.MatchString(verdict)); own > rank {
			best, rank, said.Message = f, own, verdict
		}
	}
	return best, said
}

// poolVerdict is nil for words that are not known, and for a pool that is not the pod's.
func (t *trial) poolVerdict(verdict, pool string) *refusal {
	named, describe := t.poolName(pool), t.describePool(pool)
	label, taint := unknownLabel.FindStringSubmatch(verdict), poolTaint.FindStringSubmatch(verdict)
	switch {
	case !t.maySelectPool(pool):
		return nil
	case poolAtLimit.MatchString(verdict):
		// Limits are tried before anything else, so a full pool complains of pods that it would never take.
		if t.keptOffPool(pool) {
			return nil
		}
		return t.blamePool(pool, refuse(detailPoolLimit, named+" has reached its limits", "Raise the limits of "+named+", which costs more nodes, or free some of what it holds.", describe))
	case inspect.MentionsAny(verdict, "nodepools found", "provisioners found"):
		return t.poolNotReady("")
	case strings.Contains(verdict, "no instance type has the required offering"):
		return refuseOne(detailNoInstanceType, "no instance type of "+named+" is on offer in the zone and capacity type that the pod needs",
			"Allow more instance types, zones or capacity types in "+named+", and check that its NodeClass has a subnet in the pod's zone.", describe)
	case inspect.MentionsAny(verdict, "no instance type", "filtered out all"):
		return refuseOne(detailNoInstanceType, "no instance type that "+named+" allows meets the pod's requests and requirements",
			"Widen the requirements of "+named+" to an instance type that has what the pod asks for, with room for the DaemonSets.", describe)
	case label != nil:
		key := label[1] + label[2]
		f := refuseOne(detailNoGroup, "no NodePool allows the value of "+key+" that the pod requires",
			"Let "+named+" make nodes with the value of "+key+" that the pod requires, in its labels or requirements, or add a NodePool that does.", describe)
		f.overLabel = true
		return f
	case taint != nil:
		return refuseOne(detailNoGroup, "the pod does not tolerate the taint "+taint[1]+" of "+named,
			"Have the pod tolerate "+taint[1]+" if it belongs in "+named+". Otherwise add a NodePool without that taint.", describe)
	case strings.Contains(verdict, "unsatisfiable topology"):
		return refuseOne(detailNoGroup, "no NodePool can make a node where the pod's spread or affinity needs one",
			"Let "+named+" and its NodeClass use the zone that the pod's spread or affinity needs.", describe)
	}
	return nil
}

// withUnreadyPool blames a NodePool that has stopped being ready. Karpenter passes over such a pool without a word to the pod.
func (t *trial) withUnreadyPool(s stance) stance {
	seen := map[string]bool{}
	for _, e := range slices.Backward(t.s.EventsByReason("Ready")) {
		pool := e.About.Name
		if e.About.Kind != KindNodePool || seen[pool] {
			continue
		}
		seen[pool] = true
		if strings.Contains(e.Message, "-> False") && t.maySelectPool(pool) && !t.keptOffPool(pool) {
			s.refusal, s.evidence = t.poolNotReady(pool), append(t.cite(e), s.evidence...)
			s.refusal.inferred = true
			break
		}
	}
	return s
}

func (t *trial) poolNotReady(pool string) *refusal {
	named := t.poolName(pool)
	return t.blamePool(pool, refuse(detailPoolNotReady, named+" or its NodeClass is missing or not ready",
		"Mend the NodeClass of "+named+": its conditions say which subnet, security group, image or role it cannot find.", t.describePool(pool)))
}

func (t *trial) blamePool(pool string, f *refusal) *refusal {
	if pool != "" && !t.o.HideValues {
		f.culprit = report.Culprit{Kind: KindNodePool, Name: pool}
	}
	return f
}

// poolName hides a pool's name with other values, since it is the value of a label.
func (t *trial) poolName(pool string) string {
	if pool == "" || t.o.HideValues {
		return "its NodePool"
	}
	return "NodePool " + pool
}

func (t *trial) describePool(pool string) string {
	if pool == "" || t.o.HideValues {
		return t.o.Kubectl("", "describe", "nodepools")
	}
	return t.o.Kubectl("", "describe", "nodepool", pool)
}

// maySelectPool is false if the pod asks for another pool by name, whoever keeps that.
func (t *trial) maySelectPool(pool string) bool {
	n := &kube.Node{Meta: kube.Meta{Labels: map[string]string{nodePoolLabel: pool}}}
	return pool == "" || !slices.ContainsFunc(t.wanted.unmet(n), func(required *requirement) bool {
		return slices.ContainsFunc(poolKinds, func(kind poolKind) bool { return kind.label == required.Key })
	})
}

// keptOffPool reports a pool whose nodes all have a taint that the pod does not tolerate.
func (t *trial) keptOffPool(pool string) (keptOff bool) {
	for _, n := range t.nodes {
		if pool == "" || n.Labels[nodePoolLabel] != pool {
			continue
		}
		keptOff = slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool {
			return inspect.TaintState(taint.Key) == "" && inspect.KeepsOff(t.pod.Spec.Tolerations, &taint)
		})
		if !keptOff {
			break
		}
	}
	return keptOff
}

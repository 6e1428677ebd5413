package scheduling

import (
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// culprit names what is at fault for a failure on the closest nodes. It is zero if that is the pod's own spec.
func (t *trial) culprit(failure failure, closest *nodeGroup) report.Culprit {
	// Of several nodes that fail alike, no one is at fault.
	var node report.Culprit
	if len(closest.names) == 1 {
		node = report.BlameNode(closest.node.Name)
	}
	switch f := failure.(type) {
	case cordoned:
		if !f.forGood {
			return node
		}
	case tainted:
		// A node that would not take the pod anyway is not to blame.
		if inspect.TaintState(f.taint.Key) != "" && !slices.ContainsFunc(closest.failures, ofThePod) {
			return node
		}
	case schedulerMissing:
		return report.Culprit{Kind: report.KindScheduler, Name: f.name}
	case unusableClaim:
		if f.quota != nil {
			return t.o.Blame(f.quota.Quota)
		}
		if f.faultyClass != "" {
			return report.Culprit{Kind: kube.KindStorageClass, Name: f.faultyClass}
		}
		return t.blameClaim(f.name)
	case *delayedClaim:
		return t.blameClaim(f.Name)
	case *volumeUnreachable:
		return t.blameClaim(f.claim)
	case volumeInUse:
		return t.blameOwner(f.holder)
	case portTaken:
		return t.blameOwner(f.holder)
	case repelled:
		return t.blameOwner(f.by)
	}
	return report.Culprit{}
}

// ofThePod reports a failure that the node's recovery would leave as it is.
func ofThePod(failure failure) bool {
	f, ok := failure.(tainted)
	return !ok || inspect.TaintState(f.taint.Key) == ""
}

func (t *trial) blameClaim(name string) report.Culprit {
	return t.o.Blame(kube.Ref{Kind: kube.KindClaim, Namespace: t.subject.Namespace, Name: name})
}

// blameOwner names the workload of a pod that is in the way, unless that is the subject's own.
func (t *trial) blameOwner(p *kube.Pod) report.Culprit {
	if owner := t.s.TopOwner(p); owner != t.s.TopOwner(t.subject) {
		return t.o.Blame(owner)
	}
	return report.Culprit{}
}

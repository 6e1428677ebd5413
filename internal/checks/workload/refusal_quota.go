package workload

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

var (
	quotaExceeded = regexp.MustCompile(`exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)`)
	quotaUnstated = regexp.MustCompile(`failed quota: (\S+): must specify (.+)`)
)

// RefusedBy reports whether a quota of its namespace refuses what a top-level controller creates.
func RefusedBy(s *kube.Snapshot, w *kube.Workload, quota string) bool {
	if w.Owner != nil && s.Workload(inspect.Controller(w.Meta)) != nil {
		return false
	}
	return slices.ContainsFunc(append(s.CurrentChildren(w.Ref()), w), func(member *kube.Workload) bool {
		return standingRefusal(s, member).quota() == quota
	})
}

// quota names the ResourceQuota that refuses, or is empty.
func (r createRefusal) quota() string {
	for _, pattern := range []*regexp.Regexp{quotaExceeded, quotaUnstated} {
		if m := pattern.FindStringSubmatch(r.message); m != nil {
			return m[1]
		}
	}
	return ""
}

// shortage is a resource of which a request wanted more than its quota had left.
type shortage struct {
	inspect.QuotaUse
	requested resource.Quantity
}

// shortages reads the API server's message. It is empty for any other refusal.
func (r createRefusal) shortages(namespace string) (short []shortage) {
	m := quotaExceeded.FindStringSubmatch(r.message)
	if m == nil {
		return nil
	}
	used, limited := quotaAmounts(m[3]), quotaAmounts(m[4])
	for name, requested := range quotaAmounts(m[2]) {
		short = append(short, shortage{inspect.QuotaUse{Quota: kube.Ref{Kind: kube.KindQuota, Namespace: namespace, Name: m[1]}, Resource: name, Used: used[name], Hard: limited[name]}, requested})
	}
	slices.SortFunc(short, func(a, b shortage) int { return strings.Compare(string(a.Resource), string(b.Resource)) })
	return short
}

// quotaAmounts reads "limits.cpu=500m,pods=1".
func quotaAmounts(text string) corev1.ResourceList {
	amounts := corev1.ResourceList{}
	for item := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(item, "=")
		if q, err := model.ParseQuantity(value); err == nil {
			amounts[corev1.ResourceName(name)] = q
		}
	}
	return amounts
}

// counted is a kind of object that a quota counts, and how to free some of what they use.
type counted struct {
	noun, free string
	// perPod is set if the controller needs one for each pod that it lacks.
	perPod bool
}

var countedPods = counted{"pod", "free some of it", true}

func countedBy(name corev1.ResourceName) counted {
	switch text := string(name); {
	case text == "count/jobs.batch":
		return counted{noun: "Job", free: "delete finished Jobs, which count too"}
	case text == "count/replicasets.apps":
		return counted{noun: "ReplicaSet", free: "delete old ReplicaSets, which count until revisionHistoryLimit removes them"}
	case strings.HasSuffix(text, "persistentvolumeclaims"), strings.HasSuffix(text, "requests.storage"):
		return counted{"claim", "delete claims that are no longer needed", true}
	case strings.HasPrefix(text, "count/") && text != "count/pods":
		return counted{noun: "object", free: "delete some that are no longer needed"}
	}
	return countedPods
}

// quotaOnPods reports a refusal that an old pod could end by leaving.
func (r createRefusal) quotaOnPods() bool {
	short := r.shortages("")
	return len(short) > 0 && countedBy(short[0].Resource) == countedPods
}

func (c *workloadCase) overQuota(r createRefusal, short []shortage) report.Explanation {
	quota, kind, lacking := short[0].Quota, countedBy(short[0].Resource), 1
	if kind.perPod {
		lacking = c.podsLacking()
	}
	var names, facts []string
	raised, present := corev1.ResourceList{}, inspect.QuotaUses(c.s.Quota(quota.Namespace, quota.Name))
	for _, one := range short {
		names, facts = append(names, string(one.Resource)), append(facts, fmt.Sprintf("%s, and one more %s needs %s", one.QuotaUse, kind.noun, &one.requested))
		// The message is that of the last try, and the quota may have changed since.
		if i := slices.IndexFunc(present, func(use inspect.QuotaUse) bool { return use.Resource == one.Resource }); i >= 0 {
			one.QuotaUse = present[i]
		}
		enough := one.requested.DeepCopy()
		enough.Mul(int64(lacking))
		if !one.Fits(enough) {
			enough.Add(one.Used)
			raised[one.Resource] = enough
		}
	}
	left := "no " + words.List(names, 3) + " left"
	if !short[0].Full() {
		left = "too little " + words.List(names, 3) + " left"
	}
	e := report.Explain(report.CodeQuota, report.Confirmed, "ResourceQuota "+quota.Name+" has "+left,
		"The controller's requests are refused (FailedCreate, exceeded quota) by ResourceQuota %s: %s.", quota.Name, strings.Join(facts, "; "))
	e.Culprit, e.Fault = c.o.Blame(quota), "ResourceQuota "+quota.Name+" is used up"
	if len(raised) == 0 {
		e.Brief = fmt.Sprintf("ResourceQuota %s had %s at the last try, and has room now", quota.Name, left)
		e.Say("That was at the last try; the quota has room now.")
		return *e.Advise("The quota needs no change." + r.retries())
	}
	return *e.Offer(patch.SetQuota(c.s, quota, raised, fmt.Sprintf("Raise the quota by enough for %s, or %s.%s", words.Count(lacking, "more "+kind.noun), kind.free, r.retries()), c.o))
}

func (c *workloadCase) unstatedResources(quota, demanded string) report.Explanation {
	e := report.Explain(report.CodeQuota, report.Confirmed, "ResourceQuota "+quota+" demands requests or limits that its pods lack",
		"No pod can be created (FailedCreate): under ResourceQuota %s every container must specify %s.", quota, report.Verbatim(demanded))
	e.Culprit, e.Fault = c.o.Blame(kube.Ref{Kind: kube.KindQuota, Namespace: c.ref.Namespace, Name: quota}), "ResourceQuota "+quota+" demands requests or limits that they lack"
	return *e.Advise("Set those on every container, init containers and injected sidecars too, or give the namespace a LimitRange with defaults.")
}

// podsLacking is how many pods the controller is trying to add, and at least one.
func (c *workloadCase) podsLacking() int {
	lacking := 0
	for _, w := range append(c.s.CurrentChildren(c.ref), c.w) {
		switch {
		case w.ReplicaSet != nil:
			lacking += max(0, inspect.Replicas(w)-int(w.ReplicaSet.Status.Replicas))
		case w.StatefulSet != nil:
			lacking += inspect.Replicas(w) - int(w.StatefulSet.Status.Replicas)
		case w.DaemonSet != nil:
			lacking += int(w.DaemonSet.Status.DesiredNumberScheduled - w.DaemonSet.Status.CurrentNumberScheduled)
		case w.Job != nil && (w == c.w || !jobEnded(w)):
			lacking += max(0, jobWants(w)-int(w.Job.Status.Active))
		}
	}
	return max(lacking, 1)
}

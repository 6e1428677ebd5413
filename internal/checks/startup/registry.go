package startup

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// pullsCompared bounds the failed pulls that one answer reads: in an outage, each of thousands of pods is asked about.
const pullsCompared = 200

// registryOf returns the host in an image's name. Without one, runtimes pull from Docker Hub.
func registryOf(image string) string {
	if host, _, found := strings.Cut(image, "/"); found && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return strings.ToLower(host)
	}
	return "docker.io"
}

func registriesOf(spec *kube.PodSpec) (hosts []string) {
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		hosts = append(hosts, registryOf(container.Image))
	}
	return hosts
}

// otherFailedPulls lists the other Pending pods that wait for an image of the registry.
func (c *startCase) otherFailedPulls(host string) (pulls []failedPull) {
	for _, p := range c.s.PendingPods() {
		if len(pulls) == pullsCompared || c.ctx.Err() != nil {
			break
		}
		for _, status := range slices.Concat(p.InitContainers, p.Containers) {
			if waitsForImage(status) && p.Ref() != c.subject.Ref() && registryOf(imageOf(p, status.Name)) == host {
				pulls = append(pulls, failedPullOf(c.s, p, status))
				break
			}
		}
	}
	return pulls
}

// weighRegistry decides between the registry, the node and the image's name, by how others fare with that host.
func (c *startCase) weighRegistry(f *report.Explanation, pull *failedPull, others []failedPull) {
	host, node := registryOf(pull.image), c.subject.NodeName
	f.Culprit = report.Culprit{Kind: report.KindRegistry, Name: host}
	f.Fault = "pulls from " + host + " fail, as " + pull.cause
	workloads, nodes := map[kube.Ref]bool{c.s.TopOwner(c.subject): true}, map[string]bool{node: true}
	for _, other := range others {
		if other.detail == pull.detail {
			workloads[c.s.TopOwner(other.pod)], nodes[other.pod.NodeName] = true, true
		}
	}
	if len(workloads) > 1 || len(nodes) > 1 {
		count := words.Count(len(workloads), "workload")
		if len(others) == pullsCompared {
			count = "at least " + count
		}
		f.Note("Pulls from %s fail in this way for %s on %s.", host, count, words.Count(len(nodes), "node"))
	}
	switch success := c.lastPullFrom(host); {
	case success == nil, pull.event == nil, success.Last.Before(pull.event.First):
		if pull.detail == detailRegistryUnresolved && len(workloads) == 1 {
			c.doubtHost(f, pull, host)
		}
	case success.Last.After(pull.event.Last):
		f.Note("A pull from %s has succeeded since the last failure on record, at %s.", host, report.Instant(success.Last))
	case pull.fault == onTheWay && len(nodes) == 1 && success.Host != "" && success.Host != node:
		f.Culprit = report.BlameNode(node)
		f.Note("Node %s pulled from %s at %s, between this pod's failures.", success.Host, host, report.Instant(success.Last))
		pull.cause += ", though pulls work on " + success.Host
		pull.advice = "Compare " + node + " with " + success.Host + ": its DNS, routes, firewall and proxy, and its runtime's settings for " + host + "."
	}
}

var pulledImage = regexp.MustCompile(`^Successfully pulled image "([^"]+)"`)

// lastPullFrom returns the latest event of a pull that reached the registry, or nil. A running pod proves none: its image may be cached.
func (c *startCase) lastPullFrom(host string) *kube.Event {
	return inspect.NewestEvent(c.s.EventsByReason("Pulled"), func(e *kube.Event) bool {
		m := pulledImage.FindStringSubmatch(e.Message)
		return m != nil && registryOf(m[1]) == host
	})
}

// doubtHost puts a host that does not resolve down to the image's name, if nothing that runs came from there.
func (c *startCase) doubtHost(f *report.Explanation, pull *failedPull, host string) {
	visible, read := map[string]bool{}, map[*kube.PodSpec]bool{}
	for p := range c.s.Pods() {
		if c.ctx.Err() != nil {
			return
		}
		if read[p.Spec] || !p.Ready() {
			continue
		}
		hosts := registriesOf(p.Spec)
		if slices.Contains(hosts, host) {
			return
		}
		if c.o.Sees(p.Namespace) {
			read[p.Spec] = true
			for _, other := range hosts {
				visible[other] = true
			}
		}
	}
	f.Culprit = report.Culprit{}
	f.Note("No ready pod has an image of %s.", host)
	pull.advice = "Check the spelling of " + host + ". " + pull.advice
	if meant, ok := typo.Among(host, slices.Collect(maps.Keys(visible)), typo.Of); ok {
		pull.cause += ", which looks like a typo of " + meant
		pull.advice = "Correct the host in the image's name: other pods pull from " + meant + "."
	}
}

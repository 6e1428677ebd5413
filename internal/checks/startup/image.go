package startup

import (
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// errorHint recognises a cause in an error message. In a list, the first that matches counts.
type errorHint struct {
	phrases       []string
	cause, advice string
	fault         fault
}

// fault is where the cause of an error lies.
type fault int

const (
	// inPod covers the pod's spec and its volumes.
	inPod fault = iota
	inNode
	inRegistry
	// inAccess is a registry that refuses this pod, which its imagePullSecrets may mend.
	inAccess
)

func hintFor(hints []errorHint, message string) (errorHint, bool) {
	message = strings.ToLower(message)
	for _, hint := range hints {
		if slices.ContainsFunc(hint.phrases, func(phrase string) bool { return strings.Contains(message, phrase) }) {
			return hint, true
		}
	}
	return errorHint{}, false
}

var pullHints = []errorHint{
	{[]string{"errimageneverpull"}, "it is not on the node, and imagePullPolicy is Never", "Load the image onto the node, or change imagePullPolicy.", inPod},
	{[]string{"invalidimagename", "invalid reference format"}, "that is not a valid image name", "Correct the image name.", inPod},
	{[]string{"toomanyrequests", "too many requests", "rate limit", "qps exceeded"}, "pulls are being rate-limited", "Pull with credentials, or through a mirror.", inRegistry},
	{[]string{"no match for platform", "no matching manifest"}, "it is not built for the node's platform", "Build the image for that platform, or select nodes of another.", inPod},
	{[]string{"x509:", "http response to https"}, "the node does not trust the registry's TLS", "Give the node's runtime the registry's CA, or mark the registry as insecure there.", inRegistry},
	{[]string{"no space left"}, "the node's disk is full", "Free disk space on the node.", inNode},
	{[]string{"pull access denied", "repository does not exist"}, "the repository does not exist, or needs credentials", "Check the repository's name, and the pod's imagePullSecrets.", inAccess},
	{[]string{"unauthorized", "forbidden", "denied", "authentication required", "no basic auth", "failed to authorize"}, "the registry refuses the node's credentials", "Give the pod or its service account an imagePullSecret that may read the image.", inAccess},
	{[]string{"no such host", "i/o timeout", "connection refused", "connection reset", "unreachable", "deadline exceeded", "handshake timeout", "client.timeout", "server misbehaving"}, "the node cannot reach the registry", "Check the registry's name, and DNS, proxy and firewall on the node.", inRegistry},
	{[]string{"not found", "notfound", "manifest unknown"}, "the registry has no such image or tag", "Correct the image's name or tag, or push it.", inPod},
}

func (c *startCase) imageFault(status kube.ContainerStatus) *report.Explanation {
	p, image := c.subject, "its image"
	if _, declared := inspect.ContainerAt(&p.Spec.PodSpec, status.Name); declared != nil {
		image = declared.Image
	}
	// While it backs off, only an event has the registry's answer.
	source, message := status.Waiting.Reason, status.Waiting.Message
	for _, e := range inspect.PodEvents(c.s, c.subject, "Failed", "InspectFailed") {
		if strings.Contains(e.Message, `"`+image+`"`) {
			source, message = status.Waiting.Reason+", event "+e.Reason, e.Message
		}
	}
	f := report.Because(report.CodeImagePull, "container %s cannot pull %s", status.Name, image).Quote(c.o, source, message)
	advice := "Check the image's name and tag, and the pod's imagePullSecrets."
	hint, known := hintFor(pullHints, status.Waiting.Reason+" "+strings.ReplaceAll(message, image, ""))
	if known {
		f.Message, advice = f.Message+": "+hint.cause, hint.advice
	}
	switch hint.fault {
	case inNode:
		f.Culprit = report.BlameNode(p.NodeName)
	case inRegistry:
		f.Culprit = report.Culprit{Kind: report.KindRegistry, Name: registryOf(image)}
	}
	if e := inspect.LastEvent(c.s, c.subject, "FailedToRetrieveImagePullSecret"); e != nil {
		f.Quote(c.o, "Event "+e.Reason, e.Message)
		advice = "Create the pull secret that the event names in namespace " + p.Namespace + "."
		if secrets := p.Spec.ImagePullSecrets; len(secrets) == 1 {
			f.Culprit = c.o.Blame(kube.Ref{Kind: "Secret", Namespace: p.Namespace, Name: secrets[0].Name})
		}
	} else if !known || hint.fault == inAccess {
		var names []string
		for _, secret := range p.Spec.ImagePullSecrets {
			names = append(names, secret.Name)
		}
		if len(names) == 0 {
			names = []string{"none"}
		}
		f.Evidence = append(f.Evidence, "The pod's imagePullSecrets: "+words.List(names, 4)+".")
	}
	return f.Advise(advice)
}

// registryOf returns the host in an image's name. Without one, runtimes pull from Docker Hub.
func registryOf(image string) string {
	if host, _, found := strings.Cut(image, "/"); found && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return host
	}
	return "docker.io"
}

func (c *startCase) slowPull(e *kube.Event) *report.Explanation {
	f := report.Because(report.CodeImagePull, "the kubelet began to pull an image %s ago, and has reported no error", words.Duration(c.s.Now.Sub(e.Last)))
	f.Confidence, f.WithAge = report.Inferred, []string{f.Message}
	return f.Quote(c.o, "Event Pulling", e.Message).Advise("Wait: the image may be large, and a kubelet pulls one image at a time by default.")
}

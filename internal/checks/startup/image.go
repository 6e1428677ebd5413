package startup

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// failedPull is a container that waits for its image, and the best record of why.
type failedPull struct {
	pod   *kube.Pod
	image string
	sign
	source, message string
	// event is the kubelet's latest about the image, or nil.
	event *kube.Event
}

func waitsForImage(status kube.ContainerStatus) bool {
	w := status.Waiting
	return w != nil && (strings.Contains(w.Reason, "Image") || w.Reason == "RegistryUnavailable" || w.Reason == "SignatureValidationFailed")
}

func imageOf(p *kube.Pod, container string) string {
	if declared := inspect.ContainerNamed(p.Spec, container); declared != nil {
		return declared.Image
	}
	return ""
}

func failedPullOf(s *kube.Snapshot, p *kube.Pod, status kube.ContainerStatus) failedPull {
	pull := failedPull{pod: p, image: imageOf(p, status.Name), source: status.Waiting.Reason, message: status.Waiting.Message}
	pull.sign = pullSign(pull.source, pull.message, pull.image)
	pull.event = inspect.NewestEvent(inspect.PodEvents(s, p, "Failed", "InspectFailed"), func(e *kube.Event) bool {
		return strings.Contains(e.Message, `"`+pull.image+`"`)
	})
	// While an older kubelet backs off, only an event has the registry's answer.
	if e := pull.event; e != nil && !pull.known() {
		pull.source, pull.message, pull.sign = pull.source+", event "+e.Reason, e.Message, pullSign("", e.Message, pull.image)
	}
	return pull
}

var onlyBackOff = regexp.MustCompile(`^(?:Back-off pulling image \S+)?$`)

// answered reports whether anything is left of what the registry or the runtime said.
func (pull failedPull) answered() bool { return pull.known() || !onlyBackOff.MatchString(pull.message) }

func (c *startCase) imageFault(status kube.ContainerStatus) *report.Explanation {
	pull := failedPullOf(c.s, c.subject, status)
	f := report.Because(report.CodeImagePull, "%s cannot pull %s", c.title(status.Name), cmp.Or(pull.image, "its image")).Quote(c.o, pull.source, pull.message)
	others := c.otherFailedPulls(registryOf(pull.image))
	if i := slices.IndexFunc(others, pull.explainedBy); i >= 0 && !pull.answered() {
		pull.sign, f.Confidence = others[i].sign, report.Inferred
		f.Note("The answer to this pod is no longer recorded. The cause is that of %s.", c.o.Name(others[i].pod.Ref()))
	}
	switch {
	case pull.detail == detailInvalidImageName:
		pull.sign = cmp.Or(recognise(nameSigns, pull.image), pull.sign)
	case pull.detail == detailImagePlatform:
		c.weighPlatform(f, &pull)
	case pull.fault == inAccess, !pull.answered():
		c.weighCredentials(f, &pull)
	case pull.fault == inRegistry, pull.fault == onTheWay:
		c.weighRegistry(f, &pull, others)
	case pull.fault == inNode:
		f.Culprit = report.BlameNode(c.subject.NodeName)
	}
	switch {
	case pull.known():
		f.Message, f.Detail = f.Message+": "+pull.cause, pull.detail
		return f.Advise(pull.advice)
	case pull.answered():
		f.Message += ": " + lastWords(pull.message)
		return f.Advise("Pull the image on " + c.subject.NodeName + " with crictl, and read the runtime's log there.")
	}
	return f.Advise("The registry's answer is no longer recorded. Ask again after the kubelet's next attempt, which comes within 5 minutes.")
}

// explainedBy reports whether the cause of another pull from the same registry would be this one's too.
func (pull failedPull) explainedBy(other failedPull) bool {
	replicas := pull.pod.Namespace == other.pod.Namespace && pull.pod.Spec == other.pod.Spec && pull.image == other.image
	sameNode := pull.pod.NodeName == other.pod.NodeName
	switch {
	case !other.known():
		return false
	case other.fault == inNode, other.detail == detailImagePlatform:
		return replicas && sameNode
	}
	return replicas || other.fault == inRegistry || other.fault == onTheWay && sameNode
}

var unreadSecrets = regexp.MustCompile(`image pull secrets \(([^)]+)\)`)

// weighCredentials tells credentials that are absent from those that are refused.
func (c *startCase) weighCredentials(f *report.Explanation, pull *failedPull) {
	p := c.subject
	if e := inspect.LastEvent(c.s, p, "FailedToRetrieveImagePullSecret"); e != nil {
		missing := pullSecrets(p)
		if m := unreadSecrets.FindStringSubmatch(e.Message); m != nil {
			missing = strings.Split(m[1], ", ")
		}
		if len(missing) > 0 {
			// The kubelet tries without it, so only a refusal shows that it is needed.
			if !pull.known() {
				f.Confidence = report.Inferred
			}
			f.Quote(c.o, "Event "+e.Reason, e.Message)
			f.Culprit = c.o.Blame(kube.Ref{Kind: "Secret", Namespace: p.Namespace, Name: missing[0]})
			f.Fault = "pull secret " + missing[0] + " is missing"
			pull.sign = sign{detail: detailMissingPullSecret, cause: "its pull secret " + words.List(missing, 3) + " is missing in namespace " + p.Namespace,
				advice: "Create the pull secret " + words.List(missing, 3) + " in namespace " + p.Namespace + "; the kubelet retries by itself."}
			return
		}
	}
	own := pullSecrets(p)
	f.Note("The pod's imagePullSecrets: %s.", cmp.Or(words.List(own, 4), "none"))
	if len(own) == 0 && pull.detail == detailWrongCredentials {
		pull.sign = noCredentials
	}
	if pull.fault != inAccess {
		return
	}
	var example *kube.Pod
	for other := range c.s.PodsIn(p.Namespace) {
		theirs := pullSecrets(other)
		if other.Ready() && len(theirs) > 0 && !slices.Equal(theirs, own) && slices.Contains(registriesOf(other.Spec), registryOf(pull.image)) && (example == nil || other.Name < example.Name) {
			example = other
		}
	}
	if example != nil {
		f.Note("%s runs an image of that registry, with the imagePullSecrets %s.", c.s.TopOwner(example), words.List(pullSecrets(example), 4))
	}
}

func pullSecrets(p *kube.Pod) (names []string) {
	for _, secret := range p.Spec.ImagePullSecrets {
		names = append(names, secret.Name)
	}
	return names
}

func (c *startCase) slowPull(e *kube.Event) *report.Explanation {
	f := report.Because(report.CodeImagePull, "the kubelet began to pull an image %s ago, and has reported no error", words.Duration(c.s.Now.Sub(e.Last)))
	f.Detail, f.Confidence, f.WithAge = detailSlowPull, report.Inferred, []string{f.Message}
	return f.Quote(c.o, "Event Pulling", e.Message).Advise("Wait: the image may be large, and a kubelet pulls one image at a time by default.")
}

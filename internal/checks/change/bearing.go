package change

import (
	"cmp"
	"slices"
	"strings"

	"k8sdiag/internal/checks/fleet"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/logged"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// cause is what a report has found wrong with pods.
type cause struct {
	code    report.Code
	detail  report.Detail
	culprit report.Culprit
}

// class groups the causes that the same changes can bring about.
type class int

const (
	unknownClass class = iota
	roomClass
	placeClass
	volumeClass
	imageClass
	sandboxClass
	memoryClass
	probeClass
	programClass
	// outsideClass has the causes that no template brings about.
	outsideClass
)

func (c cause) class() class {
	switch c.code {
	case report.CodeResources, report.CodePodLimit, report.CodeQuota:
		return roomClass
	case report.CodeTaint, report.CodeCordoned, report.CodeNodeSelector, report.CodeNodeName, report.CodeHostPort, report.CodeTopologySpread,
		report.CodePodAffinity, report.CodePodAntiAffinity, report.CodeResourceClaim, report.CodeSchedulingGate, report.CodeSchedulerName:
		return placeClass
	case report.CodeVolume, report.CodeMount:
		return volumeClass
	case report.CodeImagePull:
		return imageClass
	case report.CodeSandbox:
		return sandboxClass
	case report.CodeOOMKilled:
		return memoryClass
	case report.CodeSlowStart, report.CodeProbeTimeout, report.CodeProbeFailing:
		return probeClass
	case report.CodeCrash, report.CodeInitContainer, report.CodeContainerConfig:
		return programClass
	case report.CodeOutage, report.CodeFlapping, report.CodePressure, report.CodeNodePressure, report.CodeNoNodes, report.CodeFits:
		return outsideClass
	}
	return unknownClass
}

// ofPods reports a cause that lies with pods, or that leaves open what is wrong with them.
func (c cause) ofPods() bool {
	return c.class() != unknownClass ||
		slices.Contains([]report.Code{"", report.CodeUnknown, report.CodeRolloutStuck, report.CodeRolloutPaused, report.CodeDaemonSetGap}, c.code)
}

// causeOf looks past a controller's finding to that of its pods.
func causeOf(r *report.Report) cause {
	lead := r.Cause()
	if i := slices.IndexFunc(r.Findings, func(f report.Finding) bool { return cause{code: f.Code}.class() != unknownClass }); i >= 0 {
		lead = r.Findings[i]
	}
	if fleet.Shared(lead.Detail) || r.Facts.Behind.Kind == kube.KindNode {
		lead.Code = report.CodeOutage // whatever blocker it leads to
	}
	return cause{lead.Code, lead.Detail, r.Facts.Culprit}
}

var (
	placeFields = []string{
		"nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "nodeName", "schedulerName", "schedulingGates",
		"priorityClassName", "runtimeClassName", "resourceClaims",
	}
	probeFields   = []string{"startupProbe", "livenessProbe", "readinessProbe"}
	settingFields = []string{"env", "envFrom", "command"}
	// referenceFields name other objects.
	referenceFields = []string{"env", "envFrom", "volumes", "volumeMounts", "imagePullSecrets", "serviceAccountName", "containers"}
	// idleFields matter only while a pod ends.
	idleFields = []string{"terminationGracePeriodSeconds", "terminationMessagePath", "terminationMessagePolicy"}
)

// bears reports whether a difference between two templates could bring the failure about.
func (t *trouble) bears(f failure, d report.ChangedField) bool {
	is := func(fields ...string) bool { return slices.Contains(fields, d.Field) }
	if f.refusal != "" {
		return bearsOnRefusal(f, d)
	}
	switch {
	case inspect.UnsetGate(f.pods[0]) != nil:
		// A controller that has not judged the pod at all has not judged its program.
		return is("readinessGates", "labels", "ports")
	case f.cause.detail == logged.DetailServiceLink:
		return is("enableServiceLinks", "env")
	}
	if possible, decided := t.bearsDespiteCulprit(f, d); decided {
		return possible
	}
	own := concerns(f.pods[0], d.Container)
	switch f.cause.class() {
	case roomClass:
		return grows(d) || is(placeFields...)
	case placeClass:
		return is(placeFields...) || f.cause.code == report.CodeHostPort && is("ports", "hostNetwork", "containers") || f.cause.code == report.CodeTaint && grows(d) ||
			is("labels") && slices.Contains([]report.Code{report.CodePodAffinity, report.CodePodAntiAffinity, report.CodeTopologySpread}, f.cause.code)
	case volumeClass:
		return is("volumes", "volumeMounts", "securityContext") || f.pods[0].NodeName == "" && is(placeFields...)
	case imageClass:
		return is("imagePullSecrets", "serviceAccountName") || is("image", "imagePullPolicy", "containers") && lacksImage(f.pods[0], cmp.Or(d.Container, d.Key))
	case sandboxClass:
		return is("resources", "securityContext", "runtimeClassName", "hostNetwork", "hostUsers", "ports", "annotations")
	case memoryClass:
		return own && (is("image", "containers") || is(settingFields...) || is("resources") && strings.HasSuffix(d.Key, ".memory"))
	case probeClass, programClass:
		if is(probeFields...) {
			// A kill by a probe looks like a crash once its events are gone.
			return own && (f.cause.class() == probeClass || f.cause.code == report.CodeCrash && !is("readinessProbe"))
		}
		return !is(placeFields...) && !is(idleFields...) && !is("labels", "imagePullPolicy", "imagePullSecrets")
	}
	return false
}

// bearsDespiteCulprit decides where the fault is known to lie outside the workload: a release can only have begun to depend on it.
func (t *trouble) bearsDespiteCulprit(f failure, d report.ChangedField) (possible, decided bool) {
	culprit := f.cause.culprit
	if f.pods[0].NodeName == "" {
		return false, false
	}
	switch culprit.Kind {
	case kube.KindNode, report.KindNodeGroup, kube.KindDaemonSet, "CSIDriver":
		return d.Field == "runtimeClassName" || d.Field == "volumes" && f.cause.class() == volumeClass, true
	case report.KindRegistry:
		return d.Field == "imagePullSecrets" || d.Field == "containers" && registryOf(d.To) == culprit.Name ||
			d.Field == "image" && registryOf(d.From) != registryOf(d.To), true
	case kube.KindService:
		// A new program may ask for a Service that never was.
		unknown := t.s.Service(culprit.Namespace, culprit.Name) == nil && len(t.s.Alterations(kube.Ref(culprit))) == 0
		return slices.Contains(settingFields, d.Field) && !t.lacksPods(kube.Ref(culprit)) || d.Field == "image" && unknown, true
	case "Secret", "ConfigMap", "ServiceAccount", kube.KindClaim:
		return slices.Contains(referenceFields, d.Field) || f.cause.code == report.CodeCrash && slices.Contains([]string{"image", "command", "annotations", "securityContext"}, d.Field), true
	}
	return false, false
}

func bearsOnRefusal(f failure, d report.ChangedField) bool {
	switch {
	case strings.Contains(f.refusal, "failed calling webhook"):
		return false
	case strings.Contains(f.refusal, "exceeded quota"):
		return grows(d) || d.Field == "priorityClassName"
	case strings.Contains(f.refusal, "quota"):
		return slices.Contains([]string{"resources", "containers", "priorityClassName"}, d.Field)
	case d.Field == "image":
		return inspect.MentionsAny(strings.ToLower(f.refusal), "image", "registry", "tag", strings.ToLower(d.To))
	case slices.Contains(settingFields, d.Field) || slices.Contains(probeFields, d.Field):
		return inspect.MentionsAny(strings.ToLower(f.refusal), strings.ToLower(d.Field), "probe")
	}
	return true
}

// concerns reports whether a container is one that fails. The empty name stands for the whole pod.
func concerns(p *kube.Pod, container string) bool {
	return !slices.ContainsFunc(p.Containers, func(c kube.ContainerStatus) bool {
		return c.Name == container && c.Ready && c.Restarts == 0 && !p.Ready()
	})
}

func lacksImage(p *kube.Pod, container string) bool {
	return slices.ContainsFunc(slices.Concat(p.InitContainers, p.Containers), func(c kube.ContainerStatus) bool {
		return c.Name == container && c.Waiting != nil && c.Waiting.Reason != "PodInitializing"
	})
}

// grows reports a difference that may make a pod take more room.
func grows(d report.ChangedField) bool {
	if d.Field != "resources" {
		return d.Field == "containers" && d.How == report.Added
	}
	from, err1 := model.ParseQuantity(d.From)
	to, err2 := model.ParseQuantity(d.To)
	return err1 != nil || err2 != nil || to.Cmp(from) > 0
}

func registryOf(image string) string {
	if host, _, found := strings.Cut(image, "/"); found && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return host
	}
	return "docker.io"
}

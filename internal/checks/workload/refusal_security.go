package workload

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const enforceLabel = "pod-security.kubernetes.io/enforce"

var (
	securityViolation = regexp.MustCompile(`violates PodSecurity "(\w+):[^"]*": (.*)`)
	violationDetails  = regexp.MustCompile(` \([^()]*\)`)
	violators         = regexp.MustCompile(`containers? ((?:"[^"]+"(?:, )?)+)`)
	addedCapabilities = regexp.MustCompile(`must not include ((?:"\w+"(?:, )?)+) in securityContext.capabilities.add`)
	baselineAdds      = strings.Fields("AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT")
	securityLevels    = []string{"privileged", "baseline", "restricted"}
)

// hardenings are the demands of the level restricted that a template meets by saying so, keyed by the API server's names for them.
var hardenings = map[string]struct {
	field string
	set   func(*corev1.SecurityContext)
}{
	"allowPrivilegeEscalation != false": {"allowPrivilegeEscalation", func(s *corev1.SecurityContext) { s.AllowPrivilegeEscalation = new(false) }},
	"unrestricted capabilities": {"capabilities", func(s *corev1.SecurityContext) {
		s.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
	}},
	"runAsNonRoot != true": {"runAsNonRoot", func(s *corev1.SecurityContext) { s.RunAsNonRoot = new(true) }},
	"seccompProfile": {"seccompProfile", func(s *corev1.SecurityContext) {
		s.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}},
}

func (c *workloadCase) namePodSecurity(e *report.Explanation, reason string) bool {
	m := securityViolation.FindStringSubmatch(reason)
	if m == nil {
		return false
	}
	level, namespace := m[1], c.s.Namespace(c.ref.Namespace)
	violations := strings.Split(violationDetails.ReplaceAllString(m[2], ""), ", ")
	var fields []string
	for _, violation := range violations {
		if known, ok := hardenings[violation]; ok {
			violation = known.field
		}
		fields = append(fields, violation)
	}
	setting := "the label " + enforceLabel + "=" + level + " of namespace " + c.ref.Namespace
	e.Detail = detailPodSecurity
	switch {
	case namespace == nil:
		setting = "Pod Security level " + level + ", from the label " + enforceLabel + " of namespace " + c.ref.Namespace + " or else the cluster's default,"
	case namespace.Labels[enforceLabel] == "":
		setting = "the cluster's default Pod Security level, " + level + ", as namespace " + c.ref.Namespace + " has no label " + enforceLabel + ","
	case slices.Contains(securityLevels[:max(slices.Index(securityLevels, level), 0)], namespace.Labels[enforceLabel]):
		e.Brief = "Pod Security level " + level + " refused its pods at the last try, and the label " + enforceLabel + " is now " + namespace.Labels[enforceLabel]
		e.Fixes = []report.Fix{report.Advice("Wait for the next try.").As(report.FixWait)}
		return true
	}
	e.Brief = setting + " refuses its pods (" + words.List(fields, 5) + ")"
	e.Message = report.Sentence(e.Brief) + " " + e.Message
	e.Culprit, e.Fault = report.Culprit{Kind: kube.KindNamespace, Name: c.ref.Namespace}, setting+" refuses them"
	e.Fixes = []report.Fix{c.harden(violations, fields), c.lowerSecurity(level, violations, quoted(addedCapabilities, m[2]))}
	injected := slices.DeleteFunc(quoted(violators, m[2]), func(name string) bool { return inspect.ContainerNamed(c.w.Template.Spec, name) != nil })
	if len(injected) > 0 {
		advice := "Change the settings of the webhook that injects " + words.List(injected, 3) + ", which is not in the template."
		if slices.Contains(injected, "istio-init") || slices.Contains(injected, "linkerd-init") {
			advice += " With the mesh's CNI plugin, pods need no such container."
		}
		e.Fixes[0] = report.Advice(advice).As(report.FixCorrect)
	}
	return true
}

// quoted lists the names in each match of a pattern for a list of quoted names.
func quoted(list *regexp.Regexp, message string) (names []string) {
	for _, m := range list.FindAllStringSubmatch(message, -1) {
		names = append(names, strings.FieldsFunc(m[1], func(r rune) bool { return strings.ContainsRune(`", `, r) })...)
	}
	return report.Distinct(names)
}

// harden has a command only if that meets every demand, and takes away nothing that the template asks for.
func (c *workloadCase) harden(violations, fields []string) report.Fix {
	fix := report.Advice("Make the template meet Pod Security's demands on: " + words.List(fields, len(fields)) + ".").As(report.FixCorrect)
	if c.w.Job != nil || c.w.CronJob != nil || c.w.Owner != nil {
		return fix
	}
	var ops []patch.Op
	spec := c.w.Template.Spec.DeepCopy()
	for path, container := range inspect.Containers(spec) {
		context := container.SecurityContext
		if context == nil {
			context = &corev1.SecurityContext{}
		}
		for _, violation := range violations {
			known, ok := hardenings[violation]
			if !ok || known.field == "capabilities" && context.Capabilities != nil && len(context.Capabilities.Add) > 0 {
				return fix
			}
			if known.field != "seccompProfile" || !confined(context, spec.SecurityContext) {
				known.set(context)
			}
		}
		ops = append(ops, patch.Add(path+"/securityContext", context)...)
	}
	if slices.Contains(fields, "runAsNonRoot") {
		fix.Description += " An image whose user is root, or a name, also needs runAsUser."
	}
	return patch.Template(c.w, fix.Description, ops, c.o)
}

// confined reports a container with a seccomp profile, which may be stricter than the runtime's.
func confined(own *corev1.SecurityContext, pod *corev1.PodSecurityContext) bool {
	profile := own.SeccompProfile
	if profile == nil && pod != nil {
		profile = pod.SeccompProfile
	}
	return profile != nil && profile.Type != corev1.SeccompProfileTypeUnconfined
}

// lowerSecurity offers the strictest level that would admit the pods.
func (c *workloadCase) lowerSecurity(level string, violations, capabilities []string) report.Fix {
	lower := "baseline"
	if level == lower || slices.ContainsFunc(capabilities, func(added string) bool { return !slices.Contains(baselineAdds, added) }) || slices.ContainsFunc(violations, func(violation string) bool {
		_, restricted := hardenings[violation]
		return !restricted && violation != "runAsUser=0" && violation != "restricted volume types"
	}) || slices.Contains(violations, "restricted volume types") && slices.ContainsFunc(c.w.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }) {
		lower = "privileged"
	}
	return patch.On(c.s, kube.Ref{Kind: kube.KindNamespace, Name: c.ref.Namespace}, c.o).Label("If the pods cannot do without, lower the namespace's level to "+lower+".", enforceLabel, lower).
		GivingUp("Every pod in namespace " + c.ref.Namespace + " may then do what the level " + level + " forbids.")
}

package workload

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// The finer kinds of a refusal.
const (
	detailPodSecurity report.Detail = "pod-security"
	detailPolicy      report.Detail = "admission-policy"
)

// KindPolicy is the kind of a culprit that is a policy or constraint of admission, whichever engine enforces it.
const KindPolicy kube.Kind = "Policy"

var (
	validatingPolicy = regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)'(?: with binding '([^']+)')? denied request: (.*)`)
	gatekeeperDenial = regexp.MustCompile(`admission webhook "[^"]*gatekeeper[^"]*" denied the request: (\[.*)`)
	constraintName   = regexp.MustCompile(`(?:^| )\[(?:denied by )?([a-z0-9][a-z0-9.-]*)\] `)
	kyvernoDenial    = regexp.MustCompile(`blocked due to the following policies:? ([\w.-]+): ([\w.-]+): (.*)`)
	wardenDenial     = regexp.MustCompile(`GKE Warden .*?\[denied by ([\w-]+)\]":\["([^"]*)`)
	sccViolation     = regexp.MustCompile(`provider ([\w-]+): \.?(?:spec\.)?([\w.\[\]]+): Invalid value: ([^:]*):`)
	limitRangeBound  = regexp.MustCompile(`(max|min)imum (\S+) usage per (\w+) is ([\w.]*\w)(?:, but (\w+ is [\w.]*\w)|\. (No \w+ is specified))`)
	limitRangeRatio  = regexp.MustCompile(`(\S+?) max limit to request ratio per (\w+) is ([\w.]*\w)`)
	aboveLimit       = regexp.MustCompile(`must be less than or equal to (\S+) limit(?: of ([\w.]*\w))?`)
)

// missingObjects are what a template may name, and admission looks up.
var missingObjects = []struct {
	pattern *regexp.Regexp
	kind    kube.Kind
	field   string
}{
	{regexp.MustCompile(`serviceaccount "([^"]+)" not found`), "ServiceAccount", "serviceAccountName"},
	{regexp.MustCompile(`no PriorityClass with name (\S+) was found`), "PriorityClass", "priorityClassName"},
	{regexp.MustCompile(`RuntimeClass "([^"]+)" not found`), "RuntimeClass", "runtimeClassName"},
}

// nameSetting gives e the very setting that refuses the pods, and the way past it. It reports whether the reason names one.
func (c *workloadCase) nameSetting(e *report.Explanation, reason string) bool {
	return c.namePodSecurity(e, reason) || c.namePolicy(e, reason) || c.nameLimitRange(e, reason) || c.nameMissingObject(e, reason)
}

func (c *workloadCase) namePolicy(e *report.Explanation, reason string) bool {
	var name, title, demand, exemption string
	if m := validatingPolicy.FindStringSubmatch(reason); m != nil {
		name, title, demand, exemption = m[1], "ValidatingAdmissionPolicy "+m[1], m[3], "in the matchResources of its binding"
		if m[2] != "" {
			title += " (binding " + m[2] + ")"
		}
	} else if m := kyvernoDenial.FindStringSubmatch(reason); m != nil {
		name, title, demand, exemption = m[1], "Kyverno policy "+m[1]+" (rule "+m[2]+")", m[3], "with a PolicyException"
	} else if m := wardenDenial.FindStringSubmatch(reason); m != nil {
		name, title, demand, exemption = m[1], "GKE Autopilot's constraint "+m[1], m[2], "with a workload allowlist, or run it on a Standard cluster"
	} else if m := gatekeeperDenial.FindStringSubmatch(reason); m != nil && constraintName.MatchString(m[1]) {
		var names []string
		for _, found := range constraintName.FindAllStringSubmatch(m[1], -1) {
			names = append(names, found[1])
		}
		names = report.Distinct(names)
		name, title, demand, exemption = names[0], "Gatekeeper constraint "+words.List(names, 3), m[1], "in the constraint's spec.match"
	} else {
		return false
	}
	e.Detail, e.Brief = detailPolicy, title+" denies its pods"
	e.Culprit, e.Fault = report.Culprit{Kind: KindPolicy, Name: name}, title+" denies them"
	e.Fixes = []report.Fix{
		report.Advice("Make the template meet the policy, which says: " + report.Excerpt(strings.Trim(demand, `'"`), 240) + ".").As(report.FixCorrect),
		report.Advice("Have the owner of " + title + " exempt this workload " + exemption + ".").GivingUp("The policy no longer protects against this workload."),
	}
	return true
}

// sccDemand ends a sentence with the first field that a usable constraint refuses.
func sccDemand(reason string) string {
	if m := sccViolation.FindStringSubmatch(reason); m != nil {
		return ": " + m[1] + " refuses " + m[2] + " " + m[3]
	}
	return ""
}

// nameLimitRange cannot give its name: LimitRanges are not read, and the API server's message has only the bounds.
func (c *workloadCase) nameLimitRange(e *report.Explanation, reason string) bool {
	var bounds []string
	for _, m := range limitRangeBound.FindAllStringSubmatch(reason, -1) {
		bounds = append(bounds, fmt.Sprintf("%s.%s %s per %s (%s)", m[1], m[2], m[4], m[3], cmp.Or(m[5], strings.ToLower(m[6]))))
	}
	for _, m := range limitRangeRatio.FindAllStringSubmatch(reason, -1) {
		bounds = append(bounds, fmt.Sprintf("maxLimitRequestRatio.%s %s per %s", strings.TrimPrefix(m[1], "["), m[3], m[2]))
	}
	// The API server accepts no template whose request is above its own limit, so that limit is a default.
	if m := aboveLimit.FindStringSubmatch(reason); m != nil {
		bounds = append(bounds, strings.TrimSpace("default."+m[1]+" "+m[2])+" (a limit below the container's request)")
	}
	if len(bounds) == 0 {
		return false
	}
	setting := words.List(report.Distinct(bounds), 3)
	e.Detail, e.Brief = report.DetailLimitRange, "a LimitRange of namespace "+c.ref.Namespace+" refuses its pods, with "+setting
	e.Fixes = []report.Fix{
		report.Advice("Give the containers requests and limits that agree with " + setting + ".").As(report.FixCorrect),
		report.Advice("Change that key of the LimitRange, which `" + c.o.Kubectl(c.ref.Namespace, "describe", "limitrange") + "` shows.").GivingUp("The bound changes for every pod of the namespace."),
	}
	return true
}

func (c *workloadCase) nameMissingObject(e *report.Explanation, reason string) bool {
	for _, object := range missingObjects {
		m := object.pattern.FindStringSubmatch(reason)
		if m == nil {
			continue
		}
		name := string(object.kind) + " " + m[1]
		e.Culprit = report.Culprit{Kind: object.kind, Name: m[1]}
		if object.kind == "ServiceAccount" {
			e.Culprit.Namespace = c.ref.Namespace
		}
		e.Detail, e.Brief, e.Fault = report.DetailMissingObject, "its pods are blocked by the lack of their "+name, name+" is missing"
		e.Fixes = []report.Fix{report.Advice("Create " + name + ", or correct " + object.field + ".").As(report.FixRestore)}
		return true
	}
	return false
}

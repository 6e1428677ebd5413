package logged

import (
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/logcause"
	"k8sdiag/internal/report"
)

var (
	linkValue = regexp.MustCompile(`\b(?:tcp|udp|sctp)://([\d.]+:\d+|\[[\da-f:]+\]:\d+)`)
	// misread tells a value that the program could not use from an address that it only mentions.
	misread = regexp.MustCompile(`(?i)invalid|not a valid|pars(?:e|ing)|integer|numeric|number|convert|\bcast\b|too many colons|must be`)
	// parseFailures are the kinds as which such a failure may have been recognised.
	parseFailures = []logcause.Kind{"", logcause.Exception, logcause.Panic, logcause.BadConfig, logcause.BadArgument}
)

// linkVariable is the variable in which the kubelet gives each pod of the namespace a Service's address.
func linkVariable(service *corev1.Service) string {
	return strings.ToUpper(strings.ReplaceAll(service.Name, "-", "_")) + "_PORT"
}

// preferServiceLink looks for a program that took a Service's variable for a setting of its own. Only the cluster can tell that.
func (r *reading) preferServiceLink(lines []string) {
	if links := r.Pod.Spec.EnableServiceLinks; links != nil && !*links || !slices.Contains(parseFailures, r.cause.Kind) {
		return
	}
	for _, line := range slices.Backward(lines) {
		m := linkValue.FindStringSubmatch(line)
		if m == nil || !misread.MatchString(line) {
			continue
		}
		for _, service := range r.s.Services(r.Pod.Namespace) {
			if ports := service.Spec.Ports; len(ports) > 0 && m[1] == net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(ports[0].Port))) && !slices.Contains(r.variables(), linkVariable(service)) {
				r.link, r.cause = service, logcause.Cause{Kind: logcause.ServiceLink, Sure: r.cause.Sure || line == lines[len(lines)-1], Line: logcause.Mask(line)}
				return
			}
		}
	}
}

func (r *reading) serviceLink() *report.Explanation {
	if r.link == nil {
		return nil
	}
	name := linkVariable(r.link)
	e := r.finds("cannot parse %s, which Kubernetes sets to the address of Service %s", name, r.link.Name)
	e.Say("Each pod that starts after a Service exists gets such a variable, as a URL, and the program takes it for a setting of its own.")
	e.Fixes = patch.Fix(r.s, r.Pod, patch.Edit{
		Verb: "set", What: "enableServiceLinks to false", Kind: report.FixCorrect,
		Caution: "The pod then gets no variables for the namespace's Services, and finds them by DNS.",
		Spec:    func(*corev1.PodSpec) []patch.Op { return patch.Add("/enableServiceLinks", false) },
	}, r.o)
	return e.Advise("Set " + name + " in the env of " + r.Title + ", which overrides the Service's.")
}

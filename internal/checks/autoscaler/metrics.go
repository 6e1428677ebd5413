package autoscaler

import (
	"regexp"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// The finer kinds of autoscaler-no-metrics.
const (
	DetailNoMetricsAPI   report.Detail = "no-metrics-api"
	DetailMissingRequest report.Detail = "missing-request"
	DetailCustomMetric   report.Detail = "custom-metric"
	DetailNoPodMetrics   report.Detail = "no-pod-metrics"
)

const (
	// restart is how long the server of a metrics API may be away.
	restart = 2 * time.Minute
	// warmUp is how long a ready pod may have no metrics. The controller ignores a new pod's CPU for as long.
	warmUp = 5 * time.Minute
)

var (
	metricFailures = []string{"FailedGetResourceMetric", "FailedGetContainerResourceMetric", "FailedGetPodsMetric", "FailedGetObjectMetric", "FailedGetExternalMetric"}
	// Older controllers do not name the container.
	missingRequest = regexp.MustCompile(`missing request for (\w+)(?: (?:in|on) container (\S+))?`)
	metricName     = regexp.MustCompile(`unable to get (?:metric ([^\s:]+)|external metric [^/]+/([^/]+)/)`)
)

func (a scaler) noMetrics() *fault {
	c, failed := a.failure(autoscalingv2.ScalingActive, metricFailures...)
	if !failed {
		return nil
	}
	api, custom := "metrics.k8s.io", !strings.HasSuffix(c.Reason, "ResourceMetric")
	if c.Reason == "FailedGetExternalMetric" {
		api = "external." + api
	} else if custom {
		api = "custom." + api
	}
	var f *fault
	// An adapter that lacks one metric says "could not find the metric".
	absent := inspect.MentionsAny(c.Message, "could not find the requested resource", "no custom metrics API", "no known available metric versions")
	switch m := missingRequest.FindStringSubmatch(c.Message); {
	case m != nil:
		f = a.withoutRequest(c, corev1.ResourceName(m[1]), m[2])
	case absent || strings.Contains(c.Message, "currently unable to handle the request"):
		f = a.withoutAPI(c, api, absent)
	default:
		f = a.withoutValues(c, custom)
	}
	if f != nil {
		f.Quote(a.o, c.Reason, cause(c.Message))
	}
	return f
}

func (a scaler) withoutRequest(c kube.Condition, resource corev1.ResourceName, container string) *fault {
	lacks := func(c corev1.Container) bool { _, has := c.Resources.Requests[resource]; return !has }
	pods := inspect.LivePods(inspect.PodsUnder(a.s, a.target))
	for _, p := range pods {
		if i := slices.IndexFunc(p.Spec.Containers, lacks); container == "" && i >= 0 {
			container = p.Spec.Containers[i].Name
		}
	}
	who := "a container"
	if container != "" {
		who = "container " + container
	}
	f := newFault(c.Since, DetailMissingRequest, report.Explain(CodeNoMetrics, report.Confirmed, who+" has no "+string(resource)+" request",
		"It cannot scale %s: its target is a share of the pods' %s requests, and %s has none.", a.targetName(), resource, who))
	if a.workload != nil && container != "" && inspect.ContainerNamed(a.workload.Template.Spec, container) == nil {
		f.Say("That container is not in the template, so admission adds it.")
		f.Advise("Have its injector give it a " + string(resource) + " request, or change the metric to a ContainerResource one for the main container.")
	} else {
		f.Advise("Give "+who+" a "+string(resource)+" request near its usual use, which this shows. Too small a request sends the autoscaler to its maximum.",
			a.o.Kubectl(a.ref.Namespace, "top", "pod", "--containers"))
	}
	return f
}

func (a scaler) withoutAPI(c kube.Condition, api string, absent bool) *fault {
	if a.s.Now.Sub(c.Since) < restart {
		return nil
	}
	state, install := "does not answer", "metrics-server"
	if absent {
		state = "is not installed"
	}
	if api != "metrics.k8s.io" {
		install = "a metrics adapter that serves it, such as prometheus-adapter"
	}
	apiService := "v1beta1." + api
	f := newFault(c.Since, DetailNoMetricsAPI, report.Explain(CodeNoMetrics, report.Confirmed, "the metrics API "+api+" "+state,
		"It cannot scale %s: the metrics API %s %s.", a.targetName(), api, state))
	f.Culprit, f.Fault = report.Culprit{Kind: inspect.KindAPIService, Name: apiService}, "the metrics API "+api+" "+state
	switch server := inspect.MetricsServer(a.s, apiService); {
	case absent && server.Name == "":
		f.Advise("Install " + install + ".")
	case absent:
		f.Advise("Register APIService " + apiService + " again: " + a.o.Name(server) + " seems to be its server.")
	case server.Name != "" && a.o.Sees(server.Namespace):
		f.Behind = server
		f.Advise("Get "+server.String()+" to answer again.", "k8sdiag explain "+report.ShellQuote(report.Target(server)))
		fallthrough
	default:
		f.Advise("See which Service is behind that API, and why the API server cannot use it.", a.o.Kubectl("", "describe", "apiservice", apiService))
	}
	return f
}

// withoutValues is for an API that answers. That it knows nothing of pods that are new or not ready is no fault of the autoscaler.
func (a scaler) withoutValues(c kube.Condition, custom bool) *fault {
	since := c.Since
	if pods := inspect.LivePods(inspect.PodsUnder(a.s, a.target)); a.workload != nil && a.s.Listed(kube.KindPod) && c.Reason != "FailedGetExternalMetric" {
		firstReady := a.s.Now
		for _, p := range pods {
			if ready := p.Conditions.Get("Ready").Since; p.Ready() && ready.Before(firstReady) {
				firstReady = ready
			}
		}
		since = inspect.Later(since, firstReady)
	}
	if a.s.Now.Sub(since) < warmUp {
		return nil
	}
	if !custom {
		f := newFault(since, DetailNoPodMetrics, report.Explain(CodeNoMetrics, report.Confirmed, "the metrics API gives nothing for its pods",
			"It cannot scale %s: the metrics API gives no figures for its pods.", a.targetName()))
		f.Advise("See which nodes have no figures, and read in the log of metrics-server why it cannot scrape their kubelets.", a.o.Kubectl("", "top", "node"))
		return f
	}
	metric := "its custom metric"
	if m := metricName.FindStringSubmatch(c.Message); m != nil {
		metric = "metric " + m[1] + m[2]
	}
	f := newFault(since, DetailCustomMetric, report.Explain(CodeNoMetrics, report.Confirmed, "the metrics adapter has no value for "+metric,
		"It cannot scale %s: the metrics adapter gives no value for %s.", a.targetName(), metric))
	f.Advise("Check the metric's name and selector against the adapter's rules, and that its source still has the series.")
	return f
}

package question

import (
	"slices"
	"time"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/checks/containers"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/checks/startup"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// benefitOfDoubt is how long a pod may be taken for slow, although its probe or its log suggests a fault.
const benefitOfDoubt = time.Minute

// plainlyFailed tells what has failed from what is taking its time. A scan lists the first without its rule's wait.
func plainlyFailed(s *kube.Snapshot, p detect.Problem) bool {
	signal, pod := p.Signal, s.Pod(p.Signal.Namespace, p.Signal.Name)
	switch {
	case signal.Kind != rules.PodPending && signal.Kind != rules.PodUnready || pod == nil:
		return p.Evident
	case signal.Pod.HelpOnWay, signal.Detail == string(scheduling.DetailBinding):
		return false
	case p.Evident, signal.Culprit != "", slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), failedAgain):
		return true
	case signal.Kind == rules.PodPending:
		return startup.KeepsFailing(s, pod)
	}
	switch report.Code(signal.Cause) {
	case report.CodeOOMKilled, report.CodeSlowStart, report.CodeImagePull, report.CodeContainerConfig:
		return true
	case report.CodeProbeFailing, report.CodeProbeTimeout:
		detail := report.Detail(signal.Detail)
		// A readiness gate waits for a load balancer, which may take minutes.
		explained := detail != "" && detail != containers.DetailReadinessGate
		return containers.Misaimed(detail) && signal.Confidence == string(report.Confirmed) || explained && signal.Age >= benefitOfDoubt || lostReadiness(pod)
	}
	return false
}

// failedAgain reports a container whose second try has just failed too.
func failedAgain(c kube.ContainerStatus) bool {
	return c.Restarts > 0 && c.Terminated != nil && c.Terminated.ExitCode != 0
}

// lostReadiness reports a pod that has been ready since its containers last started.
func lostReadiness(pod *kube.Pod) bool {
	since := pod.Conditions.Get("Ready").Since
	return len(pod.Containers) > 0 && !slices.ContainsFunc(pod.Containers, func(c kube.ContainerStatus) bool {
		return c.RunningSince.IsZero() || since.Sub(c.RunningSince) <= inspect.EventLag
	})
}

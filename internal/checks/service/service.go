// Package service says why traffic does not reach an app: a fault of a Service or an Ingress,
// a workload at zero replicas, or an address in a workload's env that leads nowhere.
package service

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// The codes of this package's findings.
const (
	CodeSelector       report.Code = "service-selector"
	CodePort           report.Code = "service-port"
	CodeNoEndpoints    report.Code = "no-endpoints"
	CodeScaledToZero   report.Code = "scaled-to-zero"
	CodeIngressBackend report.Code = "ingress-backend"
	CodeIngressClass   report.Code = "ingress-class"
	CodeWrongAddress   report.Code = "wrong-address"
	CodeDNSPolicy      report.Code = "dns-policy"
)

// harm says how far a verdict goes.
type harm int

const (
	// doubt is mentioned, and never leads an answer.
	doubt harm = iota
	// latent answers a question, and is no signal: nothing shows that anybody suffers, or the pods' own signal tells.
	latent
	// hurts is a signal.
	hurts
	// cutsOff is a signal about something that is known to be called.
	cutsOff
)

// verdict is one thing that is wrong.
type verdict struct {
	report.Explanation
	harm harm
	// workload is the one that does not get its traffic, if that is known.
	workload kube.Ref
}

func newVerdict(h harm, code report.Code, confidence report.Confidence, brief string) *verdict {
	return &verdict{harm: h, Explanation: report.Explain(code, confidence, brief, "%s", report.Sentence(brief))}
}

// report does not repeat a message that is no more than the end of the summary.
func (v *verdict) report(s *kube.Snapshot, about kube.Ref, state string) report.Report {
	r := v.Report(s, about, about.String()+state)
	if v.Message == report.Sentence(v.Brief) {
		r.Findings[0].Message = v.Brief
		report.Summarize(&r, about.String()+state, "", "")
	}
	return r
}

func healthy(brief string) *verdict {
	return newVerdict(latent, report.CodeHealthy, report.Confirmed, brief)
}

// worst leads with the most harmful of the verdicts, or with fine if they are all doubts. The next ones become lesser findings.
func worst(verdicts []*verdict, fine *verdict) *verdict {
	verdicts = slices.DeleteFunc(verdicts, func(v *verdict) bool { return v == nil })
	slices.SortStableFunc(verdicts, func(a, b *verdict) int { return int(b.harm - a.harm) })
	lead := fine
	if len(verdicts) > 0 && verdicts[0].harm > doubt {
		lead, verdicts = verdicts[0], verdicts[1:]
	}
	for _, v := range verdicts[:min(len(verdicts), 3)] {
		if v.harm > doubt {
			lead.Also = append(lead.Also, v.Finding)
		} else {
			lead.Note("%s", v.Brief)
		}
	}
	return lead
}

// Service says whether a Service leads to pods that can answer.
func Service(_ context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	service, v := s.Service(ref.Namespace, ref.Name), newSurvey(s, o)
	if service == nil {
		return unread(s, ref)
	}
	found, state := v.judge(service), " does not reach its pods"
	switch found.Code {
	case report.CodeHealthy, report.CodeUnknown:
		state = ""
	case CodeSelector, CodeNoEndpoints, CodeScaledToZero:
		state = " has no endpoints"
	}
	r := found.report(s, ref, state)
	report.AdmitGaps(&r, s, kube.KindService, kube.KindPod)
	return r
}

// OwnFault explains to a caller that has failed why a Service with that port takes no traffic, or returns nil.
// The port may be 0. What its pods suffer from is no fault of the Service.
func OwnFault(s *kube.Snapshot, service *corev1.Service, port int32, o report.Options) *report.Explanation {
	v := newSurvey(s, o)
	if pods := v.backends(service); len(pods) > 0 {
		for i, p := range service.Spec.Ports {
			if p.Port != port && (port != 0 || len(service.Spec.Ports) > 1) {
				continue
			}
			if found := v.judgePort(service, i, pods); found != nil {
				return &found.Explanation
			}
		}
	} else if found := v.judge(service); found.Code == CodeScaledToZero || found.Code == CodeSelector && found.workload != (kube.Ref{}) {
		return &found.Explanation
	}
	return nil
}

func unread(s *kube.Snapshot, ref kube.Ref) report.Report {
	e := newVerdict(latent, report.CodeUnknown, report.Unknown, "it is not among the objects that were read")
	r := e.report(s, ref, "")
	report.AdmitGaps(&r, s, ref.Kind)
	return r
}

func (v *survey) judge(service *corev1.Service) *verdict {
	switch {
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return unfollowed("it is another name for a host", "the host that Service "+service.Name+" stands for")
	case len(service.Spec.Selector) == 0:
		return unfollowed("it has no selector, so something else sets its endpoints", "the endpoints of Service "+service.Name)
	}
	pods := v.backends(service)
	if len(pods) == 0 {
		if !Knows(v.s, kube.KindPod, service.Namespace) && (v.s.Live || len(v.templatesOf(service)) == 0) {
			return newVerdict(latent, report.CodeUnknown, report.Unknown, "its pods were not read")
		}
		return v.judgeEmpty(service)
	}
	var verdicts []*verdict
	for i := range service.Spec.Ports {
		verdicts = append(verdicts, v.judgePort(service, i, pods))
	}
	ready := 0
	for _, p := range pods {
		ready += inspect.OneIf(p.Ready())
	}
	if ready == 0 && !service.Spec.PublishNotReadyAddresses {
		owner := v.s.TopOwner(pods[0])
		verdicts = append(verdicts, v.waitsFor(owner, fmt.Sprintf("it selects %s of %s %s, and none is ready", words.Count(len(pods), "pod"), owner.Kind, owner.Name)))
	}
	return worst(verdicts, healthy(fmt.Sprintf("it leads to %s", words.Count(ready, "ready pod"))))
}

func unfollowed(brief, what string) *verdict {
	found := healthy(brief)
	found.Confidence = report.Inferred
	found.Admit(report.Gap{Source: report.SourceTraffic, Reason: report.Unread}, what)
	return found
}

// waitsFor explains a Service whose trouble is that of the workload behind it.
func (v *survey) waitsFor(owner kube.Ref, brief string) *verdict {
	found := newVerdict(latent, CodeNoEndpoints, report.Confirmed, brief)
	found.workload, found.Behind = owner, owner
	found.Advise(fmt.Sprintf("Mend %s, which is behind the Service.", owner), v.o.Kubectl(owner.Namespace, "describe", report.KubectlTarget(owner)))
	return found
}

// judgeEmpty explains a Service that selects no pod.
func (v *survey) judgeEmpty(service *corev1.Service) *verdict {
	templates := v.templatesOf(service)
	if len(templates) == 0 {
		return v.judgeSelector(service)
	}
	for _, w := range templates {
		switch top := topOf(w); {
		case w.Job != nil || w.CronJob != nil:
		case !atZero(w) && !Knows(v.s, kube.KindPod, w.Namespace):
			return newVerdict(latent, report.CodeUnknown, report.Unknown, "its pods were not read")
		case !atZero(w):
			return v.waitsFor(top, fmt.Sprintf("%s %s, which it selects, has no pod", top.Kind, top.Name))
		}
	}
	if i := slices.IndexFunc(templates, atZero); i >= 0 {
		return v.judgeZero(service, templates[i])
	}
	return healthy(fmt.Sprintf("it selects the pods of %s %s, which runs none now", templates[0].Kind, templates[0].Name))
}

package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// The details of CodeWrongAddress and CodeIngressBackend.
const (
	DetailNoService report.Detail = "no-such-service"
	DetailNoPort    report.Detail = "no-such-port"
)

// client is a workload or a bare pod, with the spec whose addresses are judged.
type client struct {
	owner kube.Ref
	spec  *kube.PodSpec
}

// clientOf takes a workload's template, which is what a fix would change, or else the spec of one of its pods.
func clientOf(s *kube.Snapshot, ref kube.Ref) (client, bool) {
	if w := s.Workload(ref); w != nil && w.Template.Spec != nil {
		return client{ref, w.Template.Spec}, true
	}
	if pods := podsOf(s, ref); len(pods) > 0 {
		return client{ref, pods[0].Spec}, true
	}
	return client{}, false
}

// Addresses says whether the addresses in the literal env of a workload or a pod lead to Services.
func Addresses(_ context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	found, state := healthy("nothing is wrong"), ""
	from, ok := clientOf(s, ref)
	if ok {
		found = worst(newSurvey(s, o).judgeClient(from), found)
	}
	if found.Code != report.CodeHealthy {
		state = " cannot reach a Service"
	}
	r := found.report(s, ref, state)
	if ok && slices.ContainsFunc(from.spec.Addresses, func(a kube.Address) bool { return a.Host != "" }) {
		report.AdmitGaps(&r, s, kube.KindService)
	}
	return r
}

// Mistake explains an evident mistake among the addresses of a pod's container, or returns nil.
func Mistake(s *kube.Snapshot, p *kube.Pod, container string, o report.Options) *report.Explanation {
	v, from := newSurvey(s, o), client{s.TopOwner(p), p.Spec}
	for _, a := range p.Spec.Addresses {
		if a.Container != container {
			continue
		}
		if found := v.judgeAddress(from, a); found != nil && found.harm >= hurts {
			return &found.Explanation
		}
	}
	return nil
}

func (v *survey) judgeClient(from client) (verdicts []*verdict) {
	for _, a := range from.spec.Addresses {
		found := v.judgeAddress(from, a)
		if found != nil && !slices.ContainsFunc(verdicts, func(had *verdict) bool { return had.Code == CodeDNSPolicy && found.Code == CodeDNSPolicy }) {
			verdicts = append(verdicts, found)
		}
	}
	return verdicts
}

func shown(a kube.Address) string {
	if a.Port == 0 {
		return a.Host
	}
	return fmt.Sprint(a.Host, ":", a.Port)
}

func (v *survey) judgeAddress(from client, a kube.Address) *verdict {
	to := Resolve(v.s, from.owner.Namespace, from.spec, a.Host)
	if to.Name == "" || !v.o.Sees(to.Namespace) {
		return nil
	}
	service := v.s.Service(to.Namespace, to.Name)
	switch {
	case service == nil:
		return v.noService(from, a, to.Ref)
	case !UsesClusterDNS(v.s, from.spec):
		return v.judgeDNS(from, a)
	case a.Port != 0 && len(service.Spec.Ports) > 0 && !hasPort(service, a.Port) &&
		service.Spec.ClusterIP != corev1.ClusterIPNone && service.Spec.Type != corev1.ServiceTypeExternalName:
		return v.noPort(from, a, service)
	}
	return nil
}

// knowsServices is stricter than Knows, since no failure bears it out: a dump may have the pods of all namespaces, and the Services of one.
func (v *survey) knowsServices(namespace string) bool {
	s := v.s
	return s.Listed(kube.KindService) && s.Fresh(kube.KindService) && s.ReadsNamespace(namespace) && (s.Live || len(v.servicesIn(namespace)) > 0)
}

func (v *survey) noService(from client, a kube.Address, ref kube.Ref) *verdict {
	own := v.s.Service(from.owner.Namespace, ref.Name)
	// A dump of the whole cluster would have pods of that namespace.
	noNamespace := own != nil && !v.s.Live && !hasPods(v.s, ref.Namespace) && hasPods(v.s, "kube-system")
	searches := from.spec.DNSConfig != nil && len(from.spec.DNSConfig.Searches) > 0 && !strings.Contains(a.Host, ".svc")
	if !v.knowsServices(ref.Namespace) && !noNamespace || searches || !UsesClusterDNS(v.s, from.spec) || a.Host == from.spec.Hostname {
		return nil
	}
	found := newVerdict(hurts, CodeWrongAddress, report.Confirmed, fmt.Sprintf("its variable %s names %s, and there is no Service %s in %s", a.Variable, shown(a), ref.Name, ref.Namespace))
	found.Detail, found.Culprit, found.Fault = DetailNoService, v.o.Blame(ref), ref.String()+" does not exist"
	switch m := v.missOf(missKey{ref, a.Port, a.Variable}); {
	case m.orphan != nil && topOf(m.orphan) != from.owner:
		v.explainOrphan(&found.Explanation, ref, a.Port, m.orphan)
	// Beside the address of db, that of db-replica is meant to be another.
	case m.near != nil && !v.names(from, m.near) && !v.leadsTo(m.near, from):
		found.Say("There is one named %s.", m.near.Name)
		v.adviseHost(&found.Explanation, from, a, ref.Name, m.near)
	case own != nil && !v.leadsTo(own, from) && (a.Port == 0 || hasPort(own, a.Port)):
		if found.Say("There is one in its own namespace."); !v.knowsServices(ref.Namespace) {
			found.Confidence = report.Inferred
		}
		a.Host = strings.Replace(a.Host, "."+ref.Namespace, "."+own.Namespace, 1)
		v.adviseHost(&found.Explanation, from, a, own.Name, own)
	default:
		found.harm = doubt
		found.Brief += "; it may be an optional part"
	}
	return found
}

func (v *survey) leadsTo(service *corev1.Service, c client) bool {
	return matches(service.Spec.Selector, v.labelsOf(c.owner))
}

func (v *survey) labelsOf(ref kube.Ref) map[string]string {
	if w := v.s.Workload(ref); w != nil {
		return w.Template.Labels
	}
	if pods := podsOf(v.s, ref); len(pods) > 0 {
		return pods[0].Labels
	}
	return nil
}

// names reports whether another of the client's addresses leads to the Service.
func (v *survey) names(from client, service *corev1.Service) bool {
	return slices.ContainsFunc(from.spec.Addresses, func(a kube.Address) bool {
		return Resolve(v.s, from.owner.Namespace, from.spec, a.Host).Ref == refOf(service)
	})
}

func portList(service *corev1.Service) string {
	var ports []string
	for _, p := range service.Spec.Ports {
		ports = append(ports, fmt.Sprint(p.Port))
	}
	return words.List(slices.Compact(ports), 4)
}

func (v *survey) noPort(from client, a kube.Address, service *corev1.Service) *verdict {
	variable := cmp.Or(a.PortVariable, a.Variable)
	found := newVerdict(hurts, CodeWrongAddress, report.Confirmed, fmt.Sprintf("its variable %s leads to %s, but Service %s has only port %s", variable, shown(a), service.Name, portList(service)))
	found.Detail, found.Culprit = DetailNoPort, v.o.Blame(refOf(service))
	found.Fault = fmt.Sprintf("%s has only port %s", refOf(service), portList(service))
	ports := service.Spec.Ports
	meant := slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return inspect.TargetPort(p).IntVal == a.Port })
	if meant >= 0 {
		found.Say("%d is its targetPort, which callers do not see.", a.Port)
	} else if len(ports) == 1 {
		meant = 0
	}
	works := slices.ContainsFunc(from.spec.Addresses, func(other kube.Address) bool { return other.Host == a.Host && hasPort(service, other.Port) })
	switch other := v.missOf(missKey{Named(service.Namespace, ""), a.Port, a.Variable}).near; {
	case other != nil && !v.names(from, other):
		found.Say("Service %s has that port, and the variable is named for it.", other.Name)
		found.Culprit, found.Fault = report.Culprit{}, ""
		v.adviseHost(&found.Explanation, from, a, service.Name, other)
	case works, v.leadsTo(service, from):
		// This port may be for a feature that is switched off, and a workload's own address may never be called.
		found.harm = doubt
	case meant < 0:
		found.Advise(fmt.Sprintf("Set %s to one of the Service's ports, or add port %d to the Service.", variable, a.Port))
	case a.PortVariable != "":
		v.adviseEnv(&found.Explanation, from, a, variable, fmt.Sprint(ports[meant].Port), fmt.Sprint("port ", ports[meant].Port))
	default:
		a.Port = ports[meant].Port
		v.adviseEnv(&found.Explanation, from, a, variable, shown(a), fmt.Sprint("port ", a.Port))
	}
	return found
}

func (v *survey) adviseHost(e *report.Explanation, from client, a kube.Address, wrong string, right *corev1.Service) {
	a.Host = strings.Replace(a.Host, wrong, right.Name, 1)
	if a.PortVariable != "" {
		a.Port = 0
	} else if ports := right.Spec.Ports; a.Port != 0 && len(ports) == 1 && right.Spec.ClusterIP != corev1.ClusterIPNone {
		a.Port = ports[0].Port
	}
	v.adviseEnv(e, from, a, a.Variable, shown(a), shown(a))
}

// adviseEnv gives a command only if the variable has nothing but the address: the rest of a value is not known.
func (v *survey) adviseEnv(e *report.Explanation, from client, a kube.Address, variable, value, what string) {
	description := fmt.Sprintf("Point %s at %s.", variable, what)
	w := v.s.Workload(from.owner)
	if !a.Whole || w == nil || w.Job != nil || !slices.ContainsFunc(w.Template.Spec.Addresses, func(has kube.Address) bool { return has.Container == a.Container && has.Variable == a.Variable }) ||
		!slices.ContainsFunc(w.Template.Spec.Containers, func(c corev1.Container) bool { return c.Name == a.Container }) {
		e.Advise(description)
		return
	}
	container, _ := patch.ContainerIn(w, a.Container)
	e.Offer(container.SetEnv(description, variable, value, v.o))
}

// StrayPort explains a variable such as MYSQL_PORT whose number no Service of that name has, or returns nil.
// Its host is not known, so this is for a container that has failed to connect.
func StrayPort(s *kube.Snapshot, p *kube.Pod, container string, o report.Options) *report.Explanation {
	v := newSurvey(s, o)
	for _, a := range p.Spec.Addresses {
		parts := strings.Split(strings.ToLower(a.Variable), "_")
		if a.Container != container || a.Host != "" || len(parts) < 2 || parts[len(parts)-1] != "port" || !v.knowsServices(p.Namespace) {
			continue
		}
		named := slices.DeleteFunc(slices.Clone(v.servicesIn(p.Namespace)), func(service *corev1.Service) bool {
			return !slices.Contains(strings.Split(service.Name, "-"), parts[len(parts)-2]) || len(service.Spec.Ports) == 0
		})
		if len(named) == 0 || slices.ContainsFunc(named, func(service *corev1.Service) bool {
			return hasPort(service, a.Port) || inspect.ServiceSelects(service, p) || portList(service) != portList(named[0])
		}) {
			continue
		}
		found := newVerdict(hurts, CodeWrongAddress, report.Inferred,
			fmt.Sprintf("its variable %s has the wrong port %d: the Services named for %s have only port %s", a.Variable, a.Port, parts[len(parts)-2], portList(named[0])))
		found.Detail = DetailNoPort
		port := named[0].Spec.Ports[0].Port
		v.adviseEnv(&found.Explanation, client{s.TopOwner(p), p.Spec}, a, a.Variable, fmt.Sprint(port), fmt.Sprint("port ", port))
		return &found.Explanation
	}
	return nil
}

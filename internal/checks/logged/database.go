package logged

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/logcause"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// databasePorts are those of MySQL, PostgreSQL, PgBouncer, Redis and MongoDB.
var databasePorts = []int32{3306, 5432, 6432, 6379, 27017}

// mostServerLogs bounds the logs that are read to find the server that is full.
const mostServerLogs = 9

func (r *reading) tooManyConnections() *report.Explanation {
	const advice = "Compare the server's limit, such as max_connections, with the pools of all its clients together. Raise the one, or shrink the others."
	if to := r.destinationOf(r.cause.Host).Ref; r.service(to) != nil && r.o.Sees(to.Namespace) {
		e := r.finds("is turned away by %s, which has too many connections", r.peerName())
		e.Culprit, e.Fault = r.o.Blame(to), to.String()+" has too many connections"
		return e.Advise(advice)
	}
	var server *kube.Pod
	var sign string
	if r.cause.Host == "" {
		server, sign = r.fullServer()
	}
	if server == nil {
		return r.finds("is turned away by %s, which has too many connections", cmp.Or(r.peerName(), "its database")).Advise(advice)
	}
	owner := r.s.TopOwner(server)
	e := r.finds("is turned away by its database, and %s %s has too many connections", owner.Kind, owner.Name)
	e.Say("Its log names no server, but %s of pod %s shows the same error.", sign, server.Name)
	if svc := r.serviceOf(server, owner); svc != nil {
		e.Culprit, e.Fault = r.o.Blame(service.Named(svc.Namespace, svc.Name)), owner.String()+" has too many connections"
	}
	return e.Advise(advice)
}

// serviceOf prefers the Service that is named for the pod's owner, which stays the same when another member leads.
func (r *reading) serviceOf(p *kube.Pod, owner kube.Ref) (found *corev1.Service) {
	for _, svc := range r.s.Services(p.Namespace) {
		if inspect.ServiceSelects(svc, p) && (found == nil || svc.Name == owner.Name) {
			found = svc
		}
	}
	return found
}

// fullServer finds a database pod of the namespace that itself says that it has too many connections, and where it does.
func (r *reading) fullServer() (_ *kube.Pod, sign string) {
	var servers []Container
	for p := range r.s.PodsIn(r.Pod.Namespace) {
		for _, status := range p.Containers {
			spec := inspect.ContainerNamed(p.Spec, status.Name)
			if spec != nil && !inspect.Leaving(p) && slices.ContainsFunc(databasePorts, func(port int32) bool { return declares(spec, port) }) {
				servers = append(servers, Container{Pod: p, Status: status})
			}
		}
	}
	for _, c := range servers {
		if slices.ContainsFunc(inspect.PodEvents(r.s, c.Pod, "Unhealthy"), func(e *kube.Event) bool {
			return r.s.Now.Sub(e.Last) < time.Hour && logcause.TurnsAway([]string{e.Message})
		}) {
			return c.Pod, "a failed probe"
		}
	}
	for _, c := range servers[:min(len(servers), mostServerLogs)] {
		if logcause.TurnsAway(r.s.Log(r.ctx, c.Pod, c.Status, false).Lines) {
			return c.Pod, "the log"
		}
	}
	return nil, ""
}

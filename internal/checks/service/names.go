package service

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// missKey is a name that no Service has, with the port and the variable that came with it, if any.
type missKey struct {
	kube.Ref
	port     int32
	variable string
}

// miss is the sign that such a name is a mistake. Without one it is zero: the name may be that of an optional part.
type miss struct {
	// near is the Service that was probably meant.
	near *corev1.Service
	// orphan is a workload of that name to which no Service leads.
	orphan *kube.Workload
}

func (v *survey) missOf(key missKey) miss {
	m, ok := v.misses[key]
	if !ok {
		if m.orphan = v.orphanNamed(key.Ref); m.orphan == nil {
			m.near = v.nearService(key)
		}
		v.misses[key] = m
	}
	return m
}

func (v *survey) orphanNamed(ref kube.Ref) *kube.Workload {
	for _, w := range v.workloadsIn(ref.Namespace) {
		if top := topOf(w); sameName(ref.Name, top.Name) && w.Job == nil && w.CronJob == nil && !atZero(w) &&
			!slices.ContainsFunc(v.servicesIn(ref.Namespace), func(s *corev1.Service) bool { return matches(s.Spec.Selector, w.Template.Labels) }) {
			return w
		}
	}
	return nil
}

var variableNoise = regexp.MustCompile(`(?:_(?:SERVICE|SVC|SERVER|GRPC|HTTP|BASE|ADDR|ADDRESS|HOST|HOSTNAME|URL|URI|ENDPOINT))+$`)

var separators = strings.NewReplacer("-", "", "_", "", ".", "")

func squash(name string) string {
	name = separators.Replace(strings.ToLower(name))
	return strings.TrimSuffix(strings.TrimSuffix(name, "service"), "svc")
}

// nearService finds the one Service that has the port, and whose name is most like the missing one.
func (v *survey) nearService(key missKey) (near *corev1.Service) {
	best, topic := 0, squash(variableNoise.ReplaceAllString(strings.ToUpper(key.variable), ""))
	for _, service := range v.servicesIn(key.Namespace) {
		name, likeness := service.Name, 0
		namedFor := func() bool {
			return topic != "" && name[0] == topic[0] && (squash(name) == topic || strings.HasPrefix(name, topic+"-"))
		}
		switch fits := hasPort(service, key.port); {
		case typo.Of(key.Name, name):
			likeness = 1000
		case !fits && extends(key.Name, name) && namedFor():
			likeness = 2
		case key.port != 0 && !fits:
		case sameName(key.Name, name):
			likeness = 900
		case fits && extends(key.Name, name):
			likeness = 500 + len(name)
		case fits && extends(name, key.Name):
			likeness = 200 - len(name)
		case fits && namedFor():
			likeness = 1
		}
		if likeness > best {
			near, best = service, likeness
		} else if likeness == best {
			near = nil
		}
	}
	return near
}

// extends reports a name that is another with something before or after it.
func extends(long, short string) bool {
	const distinctive = 4
	return strings.HasPrefix(long, short+"-") || strings.HasSuffix(long, "-"+short) || len(short) >= distinctive && strings.HasPrefix(long, short)
}

// Missing adds to e why a Service may be missing and what to do, for a client that has failed on it. The port may be 0.
func Missing(s *kube.Snapshot, p *kube.Pod, ref kube.Ref, port int32, o report.Options, e *report.Explanation) {
	v := newSurvey(s, o)
	from := client{owner: s.TopOwner(p), spec: p.Spec}
	key, setting := missKey{Ref: ref, port: port}, kube.Address{}
	for _, a := range p.Spec.Addresses {
		if Resolve(s, p.Namespace, p.Spec, a.Host).Ref == ref {
			key.port, key.variable, setting = a.Port, a.Variable, a
			e.Say("The name is in its variable %s.", a.Variable)
			break
		}
	}
	switch m := v.missOf(key); {
	case m.orphan != nil:
		v.explainOrphan(e, ref, key.port, m.orphan)
	case m.near != nil && setting.Variable != "":
		e.Say("There is one named %s.", m.near.Name)
		v.adviseHost(e, from, setting, ref.Name, m.near)
	case m.near != nil:
		e.Say("There is one named %s.", m.near.Name)
		e.Advise(fmt.Sprintf("Correct %s to %s in the program's settings.", ref.Name, m.near.Name))
	default:
		v.adviseCreating(e, ref)
	}
}

func (v *survey) adviseCreating(e *report.Explanation, ref kube.Ref) {
	e.Advise(fmt.Sprintf("Create Service %s in %s, or correct the name in the program's settings.", ref.Name, ref.Namespace))
	var elsewhere []string
	for other := range v.s.Refs(kube.KindService) {
		if other.Name == ref.Name && v.o.Sees(other.Namespace) {
			elsewhere = append(elsewhere, other.Name+"."+other.Namespace)
		}
	}
	if len(elsewhere) > 0 {
		e.Say("That name exists in another namespace, as %s.", words.List(elsewhere, 3))
		e.Advise("If it is meant to use the one in another namespace, give the host with that namespace. Make sure that it is not another environment's.")
	}
}

// explainOrphan explains a Service that is missing while its workload runs.
func (v *survey) explainOrphan(e *report.Explanation, ref kube.Ref, port int32, w *kube.Workload) {
	top := topOf(w)
	e.Say("%s %s is there, and no Service leads to it.", top.Kind, top.Name)
	for _, quota := range v.s.Quotas(ref.Namespace) {
		for _, name := range []corev1.ResourceName{corev1.ResourceServices, "count/services"} {
			if hard, limited := quota.Status.Hard[name]; limited && hard.Cmp(quota.Status.Used[name]) <= 0 {
				culprit, used := kube.Ref{Kind: kube.KindQuota, Namespace: quota.Namespace, Name: quota.Name}, quota.Status.Used[name]
				e.Say("%s leaves no room for one: %s of %s Services are used.", culprit, used.String(), hard.String())
				e.Culprit, e.Fault = v.o.Blame(culprit), culprit.String()+" leaves no room for another Service"
				e.Offer(patch.RaiseQuota(v.s, inspect.QuotaUse{Quota: culprit, Resource: name, Used: used}, resource.MustParse("1"), "Raise the quota, then apply the Service's manifest again.", v.o))
				return
			}
		}
	}
	free := portsOf(w.Template.Spec).free(&corev1.Service{}, corev1.ProtocolTCP)
	if w.Deployment == nil || w.Selector == nil || port == 0 || len(free) != 1 || len(w.Selector.MatchExpressions) > 0 {
		e.Advise(fmt.Sprintf("Apply the manifest of Service %s again.", ref.Name))
		return
	}
	e.Offer(report.Advice(fmt.Sprintf("Apply the manifest of Service %s again, or create a plain one.", ref.Name), v.o.Kubectl(ref.Namespace,
		"expose", report.KubectlTarget(top), "--name="+ref.Name, fmt.Sprint("--port=", port), fmt.Sprint("--target-port=", free[0].number))).
		As(report.FixRestore).Disturbing(report.RestartsNothing))
}

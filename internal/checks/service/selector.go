package service

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// The details of CodeSelector.
const (
	DetailMistypedLabel report.Detail = "mistyped-label"
	DetailOtherLabels   report.Detail = "other-labels"
)

const revisionLabel = appsv1.DefaultDeploymentUniqueLabelKey

// moves reports a label that a controller gives to some of a workload's pods, for a time.
// Nobody keeps a selector in step with a Deployment's own hash.
func moves(key, value string) bool {
	return key != revisionLabel && inspect.MentionsAny(strings.ToLower(key), "role", "leader", "master", "primary", "active", "standby", "pod-name", "pod-index", "hash") ||
		slices.Contains([]string{"leader", "master", "primary", "replica", "follower", "standby", "canary", "preview"}, value)
}

func sameName(a, b string) bool { return stem(a) == stem(b) }

func stem(name string) string {
	if at := strings.LastIndexByte(name, '-'); at > 0 && slices.Contains([]string{"svc", "service", "deploy", "deployment", "headless"}, name[at+1:]) {
		return name[:at]
	}
	return name
}

// candidate is a workload or a bare pod that a selector may have been meant for.
type candidate struct {
	ref    kube.Ref
	labels map[string]string
	spec   *kube.PodSpec
	// own is the workload's selector, if that is known.
	own map[string]string
}

// nearMiss is how a selector differs from a candidate's labels.
type nearMiss struct {
	candidate
	// wrong has the selector's keys that do not match, and mended is the selector that would.
	wrong  []string
	mended map[string]string
	typo   bool
	// strength orders near misses. At 0 there is no sign that the candidate was meant.
	strength int
}

func (v *survey) candidates(namespace string) (found []candidate) {
	for _, w := range v.workloadsIn(namespace) {
		if w.Job == nil && w.CronJob == nil && !atZero(w) && w.Selector != nil {
			found = append(found, candidate{topOf(w), w.Template.Labels, w.Template.Spec, w.Selector.MatchLabels})
		}
	}
	return append(found, v.loosePods(namespace)...)
}

// loosePods has one pod of each owner whose template was not read.
func (v *survey) loosePods(namespace string) []candidate {
	found, ok := v.loose[namespace]
	if ok {
		return found
	}
	seen := map[kube.Ref]bool{}
	for p := range v.s.PodsIn(namespace) {
		if source := cmp.Or(inspect.Controller(p.Meta), p.Ref()); !seen[source] && !inspect.Leaving(p) {
			if seen[source] = true; len(inspect.Owners(v.s, p)) == 0 && source.Kind != kube.KindJob {
				found = append(found, candidate{ref: v.s.TopOwner(p), labels: p.Labels, spec: p.Spec})
			}
		}
	}
	v.loose[namespace] = found
	return found
}

// nearest finds the one candidate that the selector was most likely meant for.
func (v *survey) nearest(service *corev1.Service) (best nearMiss, ok bool) {
	for _, c := range v.candidates(service.Namespace) {
		switch m := v.compare(service, c); {
		case m.strength > best.strength:
			best, ok = m, true
		case m.strength == best.strength && m.ref != best.ref:
			ok = false
		}
	}
	return best, ok
}

func (v *survey) compare(service *corev1.Service, c candidate) nearMiss {
	m, selector := nearMiss{candidate: c, mended: map[string]string{}, typo: true}, service.Spec.Selector
	moving, labelledAlike := false, true
	for key, value := range selector {
		has, present := c.labels[key]
		if present && has == value {
			m.mended[key] = value
			continue
		}
		m.wrong = append(m.wrong, key)
		mistyped := present && typo.Of(value, has)
		if present {
			m.mended[key] = has
		} else if other, ok := mistypedKey(key, value, c.labels); ok {
			m.mended[other], mistyped = value, true
		}
		m.typo, labelledAlike = m.typo && mistyped, labelledAlike && present && service.Labels[key] == has
		// A pod that changed a label of its workload's selector would leave that workload.
		moving = moving || !mistyped && moves(key, value) && c.own[key] == ""
	}
	slices.Sort(m.wrong)
	namesake, oneOff := sameName(service.Name, c.ref.Name), len(m.wrong) == 1 && len(selector) > 1
	switch {
	case moving || len(m.wrong) == 0:
	case namesake && m.typo:
		m.strength = 5
	case namesake:
		m.strength = 4
	case m.typo && (strings.HasPrefix(service.Name, c.ref.Name+"-") || !v.hasService(c)):
		m.strength = 3
	// A Service that is left from a part that was switched off differs by one label from all the others.
	case labelledAlike && oneOff, !labelledAlike && !oneOff, !declaresTarget(service, c.spec):
	case labelledAlike:
		m.strength = 2
	case !v.hasService(c):
		m.strength = 1
	}
	return m
}

func mistypedKey(key, value string, labels map[string]string) (string, bool) {
	var keys []string
	for other, has := range labels {
		if has == value {
			keys = append(keys, other)
		}
	}
	return typo.Among(key, keys, typo.OfKey)
}

// hasService reports whether a Service with an IP leads to the candidate.
func (v *survey) hasService(c candidate) bool {
	return slices.ContainsFunc(v.servicesIn(c.ref.Namespace), func(other *corev1.Service) bool {
		return other.Spec.ClusterIP != corev1.ClusterIPNone && matches(other.Spec.Selector, c.labels)
	})
}

func (v *survey) pairs(labels map[string]string, keys []string) string {
	var shown []string
	for _, key := range keys {
		if value, ok := labels[key]; ok {
			shown = append(shown, v.o.Pair(key, value))
		}
	}
	return strings.Join(shown, ",")
}

func (v *survey) allPairs(labels map[string]string) string {
	return v.pairs(labels, slices.Sorted(maps.Keys(labels)))
}

// judgeSelector explains a selector that matches neither a pod nor a template.
func (v *survey) judgeSelector(service *corev1.Service) *verdict {
	selector := service.Spec.Selector
	brief := "its selector " + v.allPairs(selector) + " matches no pod"
	m, ok := v.nearest(service)
	if !ok {
		return v.selectsNothing(service, brief)
	}
	has := v.pairs(m.mended, slices.DeleteFunc(slices.Sorted(maps.Keys(m.mended)), func(key string) bool { return m.mended[key] == selector[key] }))
	if has == "" && slices.Equal(m.wrong, []string{revisionLabel}) {
		has = "another " + revisionLabel + " with each release"
	} else if has == "" {
		has = "no label " + strings.Join(m.wrong, " or ")
	}
	found := newVerdict(hurts, CodeSelector, report.Confirmed, fmt.Sprintf("%s, and those of %s %s have %s", brief, m.ref.Kind, m.ref.Name, has))
	found.workload, found.Detail = m.ref, DetailOtherLabels
	if m.typo {
		found.Detail = DetailMistypedLabel
	} else if !sameName(service.Name, m.ref.Name) {
		found.Confidence = report.Inferred
	}
	v.addCallers(found, service, v.othersCalling(service, m.ref))
	found.Fixes = []report.Fix{v.mendSelector(service, m)}
	return found
}

func (v *survey) mendSelector(service *corev1.Service, m nearMiss) report.Fix {
	exact := func() bool {
		pods := v.selected(service.Namespace, m.mended)
		return len(pods) > 0 && !slices.ContainsFunc(pods, func(p *kube.Pod) bool { return v.s.TopOwner(p) != m.ref })
	}
	if !exact() {
		// With a label less, it would send traffic to other workloads too.
		maps.Copy(m.mended, m.own)
		if m.own == nil && m.ref.Kind == kube.KindPod {
			maps.Copy(m.mended, m.labels)
		}
	}
	fix := report.Advice(fmt.Sprintf("Make the Service select the pods of %s %s.", m.ref.Kind, m.ref.Name)).As(report.FixCorrect)
	if len(m.mended) > 0 && !v.o.HideValues && (exact() || len(v.selected(service.Namespace, m.mended)) == 0) {
		fix = patch.On(v.s, refOf(service), v.o).Patch(fix.Description, patch.Add("/spec/selector", m.mended))
		fix.Checked = len(fix.Commands) > 0 && exact()
	}
	return fix
}

// selectsNothing explains a selector with no near miss. An env may name an optional part that was never installed, so that alone is no harm.
func (v *survey) selectsNothing(service *corev1.Service, brief string) *verdict {
	found := newVerdict(latent, CodeSelector, report.Confirmed, brief)
	rest, callers := maps.Clone(service.Spec.Selector), v.callersOf(service)
	maps.DeleteFunc(rest, moves)
	moving := slices.DeleteFunc(slices.Sorted(maps.Keys(service.Spec.Selector)), func(key string) bool { _, kept := rest[key]; return kept })
	others := slices.DeleteFunc(v.selected(service.Namespace, rest), func(p *kube.Pod) bool {
		w := v.s.Workload(v.s.TopOwner(p))
		return w != nil && w.Selector != nil && slices.ContainsFunc(moving, func(key string) bool { return w.Selector.MatchLabels[key] != "" })
	})
	if len(others) > 0 {
		owner := v.s.TopOwner(others[0])
		found = v.waitsFor(owner, fmt.Sprintf("no pod of %s %s has the label %s now", owner.Kind, owner.Name, v.pairs(service.Spec.Selector, moving)))
		found.Fixes[0].Description = "See why no pod has that role. A controller sets such a label, so leave the selector as it is."
		// Pods that are not ready have a signal of their own.
		if !slices.ContainsFunc(others, func(p *kube.Pod) bool { return !p.Ready() }) {
			v.addCallers(found, service, v.othersCalling(service, owner))
		}
		return found
	}
	found.Advise("Deploy the workload that the Service is for, or delete the Service if nothing needs it.")
	if len(callers) == 0 {
		found.Say("Nothing is known to call it.")
		return found
	}
	v.addCallers(found, service, callers)
	if d, ok := v.lastDeparture(service); ok {
		found.Note("its last pod, of %s %s, left at %s", d.Workload.Kind, d.Workload.Name, report.Instant(d.At))
	} else if !slices.ContainsFunc(callers, func(c caller) bool { return !c.isWorkload() }) {
		found.harm = latent
	}
	return found
}

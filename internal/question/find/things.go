package find

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// thingKinds are the kinds that explain takes, beside any that owns pods. Of objects with one name, the earlier kind is meant.
var thingKinds = []kube.Kind{
	kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindCronJob, kube.KindJob, kube.KindService, kube.KindIngress,
	kube.KindPod, kube.KindReplicaSet, kube.KindAutoscaler, kube.KindClaim, kube.KindQuota,
	kube.KindNode, kube.KindNamespace, kube.KindVolume, kube.KindValidatingWebhooks, kube.KindMutatingWebhooks,
}

// podSuffix is what controllers add to a workload's name: an ordinal, or random letters that spell no word.
var podSuffix = regexp.MustCompile(`^(.+?)(-\d+|(-[bcdfghjklmnpqrstvwxz0-9]{5,10})?-[bcdfghjklmnpqrstvwxz2456789]{5})$`)

// Things finds the objects that a text names, in the order of mention. The text is a name, KIND/NAME,
// a sentence in any language, or the output of kubectl get or describe. Pods of one workload that
// share a prefix stand for that workload. A name that is ambiguous, or none, gives a *ChoiceError.
func Things(ctx context.Context, s *kube.Snapshot, target Target, o report.Options) ([]kube.Ref, error) {
	text, err := readText(target)
	if err != nil {
		return nil, err
	}
	c := catalogue{s: s, text: text}
	for ref := range things(s) {
		if o.Sees(ref.Namespace) && (ref.Kind != kube.KindNamespace || o.Sees(ref.Name)) {
			c.all = append(c.all, ref)
		}
	}
	ways := []func(mention) []kube.Ref{c.byName(), c.byHost, c.byPodName, c.byPart, c.byCompound}
	if target.Object != (kube.Ref{}) {
		ways = ways[:1]
	}
	// "checkout in shop" is about checkout, however it is found. A node or a namespace is meant only if nothing else is.
	var places []kube.Ref
	for _, way := range ways {
		found, err := c.resolve(ctx, way)
		apps := slices.DeleteFunc(slices.Clone(found), func(ref kube.Ref) bool { return ref.Namespace == "" })
		if err != nil || len(apps) > 0 {
			return apps, err
		}
		if places == nil {
			places = found
		}
		if len(places) > 0 && (len(text.mentions) == 1 || places[0].Kind != kube.KindNamespace) {
			break
		}
	}
	if len(places) > 0 {
		return places, nil
	}
	return nil, c.notFound()
}

// things walks all that can be explained. An object that was not read comes before those that were, as it owns them.
func things(s *kube.Snapshot) iter.Seq[kube.Ref] {
	owners := map[kube.Ref]bool{}
	for p := range s.Pods() {
		owners[s.TopOwner(p)] = true
	}
	for w := range s.CurrentWorkloads() {
		owners[inspect.Controller(w.Meta)] = true
	}
	for _, namespace := range s.PodNamespaces() {
		owners[kube.Ref{Kind: kube.KindNamespace, Name: namespace}] = true
	}
	maps.DeleteFunc(owners, func(ref kube.Ref, _ bool) bool { return ref.Name == "" || s.Has(ref) || s.Live && s.Covers(ref.Kind) })
	all := slices.SortedFunc(maps.Keys(owners), inspect.CompareRefs)
	for _, kind := range thingKinds {
		all = slices.AppendSeq(all, s.Refs(kind))
	}
	return slices.Values(all)
}

// catalogue is what a text may name.
type catalogue struct {
	s    *kube.Snapshot
	text text
	all  []kube.Ref
}

// resolve gives one object for each mention that the way finds any for.
func (c *catalogue) resolve(ctx context.Context, way func(mention) []kube.Ref) (found []kube.Ref, err error) {
	for _, m := range c.text.mentions {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		switch matches := c.narrow(m, way(m)); {
		case len(matches) == 1 && !slices.Contains(found, matches[0]):
			found = append(found, matches[0])
		case len(matches) > 1 && err == nil:
			err = c.choice(fmt.Sprintf("%q matches %d objects", m.name, len(matches)), matches)
		}
	}
	// In a table, a word that is ambiguous is seldom the name of a row.
	if c.text.table && len(found) > 0 {
		err = nil
	}
	return found, err
}

// narrow keeps the matches that fit what the text says of them, and one object of each app.
func (c *catalogue) narrow(m mention, matches []kube.Ref) []kube.Ref {
	matches = slices.DeleteFunc(slices.Clone(matches), func(ref kube.Ref) bool { return !m.fits(ref) || !c.text.inScope(ref) })
	for _, hint := range []func(kube.Ref) bool{
		func(ref kube.Ref) bool {
			return namesKind(m.before, ref.Kind) || slices.ContainsFunc(m.qualifiers, func(q string) bool { return namesKind(q, ref.Kind) })
		},
		func(ref kube.Ref) bool { return m.before == ref.Namespace && m.before != "" },
		func(ref kube.Ref) bool { return ref.Namespace != "" },
		func(ref kube.Ref) bool { return ref.Namespace != m.name && c.text.has(ref.Namespace) },
	} {
		if slices.ContainsFunc(matches, hint) {
			matches = slices.DeleteFunc(matches, func(ref kube.Ref) bool { return !hint(ref) })
		}
	}
	seen := map[kube.Ref]bool{}
	return slices.DeleteFunc(matches, func(ref kube.Ref) bool {
		ref.Kind = ""
		again := seen[ref]
		seen[ref] = true
		return again
	})
}

func (c *catalogue) byName() func(mention) []kube.Ref {
	named := map[string][]kube.Ref{}
	for _, ref := range c.all {
		named[ref.Name] = append(named[ref.Name], ref)
	}
	return func(m mention) []kube.Ref { return named[m.name] }
}

// byHost finds an Ingress by its host, and a Service by NAME.NAMESPACE with or without the cluster's domain, and a pod by POD.SERVICE.
func (c *catalogue) byHost(m mention) (matches []kube.Ref) {
	labels := strings.Split(m.name, ".")
	if len(labels) < 2 {
		return nil
	}
	for _, ref := range c.all {
		if ref == (kube.Ref{Kind: kube.KindService, Namespace: labels[1], Name: labels[0]}) || ref.Kind == kube.KindIngress && c.serves(ref, m.name) ||
			ref.Kind == kube.KindPod && ref.Name == labels[0] && c.s.Service(ref.Namespace, labels[1]) != nil && (len(labels) == 2 || labels[2] == ref.Namespace) {
			matches = append(matches, ref)
		}
	}
	return matches
}

func (c *catalogue) serves(ingress kube.Ref, host string) bool {
	for _, rule := range c.s.Ingress(ingress.Namespace, ingress.Name).Spec.Rules {
		if rule.Host == host {
			return true
		}
	}
	return false
}

// byPodName finds the workload of a pod that is gone.
func (c *catalogue) byPodName(m mention) (matches []kube.Ref) {
	parts := podSuffix.FindStringSubmatch(m.name)
	if parts == nil || len(m.qualifiers) > 0 && slices.ContainsFunc(m.qualifiers, func(q string) bool { return cmp.Or(report.KindNamed(q), kube.KindPod) != kube.KindPod }) {
		return nil
	}
	for _, ref := range c.all {
		if ref.Name == parts[1] && ownsPods(ref.Kind) {
			matches = append(matches, ref)
		}
	}
	return matches
}

// byPart finds the apps whose name starts with the mention, or else has it as a word.
func (c *catalogue) byPart(m mention) []kube.Ref {
	if c.text.words && (len(m.name) < 4 || c.text.table || Ordinary(m.name) || report.KindNamed(m.name) != "" || c.isNamespace(m.name)) {
		return nil
	}
	var starting, containing []kube.Ref
	for _, ref := range c.all {
		switch {
		case !m.fits(ref) || !c.text.inScope(ref):
		case abbreviates(m.name, ref.Name):
			starting = append(starting, ref)
		case strings.Contains(ref.Name, m.name) && slices.Contains(strings.Split(ref.Name, "-"), m.name):
			containing = append(containing, ref)
		}
	}
	if len(starting) == 0 {
		starting = containing
	}
	return c.apps(starting)
}

// byCompound finds a name that has its kind joined on, as in "der Checkout-Service".
func (c *catalogue) byCompound(m mention) (matches []kube.Ref) {
	i := strings.LastIndexByte(m.name, '-')
	if i < 0 || report.KindNamed(m.name[i+1:]) == "" {
		return nil
	}
	for _, ref := range c.all {
		if ref.Name == m.name[:i] {
			matches = append(matches, ref)
		}
	}
	return matches
}

func (c *catalogue) isNamespace(name string) bool {
	return c.s.Namespace(name) != nil || slices.Contains(c.s.PodNamespaces(), name)
}

// apps replaces several pods or revisions by their workloads, and drops what only goes with a workload.
func (c *catalogue) apps(refs []kube.Ref) []kube.Ref {
	if len(refs) == 1 {
		return refs
	}
	var owners []kube.Ref
	seen := map[kube.Ref]bool{}
	for _, ref := range refs {
		if ref.Kind == kube.KindPod {
			ref = c.s.TopOwner(c.s.Pod(ref.Namespace, ref.Name))
		} else if w := c.s.Workload(ref); w != nil && w.Owner != nil {
			ref = inspect.Controller(w.Meta)
		}
		if !seen[ref] && (ownsPods(ref.Kind) || ref.Kind == kube.KindPod) {
			seen[ref], owners = true, append(owners, ref)
		}
	}
	if len(owners) == 0 {
		return refs
	}
	return owners
}

func ownsPods(kind kube.Kind) bool {
	return slices.Contains(model.WorkloadKinds, kind) || !slices.Contains(thingKinds, kind)
}

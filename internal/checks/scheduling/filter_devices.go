package scheduling

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// deviceUnavailable is a ResourceClaim that the pod cannot use, anywhere or on one node.
type deviceUnavailable struct {
	why     reason
	problem string
}

func (f deviceUnavailable) reason() reason { return f.why }

func (f deviceUnavailable) alike() string { return f.problem }

func (deviceUnavailable) distance() int { return distanceOtherZone }

func (f deviceUnavailable) describe(*trial, *kube.Node) string { return f.problem }

func (deviceUnavailable) remedies(*trial, *kube.Node) []patch.Edit { return nil }

func (t *trial) deviceFilter() filter {
	type allocated struct {
		failure deviceUnavailable
		nodes   *nodeaffinity.LazyErrorNodeSelector
	}
	var claims []allocated
	for _, wanted := range t.pod.Spec.ResourceClaims {
		claim := t.resourceClaim(wanted)
		switch {
		case claim == nil:
		case claim.Status.Allocation == nil:
			t.unallocated(claim)
		case claim.Status.Allocation.NodeSelector != nil:
			selector := claim.Status.Allocation.NodeSelector
			problem := "ResourceClaim " + claim.Name + " is allocated on nodes with " + t.nodeSelectorText(selector)
			claims = append(claims, allocated{deviceUnavailable{reasonDevice, problem}, nodeaffinity.NewLazyErrorNodeSelector(selector)})
		}
	}
	if len(claims) == 0 {
		return nil
	}
	return func(n *kube.Node, _ podDelta, out []failure) []failure {
		for _, c := range claims {
			if ok, _ := c.nodes.Match(apiNode(n)); !ok {
				out = append(out, c.failure)
			}
		}
		return out
	}
}

// resourceClaim returns the claim if it is there to be used, and notes the failure if not.
func (t *trial) resourceClaim(wanted corev1.PodResourceClaim) *resourcev1.ResourceClaim {
	fail := func(format string, args ...any) *resourcev1.ResourceClaim {
		t.podWide = append(t.podWide, deviceUnavailable{reasonDevice, fmt.Sprintf(format, args...)})
		return nil
	}
	name := wanted.ResourceClaimName
	if template := wanted.ResourceClaimTemplateName; template != nil {
		i := slices.IndexFunc(t.subject.ResourceClaims, func(s corev1.PodResourceClaimStatus) bool { return s.Name == wanted.Name })
		if i < 0 {
			if e := inspect.LastEvent(t.s, t.subject, "FailedResourceClaimCreation"); e != nil {
				return fail("no ResourceClaim has been made for %s from ResourceClaimTemplate %s: %s", wanted.Name, *template, t.o.Quote(e.Message))
			}
			return fail("no ResourceClaim has been made for %s from ResourceClaimTemplate %s, which may not exist", wanted.Name, *template)
		}
		name = t.subject.ResourceClaims[i].ResourceClaimName
	}
	if name == nil {
		return nil
	}
	claim := t.s.ResourceClaim(t.pod.Namespace, *name)
	switch {
	case claim == nil && !t.s.Listed(kube.KindResourceClaim) && !t.schedulerSays(*name+`" not found`):
		t.notChecked("ResourceClaim "+*name, kube.KindResourceClaim)
	case claim == nil:
		return fail("ResourceClaim %s does not exist in namespace %s", *name, t.pod.Namespace)
	case claim.DeletionTimestamp != nil:
		return fail("ResourceClaim %s is being deleted", *name)
	}
	return claim
}

// unallocated judges a claim that the scheduler has yet to allocate. Which devices
// are free is not in the snapshot, so only the scheduler's message makes it a failure.
func (t *trial) unallocated(claim *resourcev1.ResourceClaim) {
	var classes []string
	for _, r := range claim.Spec.Devices.Requests {
		if r.Exactly != nil {
			classes = append(classes, r.Exactly.DeviceClassName)
		}
		for _, alternative := range r.FirstAvailable {
			classes = append(classes, alternative.DeviceClassName)
		}
	}
	problem := "ResourceClaim " + claim.Name + " is not allocated"
	if len(classes) > 0 {
		problem += " (DeviceClass " + words.List(slices.Compact(classes), 3) + ")"
	}
	switch {
	case t.schedulerSays("device class"):
		t.podWide = append(t.podWide, deviceUnavailable{reasonNoDevice, problem + ": the scheduler finds no such class"})
	case t.schedulerSays(reasonNoDevice.text):
		t.podWide = append(t.podWide, deviceUnavailable{reasonNoDevice, problem + ": the scheduler finds no free device that matches it on a node that the pod may use"})
	default:
		t.unchecked = append(t.unchecked, unseen{report.KindGap(t.s, "ResourceSlice"), problem + "; whether a node has a free device for it is known only to the scheduler"})
	}
}

// deviceClassPrefix starts the resource name that every DeviceClass has.
const deviceClassPrefix = "deviceclass.resource.kubernetes.io/"

// leftToDeviceClass reports an extended resource that a DeviceClass may stand behind, so that no node need list it,
// and notes what is known of it. DeviceClasses are not read, but the scheduler calls a resource insufficient only if there is none.
func (t *trial) leftToDeviceClass(name corev1.ResourceName) bool {
	if !strings.Contains(string(name), "/") || t.verdict().mentions(reasonShort(string(name))) ||
		slices.ContainsFunc(t.nodes, func(n *kube.Node) bool { return n.Capacity.Get(name) > 0 || n.Allocatable.Get(name) > 0 }) {
		return false
	}
	switch {
	case len(t.pod.Spec.ResourceClaims) == 0 && t.schedulerSays(reasonNoDevice.text):
		problem := string(name) + " comes from a DeviceClass, and the scheduler finds no free device of that class on a node that the pod may use"
		t.podWide = append(t.podWide, deviceUnavailable{reasonNoDevice, problem})
	case strings.HasPrefix(string(name), deviceClassPrefix), t.s.Version.Major > 0 && t.atLeast(36) && !t.mistypedResource(name):
		t.unchecked = append(t.unchecked, unseen{report.KindGap(t.s, "DeviceClass"), "Whether a DeviceClass provides " + string(name) + ", which no node lists as its own: DeviceClasses are not read"})
	default:
		return false
	}
	return true
}

// mistypedResource reports a name that no node offers, and that is a typo of one on offer.
func (t *trial) mistypedResource(name corev1.ResourceName) bool {
	offered := map[string]bool{}
	for _, n := range t.nodes {
		for other := range n.Allocatable.Scalar {
			offered[string(other)] = true
		}
	}
	_, mistyped := typo.Among(string(name), slices.Sorted(maps.Keys(offered)), typo.OfKey)
	return mistyped && !offered[string(name)]
}

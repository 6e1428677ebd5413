package scheduling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/kube"
)

// apiNode gives a node the form that the library's matchers take.
func apiNode(n *kube.Node) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
}

// volumeUnreachable is a node from which a bound volume cannot be reached.
type volumeUnreachable struct {
	why           reason
	claim, volume string
	// needs is what the volume asks of a node, and key the first label in that.
	needs, key string
	// nowhere is set if no node can reach the volume.
	nowhere bool
}

func (f *volumeUnreachable) reason() reason { return f.why }

func (f *volumeUnreachable) alike() string { return "volume " + f.volume }

func (*volumeUnreachable) distance() int { return distanceOtherZone }

func (*volumeUnreachable) remedies(*trial, *kube.Node) []patch.Edit { return nil }

func (f *volumeUnreachable) describe(t *trial, n *kube.Node) string {
	text := "claim " + f.claim + " is bound to PersistentVolume " + f.volume + ", whose node affinity requires " + f.needs
	if f.nowhere {
		text += ", which no node has"
	}
	if f.key == "" {
		return text
	}
	return text + "; " + n.Name + " has " + t.o.Label(n, f.key)
}

func (c *cluster) nodeSelectorText(selector *corev1.NodeSelector) string {
	var terms []string
	for _, term := range selector.NodeSelectorTerms[:min(3, len(selector.NodeSelectorTerms))] {
		var all []string
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			all = append(all, c.requirementText(r.Key, string(r.Operator), r.Values))
		}
		terms = append(terms, strings.Join(all, " and "))
	}
	return strings.Join(terms, " or ")
}

// volumeReach compiles a volume's node affinity. As in the scheduler, it sees labels only.
func volumeReach(v *corev1.PersistentVolume) func(*kube.Node) bool {
	if v.Spec.NodeAffinity == nil || v.Spec.NodeAffinity.Required == nil {
		return func(*kube.Node) bool { return true }
	}
	matcher, scratch := nodeaffinity.NewLazyErrorNodeSelector(v.Spec.NodeAffinity.Required), &corev1.Node{}
	return func(n *kube.Node) bool {
		scratch.Labels = n.Labels
		ok, _ := matcher.Match(scratch)
		return ok
	}
}

func (t *trial) bindingFilter(claims []podClaim) filter {
	type bound struct {
		reaches func(*kube.Node) bool
		failure *volumeUnreachable
	}
	var bounds []bound
	var delayed []*delayedClaim
	for _, c := range claims {
		if c.delayed != nil && !provisions(c.delayed) && !t.s.Covers(kube.KindVolume) && !t.schedulerSays("available persistent volumes") {
			t.notChecked("Whether a volume matches claim "+c.Name, kube.KindVolume)
		} else if c.delayed != nil {
			delayed = append(delayed, t.newDelayed(c))
		}
		if c.volume == nil || c.volume.Spec.NodeAffinity == nil || c.volume.Spec.NodeAffinity.Required == nil {
			continue
		}
		required, reaches := c.volume.Spec.NodeAffinity.Required, volumeReach(c.volume)
		f := &volumeUnreachable{why: reasonVolumeNode, claim: c.Name, volume: c.volume.Name, needs: t.nodeSelectorText(required), nowhere: !slices.ContainsFunc(t.nodes, reaches)}
		if terms := required.NodeSelectorTerms; len(terms) > 0 && len(terms[0].MatchExpressions) > 0 {
			f.key = terms[0].MatchExpressions[0].Key
		}
		bounds = append(bounds, bound{reaches, f})
	}
	if len(bounds)+len(delayed) == 0 {
		return nil
	}
	t.delayed = delayed
	// The scheduler matches the smallest claim first.
	slices.SortStableFunc(delayed, func(a, b *delayedClaim) int {
		return a.Spec.Resources.Requests.Storage().Cmp(*b.Spec.Resources.Requests.Storage())
	})
	return func(n *kube.Node, _ podDelta, out []failure) []failure {
		for _, b := range bounds {
			if !b.reaches(n) {
				out = append(out, b.failure)
			}
		}
		var taken []string
		for _, c := range delayed {
			if !c.bindsOn(n, &taken) {
				out = append(out, c)
			}
		}
		return out
	}
}

// volumeZoneFilter reads the zone labels by which volumes were placed before node affinity.
func (t *trial) volumeZoneFilter(claims []podClaim) filter {
	// Each key is paired with the one that a node may have in its place.
	keys := [][2]string{
		{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone}, {corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
		{corev1.LabelTopologyZone, corev1.LabelTopologyZone}, {corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
	}
	type zoned struct {
		keys    [2]string
		values  []string
		failure *volumeUnreachable
	}
	var volumes []zoned
	for _, c := range claims {
		for _, key := range keys {
			if c.volume != nil && c.volume.Labels[key[0]] != "" {
				values := strings.Split(c.volume.Labels[key[0]], "__")
				volumes = append(volumes, zoned{key, values, &volumeUnreachable{why: reasonVolumeZone, claim: c.Name, volume: c.volume.Name, needs: t.requirementText(key[0], "In", values), key: key[1]}})
			}
		}
	}
	if len(volumes) == 0 {
		return nil
	}
	return func(n *kube.Node, _ podDelta, out []failure) []failure {
		if !slices.ContainsFunc(keys, func(key [2]string) bool { _, ok := n.Labels[key[0]]; return ok }) {
			return out
		}
		for _, v := range volumes {
			if !slices.Contains(v.values, cmp.Or(n.Labels[v.keys[0]], n.Labels[v.keys[1]])) {
				out = append(out, v.failure)
			}
		}
		return out
	}
}

// delayedClaim is a claim that is bound once the pod's node is chosen. As a
// failure, it is a node for which no volume exists or can be made.
type delayedClaim struct {
	podClaim
	// offers are the volumes that match apart from the node, the smallest first.
	offers []volumeOffer
	// byHost indexes those that name their hosts, as thousands of local volumes may.
	byHost map[string][]volumeOffer
	// candidates is filled by nearest.
	candidates *[]candidate
}

// nearest returns the volumes that come nearest, if the claim's class makes none.
func (d *delayedClaim) nearest(t *trial) []candidate {
	if provisions(d.delayed) {
		return nil
	}
	if d.candidates == nil {
		d.candidates = new(t.candidates(d.PersistentVolumeClaim))
	}
	return *d.candidates
}

type volumeOffer struct {
	name    string
	size    int64
	reaches func(*kube.Node) bool
}

func (t *trial) newDelayed(c podClaim) *delayedClaim {
	d := &delayedClaim{podClaim: c, byHost: map[string][]volumeOffer{}}
	for _, v := range t.s.Volumes() {
		match, _ := volumehelpers.FindMatchingVolume(c.PersistentVolumeClaim, []*corev1.PersistentVolume{v}, nil, nil, false, true)
		reserved := match != nil && volumehelpers.IsVolumeBoundToClaim(v, c.PersistentVolumeClaim)
		if match == nil || !reserved && !volumehelpers.CheckAccessModes(c.PersistentVolumeClaim, v) {
			continue
		}
		offer := volumeOffer{v.Name, v.Spec.Capacity.Storage().Value(), volumeReach(v)}
		if reserved {
			return &delayedClaim{podClaim: c, offers: []volumeOffer{offer}}
		}
		hosts := volumeHosts(v)
		for _, host := range hosts {
			d.byHost[host] = append(d.byHost[host], offer)
		}
		if len(hosts) == 0 {
			d.offers = append(d.offers, offer)
		}
	}
	return d
}

func volumeHosts(v *corev1.PersistentVolume) []string {
	if a := v.Spec.NodeAffinity; a != nil && a.Required != nil && len(a.Required.NodeSelectorTerms) == 1 {
		for _, r := range a.Required.NodeSelectorTerms[0].MatchExpressions {
			if r.Key == corev1.LabelHostname && r.Operator == corev1.NodeSelectorOpIn {
				return r.Values
			}
		}
	}
	return nil
}

// bindsOn reports whether the claim can get a volume on n, other than those taken by the pod's other claims.
func (d *delayedClaim) bindsOn(n *kube.Node, taken *[]string) bool {
	if selected := d.Annotations[volumehelpers.AnnSelectedNode]; selected != "" {
		return selected == n.Name && d.provisionsOn(n)
	}
	var best volumeOffer
	for _, offers := range [][]volumeOffer{d.offers, d.byHost[n.Labels[corev1.LabelHostname]]} {
		for _, offer := range offers {
			if (best.name == "" || offer.size < best.size) && !slices.Contains(*taken, offer.name) && offer.reaches(n) {
				best = offer
			}
		}
	}
	if best.name == "" {
		return d.provisionsOn(n)
	}
	*taken = append(*taken, best.name)
	return true
}

func (d *delayedClaim) provisionsOn(n *kube.Node) bool {
	allows := func(term corev1.TopologySelectorTerm) bool {
		return len(term.MatchLabelExpressions) > 0 && !slices.ContainsFunc(term.MatchLabelExpressions, func(r corev1.TopologySelectorLabelRequirement) bool {
			value, ok := n.Labels[r.Key]
			return !ok || !slices.Contains(r.Values, value)
		})
	}
	return provisions(d.delayed) && (len(d.delayed.AllowedTopologies) == 0 || slices.ContainsFunc(d.delayed.AllowedTopologies, allows))
}

func (*delayedClaim) reason() reason { return reasonNoVolume }

func (d *delayedClaim) alike() string { return "delayed " + d.Name }

func (*delayedClaim) distance() int { return distanceOtherZone }

func (*delayedClaim) remedies(*trial, *kube.Node) []patch.Edit { return nil }

func (d *delayedClaim) describe(t *trial, n *kube.Node) string {
	if selected := d.Annotations[volumehelpers.AnnSelectedNode]; selected != "" && selected != n.Name {
		text := "claim " + d.Name + " is already tied to node " + selected + " by its annotation " + volumehelpers.AnnSelectedNode
		if t.s.Node(selected) == nil {
			text += ", and that node does not exist"
		}
		return text
	}
	// A volume that matches and can be reached is needed by another claim of the pod.
	if nearest := d.nearest(t); len(nearest) > 0 && (nearest[0].distance > 0 || !volumeReach(nearest[0].volume)(n)) {
		return fmt.Sprintf("claim %s finds no volume there: the nearest PersistentVolume, %s, %s", d.Name, nearest[0].volume.Name, nearest[0].describe(t, n))
	}
	if !provisions(d.delayed) {
		return fmt.Sprintf("no available PersistentVolume there matches claim %s (%s), and StorageClass %s provisions none (%s)", d.Name, d.Spec.Resources.Requests.Storage(), d.delayed.Name, d.delayed.Provisioner)
	}
	var allowed []string
	for _, term := range d.delayed.AllowedTopologies {
		for _, r := range term.MatchLabelExpressions {
			allowed = append(allowed, t.requirementText(r.Key, "In", r.Values)+" ("+n.Name+" has "+t.o.Label(n, r.Key)+")")
		}
	}
	return "StorageClass " + d.delayed.Name + " of claim " + d.Name + " has allowedTopologies " + strings.Join(allowed[:min(2, len(allowed))], ", ")
}

func (d *delayedClaim) details(t *trial, n *kube.Node) []string {
	nearest := d.nearest(t)
	return candidateLines(t, nearest[min(len(nearest), 1):], n)
}

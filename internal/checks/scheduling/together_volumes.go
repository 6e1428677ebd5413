package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/packing"
	"k8sdiag/kube"
)

// volumeLedger holds the volumes that the pods of a change bind and attach.
type volumeLedger struct {
	*cluster
	nodes []*kube.Node
	// taken names the PersistentVolumes that claims have been given.
	taken  *[]string
	claims map[kube.Ref]*lateClaim
	slots  map[int]*attachSlots
}

// lateClaim is a claim that is bound when its first pod is placed.
type lateClaim struct {
	*delayedClaim
	// ephemeral is set if it stands for a claim of each pod.
	ephemeral bool
	users     int
	// volumes has one for each binding.
	volumes []*corev1.PersistentVolume
	reaches func(*kube.Node) bool
}

// attachSlots is what one node has attached.
type attachSlots struct {
	// free has only the drivers with a limit.
	free  map[string]int
	users map[attachment]int
}

// podVolumes is the packing.Volumes of one kind of pod.
type podVolumes struct {
	volumeLedger
	late []*lateClaim
	// shared are attached once for all the pods on a node, and own for each.
	shared, own []attachment
}

func newVolumeLedger(c *cluster) volumeLedger {
	return volumeLedger{c, c.s.Nodes(), new([]string), map[kube.Ref]*lateClaim{}, map[int]*attachSlots{}}
}

func (l volumeLedger) of(p *kube.Pod, delayed []*delayedClaim) packing.Volumes {
	v, ephemeral := &podVolumes{volumeLedger: l}, map[string]bool{}
	for _, volume := range p.Spec.Volumes {
		claim := l.s.Claim(p.Namespace, inspect.ClaimName(p, &volume))
		if claim == nil {
			continue
		}
		ephemeral[claim.Name] = volume.Ephemeral != nil
		if a, ok := l.attachmentOf(claim); ok && volume.Ephemeral != nil {
			v.own = append(v.own, a)
		} else if ok && !slices.Contains(v.shared, a) {
			v.shared = append(v.shared, a)
		}
	}
	for _, d := range delayed {
		ref := kube.Ref{Namespace: d.Namespace, Name: d.Name}
		if l.claims[ref] == nil {
			l.claims[ref] = &lateClaim{delayedClaim: d, ephemeral: ephemeral[d.Name]}
		}
		v.late = append(v.late, l.claims[ref])
	}
	if len(v.late)+len(v.shared)+len(v.own) == 0 {
		return nil
	}
	return v
}

func (l volumeLedger) slotsOn(node int) *attachSlots {
	if l.slots[node] != nil {
		return l.slots[node]
	}
	slots := &attachSlots{map[string]int{}, map[attachment]int{}}
	if csiNode := l.s.CSINode(l.nodes[node].Name); csiNode != nil {
		for _, driver := range csiNode.Spec.Drivers {
			if driver.Allocatable != nil && driver.Allocatable.Count != nil {
				slots.free[driver.Name] = int(*driver.Allocatable.Count)
			}
		}
		slots.use(l.attachments(l.nodes[node], podDelta{}), nil, 1)
	}
	l.slots[node] = slots
	return slots
}

func (s *attachSlots) use(shared, own []attachment, pods int) {
	for _, a := range shared {
		if _, limited := s.free[a.driver]; limited {
			s.free[a.driver] += min(s.users[a], 1) - min(s.users[a]+pods, 1)
			s.users[a] += pods
		}
	}
	for _, a := range own {
		if _, limited := s.free[a.driver]; limited {
			s.free[a.driver] -= pods
		}
	}
}

func (v *podVolumes) Fit(node int) bool {
	n, taken := v.nodes[node], slices.Clip(*v.taken)
	for _, c := range v.late {
		if bound := c.users > 0 && !c.ephemeral; bound && !c.reaches(n) || !bound && !c.bindsOn(n, &taken) {
			return false
		}
	}
	slots := v.slotsOn(node)
	for driver, free := range slots.free {
		wanted := 0
		for _, a := range v.shared {
			wanted += inspect.OneIf(a.driver == driver && slots.users[a] == 0)
		}
		for _, a := range v.own {
			wanted += inspect.OneIf(a.driver == driver)
		}
		if wanted > max(free, 0) {
			return false
		}
	}
	return true
}

func (v *podVolumes) Use(node, pods int) {
	v.slotsOn(node).use(v.shared, v.own, pods)
	for _, c := range v.late {
		switch c.users += pods; {
		case pods > 0 && (c.users == 1 || c.ephemeral):
			v.bind(c, v.nodes[node])
		case pods < 0 && (c.users == 0 || c.ephemeral):
			last := len(c.volumes) - 1
			*v.taken = slices.DeleteFunc(*v.taken, func(name string) bool { return name == c.volumes[last].Name })
			c.volumes = c.volumes[:last]
		}
	}
}

func (l volumeLedger) bind(c *lateClaim, n *kube.Node) {
	before, volume := len(*l.taken), &corev1.PersistentVolume{}
	if c.bindsOn(n, l.taken); len(*l.taken) > before {
		volume = l.s.Volume((*l.taken)[before])
	} else if volume.Name = "new-" + c.Namespace + "-" + c.Name; n.Labels[corev1.LabelTopologyZone] != "" && !slices.Contains(c.Spec.AccessModes, corev1.ReadWriteMany) {
		// Where a provisioned volume can be used is up to its driver. Disks stay in their zone, and file systems do not.
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{n.Labels[corev1.LabelTopologyZone]}}},
		}}}}
	}
	c.volumes, c.reaches = append(c.volumes, volume), volumeReach(volume)
}

// record puts the bindings into a draft. An ephemeral claim stays unbound, as it also stands for that of the next pod.
func (l volumeLedger) record(draft kube.Draft) {
	for _, c := range l.claims {
		for _, volume := range c.volumes {
			claim := c.DeepCopy()
			if c.ephemeral {
				claim.Name += "-other"
			}
			draft.Bind(claim, volume)
		}
	}
}

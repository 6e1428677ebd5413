//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/testenv/lab"
)

const (
	home, away = "default", "other"
	csiDriver  = "csi.example.com"
	gpu        = corev1.ResourceName("example.com/gpu")
	hugePages  = corev1.ResourceName("hugepages-2Mi")
)

// schedulingCase is a random cluster, and a pod to place in it.
type schedulingCase struct {
	*rand.Rand `json:"-"`
	Nodes      []*corev1.Node
	CSINodes   []*storagev1.CSINode
	Volumes    []*corev1.PersistentVolume
	Claims     []*corev1.PersistentVolumeClaim
	Residents  []*corev1.Pod
	Nominees   []*corev1.Pod
	// Recovered holds the nodes that are down as they were before, and the node that an empty pool would have.
	Recovered []*corev1.Node
	Owner     string
	Subject   corev1.PodTemplateSpec
	// oldest leaves out what Kubernetes 1.17 refuses or ignores. Fields that it does not know, it drops by itself.
	oldest bool
}

func oneOf[T any](c *schedulingCase, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *schedulingCase) chance(percent int) bool { return c.IntN(100) < percent }

func (c *schedulingCase) amount(choices ...string) resource.Quantity {
	return resource.MustParse(oneOf(c, choices...))
}

func newSchedulingCase(seed uint64, version string) *schedulingCase {
	c := &schedulingCase{Rand: rand.New(rand.NewPCG(seed, 0)), oldest: version == lab.Oldest}
	for i := range 1 + c.IntN(5) {
		c.Nodes = append(c.Nodes, c.node(fmt.Sprintf("n%d-%d", seed, i)))
	}
	for i := range c.IntN(7) {
		c.Residents = append(c.Residents, c.resident(fmt.Sprint("resident-", i)))
	}
	c.Owner = oneOf(c, "Deployment", "Deployment", "Deployment", "StatefulSet", "Job", "Pod")
	c.Subject.Labels = map[string]string{"app": oneOf(c, "web", "db"), "track": oneOf(c, "stable", "canary"), "role": "subject"}
	spec := &c.Subject.Spec
	spec.Containers, spec.Affinity = []corev1.Container{{Name: "main", Image: "main"}}, &corev1.Affinity{}
	for range c.IntN(3) {
		spec.Tolerations = append(spec.Tolerations, c.toleration())
	}
	demands := []func(*corev1.PodSpec){
		c.wantResources, c.wantResources, c.wantLabels, c.wantNodeAffinity, c.wantPort, c.wantVolume, c.wantVolume,
		c.wantCompany, c.wantSolitude, c.wantRarities,
	}
	if !c.oldest {
		demands = append(demands, c.wantSpread, c.wantSpread)
	}
	for _, i := range c.Perm(len(demands))[:1+c.IntN(4)] {
		demands[i](spec)
	}
	c.addTrouble(seed)
	return c
}

func (c *schedulingCase) node(name string) *corev1.Node {
	n := lab.Node(name)
	n.Labels["pool"], n.Labels["cores"] = oneOf(c, "general", "batch"), oneOf(c, "4", "16")
	if c.chance(85) {
		n.Labels[corev1.LabelTopologyZone] = oneOf(c, "a", "b", "c")
	}
	n.Spec.Unschedulable = c.chance(10)
	for _, key := range []string{"dedicated", "spot"} {
		if c.chance(22) {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Value: oneOf(c, "", "ml", "infra"), Effect: oneOf[corev1.TaintEffect](c, "NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule")})
		}
	}
	n.Status.Allocatable = corev1.ResourceList{
		"cpu": c.amount("1900m", "4"), "memory": c.amount("2Gi", "8Gi"), "pods": c.amount("2", "110", "110", "110", "110"), "ephemeral-storage": c.amount("5Gi", "50Gi"),
		gpu: c.amount("0", "1", "2"), hugePages: c.amount("0", "64Mi"),
	}
	n.Status.Capacity = n.Status.Allocatable
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	c.CSINodes = append(c.CSINodes, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
		{Name: csiDriver, NodeID: name, Allocatable: &storagev1.VolumeNodeResources{Count: new(oneOf[int32](c, 1, 1, 8))}},
	}}})
	return n
}

func (c *schedulingCase) resident(name string) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: oneOf(c, home, home, away)}}
	p.Labels = map[string]string{"app": oneOf(c, "web", "db"), "track": oneOf(c, "stable", "canary")}
	p.Spec = corev1.PodSpec{NodeName: oneOf(c, c.Nodes...).Name, Affinity: &corev1.Affinity{}, Containers: []corev1.Container{{Name: "main", Image: "main"}}}
	p.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": c.amount("100m", "500m", "1"), "memory": c.amount("64Mi", "700Mi")}
	if c.chance(20) {
		p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: c.amount("1")}
	}
	if c.chance(35) {
		c.wantPort(&p.Spec)
	}
	if c.chance(15) {
		c.wantSolitude(&p.Spec)
	}
	if c.chance(30) {
		mount(&p.Spec, c.boundClaim(p.Namespace, ""))
	}
	if c.chance(12) {
		p.Status.Phase = oneOf(c, corev1.PodSucceeded, corev1.PodFailed)
	}
	return p
}

func (c *schedulingCase) toleration() corev1.Toleration {
	t := corev1.Toleration{Key: oneOf(c, "dedicated", "spot", "Dedicated"), Operator: "Exists", Effect: oneOf[corev1.TaintEffect](c, "", "NoSchedule", "NoExecute")}
	if c.chance(60) {
		t.Operator, t.Value = "Equal", oneOf(c, "", "ml", "infra", "ML")
	}
	return t
}

func (c *schedulingCase) wantResources(spec *corev1.PodSpec) {
	some := func() corev1.ResourceRequirements {
		return corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": c.amount("250m", "900m", "1900m", "3"), "memory": c.amount("128Mi", "1Gi", "3Gi")}}
	}
	main := &spec.Containers[0].Resources
	*main, spec.InitContainers, spec.Resources = some(), nil, nil
	switch c.IntN(7) {
	case 0:
		main.Limits = corev1.ResourceList{gpu: c.amount("1", "2")}
	case 1:
		main.Limits = corev1.ResourceList{hugePages: c.amount("32Mi", "128Mi")}
	case 2:
		main.Requests["ephemeral-storage"] = c.amount("4Gi", "20Gi", "80Gi")
	case 3:
		*main, spec.Resources = corev1.ResourceRequirements{}, new(some())
	case 4, 5:
		for i := range 1 + c.IntN(2) {
			init := corev1.Container{Name: fmt.Sprint("init", i), Image: "init", Resources: some()}
			if c.chance(50) {
				init.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			}
			spec.InitContainers = append(spec.InitContainers, init)
		}
	}
	if c.chance(20) && !c.oldest {
		spec.RuntimeClassName = new("sandboxed")
	}
}

func (c *schedulingCase) wantLabels(spec *corev1.PodSpec) {
	spec.NodeSelector = map[string]string{oneOf(c, "pool", "pool", "pool", "Pool"): oneOf(c, "general", "batch", "bacth", "gpu")}
}

func (c *schedulingCase) wantNodeAffinity(spec *corev1.PodSpec) {
	required := &corev1.NodeSelector{}
	for range 1 + c.IntN(2) {
		var term corev1.NodeSelectorTerm
		for range 1 + c.IntN(2) {
			term.MatchExpressions = append(term.MatchExpressions, oneOf(c, []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelTopologyZone, Operator: oneOf[corev1.NodeSelectorOperator](c, "In", "NotIn"), Values: []string{oneOf(c, "a", "b", "d")}},
				{Key: corev1.LabelTopologyZone, Operator: oneOf[corev1.NodeSelectorOperator](c, "Exists", "DoesNotExist")},
				{Key: "cores", Operator: oneOf[corev1.NodeSelectorOperator](c, "Gt", "Lt"), Values: []string{"8"}},
			}...))
		}
		if c.chance(15) {
			term.MatchFields = []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{oneOf(c, c.Nodes...).Name}}}
		}
		required.NodeSelectorTerms = append(required.NodeSelectorTerms, term)
	}
	spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}
}

func (c *schedulingCase) wantPort(spec *corev1.PodSpec) {
	port := oneOf[int32](c, 80, 80, 443)
	spec.Containers[0].Ports = []corev1.ContainerPort{{
		ContainerPort: port, HostPort: port, Protocol: oneOf[corev1.Protocol](c, "TCP", "TCP", "TCP", "UDP"), HostIP: oneOf(c, "", "", "0.0.0.0", "10.0.0.1", "10.0.0.2"),
	}}
}

func (c *schedulingCase) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": oneOf(c, "web", "db")}}
}

func (c *schedulingCase) wantSpread(spec *corev1.PodSpec) {
	constraint := corev1.TopologySpreadConstraint{
		MaxSkew: oneOf[int32](c, 1, 1, 2), TopologyKey: corev1.LabelTopologyZone, LabelSelector: c.selector(),
		WhenUnsatisfiable:  oneOf[corev1.UnsatisfiableConstraintAction](c, "DoNotSchedule", "DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"),
		MatchLabelKeys:     oneOf(c, nil, nil, []string{"track"}),
		NodeAffinityPolicy: oneOf(c, nil, new(corev1.NodeInclusionPolicyIgnore)), NodeTaintsPolicy: oneOf(c, nil, new(corev1.NodeInclusionPolicyHonor)),
	}
	if len(spec.TopologySpreadConstraints) > 0 {
		constraint.TopologyKey = corev1.LabelHostname
	}
	if constraint.WhenUnsatisfiable == corev1.DoNotSchedule && c.chance(30) {
		constraint.MinDomains = new(oneOf[int32](c, 2, 4))
	}
	spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, constraint)
}

func (c *schedulingCase) terms() (terms []corev1.PodAffinityTerm) {
	for range oneOf(c, 1, 1, 2) {
		terms = append(terms, corev1.PodAffinityTerm{
			LabelSelector: c.selector(), TopologyKey: oneOf(c, corev1.LabelHostname, corev1.LabelTopologyZone),
			Namespaces:        oneOf(c, nil, nil, nil, []string{away}),
			NamespaceSelector: oneOf(c, nil, nil, nil, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: oneOf(c, home, away)}}),
			MatchLabelKeys:    oneOf(c, nil, nil, nil, []string{"track"}),
		})
	}
	return terms
}

func (c *schedulingCase) wantCompany(spec *corev1.PodSpec) {
	spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: c.terms()}
}

func (c *schedulingCase) wantSolitude(spec *corev1.PodSpec) {
	spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: c.terms()}
}

// wantRarities keeps the scheduler from looking at the pod at all.
func (c *schedulingCase) wantRarities(spec *corev1.PodSpec) {
	switch c.IntN(6) {
	case 0:
		spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
	case 1:
		spec.SchedulerName = "nobody"
	case 2:
		if !c.oldest {
			spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "device", ResourceClaimName: new(oneOf(c, "absent", "unallocated"))}}
		}
	}
}

func mount(spec *corev1.PodSpec, claim string) {
	spec.Volumes = append(spec.Volumes, corev1.Volume{
		Name: fmt.Sprint("v", len(spec.Volumes)), VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}},
	})
}

func (c *schedulingCase) claim(namespace, class string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("data-", len(c.Claims))}}
	claim.Spec.StorageClassName, claim.Spec.AccessModes = &class, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{"storage": c.amount("1Gi")}
	c.Claims = append(c.Claims, claim)
	return claim
}

func (c *schedulingCase) volume(claim *corev1.PersistentVolumeClaim, zone string) *corev1.PersistentVolume {
	name := fmt.Sprint("pv-", len(c.Volumes))
	v := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: *claim.Spec.StorageClassName, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: csiDriver, VolumeHandle: name}},
	}}
	if zone != "" {
		v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
			{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{zone}}}},
		}}}
	}
	c.Volumes = append(c.Volumes, v)
	return v
}

func (c *schedulingCase) boundClaim(namespace, zone string) string {
	claim := c.claim(namespace, "")
	if c.chance(50) && !c.oldest {
		claim.Spec.AccessModes[0] = corev1.ReadWriteOncePod
	}
	claim.Spec.VolumeName = c.volume(claim, zone).Name
	return claim.Name
}

func (c *schedulingCase) wantVolume(spec *corev1.PodSpec) {
	switch kind := c.IntN(12); {
	case kind == 0:
		mount(spec, "absent")
	case kind == 1:
		mount(spec, c.claim(home, oneOf(c, "immediate", "unknown")).Name)
	case kind <= 4:
		claim := c.claim(home, "local")
		for range oneOf(c, 0, 1, 1, 2) {
			c.volume(claim, oneOf(c, "a", "b", "c"))
		}
		mount(spec, claim.Name)
	case kind <= 6 && len(c.Claims) > 0 && c.Claims[0].Namespace == home && len(spec.Volumes) == 0:
		mount(spec, c.Claims[0].Name)
	default:
		mount(spec, c.boundClaim(home, oneOf(c, "", "", "a", "b")))
	}
}

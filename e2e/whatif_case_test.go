//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8sdiag/internal/testenv/lab"
)

var changeNodes = []string{"n0", "n1", "n2", "n3", "n4", "n5"}

// changeCase is a random cluster with workloads, which is then drained or given a manifest.
type changeCase struct {
	*schedulingCase
	seed uint64
	apps []*app
}

// app is a workload of any kind, in a form that is easy to change.
type app struct {
	kind, name string
	replicas   int32
	strategy   appsv1.DeploymentStrategy
	parallel   bool
	claims     []corev1.PersistentVolumeClaim
	spec       corev1.PodSpec
}

func newChangeCase(seed, stream uint64) *changeCase {
	c := &changeCase{schedulingCase: &schedulingCase{Rand: rand.New(rand.NewPCG(seed, stream))}, seed: seed}
	for i, name := range changeNodes[:3+c.IntN(4)] {
		n := lab.Node(name)
		n.Labels["pool"], n.Labels[corev1.LabelTopologyZone] = oneOf(c.schedulingCase, "general", "general", "batch"), []string{"a", "b", "c"}[i%3]
		n.Status.Allocatable = corev1.ResourceList{"cpu": c.amount("2", "2", "4"), "memory": c.amount("4Gi", "8Gi"), "pods": c.amount("4", "110", "110", "110", "110")}
		n.Status.Capacity, n.Status.Conditions = n.Status.Allocatable, []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		if c.chance(12) {
			n.Spec.Taints = []corev1.Taint{{Key: "dedicated", Value: "ml", Effect: corev1.TaintEffectNoSchedule}}
		}
		c.Nodes = append(c.Nodes, n)
	}
	for range 2 + c.IntN(4) {
		c.apps = append(c.apps, c.newApp())
	}
	return c
}

func (c *changeCase) newApp() *app {
	s := c.schedulingCase
	a := &app{name: fmt.Sprintf("s%d-app%d", c.seed, len(c.apps)), replicas: 1 + c.Int32N(4), parallel: c.chance(40)}
	a.kind = oneOf(s, "Deployment", "Deployment", "Deployment", "Deployment", "Deployment", "StatefulSet", "StatefulSet", "DaemonSet", "Job", "Pod")
	c.shape(a)
	switch {
	case a.kind == "StatefulSet" && c.chance(60):
		// Some sets of volumes are too few, and some are on one node each.
		claim := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new("local"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": c.amount("1Gi")}},
		}}
		onHosts := c.chance(30)
		for range int(a.replicas) + oneOf(s, -1, 0, 1, 2, 2) {
			v := c.volume(&claim, oneOf(s, "a", "b", "c"))
			if v.Name = fmt.Sprint("s", c.seed, "-", v.Name); onHosts {
				v.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0] = corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: "In", Values: []string{oneOf(s, c.Nodes...).Name}}
			}
		}
		a.claims = append(a.claims, claim)
	case a.kind == "Deployment" && c.chance(15):
		a.strategy.Type = appsv1.RecreateDeploymentStrategyType
	case a.kind == "Deployment" && c.chance(50):
		pace := oneOf(s, [2]int32{1, 0}, [2]int32{0, 1}, [2]int32{2, 1})
		a.strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(pace[0])), MaxUnavailable: new(intstr.FromInt32(pace[1]))}
	}
	return a
}

// shape gives an app a new pod template.
func (c *changeCase) shape(a *app) {
	s := c.schedulingCase
	a.spec = corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "main:1"}}, Affinity: &corev1.Affinity{}}
	spec, main := &a.spec, &a.spec.Containers[0]
	amounts := corev1.ResourceList{"cpu": c.amount("100m", "250m", "250m", "500m", "500m", "900m", "1500m"), "memory": c.amount("128Mi", "512Mi", "1Gi", "2Gi")}
	if a.kind == "DaemonSet" {
		amounts["cpu"] = c.amount("50m", "200m")
	}
	*oneOf(s, &main.Resources.Requests, &main.Resources.Requests, &main.Resources.Requests, &main.Resources.Limits, new(corev1.ResourceList)) = amounts
	if c.chance(15) {
		spec.NodeSelector = map[string]string{"pool": oneOf(s, "general", "general", "batch")}
	}
	if c.chance(20) {
		spec.Tolerations = []corev1.Toleration{{Key: oneOf(s, "dedicated", "dedicated", ""), Operator: "Exists"}}
	}
	if c.chance(10) {
		c.wantPort(spec)
	}
	if c.chance(8) {
		spec.PriorityClassName = oneOf(s, "higher", "preempting")
	}
	if c.chance(15) {
		main.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(80)}}}
		main.Env = []corev1.EnvVar{
			{Name: "NODE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}},
			{Name: "GOMAXPROCS", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.cpu"}}},
		}
		spec.Volumes = []corev1.Volume{{Name: "scratch"}, {Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "config"}}}}}
	}
	if a.kind == "DaemonSet" {
		return
	}
	term := func(of *app, keys ...string) []corev1.PodAffinityTerm {
		return []corev1.PodAffinityTerm{{LabelSelector: of.selector(), TopologyKey: oneOf(s, keys...)}}
	}
	host, zone, other := corev1.LabelHostname, corev1.LabelTopologyZone, oneOf(s, append([]*app{a}, c.apps...)...)
	if c.chance(20) {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: term(oneOf(s, a, a, a, other), host, host, host, zone)}
	} else if c.chance(10) {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: term(other, host, zone, zone)}
	}
	if c.chance(20) {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: oneOf[int32](s, 1, 1, 2), TopologyKey: oneOf(s, zone, zone, host), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: a.selector(),
			NodeTaintsPolicy: oneOf(s, nil, new(corev1.NodeInclusionPolicyHonor)), MatchLabelKeys: oneOf(s, nil, nil, []string{"pod-template-hash"}),
		}}
	}
}

func (a *app) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}
}

func (a *app) object() runtime.Object {
	meta, kind := metav1.ObjectMeta{Name: a.name, Labels: a.selector().MatchLabels}, metav1.TypeMeta{APIVersion: "apps/v1", Kind: a.kind}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: a.spec}
	switch a.kind {
	case "Deployment":
		return &appsv1.Deployment{TypeMeta: kind, ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: &a.replicas, Selector: a.selector(), Template: template, Strategy: a.strategy}}
	case "StatefulSet":
		set := &appsv1.StatefulSet{TypeMeta: kind, ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: &a.replicas, Selector: a.selector(), Template: template, VolumeClaimTemplates: a.claims}}
		if a.parallel {
			set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
		}
		return set
	case "DaemonSet":
		return &appsv1.DaemonSet{TypeMeta: kind, ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: a.selector(), Template: template}}
	case "Job":
		kind.APIVersion, template.Spec.RestartPolicy = "batch/v1", corev1.RestartPolicyNever
		// The stand-in kubelet ends an evicted pod well, which counts as a completion.
		return &batchv1.Job{TypeMeta: kind, ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: &a.replicas, Completions: new(int32(100)), Template: template}}
	}
	kind.APIVersion = "v1"
	return &corev1.Pod{TypeMeta: kind, ObjectMeta: meta, Spec: a.spec}
}

// budgets covers some apps, and now and then one of them twice.
func (c *changeCase) budgets() (all []*policyv1.PodDisruptionBudget) {
	for _, a := range append(c.apps, c.apps[0]) {
		if a.kind == "DaemonSet" || a.kind == "Job" || !c.chance(25) {
			continue
		}
		b := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(a.name, "-", len(all))}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: a.selector()}}
		if a.kind == "Pod" || c.chance(50) {
			b.Spec.MinAvailable = new(oneOf(c.schedulingCase, intstr.FromInt32(1), intstr.FromInt32(a.replicas-1), intstr.FromString("50%")))
		} else {
			b.Spec.MaxUnavailable = new(oneOf(c.schedulingCase, intstr.FromInt32(1), intstr.FromInt32(1), intstr.FromInt32(0), intstr.FromString("25%")))
		}
		all = append(all, b)
	}
	return all
}

// drain picks one node, two, or a zone, as arguments that kubectl and k8sdiag both take.
func (c *changeCase) drain() []string {
	order := c.Perm(len(c.Nodes))
	first, second := c.Nodes[order[0]], c.Nodes[order[1]]
	zone := []string{"-l", corev1.LabelTopologyZone + "=" + first.Labels[corev1.LabelTopologyZone]}
	return oneOf(c.schedulingCase, []string{first.Name}, []string{first.Name}, []string{first.Name}, []string{first.Name, second.Name}, zone)
}

// manifest adds apps, and changes the image, the template or the replicas of others.
func (c *changeCase) manifest() (changed []*app) {
	for _, i := range c.Perm(len(c.apps))[:oneOf(c.schedulingCase, 1, 1, 2)] {
		a := c.apps[i]
		if a.kind == "Job" || a.kind == "Pod" || c.chance(30) {
			a = c.newApp()
			c.apps, changed = append(c.apps, a), append(changed, a)
			continue
		}
		if c.chance(35) {
			a.replicas = 1 + c.Int32N(6)
		}
		if c.chance(30) {
			c.shape(a)
		} else if c.chance(65) {
			a.spec.Containers[0].Image = "main:2"
		}
		changed = append(changed, a)
	}
	return changed
}

func (c *changeCase) limitRange() *corev1.LimitRange {
	return &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "limits"}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{oneOf(c.schedulingCase,
		corev1.LimitRangeItem{Type: "Container", DefaultRequest: corev1.ResourceList{"cpu": c.amount("200m", "1")}},
		corev1.LimitRangeItem{Type: "Container", Default: corev1.ResourceList{"cpu": c.amount("1", "1500m")}},
		corev1.LimitRangeItem{Type: "Container", Max: corev1.ResourceList{"memory": c.amount("1Gi", "2Gi")}},
		corev1.LimitRangeItem{Type: "Container", Min: corev1.ResourceList{"cpu": c.amount("200m")}},
	)}}}
}

// quota leaves a little room above what the pods use, or none.
func (c *changeCase) quota(pods []corev1.Pod) *corev1.ResourceQuota {
	hard := corev1.ResourceList{"pods": *resource.NewQuantity(int64(len(pods)+oneOf(c.schedulingCase, 0, 1, 3, 5)), resource.DecimalSI)}
	if c.chance(60) {
		cpu := c.amount("0", "500m", "1", "3")
		for _, p := range pods {
			cpu.Add(*p.Spec.Containers[0].Resources.Requests.Cpu())
		}
		hard = corev1.ResourceList{"requests.cpu": cpu}
	}
	return &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "quota"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}
}

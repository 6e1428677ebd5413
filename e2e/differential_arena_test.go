//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"k8sdiag/internal/testenv/lab"
)

const arenaFixtures = `
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: immediate}, provisioner: csi.example.com}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: higher}, value: 10, preemptionPolicy: Never}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: equal}, value: 0, preemptionPolicy: Never}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: lower}, value: -10, preemptionPolicy: Never}
`

const newerFixtures = `
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandboxed}, handler: kata, overhead: {podFixed: {cpu: 250m, memory: 120Mi}}}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: unallocated}, spec: {devices: {requests: [{name: one, exactly: {deviceClassName: gpu}}]}}}
`

// arena is a control plane in which one case after another is built. Nothing in it watches the nodes' health.
type arena struct {
	*lab.Cluster
	t *testing.T
}

var (
	create     = metav1.CreateOptions{}
	everything = metav1.ListOptions{}
)

func newArena(t *testing.T, version string) *arena {
	controllers, fixtures := "--controllers=-nodelifecycle,-attachdetach,-pv-protection,-pvc-protection,-podgc,-ttl,-daemonset,-disruption", arenaFixtures
	if version != lab.Oldest {
		controllers, fixtures = controllers+",-taint-eviction-controller", fixtures+newerFixtures
	}
	c := lab.StartCluster(t, lab.ClusterOptions{
		Version:         version,
		APIServerFlags:  []string{"--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection"},
		ControllerFlags: []string{controllers},
	})
	c.Namespace(away)
	c.Apply(fixtures)
	return &arena{c, t}
}

func (a *arena) newCase(seed uint64) *schedulingCase { return newSchedulingCase(seed, a.Version) }

func (a *arena) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (a *arena) clear() {
	ctx, core, apps := a.t.Context(), a.Client.CoreV1(), a.Client.AppsV1()
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	// A controller may make one more pod before it learns that it is gone.
	for deadline := time.Now().Add(lab.Patience); ; time.Sleep(20 * time.Millisecond) {
		a.must(errors.Join(
			apps.Deployments(home).DeleteCollection(ctx, now, everything), apps.ReplicaSets(home).DeleteCollection(ctx, now, everything),
			apps.DaemonSets(home).DeleteCollection(ctx, now, everything),
			apps.StatefulSets(home).DeleteCollection(ctx, now, everything), a.Client.BatchV1().Jobs(home).DeleteCollection(ctx, now, everything),
			core.Pods(home).DeleteCollection(ctx, now, everything), core.Pods(away).DeleteCollection(ctx, now, everything),
			core.PersistentVolumeClaims(home).DeleteCollection(ctx, now, everything), core.PersistentVolumeClaims(away).DeleteCollection(ctx, now, everything),
			core.PersistentVolumes().DeleteCollection(ctx, now, everything), core.Events(home).DeleteCollection(ctx, now, everything),
			a.Client.StorageV1().CSINodes().DeleteCollection(ctx, now, everything), core.Nodes().DeleteCollection(ctx, now, everything),
		))
		left, err := core.Pods("").List(ctx, everything)
		if a.must(err); len(left.Items) == 0 {
			break
		}
		if time.Now().After(deadline) {
			a.t.Fatalf("pod %s will not go", left.Items[0].Name)
		}
	}
	// A fix may have made a class.
	a.must(a.Client.StorageV1().StorageClasses().DeleteCollection(ctx, now, metav1.ListOptions{FieldSelector: "metadata.name!=local,metadata.name!=immediate"}))
}

func (a *arena) build(c *schedulingCase) {
	a.clear()
	ctx, core := a.t.Context(), a.Client.CoreV1()
	for _, node := range c.Nodes {
		a.must(errorOf(core.Nodes().Create(ctx, node, create)))
	}
	for _, node := range c.CSINodes {
		a.must(errorOf(a.Client.StorageV1().CSINodes().Create(ctx, node, create)))
	}
	for _, volume := range c.Volumes {
		a.must(errorOf(core.PersistentVolumes().Create(ctx, volume, create)))
	}
	for _, claim := range c.Claims {
		a.must(errorOf(core.PersistentVolumeClaims(claim.Namespace).Create(ctx, claim, create)))
	}
	for _, pod := range c.Residents {
		made, err := core.Pods(pod.Namespace).Create(ctx, pod, create)
		if a.must(err); pod.Status.Phase != "" {
			made.Status.Phase = pod.Status.Phase
			a.must(errorOf(core.Pods(pod.Namespace).UpdateStatus(ctx, made, metav1.UpdateOptions{})))
		}
	}
	for _, claim := range c.Claims {
		lab.Eventually(a.t, "a claim to be bound", func() error {
			got, err := core.PersistentVolumeClaims(claim.Namespace).Get(ctx, claim.Name, metav1.GetOptions{})
			if err == nil && claim.Spec.VolumeName != "" && got.Status.Phase != corev1.ClaimBound {
				err = fmt.Errorf("%s is %s", claim.Name, got.Status.Phase)
			}
			return err
		})
	}
	for _, pod := range c.Nominees {
		a.nominate(pod)
	}
}

// nominate waits for the scheduler to fail the pod, so that its own write of the status comes first.
func (a *arena) nominate(pod *corev1.Pod) {
	ctx, pods := a.t.Context(), a.Client.CoreV1().Pods(pod.Namespace)
	a.must(errorOf(pods.Create(ctx, pod, create)))
	lab.Eventually(a.t, "a pod to be nominated", func() error {
		got, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil || schedulerMessage(got) == "" {
			return errors.Join(err, errors.New("the scheduler has not tried it"))
		}
		got.Status.NominatedNodeName = pod.Status.NominatedNodeName
		return errorOf(pods.UpdateStatus(ctx, got, metav1.UpdateOptions{}))
	})
}

// followCordons takes a lifted cordon's taint away, as the node controller would.
func (a *arena) followCordons() {
	nodes, err := a.Client.CoreV1().Nodes().List(a.t.Context(), everything)
	a.must(err)
	for _, n := range nodes.Items {
		if i := slices.IndexFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable }); i >= 0 && !n.Spec.Unschedulable {
			n.Spec.Taints = slices.Delete(n.Spec.Taints, i, i+1)
			a.must(errorOf(a.Client.CoreV1().Nodes().Update(a.t.Context(), &n, metav1.UpdateOptions{})))
		}
	}
}

func (a *arena) createSubject(c *schedulingCase) {
	ctx, apps, meta := a.t.Context(), a.Client.AppsV1(), metav1.ObjectMeta{Name: "subject"}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"role": "subject"}}
	switch c.Owner {
	case "Deployment":
		a.must(errorOf(apps.Deployments(home).Create(ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: selector, Template: c.Subject}}, create)))
	case "StatefulSet":
		a.must(errorOf(apps.StatefulSets(home).Create(ctx, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector, Template: c.Subject}}, create)))
	case "Job":
		c.Subject.Spec.RestartPolicy = corev1.RestartPolicyNever
		a.must(errorOf(a.Client.BatchV1().Jobs(home).Create(ctx, &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Template: c.Subject}}, create)))
	default:
		meta.Labels = c.Subject.Labels
		a.must(errorOf(a.Client.CoreV1().Pods(home).Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: c.Subject.Spec}, create)))
	}
}

func (a *arena) owners() (all []runtime.Object) {
	ctx, apps := a.t.Context(), a.Client.AppsV1()
	deployments, err1 := apps.Deployments(home).List(ctx, everything)
	replicaSets, err2 := apps.ReplicaSets(home).List(ctx, everything)
	statefulSets, err3 := apps.StatefulSets(home).List(ctx, everything)
	jobs, err4 := a.Client.BatchV1().Jobs(home).List(ctx, everything)
	a.must(errors.Join(err1, err2, err3, err4))
	for _, list := range []runtime.Object{deployments, replicaSets, statefulSets, jobs} {
		items, err := apimeta.ExtractList(list)
		a.must(err)
		all = append(all, items...)
	}
	return all
}

// await polls the subject's pods until there are some and they satisfy done.
func (a *arena) await(done func([]corev1.Pod) bool) error {
	said := "there is no pod"
	for pause, deadline := 10*time.Millisecond, time.Now().Add(45*time.Second); time.Now().Before(deadline); pause = min(pause*3/2, 200*time.Millisecond) {
		time.Sleep(pause)
		pods, err := a.Client.CoreV1().Pods(home).List(a.t.Context(), metav1.ListOptions{LabelSelector: "role=subject"})
		if a.must(err); len(pods.Items) > 0 && done(pods.Items) {
			return nil
		}
		for i, pod := range pods.Items {
			if i == 0 {
				said = ""
			}
			said += fmt.Sprintf("%s: %q ", pod.Name, schedulerMessage(&pod))
		}
	}
	return errors.New("waited in vain: " + said)
}

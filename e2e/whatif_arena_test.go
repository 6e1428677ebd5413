//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/testenv/lab"
)

// changeArena is an arena in which pods run, and budgets, quotas and cordons have their controllers.
type changeArena struct{ *arena }

func newChangeArena(t *testing.T) changeArena {
	c := lab.StartCluster(t, lab.ClusterOptions{
		Grace: time.Hour, QuickScheduler: true,
		APIServerFlags:  []string{"--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection"},
		ControllerFlags: []string{"--controllers=*,-attachdetach,-pv-protection,-pvc-protection,-podgc,-ttl,-horizontalpodautoscaling,-endpoint,-endpointslice", "--node-monitor-period=1m"},
	})
	c.Namespace(away)
	c.Apply(arenaFixtures + "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: preempting}, value: 20}\n")
	c.StartKubelet(changeNodes...).OnPod(func(p *corev1.Pod) bool {
		lab.KeepRunning(p)
		return true
	})
	return changeArena{&arena{c, t}}
}

// build starts the case's apps, and then gives some cases less room, a LimitRange or a quota.
func (a changeArena) build(c *changeCase) {
	ctx, core, now := a.t.Context(), a.Client.CoreV1(), metav1.DeleteOptions{}
	a.must(errors.Join(
		a.Client.PolicyV1().PodDisruptionBudgets(home).DeleteCollection(ctx, now, everything),
		core.ResourceQuotas(home).DeleteCollection(ctx, now, everything), core.LimitRanges(home).DeleteCollection(ctx, now, everything),
	))
	a.arena.build(c.schedulingCase)
	// The API server caches LimitRanges and quotas, and may still refuse for the last case's.
	lab.Eventually(a.t, "the apps to be applied", func() error { return a.apply(c.apps) })
	a.settle(2*time.Second, func() bool { return a.complete(c.apps) })
	if c.chance(40) {
		a.tighten(c)
	}
	if c.chance(15) {
		a.must(errorOf(core.LimitRanges(home).Create(ctx, c.limitRange(), create)))
	}
	if c.chance(20) {
		a.must(errorOf(core.ResourceQuotas(home).Create(ctx, c.quota(a.pods()), create)))
		lab.Eventually(a.t, "the quota to be counted", func() error {
			q, err := core.ResourceQuotas(home).Get(ctx, "quota", metav1.GetOptions{})
			if err == nil && len(q.Status.Used) == 0 {
				err = errors.New("it has no status")
			}
			return err
		})
	}
}

// tighten leaves each node little free CPU, so that it matters which pod goes where.
func (a changeArena) tighten(c *changeCase) {
	pods := a.pods()
	for _, n := range c.Nodes {
		cpu := c.amount("250m", "500m", "750m", "1", "1500m")
		for _, p := range pods {
			if p.Spec.NodeName == n.Name {
				cpu.Add(*p.Spec.Containers[0].Resources.Requests.Cpu())
			}
		}
		a.must(errorOf(a.Client.CoreV1().Nodes().PatchStatus(a.t.Context(), n.Name, fmt.Appendf(nil, `{"status":{"allocatable":{"cpu":%q}}}`, &cpu))))
	}
	// A node may have grown, and take a pod that was Pending.
	a.settle(2*time.Second, func() bool { return a.complete(c.apps) })
}

func (a changeArena) addVolumes(c *changeCase) {
	for _, v := range c.Volumes {
		if _, err := a.Client.CoreV1().PersistentVolumes().Create(a.t.Context(), v, create); !apierrors.IsAlreadyExists(err) {
			a.must(err)
		}
	}
	lab.Eventually(a.t, "the volumes to be available", func() error {
		list, err := a.Client.CoreV1().PersistentVolumes().List(a.t.Context(), everything)
		if err == nil && slices.ContainsFunc(list.Items, func(v corev1.PersistentVolume) bool { return v.Status.Phase == corev1.VolumePending }) {
			err = errors.New("one is Pending")
		}
		return err
	})
}

func (a changeArena) addBudgets(c *changeCase) {
	budgets := a.Client.PolicyV1().PodDisruptionBudgets(home)
	for _, b := range c.budgets() {
		a.must(errorOf(budgets.Create(a.t.Context(), b, create)))
		lab.Eventually(a.t, "the budget to be counted", func() error {
			got, err := budgets.Get(a.t.Context(), b.Name, metav1.GetOptions{})
			if err == nil && len(got.Status.Conditions) == 0 {
				err = errors.New("it has no status")
			}
			return err
		})
	}
}

func manifestOf(apps []*app) string {
	var text strings.Builder
	for _, a := range apps {
		_ = json.NewEncoder(&text).Encode(a.object())
	}
	return text.String()
}

func (a changeArena) apply(apps []*app) error {
	apply := a.Command("sh", "-c", "kubectl apply --validate=false -f -")
	apply.Stdin = manifestOf(apps)
	if result := apply.Run(a.t); result.ExitCode != 0 {
		return errors.New(result.Stderr)
	}
	return nil
}

func (a changeArena) pods() []corev1.Pod {
	list, err := a.Client.CoreV1().Pods(home).List(a.t.Context(), everything)
	a.must(err)
	return slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return p.Status.Phase == corev1.PodSucceeded })
}

// underWay reports a pod that has yet to be judged by the scheduler, to start or to end.
func underWay(p corev1.Pod) bool {
	return p.DeletionTimestamp != nil || p.Status.Phase == corev1.PodPending && (p.Spec.NodeName != "" || schedulerMessage(&p) == "")
}

// settle waits until done, or else until no pod has come, gone or moved for so long.
func (a changeArena) settle(quiet time.Duration, done func() bool) bool {
	var last string
	for changed, start := time.Now(), time.Now(); time.Since(changed) < quiet && time.Since(start) < lab.Patience; time.Sleep(250 * time.Millisecond) {
		pods, state := a.pods(), ""
		for _, p := range pods {
			state += fmt.Sprint(p.UID, p.Spec.NodeName)
		}
		busy := slices.ContainsFunc(pods, underWay)
		if !busy && done() {
			return true
		}
		if busy || state != last {
			changed, last = time.Now(), state
		}
	}
	return false
}

// complete reports whether the controllers say that the apps are rolled out.
func (a changeArena) complete(apps []*app) bool {
	ctx, client, get := a.t.Context(), a.Client.AppsV1(), metav1.GetOptions{}
	return !slices.ContainsFunc(apps, func(x *app) bool {
		all := func(generation, observed int64, counts ...int32) bool {
			return generation == observed && slices.Min(counts) == slices.Max(counts)
		}
		switch x.kind {
		case "Deployment":
			d, err := client.Deployments(home).Get(ctx, x.name, get)
			return err != nil || !all(d.Generation, d.Status.ObservedGeneration, x.replicas, d.Status.Replicas, d.Status.UpdatedReplicas, d.Status.ReadyReplicas)
		case "StatefulSet":
			s, err := client.StatefulSets(home).Get(ctx, x.name, get)
			return err != nil || !all(s.Generation, s.Status.ObservedGeneration, x.replicas, s.Status.Replicas, s.Status.UpdatedReplicas, s.Status.ReadyReplicas)
		case "DaemonSet":
			d, err := client.DaemonSets(home).Get(ctx, x.name, get)
			return err != nil || !daemonsComplete(d)
		case "Job":
			j, err := a.Client.BatchV1().Jobs(home).Get(ctx, x.name, get)
			return err != nil || j.Status.Ready == nil || *j.Status.Ready < x.replicas
		}
		p, err := a.Client.CoreV1().Pods(home).Get(ctx, x.name, get)
		return err != nil || p.Status.Phase != corev1.PodRunning
	})
}

func daemonsComplete(d *appsv1.DaemonSet) bool {
	wanted := d.Status.DesiredNumberScheduled
	return d.Generation == d.Status.ObservedGeneration && d.Status.UpdatedNumberScheduled == wanted && d.Status.NumberReady == wanted
}

//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"k8sdiag/internal/testenv/lab"
	"k8sdiag/kube"
)

var cacheKinds = []kube.Kind{
	kube.KindPod, kube.KindNode, kube.KindEvent, kube.KindNamespace, kube.KindDeployment, kube.KindReplicaSet, kube.KindStatefulSet,
	kube.KindDaemonSet, kube.KindJob, kube.KindCronJob, kube.KindClaim, kube.KindVolume, kube.KindStorageClass, kube.KindCSINode,
	kube.KindPodDisruptionBudget, kube.KindService, kube.KindLease,
}

func cacheStart(t *testing.T, cfg *rest.Config, o kube.CacheOptions) *kube.Cache {
	t.Helper()
	cache, err := kube.NewCache(cfg, o)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { cache.Run(ctx) })
	t.Cleanup(func() { stop(); running.Wait() })
	return cache
}

func cacheAwaitSync(t *testing.T, cache *kube.Cache) {
	t.Helper()
	lab.Eventually(t, "the first sync", func() error {
		select {
		case <-cache.Synced():
			return nil
		default:
			_, err := cache.Unreachable()
			return errors.Join(errors.New("not synced"), err)
		}
	})
}

// cacheAwait polls until holds is true of a view.
func cacheAwait(t *testing.T, cache *kube.Cache, what string, holds func(*kube.Snapshot) bool) {
	t.Helper()
	lab.Eventually(t, what, func() (err error) {
		cache.View(func(s *kube.Snapshot) {
			if !holds(s) {
				err = fmt.Errorf("not so; gaps: %q; departures: %v", cacheGaps(s), cacheDeparted(s))
			}
		})
		return err
	})
}

func cacheGaps(s *kube.Snapshot) (gaps []string) {
	for _, kind := range cacheKinds {
		if !s.Fresh(kind) {
			gaps = append(gaps, s.Gap(kind))
		}
	}
	return gaps
}

func cacheAllFresh(s *kube.Snapshot) bool { return len(cacheGaps(s)) == 0 }

func cacheDeparted(s *kube.Snapshot) (names []string) {
	for _, d := range s.Departures(0) {
		names = append(names, d.Pod.Name)
	}
	slices.Sort(names)
	return names
}

func checkAccess(t *testing.T, cfg *rest.Config, namespaces []string) []kube.Access {
	t.Helper()
	all := kube.CheckAccess(t.Context(), cfg, namespaces)
	if len(all) < len(cacheKinds) {
		t.Fatalf("access was checked for only %+v", all)
	}
	return all
}

func cachePods(namespace string, names ...string) string {
	var manifests strings.Builder
	for _, name := range names {
		fmt.Fprintf(&manifests, `---
{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s}, spec: {containers: [{name: app, image: app}]}}
`, name, namespace)
	}
	return manifests.String()
}

const cacheObjects = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: web, env: [{name: PASSWORD, value: hunter2}], resources: {limits: {cpu: 250m}}}]
---
apiVersion: batch/VERSION
kind: CronJob
metadata: {name: nightly, namespace: default}
spec:
  schedule: "0 0 1 1 *"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]}}}}
---
apiVersion: policy/VERSION
kind: PodDisruptionBudget
metadata: {name: web, namespace: default}
spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}, data: {a: b}}
`

func TestCacheFollowsACluster(t *testing.T) {
	onBothVersions(t, func(t *testing.T, version string) {
		c := lab.StartCluster(t, lab.ClusterOptions{Version: version})
		kubelet := c.StartKubelet("n1")
		c.Apply(strings.ReplaceAll(cacheObjects, "VERSION", map[string]string{lab.Newest: "v1", lab.Oldest: "v1beta1"}[version]))
		cache := cacheStart(t, c.Config, kube.CacheOptions{Cluster: "lab", Also: []string{"cm"}})
		cacheAwaitSync(t, cache)
		web := kube.Ref{Kind: kube.KindDeployment, Namespace: "default", Name: "web"}
		cacheAwait(t, cache, "three ready pods and their events", func(s *kube.Snapshot) bool {
			_, leased := s.Lease("n1")
			return len(s.PodsOn("n1")) == 3 && len(s.TroubledPods()) == 0 && len(s.Events(web)) > 0 && len(s.Children(web)) == 1 && leased
		})

		check := func(from string, s *kube.Snapshot) {
			pods := s.PodsOn("n1")
			if len(pods) != 3 {
				t.Fatalf("%s: %d pods", from, len(pods))
			}
			cronJob := s.Workload(kube.Ref{Kind: kube.KindCronJob, Namespace: "default", Name: "nightly"})
			got := []any{s.Requested("n1"), s.TopOwner(pods[0]), pods[0].Spec == pods[2].Spec, len(pods[0].Spec.Volumes), len(pods[0].Spec.Containers[0].Env),
				cronJob != nil && cronJob.CronJob.Spec.Schedule == "0 0 1 1 *", len(s.Budgets("default")), s.Workload(web).Template.Spec.Requests.MilliCPU}
			want := []any{kube.Resources{MilliCPU: 750, Pods: 3}, web, true, 0, 0, true, 1, int64(250)}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", from, diff)
			}
		}
		live := func(from string, s *kube.Snapshot) {
			check(from, s)
			if gaps := cacheGaps(s); gaps != nil || s.Version.Raw != "v"+version || !s.Live || s.Cluster != "lab" {
				t.Errorf("%s: gaps %q, version %v", from, gaps, s.Version)
			}
			if gap := s.Gap(kube.KindResourceClaim); strings.Contains(gap, "does not serve") != (version == lab.Oldest) {
				t.Errorf("%s: the gap of ResourceClaims is %q", from, gap)
			}
		}
		cache.View(func(s *kube.Snapshot) { live("the cache", s) })
		fetched, err := kube.Fetch(t.Context(), c.Config, kube.FetchOptions{Cluster: "lab"})
		if err != nil {
			t.Fatal(err)
		}
		live("Fetch", fetched)
		for _, format := range []string{"yaml", "json"} {
			dumped := kube.NewSnapshot("", fetched.Now)
			if err := kube.ReadDump(dumped, format, strings.NewReader(c.Kubectl("get", "all,nodes,pdb,events,secrets", "-A", "-o", format))); err != nil {
				t.Fatal(err)
			}
			check("a dump in "+format, dumped)
		}
		for _, access := range checkAccess(t, c.Config, nil) {
			if access.Err != nil || access.Unserved != (version == lab.Oldest && (access.Kind == kube.KindResourceClaim || access.Kind == kube.KindIngressClass)) {
				t.Errorf("access: %+v", access)
			}
		}

		victim := fetched.PodsOn("n1")[0].Name
		c.Kubectl("delete", "pod", victim)
		cacheAwait(t, cache, "one departure, with its node and workload", func(s *kube.Snapshot) bool {
			d := s.Departures(0)
			return len(d) == 1 && d[0].Pod.Name == victim && d[0].Gone && !d[0].Missed && d[0].Workload == web && d[0].Node.Name == "n1"
		})
		kubelet.NotReady("n1")
		c.Kubectl("label", "configmap", "settings", "tier=gold")
		cacheAwait(t, cache, "a transition and a journalled write", func(s *kube.Snapshot) bool {
			transitions, writes := s.Transitions("n1"), s.Journal.Writes(kube.Ref{Kind: "ConfigMap", Namespace: "default", Name: "settings"})
			return len(transitions) == 1 && transitions[0].Status == "False" && len(writes) == 1 && writes[0].Verb == "update"
		})
	})
}

func TestCacheKnowsWhenItIsBehind(t *testing.T) {
	onBothVersions(t, func(t *testing.T, version string) {
		c := lab.StartCluster(t, lab.ClusterOptions{Version: version, NoScheduler: true, NoControllers: true})
		c.Apply(cachePods("default", "stays", "during-hang", "during-restart", "replaced"))
		proxy := lab.StartProxy(t, c.Addr)
		proxy.Cut()
		cache := cacheStart(t, lab.Via(proxy, c.Config), kube.CacheOptions{})
		awaitOutage := func() {
			t.Helper()
			lab.Eventually(t, "an outage", func() error {
				if since, err := cache.Unreachable(); err == nil || since.IsZero() {
					return errors.New("the cluster counts as reachable")
				}
				return nil
			})
		}
		awaitOutage()
		proxy.Restore()
		cacheAwaitSync(t, cache)

		proxy.Hang()
		c.Kubectl("delete", "pod", "during-hang")
		awaitOutage()
		cacheAwait(t, cache, "stale data, kept", func(s *kube.Snapshot) bool {
			return len(cacheGaps(s)) == len(cacheKinds) && s.Covers(kube.KindPod) && s.Pod("default", "during-hang") != nil
		})
		proxy.Restore()
		cacheAwait(t, cache, "fresh data", cacheAllFresh)
		cacheAwait(t, cache, "the deletion, replayed", func(s *kube.Snapshot) bool {
			d, _ := s.Departure("default", "during-hang")
			return d.Gone && !d.Missed && len(s.Departures(0)) == 1
		})

		proxy.Cut()
		c.Kubectl("delete", "pod", "during-restart", "replaced")
		c.Apply(cachePods("default", "replaced", "new"))
		c.RestartAPIServer()
		proxy.Restore()
		cacheAwait(t, cache, "fresh data after a relist", func(s *kube.Snapshot) bool { return cacheAllFresh(s) && s.Pod("default", "new") != nil })
		cache.View(func(s *kube.Snapshot) {
			if diff := cmp.Diff([]string{"during-hang", "during-restart", "replaced"}, cacheDeparted(s)); diff != "" {
				t.Errorf("departures (-want +got):\n%s", diff)
			}
			if d, _ := s.Departure("default", "during-restart"); !d.Missed || len(s.PendingPods()) != 3 {
				t.Errorf("departure %+v, and %d pods", d, len(s.PendingPods()))
			}
		})
		if _, err := cache.Unreachable(); err != nil {
			t.Errorf("still unreachable: %v", err)
		}
	})
}

func TestCacheWithFewRights(t *testing.T) {
	onBothVersions(t, func(t *testing.T, version string) {
		c := lab.StartCluster(t, lab.ClusterOptions{Version: version, NoScheduler: true, NoControllers: true})
		c.Namespace("shop")
		c.Apply(cachePods("shop", "mine") + cachePods("default", "theirs") + "---\n{apiVersion: v1, kind: Node, metadata: {name: n1}}\n")
		c.Kubectl("-n", "shop", "create", "serviceaccount", "bot")
		grant := func(role, resource string) {
			c.Kubectl("-n", "shop", "create", role, resource, "--verb=list,watch", "--resource="+resource)
			c.Kubectl("-n", "shop", "create", role+"binding", resource, "--"+role+"="+resource, "--serviceaccount=shop:bot")
		}
		grant("role", "pods")
		grant("clusterrole", "nodes")
		cfg, shop := c.ServiceAccountConfig("shop", "bot"), []string{"shop"}
		cache := cacheStart(t, cfg, kube.CacheOptions{Namespaces: shop})
		cacheAwaitSync(t, cache)
		cacheAwait(t, cache, "one namespace, the nodes, and a reason for the rest", func(s *kube.Snapshot) bool {
			return s.Fresh(kube.KindPod) && s.Pod("shop", "mine") != nil && s.Pod("default", "theirs") == nil && s.Node("n1") != nil &&
				!s.AllNamespaces() && !s.Covers(kube.KindService) && strings.Contains(s.Gap(kube.KindService), "forbidden")
		})
		for _, access := range checkAccess(t, cfg, shop) {
			if granted := access.Kind == kube.KindPod || access.Kind == kube.KindNode; !access.Unserved && access.Forbidden == granted {
				t.Errorf("access: %+v", access)
			}
		}
		if _, err := kube.Fetch(t.Context(), cfg, kube.FetchOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("fetching all namespaces: %v", err)
		}
		if s, err := kube.Fetch(t.Context(), cfg, kube.FetchOptions{Namespaces: shop}); err != nil || s.Pod("shop", "mine") == nil || s.Covers(kube.KindService) {
			t.Errorf("fetching one namespace: %v", err)
		}

		grant("role", "services")
		cacheAwait(t, cache, "a kind that was granted later", func(s *kube.Snapshot) bool { return s.Fresh(kube.KindService) })

		c.Kubectl("-n", "shop", "delete", "rolebinding/pods", "clusterrolebinding/nodes")
		cacheAwait(t, cache, "withdrawn kinds, stale and kept", func(s *kube.Snapshot) bool {
			return strings.Contains(s.Gap(kube.KindPod), `resource "pods"`) && s.Pod("shop", "mine") != nil && s.Fresh(kube.KindService) && len(s.Departures(0)) == 0
		})
		if _, err := cache.Unreachable(); !apierrors.IsForbidden(err) {
			t.Errorf("without pods, Unreachable gives %v", err)
		}
	})
}

//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"k8sdiag/diagnose"
	"k8sdiag/internal/testenv/lab"
)

const widgetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets, shortNames: [wg]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

func widgetIn(namespace string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget", "metadata": map[string]any{"namespace": namespace, "name": "w"},
	}}
}

func mergePatchOf(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// startWidgetControllers runs one controller-runtime controller for each way to loop, on the Widget
// of the namespace that is named for it. It returns the address of their metrics.
func startWidgetControllers(t *testing.T, c *lab.Cluster) string {
	t.Helper()
	log.SetLogger(logr.Discard())
	metrics := lab.FreeAddr(t)
	m, err := manager.New(c.ConfigAs("operator", "operator/1"), manager.Options{Metrics: metricsserver.Options{BindAddress: metrics}})
	if err != nil {
		t.Fatal(err)
	}
	add := func(name, namespace string, work func(context.Context, *unstructured.Unstructured) (reconcile.Result, error)) {
		here := predicate.NewPredicateFuncs(func(o client.Object) bool { return o.GetNamespace() == namespace })
		backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Millisecond, 100*time.Millisecond)
		err := builder.ControllerManagedBy(m).Named(name).For(widgetIn("")).WithEventFilter(here).
			WithOptions(controller.Options{RateLimiter: backoff, SkipNameValidation: new(true)}).
			Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				time.Sleep(100 * time.Millisecond) // its work
				return work(ctx, widgetIn(namespace))
			}))
		if err != nil {
			t.Fatal(err)
		}
	}
	add("stamping", "stamping", func(ctx context.Context, w *unstructured.Unstructured) (reconcile.Result, error) {
		return reconcile.Result{}, m.GetClient().Status().Patch(ctx, w, mergePatchOf(`{"status":{"lastSync":%q}}`, time.Now().Format(time.RFC3339Nano)))
	})
	for manager, size := range map[string]int{"operator": 2, "autoscaler": 5} {
		add(manager, "fighting", func(ctx context.Context, w *unstructured.Unstructured) (reconcile.Result, error) {
			return reconcile.Result{}, m.GetClient().Patch(ctx, w, mergePatchOf(`{"spec":{"size":%d}}`, size), client.FieldOwner(manager))
		})
	}
	add("widget", "timer", func(context.Context, *unstructured.Unstructured) (reconcile.Result, error) {
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	})
	add("failing", "failing", func(context.Context, *unstructured.Unstructured) (reconcile.Result, error) {
		return reconcile.Result{}, errors.New("the backend is down")
	})
	add("parent", "parent", func(ctx context.Context, _ *unstructured.Unstructured) (reconcile.Result, error) {
		child := &corev1.ConfigMap{}
		child.Namespace, child.Name = "parent", "child"
		patch := mergePatchOf(`{"data":{"synced":"hunter2 %d"}}`, time.Now().UnixMilli())
		return reconcile.Result{RequeueAfter: time.Millisecond}, m.GetClient().Patch(ctx, child, patch, client.FieldOwner("syncer"))
	})
	var running sync.WaitGroup
	running.Go(func() {
		if err := m.Start(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return metrics
}

func TestReconcileExplainsARealController(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterOptions{NoScheduler: true, NoControllers: true})
	c.Apply(widgetDefinition)
	c.Kubectl("wait", "--for=condition=Established", "crd/widgets.example.com")
	var objects []string
	for _, namespace := range []string{"stamping", "fighting", "timer", "failing", "parent", "quiet"} {
		objects = append(objects, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespace),
			fmt.Sprintf("{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: %s}, spec: {size: 1}}", namespace))
	}
	c.Apply("---\n" + strings.Join(objects, "\n---\n"))
	c.Apply(fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata:
  name: child
  namespace: parent
  ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: w, uid: %q, controller: true}]
data: {synced: hunter2 1700000000000}
`, c.Kubectl("get", "widget/w", "-n", "parent", "-o", "jsonpath={.metadata.uid}")))
	c.Kubectl("-n", "quiet", "create", "serviceaccount", "narrow")
	c.Kubectl("-n", "quiet", "create", "role", "widgets", "--verb=get,list,watch", "--resource=widgets.example.com")
	c.Kubectl("-n", "quiet", "create", "rolebinding", "widgets", "--role=widgets", "--serviceaccount=quiet:narrow")
	metrics := startWidgetControllers(t, c)

	for _, tc := range []struct {
		args string
		want diagnose.Code
		says []string
	}{
		{"widget/w -n stamping --controller stamping --metrics " + metrics, diagnose.CodeSelfTrigger, []string{"status.lastSync", "operator", "Compare before writing", "GenerationChangedPredicate"}},
		{"fighting/wg/w", diagnose.CodeWriterFight, []string{"autoscaler and operator", "spec.size", "generation moved"}},
		{"Widgets/w -n timer --metrics " + metrics, diagnose.CodeRequeue, []string{"on a timer", "RequeueAfter"}},
		{"widget/w -n timer", diagnose.CodeSteady, []string{"--zap-log-level=5", "Secrets"}},
		{"widget/w -n failing --controller failing --metrics " + metrics, diagnose.CodeReconcileErrors, []string{"Reconciler error"}},
		{"widget/w -n parent", diagnose.CodeTimestampChurn, []string{"its child ConfigMap parent/child is noisy", "syncer", "data[synced]"}},
		{"widget/w -n quiet --also parent/cm/child,secrets", diagnose.CodeTimestampChurn, []string{"If the controller watches it"}},
		{"widget/w -n quiet --also deploy --kubeconfig " + c.ServiceAccountKubeconfig("quiet", "narrow"), diagnose.CodeSteady, []string{`resources: [\"deployments\"], verbs: [get, list, watch]`}},
	} {
		// On a busy machine a short watch may see too few writes, so it is repeated.
		lab.Eventually(t, "reconcile "+tc.args, func() error {
			result := c.Diag(strings.Fields("reconcile --for 3s -o json " + tc.args)...)
			var r diagnose.Report
			if strings.Contains(result.Stdout, "hunter2") {
				t.Fatalf("a ConfigMap's value was printed:\n%s", result.Stdout)
			}
			if json.Unmarshal([]byte(result.Stdout), &r) != nil || r.Cause().Code != tc.want {
				return fmt.Errorf("want %s, got:\n%s%s", tc.want, result.Stdout, result.Stderr)
			}
			for _, text := range tc.says {
				if !strings.Contains(result.Stdout, text) {
					t.Errorf("reconcile %s does not say %q:\n%s", tc.args, text, result.Stdout)
				}
			}
			return nil
		})
	}
}

package find

import (
	"strings"
	"testing"
	"time"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const shop = `
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: checkout}}
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: shop, name: checkout-6d4f7, ownerReferences: [{kind: Deployment, name: checkout, controller: true}]}}
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: checkout-6d4f7-x2x2x, ownerReferences: [{kind: ReplicaSet, name: checkout-6d4f7, controller: true}]}}
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: checkout-6d4f7-b7b7b, ownerReferences: [{kind: ReplicaSet, name: checkout-6d4f7, controller: true}]}}
{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: checkout}}
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: shop, name: checkout}}
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: shop, name: front}, spec: {rules: [{host: shop.example.com}]}}
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}}
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: staging, name: web}}
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: prod-payments-api}}
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: downloader}}
{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: shop, name: db}}
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: db-10, ownerReferences: [{kind: StatefulSet, name: db, controller: true}]}}
{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: peers}}
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data-db-10}}
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: pg-1, ownerReferences: [{kind: Cluster, name: pg, controller: true}]}}
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: shop, name: canary-5c5c5, ownerReferences: [{kind: Rollout, name: canary, controller: true}]}}
{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: canary}}
{apiVersion: v1, kind: Pod, metadata: {namespace: staging, name: scratch}}
{apiVersion: v1, kind: Node, metadata: {name: worker-1}}
{apiVersion: v1, kind: Node, metadata: {name: worker-2}}`

func TestThingsAreFoundInWhatPeopleType(t *testing.T) {
	s := kube.NewSnapshot("", time.Time{})
	if err := kube.ReadDump(s, "shop.yaml", strings.NewReader(strings.ReplaceAll(shop, "\n", "\n---\n"))); err != nil {
		t.Fatal(err)
	}
	found := func(target Target, o report.Options) string {
		refs, err := Things(t.Context(), s, target, o)
		if err != nil {
			return err.Error()
		}
		var names []string
		for _, ref := range refs {
			names = append(names, ref.String())
		}
		return strings.Join(names, ", ")
	}
	const checkout = "Deployment shop/checkout"
	for text, want := range map[string]string{
		"checkout": checkout, "“Checkout”": checkout, "shop/checkout": checkout, "check": checkout, "checkout-6d4f7-": "ReplicaSet shop/checkout-6d4f7",
		"pod/checkout": checkout, "checkout-5f9c8-zzzzz": checkout, "deployments.apps/checkout": checkout,
		"svc/checkout": "Service shop/checkout", "shop/hpa/checkout": "HorizontalPodAutoscaler shop/checkout", "service checkout": "Service shop/checkout",
		"pvc/data": "PersistentVolumeClaim shop/data-db-10", "ns/shop": "Namespace shop", "shop": "Namespace shop", "worker-2": "Node worker-2",
		"rollout/canary": "Rollout shop/canary", "canary": "Rollout shop/canary", "clusters.postgresql.cnpg.io/pg": "Cluster shop/pg",
		"payments": "Deployment shop/prod-payments-api", "db-1": "StatefulSet shop/db", "db-10": "Pod shop/db-10",
		"https://shop.example.com/cart?id=1": "Ingress shop/front", "checkout.shop.svc.cluster.local:80": "Service shop/checkout",

		"why is checkout down?": checkout, "为什么checkout挂了": checkout, "¿Por qué falla checkout?": checkout, "Checkout's broken.": checkout,
		"is payments down in shop": "Deployment shop/prod-payments-api", "web in staging": "Deployment staging/web", "staging web": "Deployment staging/web",
		"checkout cannot reach db": checkout + ", StatefulSet shop/db", "what is wrong in shop": "Namespace shop", "is worker-2 down": "Node worker-2",

		"Name:         db-10\r\nNamespace:    shop\r\nNode: worker-1\r\nEnvironment:\r\n  PEER: checkout":   "Pod shop/db-10",
		"Name: worker-1 Roles: <none> Non-terminated Pods: shop db-10":                                      "Node worker-1",
		"NAMESPACE NAME READY STATUS NODE\nshop db-10 0/1 Pending worker-1\nshop pg-1 1/1 Running worker-2": "Pod shop/db-10, Pod shop/pg-1",

		"Name: db-10\nNamespace: shop\nVolumes:\n Name: web\n Optional: false\n\nName: pg-1\nNamespace: shop": "Pod shop/db-10, Pod shop/pg-1",
		"Name: worker-1 Roles: <none> Name: worker-2 Roles: <none>":                                           "Node worker-1, Node worker-2",

		"Warum ist der Checkout-Service weg?": checkout, "db-10.peers": "Pod shop/db-10", "db-10.peers.shop.svc": "Pod shop/db-10",

		"xyz":                       `there is no object "xyz"`,
		"chekout":                   `there is no object "chekout"; try shop/deployment/checkout`,
		"cm/checkout":               `"cm" is neither a namespace nor a kind that is read here; try shop/deployment/checkout`,
		"rollout/cnary":             `there is no Rollout "cnary"; try shop/rollout/canary`,
		"web":                       `"web" matches 2 objects; try shop/deployment/web, staging/deployment/web`,
		"worker":                    `"worker" matches 2 objects; try worker-1, worker-2`,
		"node/wroker-2":             `there is no Node "wroker-2"; try worker-2, worker-1`,
		"svc/db":                    `there is no Service "db"; try shop/statefulset/db`,
		"why is chekout down":       "that text has the name of no object; try shop/deployment/checkout",
		"is it down":                "that text has the name of no object",
		"你好":                        "that text has the name of no object",
		"quota/compute":             "cannot find ResourceQuota compute: the dump has no ResourceQuotas",
		strings.Repeat("字", 40_001): "the text has 40001 characters, and the limit is 40000",
	} {
		if got := found(Target{Text: text}, report.Options{}); got != want {
			t.Errorf("%.80q finds %q, want %q", text, got, want)
		}
	}

	if got := found(Target{Object: kube.Ref{Kind: kube.KindPod, Namespace: "shop", Name: "db-1"}}, report.Options{}); !strings.HasPrefix(got, `there is no Pod "db-1"`) {
		t.Errorf("a pod that is gone finds %q", got)
	}
	s.Live = true
	if got := found(Target{Text: "xyz"}, report.Options{}); !strings.HasSuffix(got, "were not read)") {
		t.Errorf("in a cluster that hides some kinds, an unknown name finds %q", got)
	}
	s.Live = false
	confined := report.Options{Visible: func(namespace string) bool { return namespace == "staging" }}
	for _, text := range []string{"web", "checkout", "chekout", "ns/shop", "why is checkout down", "shop.example.org"} {
		if got := found(Target{Text: text}, confined); strings.Contains(got, "shop/") || got == "Namespace shop" || strings.Contains(got, "/shop") {
			t.Errorf("%q finds %q in a channel that may not see shop", text, got)
		}
	}
}

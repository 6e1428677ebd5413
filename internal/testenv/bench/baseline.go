package main

import (
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/kube"
)

// runBaseline keeps the kinds that the bot reads in plain informers, over protobuf, and listens once they have synced.
func runBaseline(addr string, strip bool) error {
	cfg, _, _, err := kube.LoadConfig(*kubeconfig, "")
	if err != nil {
		return err
	}
	cfg.ContentType, cfg.NegotiatedSerializer, cfg.QPS = runtime.ContentTypeProtobuf, scheme.Codecs.WithoutConversion(), -1
	var informers []cache.SharedIndexInformer
	for _, kind := range model.APIKinds {
		namespace := metav1.NamespaceAll
		if kind.Kind == model.KindLease {
			namespace = corev1.NamespaceNodeLease
		}
		if cfg.GroupVersion, cfg.APIPath = (&schema.GroupVersion{Group: kind.Group, Version: kind.Versions[0]}), "/apis"; kind.Group == "" {
			cfg.APIPath = "/api"
		}
		client, err := rest.RESTClientFor(cfg)
		if err != nil {
			return err
		}
		informer := cache.NewSharedIndexInformer(cache.NewListWatchFromClient(client, kind.Resource, namespace, fields.Everything()), kind.New(), 0, cache.Indexers{})
		if strip {
			if err := informer.SetTransform(stripManagedFields); err != nil {
				return err
			}
		}
		go informer.RunWithContext(context.Background())
		informers = append(informers, informer)
	}
	for _, informer := range informers {
		for !informer.HasSynced() {
			time.Sleep(10 * time.Millisecond)
		}
	}
	return http.ListenAndServe(addr, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
}

func stripManagedFields(obj any) (any, error) {
	obj.(metav1.Object).SetManagedFields(nil)
	return obj, nil
}

package main

import (
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"k8sdiag/kube"
)

// runBaseline keeps whole Pods and Nodes in plain informers, over protobuf, and listens once they have synced.
func runBaseline(addr string) error {
	cfg, _, _, err := kube.LoadConfig(*kubeconfig, "")
	if err != nil {
		return err
	}
	cfg.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return err
	}
	var informers []cache.SharedIndexInformer
	for resource, kind := range map[string]runtime.Object{"pods": &corev1.Pod{}, "nodes": &corev1.Node{}} {
		informer := cache.NewSharedIndexInformer(cache.NewListWatchFromClient(client.CoreV1().RESTClient(), resource, "", fields.Everything()), kind, 0, cache.Indexers{})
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

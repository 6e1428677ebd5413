package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"k8sdiag/internal/testenv/lab"
	"k8sdiag/internal/testenv/refload"
)

// measureOwnSpecs writes the pods straight to etcd, with the defaults and managedFields that the API server gave the first.
func measureOwnSpecs(r *run, size refload.Size) {
	size.History, size.OwnSpecs = 0, true
	l := newLive(r, size)
	l.grow(refload.Size{}, refload.Size{Nodes: size.Nodes})
	first := l.create(size.Pod(0))
	first, err := l.Client.CoreV1().Pods(first.Namespace).Get(l.ctx, first.Name, metav1.GetOptions{})
	l.must(err)
	l.each(size.Pods, func(i int) {
		pod, spec := size.Pod(i), first.Spec.DeepCopy()
		for c, own := range pod.Spec.Containers {
			spec.Containers[c].Image, spec.Containers[c].Env, spec.Containers[c].Resources = own.Image, own.Env, own.Resources
		}
		spec.NodeName = pod.Spec.NodeName
		pod.Spec, pod.ManagedFields = *spec, first.ManagedFields
		l.putInEtcd(pod)
	})
	l.awaitPod(size.Pod(size.Pods - 1))
	bot := lab.StartBot(l, lab.BotOptions{Kubeconfig: l.Kubeconfig})
	time.Sleep(5 * time.Second)
	fmt.Printf("%s that each have a spec of their own\n  %-22s %9.2f MiB\n", size, "peak memory", peakMemory(bot.PID()))
}

func (l live) putInEtcd(pod *corev1.Pod) {
	pod.APIVersion, pod.Kind = "v1", "Pod"
	value, err := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), pod)
	l.must(err)
	body, err := json.Marshal(map[string][]byte{"key": []byte("/registry/pods/" + pod.Namespace + "/" + pod.Name), "value": value})
	l.must(err)
	request, err := http.NewRequestWithContext(l.ctx, http.MethodPost, l.EtcdURL+"/v3/kv/put", bytes.NewReader(body))
	l.must(err)
	reply, err := http.DefaultClient.Do(request)
	l.must(err)
	_, err = io.Copy(io.Discard, reply.Body)
	if l.must(errors.Join(err, reply.Body.Close())); reply.StatusCode != http.StatusOK {
		l.Fatalf("etcd answered %s", reply.Status)
	}
}

// awaitPod returns once the API server's cache, which the bot lists, has caught up with etcd.
func (l live) awaitPod(pod *corev1.Pod) {
	for began := time.Now(); ; time.Sleep(time.Second) {
		_, err := l.Client.CoreV1().Pods(pod.Namespace).Get(l.ctx, pod.Name, metav1.GetOptions{ResourceVersion: "0"})
		if err == nil || time.Since(began) > lab.Patience {
			l.must(err)
			return
		}
	}
}

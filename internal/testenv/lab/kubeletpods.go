package lab

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
)

const (
	// jobRunsFor is how long a Job's pod runs before it succeeds.
	jobRunsFor = 2 * time.Second
	// warnEvery is a probe's default period.
	warnEvery = 10 * time.Second
)

// A PodHook decides the status of pods. It is called about once a second, on the kubelet's
// goroutine, for each unfinished pod of a live node. The pod has the status of a healthy one, and
// the hook may edit it; or it returns false, and the stored status is left as it is.
// Deletions are finished either way.
type PodHook func(pod *corev1.Pod) (write bool)

// OnPod sets the hook, for pods that already run too. With nil, all pods are healthy again.
func (k *Kubelet) OnPod(hook PodHook) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hook = hook
}

// plainLists opts an informer out of streaming lists, with which it never syncs against old servers.
type plainLists struct{}

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

func (k *Kubelet) runPods() {
	wake := func(any) {
		select {
		case k.wake <- struct{}{}:
		default:
		}
	}
	bound := cache.NewListWatchFromClient(k.cluster.Client.CoreV1().RESTClient(), "pods", "", fields.OneTermNotEqualSelector("spec.nodeName", ""))
	pods, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.ToListWatcherWithWatchListSemantics(bound, plainLists{}),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: wake},
	})
	k.workers.Go(func() { informer.RunWithContext(k.ctx) })
	for {
		select {
		case <-k.ctx.Done():
			return
		case <-k.wake:
		case <-time.After(time.Second):
		}
		for _, pod := range pods.List() {
			// A conflict or an outage is mended in a later round.
			_ = k.syncPod(pod.(*corev1.Pod))
		}
	}
}

func (n *standInNode) speaks() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return !n.silent
}

func (k *Kubelet) syncPod(stored *corev1.Pod) error {
	n := k.node(stored.Spec.NodeName)
	if n == nil || !n.speaks() {
		return nil
	}
	ctx, cancel := context.WithTimeout(k.ctx, 10*time.Second)
	defer cancel()
	pods := n.client.CoreV1().Pods(stored.Namespace)
	if pod := k.wantedPod(stored); !equality.Semantic.DeepEqual(pod.Status, stored.Status) {
		if _, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	k.warn(n, stored)
	if grace := stored.DeletionGracePeriodSeconds; grace != nil && *grace > 0 {
		return pods.Delete(ctx, stored.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(stored.UID))})
	}
	return nil
}

func (k *Kubelet) warn(n *standInNode, pod *corev1.Pod) {
	if time.Since(k.warned[pod.UID]) < warnEvery {
		return
	}
	for _, w := range warningsOf(pod) {
		about := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, FieldPath: w.FieldPath}
		n.events.Event(about, corev1.EventTypeWarning, w.Reason, w.Message)
		k.warned[pod.UID] = time.Now()
	}
}

func (k *Kubelet) wantedPod(stored *corev1.Pod) *corev1.Pod {
	deleted := stored.DeletionTimestamp != nil
	// From 1.27 on, a kubelet gives a deleted pod a terminal phase first.
	if stored.Status.Phase == corev1.PodSucceeded || stored.Status.Phase == corev1.PodFailed || (deleted && k.cluster.minor < 27) {
		return stored
	}
	pod := stored.DeepCopy()
	now := metav1.Now().Rfc3339Copy()
	if pod.Status.StartTime == nil {
		pod.Status.StartTime = &now
	}
	if pod.Status.PodIP == "" {
		k.addresses++
		pod.Status.PodIP = fmt.Sprintf("10.89.%d.%d", byte(k.addresses>>8), byte(k.addresses))
	}
	pod.Status.PodIPs = []corev1.PodIP{{IP: pod.Status.PodIP}}
	owner := metav1.GetControllerOf(pod)
	jobDone := owner != nil && owner.Kind == "Job" && now.Sub(pod.Status.StartTime.Time) >= jobRunsFor
	setHealthyStatus(pod, deleted || jobDone, now)

	k.mu.Lock()
	hook := k.hook
	k.mu.Unlock()
	if hook != nil && !deleted && !hook(pod) {
		return stored
	}
	addNewerFields(pod, k.cluster.minor)
	keepTransitionTimes(pod.Status.Conditions, stored.Status.Conditions, now)
	return pod
}

func setHealthyStatus(pod *corev1.Pod, finished bool, now metav1.Time) {
	status, started := &pod.Status, *pod.Status.StartTime
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	completed := func(at metav1.Time) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: at}}
	}
	statusOf := func(c corev1.Container) corev1.ContainerStatus {
		s := corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: !finished, Started: new(!finished), State: *running.DeepCopy()}
		if finished {
			s.State = completed(now)
		}
		return s
	}
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		s := statusOf(c)
		if sidecar := c.RestartPolicy != nil; !sidecar {
			s.Ready, s.Started, s.State = true, new(false), completed(started)
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, s)
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, statusOf(c))
	}

	status.Phase = corev1.PodRunning
	if finished {
		status.Phase = corev1.PodSucceeded
	}
	setConditions(pod)
}

// setConditions derives a pod's conditions from its phase and its containers.
func setConditions(pod *corev1.Pod) {
	var unready []string
	for _, c := range pod.Status.ContainerStatuses {
		if !c.Ready {
			unready = append(unready, c.Name)
		}
	}
	var initialized, reason, message string
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		initialized, reason = "PodCompleted", "PodCompleted"
	case pod.Status.Phase == corev1.PodFailed:
		reason = "PodFailed"
	case len(unready) > 0:
		reason, message = "ContainersNotReady", fmt.Sprint("containers with unready status: ", unready)
	}
	setPodCondition(pod, corev1.PodScheduled, true, "")
	setPodCondition(pod, corev1.PodInitialized, true, initialized)
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		setPodCondition(pod, kind, reason == "", reason).Message = message
	}
}

// addNewerFields gives a status what kubelets of later versions report too.
func addNewerFields(pod *corev1.Pod, minor uint) {
	if minor >= 29 {
		setPodCondition(pod, corev1.PodReadyToStartContainers, pod.Status.Phase == corev1.PodRunning, "")
	}
	if minor >= 34 {
		pod.Status.ObservedGeneration = pod.Generation
		for i := range pod.Status.Conditions {
			pod.Status.Conditions[i].ObservedGeneration = pod.Generation
		}
	}
}

func setPodCondition(pod *corev1.Pod, kind corev1.PodConditionType, holds bool, reason string) *corev1.PodCondition {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: reason}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		i, pod.Status.Conditions = len(pod.Status.Conditions), append(pod.Status.Conditions, condition)
	}
	pod.Status.Conditions[i] = condition
	return &pod.Status.Conditions[i]
}

// keepTransitionTimes fills in missing times, moving one only when its condition's status changes.
func keepTransitionTimes(wanted, stored []corev1.PodCondition, now metav1.Time) {
	for i := range wanted {
		c := &wanted[i]
		if !c.LastTransitionTime.IsZero() {
			continue
		}
		c.LastTransitionTime = now
		if j := slices.IndexFunc(stored, func(s corev1.PodCondition) bool { return s.Type == c.Type && s.Status == c.Status }); j >= 0 {
			c.LastTransitionTime = stored[j].LastTransitionTime
		}
	}
}

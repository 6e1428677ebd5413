package lab

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"k8sdiag/internal/demo/recording"
)

// unplayed is what the stand-in leaves out, since it runs nothing; and the times.
var unplayed = cmp.Options{
	cmpopts.IgnoreTypes(metav1.Time{}),
	cmpopts.IgnoreFields(corev1.PodStatus{}, "HostIP", "HostIPs"),
	cmpopts.IgnoreFields(corev1.ContainerStatus{}, "ContainerID", "ImageID", "Resources", "VolumeMounts"),
	cmpopts.IgnoreFields(corev1.ContainerStateTerminated{}, "ContainerID"),
	cmpopts.SortSlices(func(a, b corev1.PodCondition) bool { return a.Type < b.Type }),
}

func TestTheStandInAgreesWithARealKubelet(t *testing.T) {
	recorded, err := recording.Faults()
	if err != nil {
		t.Fatal(err)
	}
	var node *corev1.Node
	pods, warnings := map[string]*corev1.Pod{}, map[string]map[warning]bool{}
	for _, step := range recorded.Steps {
		switch o := step.Object.(type) {
		case *corev1.Node:
			node = o
		case *corev1.Pod:
			pods[o.Name] = o
			if o.GenerateName != "" {
				pods[o.Labels["app"]+o.Labels["job-name"]] = o
			}
		case *corev1.Event:
			// Those about no container, such as a mount that a busy node was slow with, are chance.
			if about := o.InvolvedObject; o.Type == corev1.EventTypeWarning && about.FieldPath != "" {
				if warnings[about.Name] == nil {
					warnings[about.Name] = map[warning]bool{}
				}
				warnings[about.Name][warning{about.FieldPath, o.Reason, o.Message}] = true
			}
		}
	}

	conditions, _ := (&standInNode{conditions: healthyConditions}).wantedConditions(nil)
	if diff := cmp.Diff(node.Status.Conditions, conditions, unplayed, cmpopts.SortSlices(func(a, b corev1.NodeCondition) bool { return a.Type < b.Type })); diff != "" {
		t.Errorf("the node (-real +stand-in):\n%s", diff)
	}

	for name, play := range map[string]func(*corev1.Pod){
		"healthy": nil, "once": nil, "deleted": nil,
		"unready":  FailReadiness,
		"failing":  func(pod *corev1.Pod) { Fail(pod, 1) },
		"invoices": func(pod *corev1.Pod) { CrashLoop(pod, 2, pods["invoices"].Status.ContainerStatuses[0].RestartCount) },
	} {
		t.Run(name, func(t *testing.T) {
			k := &Kubelet{cluster: &Cluster{minor: version.MustParseGeneric(recorded.Version).Minor()}}
			if play != nil {
				k.OnPod(func(pod *corev1.Pod) bool { play(pod); return true })
			}
			want := pods[name]
			bound := want.DeepCopy()
			bound.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: want.Status.QOSClass, StartTime: &metav1.Time{}, PodIP: want.Status.PodIP}
			got := k.wantedPod(bound)
			got.Status.StartTime = want.Status.StartTime
			if diff := cmp.Diff(want.Status, got.Status, unplayed); diff != "" {
				t.Errorf("its status (-real +stand-in):\n%s", diff)
			}
			if diff := cmp.Diff(slices.Collect(maps.Keys(warnings[want.Name])), warningsOf(got)); diff != "" {
				t.Errorf("its warnings (-real +stand-in):\n%s", diff)
			}
		})
	}
}

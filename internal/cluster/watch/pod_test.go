package watch

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/cluster/model"
)

func TestDecodingASpecOnceGivesTheSameModel(t *testing.T) {
	replica := func(node, token, image, held string) *corev1.Pod {
		volume, cpu := tokenVolumePrefix+token, func(amount string) corev1.ResourceList {
			return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
		}
		return &corev1.Pod{
			Spec: corev1.PodSpec{
				NodeName: node, Volumes: []corev1.Volume{{Name: volume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}}},
				Containers: []corev1.Container{{
					Name: "main", Image: image, Env: []corev1.EnvVar{{Name: "A", Value: "b"}},
					VolumeMounts: []corev1.VolumeMount{{Name: volume}}, Resources: corev1.ResourceRequirements{Requests: cpu("1")},
				}},
			},
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "main", AllocatedResources: cpu(held)}}},
		}
	}
	var decoder podDecoder
	var plain, quick model.Compactor
	var specs []*model.PodSpec
	for _, pod := range []*corev1.Pod{replica("n1", "abcde", "v1", "1"), replica("", "fghij", "v1", "1"), replica("n1", "abcde", "v2", "1"), replica("n2", "klmno", "v1", "2")} {
		encoded, _ := pod.Marshal()
		decoded, err := decoder.decode(encoded)
		if err != nil {
			t.Fatal(err)
		}
		got := quick.PodWith(&decoded.Pod, decoded.Compact)
		if want := plain.Pod(pod); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
		specs = append(specs, got.Spec)
	}
	if specs[0] != specs[1] || specs[3].Requests.MilliCPU != 2000 {
		t.Errorf("replicas must share a spec, unless one is being resized: %v", specs)
	}
}

package watch

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/cluster/model"
)

const (
	fieldOfPodMeta, fieldOfPodSpec, fieldOfPodStatus = 1, 2, 3
	fieldOfNodeName                                  = 10
	// Admission ends the token volume's name in five random characters.
	tokenVolumePrefix, tokenVolumeSuffix = "kube-api-access-", 5
)

// Pod is a pod whose spec is compact already. Its own Spec is a shallow copy of that, with the node's name.
type Pod struct {
	corev1.Pod
	Compact *model.PodSpec
}

// podDecoder decodes each distinct spec once. A spec is most of a pod, and is the
// same in all replicas and in every write of a status. BenchmarkDecodePod compares
// it with decoding and then transforming. It serves one goroutine.
type podDecoder struct {
	specs  model.Compactor
	byWire model.SpecPool
	buffer []byte
}

func (d *podDecoder) decode(data []byte) (*Pod, error) {
	pod, spec := &Pod{}, protobufField(data, fieldOfPodSpec)
	if err := pod.ObjectMeta.Unmarshal(protobufField(data, fieldOfPodMeta)); err != nil {
		return nil, err
	}
	if err := pod.Status.Unmarshal(protobufField(data, fieldOfPodStatus)); err != nil {
		return nil, err
	}
	key := d.fingerprint(spec)
	if pod.Compact = d.byWire.Get(key); pod.Compact == nil {
		if err := pod.Spec.Unmarshal(spec); err != nil {
			return nil, err
		}
		pod.Compact = d.specs.ReplicaSpec(pod.Spec)
		d.byWire.Add(key, pod.Compact)
	}
	pod.Spec = pod.Compact.PodSpec
	pod.Spec.NodeName = string(protobufField(spec, fieldOfNodeName))
	return pod, nil
}

// fingerprint leaves out of an encoded spec what ReplicaSpec leaves out of a decoded one.
func (d *podDecoder) fingerprint(spec []byte) model.Fingerprint {
	d.buffer = d.buffer[:0]
	for len(spec) > 0 {
		field, _, size := protowire.ConsumeField(spec)
		if size < 0 {
			size = len(spec) // decoding will say what is wrong
		}
		if field != fieldOfNodeName {
			d.buffer = append(d.buffer, spec[:size]...)
		}
		spec = spec[size:]
	}
	for rest, found := d.buffer, true; found; {
		if _, rest, found = bytes.Cut(rest, []byte(tokenVolumePrefix)); found {
			clear(rest[:min(len(rest), tokenVolumeSuffix)])
		}
	}
	return model.FingerprintOf(d.buffer)
}

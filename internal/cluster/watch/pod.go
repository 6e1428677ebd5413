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
	fieldOfDeletion, fieldOfManagers                 = 9, 17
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
	byWire model.WeakPool[model.PodSpec]
	buffer []byte
}

func (d *podDecoder) decode(data []byte) (*Pod, error) {
	pod, spec := &Pod{}, protobufField(data, fieldOfPodSpec)
	if err := pod.ObjectMeta.Unmarshal(d.withoutIdleManagers(protobufField(data, fieldOfPodMeta))); err != nil {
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

// without copies a message into the buffer, but for one field.
func (d *podDecoder) without(message []byte, unwanted protowire.Number) []byte {
	d.buffer = d.buffer[:0]
	for len(message) > 0 {
		field, _, size := protowire.ConsumeField(message)
		if size < 0 {
			size = len(message) // decoding will say what is wrong
		}
		if field != unwanted {
			d.buffer = append(d.buffer, message[:size]...)
		}
		message = message[size:]
	}
	return d.buffer
}

// withoutIdleManagers drops managedFields, which are most of the metadata, unless they say who set a finalizer or the node.
func (d *podDecoder) withoutIdleManagers(meta []byte) []byte {
	if protobufField(meta, fieldOfDeletion) != nil || bytes.Contains(meta, []byte(model.NodeNameField)) {
		return meta
	}
	return d.without(meta, fieldOfManagers)
}

// fingerprint leaves out of an encoded spec what ReplicaSpec leaves out of a decoded one.
func (d *podDecoder) fingerprint(spec []byte) model.Fingerprint {
	for rest, found := d.without(spec, fieldOfNodeName), true; found; {
		if _, rest, found = bytes.Cut(rest, []byte(tokenVolumePrefix)); found {
			clear(rest[:min(len(rest), tokenVolumeSuffix)])
		}
	}
	return model.FingerprintOf(d.buffer)
}

package model

import (
	"encoding/binary"
	"hash/maphash"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// specParts is a compact spec in the pieces that specs have in common. Revisions of a workload mostly
// differ in an image or a setting, and the pods of a DaemonSet or StatefulSet in affinity or volumes.
type specParts struct {
	rest *keyed[corev1.PodSpec]
	// containers has the init containers first.
	containers []containerPart
	inits      int
}

type containerPart struct {
	*containerForm
	image string
}

// containerForm is a container without its image.
type containerForm struct {
	body *keyed[corev1.Container]
	// These are what remains of the settings that were dropped from the body.
	digests   Digests
	addresses []Address
}

// keyed is a value with the fingerprint of its content.
type keyed[T any] struct {
	value T
	key   Fingerprint
}

type encodable interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

func (c *Compactor) fingerprint(value encodable) Fingerprint {
	size := value.Size()
	c.buffer = slices.Grow(c.buffer[:0], size)[:size]
	// The generated encoder sorts map keys, and fails only on a buffer of the wrong size.
	_, _ = value.MarshalToSizedBuffer(c.buffer)
	return FingerprintOf(c.buffer)
}

func (c *Compactor) parts(spec *corev1.PodSpec) specParts {
	rest := *spec
	rest.InitContainers, rest.Containers, rest.EphemeralContainers = nil, nil, nil
	key := c.fingerprint(&rest)
	p := specParts{rest: c.rests.Get(key), inits: len(spec.InitContainers), containers: make([]containerPart, 0, len(spec.InitContainers)+len(spec.Containers))}
	if p.rest == nil {
		p.rest = &keyed[corev1.PodSpec]{*rest.DeepCopy(), key}
		dropVolumeOptions(p.rest.value.Volumes)
		c.rests.Add(key, p.rest)
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			p.containers = append(p.containers, containerPart{c.form(containers[i]), c.text(containers[i].Image)})
		}
	}
	return p
}

func (c *Compactor) form(container corev1.Container) *containerForm {
	container.Image = ""
	key := c.fingerprint(&container)
	if known := c.forms.Get(key); known != nil {
		return known
	}
	body := container.DeepCopy()
	form := &containerForm{addresses: addressesOf(&container), digests: dropSecrets(body)}
	form.digests.EnvNames = c.text(form.digests.EnvNames)
	bodyKey := c.fingerprint(body)
	if form.body = c.bodies.Get(bodyKey); form.body == nil {
		body.Resources.Requests, body.Resources.Limits = c.amounts(body.Resources.Requests), c.amounts(body.Resources.Limits)
		form.body = &keyed[corev1.Container]{*body, bodyKey}
		c.bodies.Add(bodyKey, form.body)
	}
	c.forms.Add(key, form)
	return form
}

// amounts returns a list that equal ones share: a map of two entries is larger than its container.
func (c *Compactor) amounts(list corev1.ResourceList) corev1.ResourceList {
	key := c.fingerprint(&corev1.ResourceRequirements{Limits: list})
	if shared, found := c.lists.get(key); found && maps.EqualFunc(shared, list, resource.Quantity.Equal) {
		return shared
	}
	c.lists.add(key, list)
	return list
}

// spec returns the compact spec that all equal specs share.
func (c *Compactor) spec(spec *corev1.PodSpec) *PodSpec {
	p := c.parts(spec)
	bodies, settings := c.keysOf(p)
	key := Fingerprint{bodies[0] ^ settings[0] ^ p.rest.key[0], bodies[1] ^ settings[1] ^ p.rest.key[1]}
	if shared := c.bySpec.Get(key); shared != nil {
		return shared
	}
	compact := p.assemble()
	if sibling := c.byContainers.Get(bodies); sibling != nil {
		compact.InitContainers, compact.Containers = sibling.InitContainers, sibling.Containers
	} else {
		c.byContainers.Add(bodies, compact)
	}
	if sibling := c.bySettings.Get(settings); sibling != nil {
		compact.Dropped, compact.Addresses = sibling.Dropped, sibling.Addresses
	} else {
		c.bySettings.Add(settings, compact)
	}
	c.bySpec.Add(key, compact)
	return compact
}

// keysOf fingerprints what is kept of the containers, and what is dropped.
func (c *Compactor) keysOf(p specParts) (bodies, settings Fingerprint) {
	c.buffer = binary.AppendUvarint(c.buffer[:0], uint64(p.inits))
	for _, part := range p.containers {
		c.buffer = binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(c.buffer, part.body.key[0]), part.body.key[1])
		c.buffer = append(append(c.buffer, part.image...), 0)
	}
	bodies, c.buffer = FingerprintOf(c.buffer), c.buffer[:0]
	for _, part := range p.containers {
		c.buffer = append(append(c.buffer, part.body.value.Name...), 0)
		for _, seed := range fingerprintSeeds {
			c.buffer = binary.NativeEndian.AppendUint64(c.buffer, maphash.Comparable(seed, part.digests))
		}
	}
	return bodies, FingerprintOf(c.buffer)
}

func (p specParts) assemble() *PodSpec {
	spec := &PodSpec{PodSpec: p.rest.value}
	all := make([]corev1.Container, len(p.containers))
	for i, part := range p.containers {
		all[i] = part.body.value
		all[i].Image = part.image
		spec.drop(all[i].Name, part.digests)
		spec.Addresses = append(spec.Addresses, part.addresses...)
	}
	if p.inits > 0 {
		spec.InitContainers = all[:p.inits:p.inits]
	}
	if p.inits < len(all) {
		spec.Containers = all[p.inits:]
	}
	spec.Requests = requestsOf(&spec.PodSpec)
	return spec
}

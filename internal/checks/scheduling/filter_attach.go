package scheduling

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// attachment is one volume of a CSI driver.
type attachment struct {
	driver, handle string
}

// attachmentOf returns the volume behind a claim, or the one that will be made for it.
func (c *cluster) attachmentOf(claim *corev1.PersistentVolumeClaim) (attachment, bool) {
	if v := c.s.Volume(claim.Spec.VolumeName); v != nil {
		if v.Spec.CSI == nil {
			return attachment{}, false
		}
		return attachment{v.Spec.CSI.Driver, v.Spec.CSI.VolumeHandle}, true
	}
	if class := c.s.StorageClass(volumehelpers.GetPersistentVolumeClaimClass(claim)); class != nil {
		return attachment{class.Provisioner, claim.Namespace + "/" + claim.Name}, true
	}
	return attachment{}, false
}

func (c *cluster) addAttachments(p *kube.Pod, users map[attachment][]*kube.Pod) {
	for i := range p.Spec.Volumes {
		if name := inspect.ClaimName(p, &p.Spec.Volumes[i]); name == "" {
			continue
		} else if claim := c.s.Claim(p.Namespace, name); claim == nil {
			continue
		} else if a, ok := c.attachmentOf(claim); ok {
			users[a] = append(users[a], p)
		}
	}
}

// attachments returns the volumes in use on a node.
func (c *cluster) attachments(n *kube.Node, d podDelta) []attachment {
	users, ok := c.attached[n.Name]
	if !ok || len(d.added) > 0 {
		users = map[attachment][]*kube.Pod{}
		for _, p := range slices.AppendSeq(slices.Clone(d.added), c.podsOn(n.Name)) {
			c.addAttachments(p, users)
		}
		if len(d.added) == 0 {
			c.attached[n.Name] = users
		}
	}
	var inUse []attachment
	for a, pods := range users {
		if slices.ContainsFunc(pods, func(p *kube.Pod) bool { return !slices.Contains(d.removed, p) }) {
			inUse = append(inUse, a)
		}
	}
	return inUse
}

// attachLimit is a node that can attach no more volumes of a driver.
type attachLimit struct {
	driver              string
	inUse, added, limit int
}

func (t *trial) attachFilter(claims []podClaim) filter {
	var wanted []attachment
	for _, c := range claims {
		if a, ok := t.attachmentOf(c.PersistentVolumeClaim); ok && a.driver != volumehelpers.NotSupportedProvisioner && !slices.Contains(wanted, a) {
			wanted = append(wanted, a)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	if !t.s.Covers(kube.KindCSINode) {
		t.remarks = append(t.remarks, t.missing("Volume attach limits", kube.KindCSINode))
		return nil
	}
	return func(n *kube.Node, d podDelta, out []failure) []failure {
		csiNode := t.s.CSINode(n.Name)
		if csiNode == nil {
			return out
		}
		for _, driver := range csiNode.Spec.Drivers {
			ofDriver := func(a attachment) bool { return a.driver == driver.Name }
			if driver.Allocatable == nil || driver.Allocatable.Count == nil || !slices.ContainsFunc(wanted, ofDriver) {
				continue
			}
			f, inUse := attachLimit{driver: driver.Name, limit: int(*driver.Allocatable.Count)}, t.attachments(n, d)
			for _, a := range inUse {
				f.inUse += inspect.OneIf(ofDriver(a))
			}
			for _, a := range wanted {
				f.added += inspect.OneIf(ofDriver(a) && !slices.Contains(inUse, a))
			}
			if f.added > 0 && f.inUse+f.added > f.limit {
				out = append(out, f)
			}
		}
		return out
	}
}

func (attachLimit) reason() reason { return reasonAttach }

func (f attachLimit) alike() string { return "attach " + f.driver }

func (attachLimit) distance() int { return distanceCrowded }

func (attachLimit) remedies(*trial, *kube.Node) []patch.Edit { return nil }

func (f attachLimit) describe(_ *trial, n *kube.Node) string {
	return fmt.Sprintf("%s may attach %s of %s (the limit in its CSINode), has %d in use, and the pod needs %d more", n.Name, words.Count(f.limit, "volume"), f.driver, f.inUse, f.added)
}

package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// schedAttachment is one volume of a CSI driver.
type schedAttachment struct {
	driver, handle string
}

// attachmentOf returns the volume behind a claim, or the one that will be made for it.
func (c *schedCluster) attachmentOf(claim *corev1.PersistentVolumeClaim) (schedAttachment, bool) {
	if v := c.s.Volume(claim.Spec.VolumeName); v != nil {
		if v.Spec.CSI == nil {
			return schedAttachment{}, false
		}
		return schedAttachment{v.Spec.CSI.Driver, v.Spec.CSI.VolumeHandle}, true
	}
	if class := c.s.StorageClass(volumehelpers.GetPersistentVolumeClaimClass(claim)); class != nil {
		return schedAttachment{class.Provisioner, claim.Namespace + "/" + claim.Name}, true
	}
	return schedAttachment{}, false
}

func (c *schedCluster) addAttachments(p *kube.Pod, users map[schedAttachment][]*kube.Pod) {
	for i := range p.Spec.Volumes {
		if name := schedClaimName(p, &p.Spec.Volumes[i]); name == "" {
			continue
		} else if claim := c.s.Claim(p.Namespace, name); claim == nil {
			continue
		} else if a, ok := c.attachmentOf(claim); ok {
			users[a] = append(users[a], p)
		}
	}
}

// attachments returns the volumes in use on a node.
func (c *schedCluster) attachments(n *kube.Node, d schedDelta) []schedAttachment {
	users, ok := c.attached[n.Name]
	if !ok || len(d.added) > 0 {
		users = map[schedAttachment][]*kube.Pod{}
		for _, p := range slices.AppendSeq(slices.Clone(d.added), c.tenants(n.Name)) {
			c.addAttachments(p, users)
		}
		if len(d.added) == 0 {
			c.attached[n.Name] = users
		}
	}
	var inUse []schedAttachment
	for a, pods := range users {
		if slices.ContainsFunc(pods, func(p *kube.Pod) bool { return !slices.Contains(d.removed, p) }) {
			inUse = append(inUse, a)
		}
	}
	return inUse
}

// schedAttachLimit is a node that can attach no more volumes of a driver.
type schedAttachLimit struct {
	driver              string
	inUse, added, limit int
}

func (t *schedTrial) attachFilter(claims []schedClaim) schedFilter {
	var wanted []schedAttachment
	for _, c := range claims {
		if a, ok := t.attachmentOf(c.PersistentVolumeClaim); ok && a.driver != volumehelpers.NotSupportedProvisioner && !slices.Contains(wanted, a) {
			wanted = append(wanted, a)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	if !t.s.Covers(kube.KindCSINode) {
		t.remarks = append(t.remarks, "Volume attach limits: "+t.s.Gap(kube.KindCSINode))
		return nil
	}
	return func(n *kube.Node, d schedDelta, out []schedFailure) []schedFailure {
		csiNode := t.s.CSINode(n.Name)
		if csiNode == nil {
			return out
		}
		for _, driver := range csiNode.Spec.Drivers {
			ofDriver := func(a schedAttachment) bool { return a.driver == driver.Name }
			if driver.Allocatable == nil || driver.Allocatable.Count == nil || !slices.ContainsFunc(wanted, ofDriver) {
				continue
			}
			f, inUse := schedAttachLimit{driver: driver.Name, limit: int(*driver.Allocatable.Count)}, t.attachments(n, d)
			for _, a := range inUse {
				f.inUse += schedBit(ofDriver(a))
			}
			for _, a := range wanted {
				f.added += schedBit(ofDriver(a) && !slices.Contains(inUse, a))
			}
			if f.added > 0 && f.inUse+f.added > f.limit {
				out = append(out, f)
			}
		}
		return out
	}
}

func (schedAttachLimit) reason() schedReason                        { return schedReasonAttach }
func (f schedAttachLimit) alike() string                            { return "attach " + f.driver }
func (schedAttachLimit) distance() int                              { return schedCrowded }
func (schedAttachLimit) remedies(*schedTrial, *kube.Node) []fixEdit { return nil }

func (f schedAttachLimit) describe(_ *schedTrial, n *kube.Node) string {
	return fmt.Sprintf("%s may attach %s of %s (the limit in its CSINode), has %d in use, and the pod needs %d more", n.Name, words.Count(f.limit, "volume"), f.driver, f.inUse, f.added)
}

package scheduling

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// detailNoDriver marks a claim that waits for a CSI driver that no node has.
const detailNoDriver report.Detail = "driver-absent"

// absentDriver explains, in a clause, a claim that its CSI driver has not answered, if no node has that driver. Otherwise it returns nil.
func (c *cluster) absentDriver(claim *corev1.PersistentVolumeClaim) *report.Explanation {
	class := c.s.StorageClass(volumehelpers.GetPersistentVolumeClaimClass(claim))
	if e := c.claimEvent(claim); class == nil || c.s.Now.Sub(claim.CreationTimestamp.Time) < bindingTime || e != nil && strings.HasPrefix(e.Reason, "Provisioning") {
		return nil
	}
	driver := class.Provisioner
	if asked := claim.Annotations[volumehelpers.AnnBetaStorageProvisioner]; asked != "" {
		driver = asked
	}
	// Other provisioners register with no node.
	if !strings.Contains(driver, "csi") && driver == class.Provisioner {
		return nil
	}
	if nodes, known := inspect.NodesWithDriver(c.s, driver); !known || len(nodes) > 0 {
		return nil
	}
	e := report.Because(report.CodeVolume, "StorageClass %s needs the CSI driver %s, which no node has", class.Name, driver)
	e.Confidence, e.Detail = report.Inferred, detailNoDriver
	e.Culprit = report.Culprit{Kind: kube.KindStorageClass, Name: class.Name}
	if driver != class.Provisioner {
		e.Note("The class names %s, whose work Kubernetes hands to that driver.", class.Provisioner)
	}
	fix := report.Advice("Install the CSI driver " + driver + ". The claim then gets its volume by itself.")
	if plugins, _ := inspect.StoragePlugins(c.s, driver); len(plugins) > 0 && c.o.Sees(plugins[0].Namespace) {
		e.Message += ", though " + plugins[0].Ref().String() + " should run it"
		fix = report.Advice("Get "+plugins[0].Ref().String()+" running. Ask why it does not.", "k8sdiag workload "+report.ShellQuote(report.Target(plugins[0].Ref())))
	} else if len(plugins) == 0 {
		e.Message += ", so it is probably not installed"
	} else {
		fix = report.Advice("Ask whoever runs the cluster to get the CSI driver " + driver + " running.")
	}
	e.Fixes = []report.Fix{fix.As(report.FixRestore)}
	return e
}

// explainAbsentDriver answers for a pod whose node is chosen, and reports whether absentDriver is the cause.
func (t *trial) explainAbsentDriver(r *report.Report, claim *corev1.PersistentVolumeClaim) bool {
	e := t.absentDriver(claim)
	if e == nil {
		return false
	}
	e.Message = "PersistentVolumeClaim " + claim.Name + " gets no volume: " + e.Message
	if event := t.claimEvent(claim); event != nil {
		e.Quote(t.o, "The claim's last event, "+event.Reason, event.Message)
	}
	r.Findings, r.Fixes, r.Facts.Culprit = []report.Finding{e.Finding}, e.Fixes, e.Culprit
	report.AddLines(r, "Evidence", e.Evidence)
	return true
}

package startup

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// weighPlatform names the platform that an image lacks, and keeps the pod off it if the pod came there by chance.
func (c *startCase) weighPlatform(f *report.Explanation, pull *failedPull) {
	n := c.s.Node(c.subject.NodeName)
	if n == nil || n.Labels[corev1.LabelArchStable] == "" {
		return
	}
	pull.cause += ", and " + n.Name + " is " + c.o.Value(n.Labels[corev1.LabelOSStable]) + "/" + c.o.Value(n.Labels[corev1.LabelArchStable])
	label, value := c.platformThatWorks(f, n, pull.image)
	if label == "" {
		return
	}
	pull.advice = "Build the image for the node's platform too."
	edit := patch.Edit{Verb: "keep", What: "the pods on " + c.o.Value(value) + " nodes", Kind: report.FixCorrect, Spec: func(spec *corev1.PodSpec) []patch.Op {
		if len(spec.NodeSelector) == 0 {
			return patch.Add("/nodeSelector", map[string]string{label: value})
		}
		return patch.Add("/nodeSelector/"+patch.Escape(label), value)
	}}
	f.Fixes = append(f.Fixes, patch.Fix(c.s, c.subject, edit, c.o)...)
}

// platformThatWorks returns a label of nodes that the pod may use, and that the image is known or likely to be built for.
func (c *startCase) platformThatWorks(f *report.Explanation, own *kube.Node, image string) (label, value string) {
	p := c.subject
	for _, replica := range c.s.PodsOf(inspect.Controller(p.Meta)) {
		n := c.s.Node(replica.NodeName)
		runsImage := slices.ContainsFunc(slices.Concat(replica.Spec.InitContainers, replica.Spec.Containers), func(c corev1.Container) bool { return c.Image == image })
		if n == nil || !replica.Ready() || !runsImage {
			continue
		}
		for _, label := range []string{corev1.LabelOSStable, corev1.LabelArchStable} {
			if value := n.Labels[label]; value != "" && value != own.Labels[label] && p.Spec.NodeSelector[label] == "" {
				f.Note("%s runs that image on %s, which is %s.", replica.Name, n.Name, c.o.Value(value))
				return label, value
			}
		}
	}
	// Whoever writes a pod for Windows says so, and most other pods say nothing.
	const linux = string(corev1.Linux)
	chose := len(p.Spec.NodeSelector) > 0 || p.Spec.OS != nil && p.Spec.OS.Name == corev1.Windows || p.Spec.RuntimeClassName != nil || p.NodeNameGiven ||
		!inspect.BelongsToNode(p) && p.Spec.Affinity != nil && p.Spec.Affinity.NodeAffinity != nil
	if own.Labels[corev1.LabelOSStable] == string(corev1.Windows) && !chose && len(own.Taints) == 0 &&
		slices.ContainsFunc(c.s.Nodes(), func(n *kube.Node) bool { return n.Labels[corev1.LabelOSStable] == linux }) {
		f.Note("The pod selects no operating system, and the scheduler does not look at images. The image is probably for Linux.")
		return corev1.LabelOSStable, linux
	}
	return "", ""
}

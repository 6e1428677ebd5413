package logged

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const betaArchLabel = "beta.kubernetes.io/arch"

// architecture returns that of a pod's node, and the label that gives it.
func (r *reading) architecture(p *kube.Pod) (arch, label string) {
	if n := r.s.Node(p.NodeName); n != nil {
		for _, label := range []string{corev1.LabelArchStable, betaArchLabel} {
			if n.Labels[label] != "" {
				return n.Labels[label], label
			}
		}
	}
	return "", ""
}

// workingReplicas lists the pods of the same workload in which the same image and command work.
func (r *reading) workingReplicas() (found []*kube.Pod) {
	for _, p := range inspect.PodsUnder(r.s, r.s.TopOwner(r.Pod)) {
		if c := inspect.ContainerNamed(p.Spec, r.Status.Name); p.Name != r.Pod.Name && p.Ready() && c != nil && c.Image == r.spec.Image &&
			p.Spec.Dropped[c.Name].Command == r.Pod.Spec.Dropped[c.Name].Command {
			found = append(found, p)
		}
	}
	return found
}

func (r *reading) execFormat() *report.Explanation {
	program := cmp.Or(r.cause.Path, "its program")
	arch, label := r.architecture(r.Pod)
	works := ""
	for _, p := range r.workingReplicas() {
		other, _ := r.architecture(p)
		if other == arch && arch != "" && p.NodeName != r.Pod.NodeName {
			e := r.finds("cannot execute %s on %s (exec format error), though the image runs on another %s node", program, r.Pod.NodeName, arch)
			e.Say("That node probably holds a damaged copy of the image, or another build under the same tag.")
			e.Confidence, e.Culprit = report.Inferred, report.BlameNode(r.Pod.NodeName)
			return e.Advise(fmt.Sprintf("Remove the image %s from %s, so that it is pulled again.", r.spec.Image, r.Pod.NodeName))
		}
		works = cmp.Or(works, other)
	}
	rebuild := fmt.Sprintf("Build the image %s for %s too.", r.spec.Image, cmp.Or(arch, "the node's architecture"))
	if arch != "" && works != "" && works != arch {
		e := r.finds("cannot execute %s on %s nodes (exec format error), while its replicas on %s run", program, arch, works)
		e.Say("The image holds a binary for %s.", works)
		e.Confidence = report.Confirmed
		// The template must already allow those nodes, or a selector would leave it none.
		if slices.ContainsFunc(r.workingReplicas(), r.placedAlike) {
			e.Fixes = patch.Fix(r.s, r.Pod, keepOn(label, works, arch), r.o)
		}
		return e.Advise(rebuild)
	}
	e := r.finds("cannot execute %s%s (exec format error)", program, phrase(" on ", arch))
	if strings.HasSuffix(program, ".sh") {
		e.Say("The script lacks a #! line at its very start, or the image is built for another CPU.")
		return e.Advise("Start the script with a #! line, with no byte order mark before it.").Advise(rebuild)
	}
	e.Say("It is built for another CPU than its node's, or is a script without a #! line.")
	return e.Advise(rebuild)
}

func (r *reading) placedAlike(p *kube.Pod) bool {
	return inspect.Controller(p.Meta) == inspect.Controller(r.Pod.Meta) || r.Pod.Spec.Affinity == nil && maps.Equal(p.Spec.NodeSelector, r.Pod.Spec.NodeSelector)
}

func keepOn(label, arch, lost string) patch.Edit {
	return patch.Edit{
		Verb: "keep", What: "the pods on " + arch + " nodes", Caution: "None will run on " + lost + " nodes.",
		Spec: func(spec *corev1.PodSpec) []patch.Op {
			if len(spec.NodeSelector) == 0 {
				return patch.Add("/nodeSelector", map[string]string{label: arch})
			}
			return patch.Add("/nodeSelector/"+patch.Escape(label), arch)
		},
	}
}

func (r *reading) missingInterpreter() *report.Explanation {
	e := r.finds("cannot execute %s: what runs it is not in the image", cmp.Or(r.cause.Path, "its program"))
	e.Say("A script's #! line names a missing shell or ends in CRLF, or a binary needs a C library that the image lacks.")
	return e.Advise("Give a script LF line ends and a shell that the image has. Link a binary statically, or use the base image that it was built on.")
}

func missingFromImage(noun string) func(*reading) *report.Explanation {
	return func(r *reading) *report.Explanation {
		what := named(noun, r.cause.Name)
		e := r.finds("cannot find %s", what)
		if m := r.mountOf(r.cause.Name); m != nil {
			e.Say("That path is on %s, which hides what the image has there.", m.title)
			return e.Advise(fmt.Sprintf("Put it into %s, or mount that elsewhere than %s.", m.title, m.MountPath))
		}
		return e.Advise(fmt.Sprintf("Add %s to the image %s, or correct the name or path by which it is sought.", what, r.spec.Image))
	}
}

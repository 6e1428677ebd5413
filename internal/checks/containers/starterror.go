package containers

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

var (
	// runtimePreamble is all that the layers of a runtime put before the cause.
	runtimePreamble = regexp.MustCompile(`^.*(?:failed to create (?:containerd task|shim task|shim)|response from daemon|OCI runtime \w+ failed|runc \w+ failed|` +
		`unable to start container process|error during container init|container process caused|container init caused|\w+\.go:\d+):? "?`)
	mountDenial = regexp.MustCompile(`permission denied|operation not permitted|read-only file system`)
	execFailure = regexp.MustCompile(`exec: "(.+?)": .*?(executable file not found|no such file or directory|permission denied|is a directory)`)
)

func startFailed(end *kube.Termination) bool {
	return end.Reason == "StartError" || end.Reason == "ContainerCannotRun"
}

// runtimeCause strips a runtime's message down to its cause. Older runtimes quote it once for each layer.
func runtimeCause(message string) string {
	cause := runtimePreamble.ReplaceAllString(strings.ReplaceAll(report.Verbatim(message), `\`, ""), "")
	cause = strings.TrimSuffix(cause, ": unknown")
	for strings.HasSuffix(cause, `""`) || strings.HasSuffix(cause, `"`) && strings.Count(cause, `"`)%2 == 1 {
		cause = strings.TrimSuffix(cause, `"`)
	}
	return cause
}

// startError explains a run whose program the runtime could not start.
func (r *containerRun) startError() *report.Explanation {
	if !r.looping() || !startFailed(r.end()) {
		return nil
	}
	end := r.end()
	cause := cmp.Or(runtimeCause(end.Message), "it gives no reason")
	e := cmp.Or(r.badCommand(cause), r.deniedMount(cause), r.badSubPath(cause))
	if e == nil {
		e = new(report.Explain(report.CodeCrash, report.Confirmed, r.title()+" cannot be started", "The runtime cannot start %s: %s.", r.title(), report.Excerpt(cause, 300)))
		e.Detail = DetailStartError
		e.Advise("Correct what the runtime names. The program never ran, so there is no log.")
	}
	return e.Quote(r.o, end.Reason, end.Message)
}

func (r *containerRun) badCommand(cause string) *report.Explanation {
	m := execFailure.FindStringSubmatch(cause)
	if m == nil {
		return nil
	}
	// Arguments may hold secrets, and stay out of the headline.
	command, _, spaced := strings.Cut(m[1], " ")
	if command = words.Clip(command, 120); spaced {
		command += " …"
	}
	detail, fault, advice := DetailCommandNotFound, "is not in the image", "Correct the container's command, or use an image that has it."
	switch {
	case m[2] == "permission denied" || m[2] == "is a directory":
		detail, fault, advice = DetailCommandNotExecutable, "cannot be executed ("+m[2]+") in the image", "Point the command at a file that the container's user may execute."
	case spaced:
		advice = "Give the program and each of its arguments as separate items of command: they are now taken for one file name."
	case strings.HasPrefix(command, "-"):
		advice = "Name the program in command: args replaces the image's CMD, so the first flag is taken for the program."
	}
	e := report.Explain(report.CodeCrash, report.Confirmed, fmt.Sprintf("the command %s of %s %s", command, r.title(), fault),
		"%s cannot be started: its command %s %s %s.", report.Capitalize(r.title()), command, fault, r.spec.Image)
	e.Detail = detail
	if over := r.mountAbove(command); over != nil {
		e.Message = fmt.Sprintf("%s cannot be started: its command %s gives %q. That path is in volume %s, whose mount at %s hides what the image has there.",
			report.Capitalize(r.title()), command, m[2], over.Name, over.MountPath)
		e.Brief = fmt.Sprintf("the command %s of %s cannot be run from volume %s", command, r.title(), over.Name)
		advice = "Mount the volume elsewhere, or put the file in it, with a mode that lets it be executed."
	}
	return e.Advise(advice)
}

// mountAbove returns a mount of a directory that holds the path, or nil.
func (r *containerRun) mountAbove(path string) *corev1.VolumeMount {
	for i, m := range r.spec.VolumeMounts {
		if dir := strings.TrimSuffix(m.MountPath, "/") + "/"; strings.HasPrefix(path, dir) && path != dir {
			return &r.spec.VolumeMounts[i]
		}
	}
	return nil
}

// deniedMount explains a volume that the runtime may not mount where the container wants it.
func (r *containerRun) deniedMount(cause string) *report.Explanation {
	denial := mountDenial.FindString(cause)
	i := slices.IndexFunc(r.spec.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.Contains(cause, `at "`+m.MountPath+`"`) })
	if denial == "" || i < 0 {
		return nil
	}
	mount := r.spec.VolumeMounts[i]
	e := report.Explain(report.CodeCrash, report.Confirmed, fmt.Sprintf("volume %s cannot be mounted in %s (%s)", mount.Name, r.title(), denial),
		"%s cannot be started: the runtime cannot mount volume %s at %s (%s).", report.Capitalize(r.title()), mount.Name, mount.MountPath, denial)
	if e.Detail = DetailMountDenied; r.mountAbove(mount.MountPath) != nil {
		return e.Advise(fmt.Sprintf("Mount it outside volume %s, in which its mount point cannot be made.", r.mountAbove(mount.MountPath).Name))
	}
	return e.Advise("Mount it at another path, or correct the permissions of the volume's directory on " + r.pod.NodeName + ".")
}

// badSubPath explains a subPath that the runtime cannot mount.
func (r *containerRun) badSubPath(cause string) *report.Explanation {
	var mount corev1.VolumeMount
	for _, m := range r.spec.VolumeMounts {
		if m.SubPath+m.SubPathExpr != "" && strings.Contains(cause, m.MountPath+`"`) && len(m.MountPath) > len(mount.MountPath) {
			mount = m
		}
	}
	// A mount inside another one fails in the same words, for other reasons.
	if mount.Name == "" || !strings.Contains(cause, "volume-subpaths") || r.mountAbove(mount.MountPath) != nil {
		return nil
	}
	subPath := mount.SubPath + mount.SubPathExpr
	volume, source := r.volumeOf(mount)
	var e report.Explanation
	switch {
	case strings.Contains(cause, "not a directory"):
		e = report.Explain(report.CodeCrash, report.Inferred, fmt.Sprintf("the subPath %s of %s is probably not in %s", subPath, r.title(), volume),
			"%s cannot be started: its subPath %s is probably not in %s. The kubelet then makes a directory of that name, which cannot be mounted on the file %s.",
			report.Capitalize(r.title()), subPath, volume, mount.MountPath)
		e.Detail = DetailWrongSubPath
		const advice = "Correct the subPath to a file that the volume has. If it is one, mountPath is a directory, and must name a file."
		if source.Name == "" {
			return e.Advise(advice)
		}
		e.Advise(advice).Advise("List the keys of "+string(source.Kind)+" "+source.Name+".", r.o.Kubectl(source.Namespace, "describe", report.KubectlTarget(source)))
	case strings.Contains(cause, "no such file or directory"):
		e = report.Explain(report.CodeCrash, report.Inferred, fmt.Sprintf("the subPath %s of %s is stale", subPath, r.title()),
			"%s cannot be started: its subPath %s still points at a file that was replaced when %s changed.", report.Capitalize(r.title()), subPath, volume)
		e.Detail = DetailStaleSubPath
		if r.pod.Owner == nil || inspect.Static(r.pod) || r.pod.Finished() {
			return e.Advise("Create the pod again, which mounts the present file.")
		}
		e.Offer(patch.Replace("Delete the pod. Its replacement mounts the present file.", r.pod, r.o))
	default:
		return nil
	}
	return &e
}

// volumeOf names a mount's volume, and returns the ConfigMap or Secret behind it, if there is one.
func (r *containerRun) volumeOf(mount corev1.VolumeMount) (string, kube.Ref) {
	source := kube.Ref{Namespace: r.pod.Namespace}
	switch i := slices.IndexFunc(r.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }); {
	case i >= 0 && r.pod.Spec.Volumes[i].ConfigMap != nil:
		source.Kind, source.Name = "ConfigMap", r.pod.Spec.Volumes[i].ConfigMap.Name
	case i >= 0 && r.pod.Spec.Volumes[i].Secret != nil:
		source.Kind, source.Name = "Secret", r.pod.Spec.Volumes[i].Secret.SecretName
	default:
		return "volume " + mount.Name, kube.Ref{}
	}
	return fmt.Sprintf("volume %s (%s %s)", mount.Name, source.Kind, source.Name), source
}

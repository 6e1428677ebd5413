package logged

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// mount is a volume as the container sees it.
type mount struct {
	corev1.VolumeMount
	volume corev1.Volume
	title  string
	// ref is the claim, ConfigMap or Secret behind it, if any.
	ref kube.Ref
	// given is set if the kubelet writes its files, which makes it read-only.
	given bool
}

func within(file, dir string) bool {
	dir = path.Clean(dir)
	return file == dir || strings.HasPrefix(file, strings.TrimSuffix(dir, "/")+"/")
}

// mountOf returns the mount that holds a path, or nil.
func (r *reading) mountOf(file string) *mount {
	var m mount
	for _, candidate := range r.spec.VolumeMounts {
		if path.IsAbs(file) && within(path.Clean(file), candidate.MountPath) && len(candidate.MountPath) > len(m.MountPath) {
			m.VolumeMount = candidate
		}
	}
	i := slices.IndexFunc(r.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name })
	if i < 0 {
		return nil
	}
	m.volume, m.title = r.Pod.Spec.Volumes[i], "the volume "+m.Name
	backedBy := func(kind kube.Kind, name string) {
		m.ref, m.title = kube.Ref{Kind: kind, Namespace: r.Pod.Namespace, Name: name}, string(kind)+" "+name
	}
	switch v := &m.volume; {
	case inspect.ClaimName(r.Pod, v) != "":
		backedBy(kube.KindClaim, inspect.ClaimName(r.Pod, v))
	case v.ConfigMap != nil:
		backedBy("ConfigMap", v.ConfigMap.Name)
	case v.Secret != nil:
		backedBy("Secret", v.Secret.SecretName)
	case v.EmptyDir != nil:
		m.title = "the emptyDir " + v.Name
	case v.HostPath != nil:
		m.title = "the hostPath " + v.HostPath.Path
	}
	m.given = m.volume.ConfigMap != nil || m.volume.Secret != nil || m.volume.Projected != nil || m.volume.DownwardAPI != nil
	return &m
}

func (r *reading) missingFile() *report.Explanation {
	file := r.cause.Path
	e := r.finds("cannot find %s", named("file", file))
	switch m := r.mountOf(file); {
	case m != nil && m.given:
		e.Brief += ", where " + m.title + " is mounted"
		e.Culprit = r.o.Blame(m.ref)
		return e.Advise(fmt.Sprintf("Give %s a key for that file, or correct the path. Check the volume's items too, if it lists any.", m.title))
	case m != nil:
		e.Brief += " on " + m.title
		e.Say("The mount at %s hides what the image has there.", m.MountPath)
		return e.Advise("Put the file on the volume before the program starts, or mount the volume elsewhere.")
	case strings.Contains(file, "/secrets/kubernetes.io/serviceaccount/"):
		e.Say("No ServiceAccount token is mounted.")
		return e.Advise("If the program is meant to call the API server, set automountServiceAccountToken to true in the pod's spec.")
	case path.IsAbs(file):
		e.Say("No volume is mounted there.")
	}
	return e.Advise("Mount the file, add it to the image, or correct the path.")
}

func (r *reading) permissionDenied() *report.Explanation {
	e := r.finds("is denied access to %s", cmp.Or(r.cause.Path, "a file"))
	pod := cmp.Or(r.Pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	if user := cmp.Or(cmp.Or(r.spec.SecurityContext, &corev1.SecurityContext{}).RunAsUser, pod.RunAsUser); user != nil {
		e.Say("It runs as user %d.", *user)
	}
	m := r.mountOf(r.cause.Path)
	if m == nil {
		return e.Advise("Give the container's user the right to that path in the image. For files that need not last, mount an emptyDir.")
	}
	e.Brief += " on " + m.title
	switch {
	case m.given:
		return e.Advise("Set the volume's defaultMode so that the container's user may read the file, or execute it if it is a script.")
	case m.volume.HostPath != nil:
		return e.Advise("Change the owner or mode of that path on the node: fsGroup does not apply to a hostPath.")
	case m.ref.Kind == kube.KindClaim && pod.FSGroup == nil:
		e.Say("The pod sets no fsGroup, and a new volume belongs to root.")
		return e.Advise("Set securityContext.fsGroup in the pod's spec. That changes the group of every file on the volume, and NFS ignores it.")
	}
	return e.Advise("Correct the owner or mode of the files on the volume.")
}

func (r *reading) readOnly() *report.Explanation {
	e := r.finds("cannot write%s", phrase(" to ", r.cause.Path))
	security := r.spec.SecurityContext
	switch m := r.mountOf(r.cause.Path); {
	case m != nil && m.given:
		e.Brief += ": " + m.title + " is mounted there, and is always read-only"
		return e.Advise("Make the program write elsewhere, or let an init container copy the files to an emptyDir.")
	case m != nil && (m.ReadOnly || m.volume.PersistentVolumeClaim != nil && m.volume.PersistentVolumeClaim.ReadOnly):
		e.Brief += ": " + m.title + " is mounted with readOnly"
		return e.Advise("Make the program write elsewhere, or remove readOnly if it is meant to write there.")
	case m != nil:
		e.Brief += ": " + m.title + " is read-only, though the pod does not ask for that"
		e.Culprit = r.o.Blame(m.ref)
		return e.Advise("Check the storage, and the kernel log of " + r.Pod.NodeName + ": a file system turns read-only after errors.")
	case security == nil || security.ReadOnlyRootFilesystem == nil || !*security.ReadOnlyRootFilesystem || within(r.cause.Path, "/proc") || within(r.cause.Path, "/sys"):
		e.Brief += ": the file system is read-only"
		return e.Advise("Make the program write to a volume. Only a privileged container may write to /proc/sys or /sys.")
	case !path.IsAbs(r.cause.Path) && len(r.spec.VolumeMounts) > 0:
		e.Confidence = report.Inferred
	}
	e.Brief += ": its root file system is read-only"
	e.Say("It sets readOnlyRootFilesystem.")
	if dir := scratchDir(r.cause.Path); dir != "" {
		e.Fixes = patch.Fix(r.s, r.Pod, r.emptyDirAt(dir), r.o)
		return e
	}
	return e.Advise("Mount a volume where it writes: a claim for data that must last, or else an emptyDir. The mount hides what the image has there.")
}

// scratchDir returns the directory of temporary files that holds a path, if one does. An emptyDir elsewhere could hide the program, or lose data.
func scratchDir(file string) string {
	if !path.IsAbs(file) {
		return ""
	}
	parts := strings.Split(path.Clean(file), "/")
	for i, part := range parts {
		dir := strings.Join(parts[:i+1], "/")
		switch {
		case part == "*":
			return ""
		case dir == "/var/cache" && i+2 < len(parts):
			// The program may count on its own directory being there.
		case part == "tmp", part == ".cache", dir == "/var/cache", path.Dir(dir) == "/var/cache",
			i+2 == len(parts) && (dir == "/run" || dir == "/var/run"):
			return dir
		}
	}
	return ""
}

func (r *reading) emptyDirAt(dir string) patch.Edit {
	return patch.Edit{
		Verb: "mount", What: "an emptyDir at " + dir, Caution: "It hides what the image has there.",
		Spec: func(spec *corev1.PodSpec) []patch.Op {
			at, c := inspect.ContainerAt(spec, r.Status.Name)
			if c == nil || slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == dir }) {
				return nil
			}
			name := "scratch"
			for n := 2; slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }); n++ {
				name = fmt.Sprint("scratch-", n)
			}
			volume := corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
			return append(patch.Append("/volumes", &spec.Volumes, volume), patch.Append(at+"/volumeMounts", &c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: dir})...)
		},
	}
}

func (r *reading) diskFull() *report.Explanation {
	e := r.finds("has no space left%s", phrase(" for ", r.cause.Path))
	switch m := r.mountOf(r.cause.Path); {
	case m != nil && m.ref.Kind == kube.KindClaim:
		e.Brief += ": " + m.title + " is full"
		e.Culprit = r.o.Blame(m.ref)
		return r.growClaim(e, m.ref)
	case m != nil && m.volume.EmptyDir != nil && m.volume.EmptyDir.Medium == corev1.StorageMediumMemory:
		e.Brief += ": " + m.title + " is full"
		return e.Advise("Raise its sizeLimit, and the memory limit that its files count against.")
	case m != nil && m.volume.EmptyDir == nil:
		e.Brief += " on " + m.title
		return e.Advise("Free space there, or enlarge it.")
	case within(r.cause.Path, "/dev/shm"):
		e.Say("A container's /dev/shm holds 64 MiB.")
		return e.Advise("Mount an emptyDir with medium Memory at /dev/shm.")
	case path.IsAbs(r.cause.Path):
		e.Brief += ", on the disk of its node " + r.Pod.NodeName
		e.Culprit = report.BlameNode(r.Pod.NodeName)
		return e.Advise("Free space or inodes on the node, or give the program a claim.", r.o.Kubectl("", "describe", "node", r.Pod.NodeName))
	}
	e.Say("The log does not say on which volume.")
	return e.Advise("Check the space and the inodes of its volumes, and of its node's disk.", r.readLog())
}

func (r *reading) growClaim(e *report.Explanation, ref kube.Ref) *report.Explanation {
	if claim := r.s.Claim(ref.Namespace, ref.Name); claim != nil && claim.Spec.StorageClassName != nil {
		class, size := r.s.StorageClass(*claim.Spec.StorageClassName), claim.Status.Capacity.Storage()
		if !size.IsZero() && size.Cmp(*claim.Spec.Resources.Requests.Storage()) >= 0 && class != nil && class.AllowVolumeExpansion != nil && *class.AllowVolumeExpansion {
			more := patch.RoundBytes(2 * size.Value())
			return e.Offer(patch.On(r.s, ref, r.o).Patch(fmt.Sprintf("Free space on it, or enlarge it from %s (%s is a guess). A claim cannot shrink again.", size, &more),
				patch.Add("/spec/resources/requests/storage", more)).Disturbing("Restarts nothing, though some drivers grow the file system only when the pod next starts."))
		}
	}
	return e.Advise("Free space on it, or move the data to a larger volume.")
}

package kube

import (
	"fmt"
	"io"
	"io/fs"
	"slices"

	"k8sdiag/internal/cluster/dump"
	"k8sdiag/internal/cluster/model"
)

// ReadDump adds the output of `kubectl get … -o yaml` or `-o json` to a
// snapshot: lists, single objects, or several of either in a row. It reads item
// by item, so memory follows the model and not the file, and skips the kinds
// that the model lacks, Secrets among them. Errors start with name.
// It also takes what `kubectl cluster-info dump` prints, with the end of each log.
//
// It moves s.Now forward to the dump's newest timestamp of something that has
// happened. One object may take 16 MiB, and a dump may hold 2 million.
func ReadDump(s *Snapshot, name string, r io.Reader) error {
	if err := dump.Read(r, s.putDumped); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.endDump()
	return nil
}

// ReadDumpFolder is ReadDump for a folder as `kubectl cluster-info dump --output-directory` writes
// it: JSON and YAML files at any depth, and NAMESPACE/POD/logs.txt. It may have 500,000 entries.
// The files that are empty or hold no Kubernetes objects are skipped, and named in the result.
func ReadDumpFolder(s *Snapshot, name string, folder fs.FS) (skipped []string, err error) {
	if skipped, err = dump.ReadFolder(folder, s.putDumped); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	s.endDump()
	return skipped, nil
}

// clusterInfo is what tells how much of a cluster `kubectl cluster-info dump` has covered.
type clusterInfo struct {
	seen bool
	// namespaces counts those that were dumped.
	namespaces int
}

// inferNamespaces marks a cluster-info dump as partial, as it is by default. An empty list does not name its
// namespace, so the sign of --all-namespaces is two without pods or Services: kube-public and kube-node-lease.
func (s *Snapshot) inferNamespaces() {
	inUse := slices.Clone(s.PodNamespaces())
	for _, key := range s.keys(KindService) {
		inUse = append(inUse, key.namespace)
	}
	slices.Sort(inUse)
	if inUse = slices.Compact(inUse); s.clusterInfo.namespaces >= max(4, len(inUse)+2) {
		inUse = nil
	}
	s.setNamespaces(inUse...)
}

func (s *Snapshot) endDump() {
	if s.clusterInfo.seen {
		s.inferNamespaces()
	}
	if s.Version == (model.Version{}) || s.VersionInferred {
		// No kubelet may be newer than its API server.
		for _, node := range s.Nodes() {
			if v := model.ParseVersion(node.KubeletVersion); newer(v, s.Version) {
				s.Version, s.VersionInferred = v, true
			}
		}
	}
}

func (s *Snapshot) putDumped(found dump.Object) {
	switch {
	case found.Foreign != "":
		return
	case found.Log != nil:
		s.clusterInfo.seen = true
		s.putDumpedLog(*found.Log)
		return
	case found.ClusterInfo:
		s.clusterInfo = clusterInfo{true, s.clusterInfo.namespaces + 1}
		return
	}
	kind := found.Kind
	s.setCoverage(kind, kindCoverage{covered: true, sampled: !found.Listed && !s.Listed(kind)})
	if found.Object == nil {
		return
	}
	s.put(found.Object)
	if at := dump.NewestPastTime(found.Object); at.After(s.Now) {
		s.Now = at
	}
}

// putDumpedLog keeps memory in step with the pods in trouble: a dump has a log for every container.
func (s *Snapshot) putDumpedLog(log dump.Log) {
	const manyLogs, shortTail = 2000, 4 << 10
	restarted := func(c ContainerStatus) bool { return c.Restarts > 0 }
	if p := s.Pod(log.Namespace, log.Pod); p != nil && p.Ready() && !slices.ContainsFunc(slices.Concat(p.InitContainers, p.Containers), restarted) {
		return
	}
	if s.logs.Len() > manyLogs {
		log.Tail = log.Tail.Within(shortTail)
	}
	s.logs.Set(s.generation, containerKey{objectKey{log.Namespace, log.Pod}, log.Container}, log.Tail)
}

func newer(v, other model.Version) bool {
	if v.Major == other.Major && v.Minor == other.Minor {
		return v.Patch > other.Patch
	}
	return v.AtLeast(other.Major, other.Minor)
}

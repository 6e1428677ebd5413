package kube

import (
	"fmt"
	"io"

	"k8sdiag/internal/cluster/dump"
	"k8sdiag/internal/cluster/model"
)

// ReadDump adds the output of `kubectl get … -o yaml` or `-o json` to a
// snapshot: lists, single objects, or several of either in a row. It reads item
// by item, so memory follows the model and not the file, and skips the kinds
// that the model lacks, Secrets among them. Errors start with name.
//
// It moves s.Now forward to the dump's newest timestamp of something that has
// happened. One object may take 16 MiB, and a dump may hold 2 million.
func ReadDump(s *Snapshot, name string, r io.Reader) error {
	if err := dump.Read(r, s.putDumped); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if s.Version == (model.Version{}) || s.VersionInferred {
		// No kubelet may be newer than its API server.
		for _, node := range s.Nodes() {
			if v := model.ParseVersion(node.KubeletVersion); newer(v, s.Version) {
				s.Version, s.VersionInferred = v, true
			}
		}
	}
	return nil
}

func (s *Snapshot) putDumped(found dump.Object) {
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

func newer(v, other model.Version) bool {
	if v.Major == other.Major && v.Minor == other.Minor {
		return v.Patch > other.Patch
	}
	return v.AtLeast(other.Major, other.Minor)
}

package model

import "k8s.io/apimachinery/pkg/util/version"

// Version is a Kubernetes release. The zero Version is an unknown one.
type Version struct {
	Major, Minor, Patch int
	// Raw is the version as reported, such as "v1.30.4-eks-a737599".
	Raw string
}

// AtLeast reports whether the version is known and is major.minor or later.
func (v Version) AtLeast(major, minor int) bool {
	return v.Major > major || v.Major == major && v.Minor >= minor
}

// ParseVersion returns the zero Version for what is none.
func ParseVersion(raw string) Version {
	parsed, err := version.ParseGeneric(raw)
	if err != nil {
		return Version{}
	}
	return Version{Major: int(parsed.Major()), Minor: int(parsed.Minor()), Patch: int(parsed.Patch()), Raw: raw}
}

// Package diagnose says why: pure functions from a snapshot of a cluster to a
// Report with evidence, a confidence and, where one exists, a command that fixes it.
package diagnose

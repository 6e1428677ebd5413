// Package kube says what a cluster looks like: a compact model of its objects,
// filled from watches or from a dump, and a short history of the pods that left
// and the writes that were seen. It only reads, and never reads Secrets.
package kube

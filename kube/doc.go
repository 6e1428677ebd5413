// Package kube says what a cluster looks like. A Snapshot holds a compact model of
// its objects, and a short history of the pods that left and the writes that were
// seen. A Cache keeps one up to date from watches, and ReadDump fills one from a
// file. It only reads, and never reads Secrets.
package kube

// Package nodes tests the built binary on real kubelets, containerd and runc.
// Its tests have the build tag nodes, need root and cgroup v1, and `make e2e-nodes` runs them.
package nodes

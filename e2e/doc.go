// Package e2e tests the built binary against real control planes and real Redis.
// Its tests have the build tag e2e, and `make e2e` runs them.
package e2e

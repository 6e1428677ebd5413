// Package compat holds only tests: that nothing which was released has gone or
// changed. testdata/api.txt records the public packages, and
// testdata/surface.txt the names that configs, scripts and dashboards rely on.
// Additions pass. At a release, go test ./internal/compat -record adds them.
package compat

// Package rules decides what a signal from a cluster deserves: an alert, a
// line in the digest, or nothing. Rules are YAML with expr conditions, compiled
// against a typed environment for each kind of signal. The defaults are
// embedded; users override, disable and add to them.
package rules

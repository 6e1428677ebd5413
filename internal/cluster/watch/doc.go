// Package watch is the only code that talks to an API server. It lists and
// watches with client-go's Reflectors, hands each object to a Sink as it is
// decoded, keeps no copy, and knows which kinds are current. It only reads.
package watch

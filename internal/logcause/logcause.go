// Package logcause reads the end of a container's log, and says what kind of failure it shows.
// It knows nothing of the cluster. Of the log's text it returns only short facts, and one line with credentials masked.
package logcause

import "slices"

// Kind is a kind of failure.
type Kind string

// The kinds of failure. The zero Kind means that nothing was recognised.
const (
	ExecFormat         Kind = "ExecFormat"
	MissingInterpreter Kind = "MissingInterpreter"
	MissingLibrary     Kind = "MissingLibrary"
	MissingCommand     Kind = "MissingCommand"
	MissingModule      Kind = "MissingModule"
	MissingVariable    Kind = "MissingVariable"
	MissingFile        Kind = "MissingFile"
	BadConfig          Kind = "BadConfig"
	BadArgument        Kind = "BadArgument"
	Refused            Kind = "Refused"
	TimedOut           Kind = "TimedOut"
	Unresolved         Kind = "Unresolved"
	NoDNS              Kind = "NoDNS"
	Waiting            Kind = "Waiting"
	Authentication     Kind = "Authentication"
	DatabasePermission Kind = "DatabasePermission"
	TooManyConnections Kind = "TooManyConnections"
	NoDatabase         Kind = "NoDatabase"
	TLS                Kind = "TLS"
	Forbidden          Kind = "Forbidden"
	PortInUse          Kind = "PortInUse"
	PortDenied         Kind = "PortDenied"
	PermissionDenied   Kind = "PermissionDenied"
	ReadOnly           Kind = "ReadOnly"
	DiskFull           Kind = "DiskFull"
	Heap               Kind = "Heap"
	Migration          Kind = "Migration"
	Panic              Kind = "Panic"
	Exception          Kind = "Exception"
	Loopback           Kind = "Loopback"
	// ServiceLink is never given here: only the Services of the cluster tell it from another bad value.
	ServiceLink Kind = "ServiceLink"
)

// unreached reports a peer that the program did not get through to.
func (k Kind) unreached() bool {
	return slices.Contains([]Kind{Refused, TimedOut, Unresolved, NoDNS, Waiting}, k)
}

// retried reports a failure that programs live with for a while, and log as a warning.
func (k Kind) retried() bool {
	return k.unreached() || slices.Contains([]Kind{Authentication, DatabasePermission, TooManyConnections, NoDatabase, TLS, Forbidden}, k)
}

// Cause is what a log shows. A fact that the log does not give, or that might be a secret, is left empty.
type Cause struct {
	Kind Kind
	// Reason narrows the kind down. It is never the log's text.
	Reason Reason
	Address
	// Path has * in place of each part that looks generated.
	Path string
	// Name is that of the variable, module, library, command, flag, table, migration or exception.
	// For Waiting it is a word that may or may not be a host.
	Name    string
	User    string
	Request Request
	// Sure is set if the line is the program's last word, and no warning or retry.
	Sure bool
	// Fatal is set if the line says that the program cannot go on.
	Fatal bool
	// Line is the telling line, or else the last one, with credentials masked. It may still hold what no mask knows.
	Line string
}

// Address is a peer's, or the program's own. Every name of the loopback interface becomes Localhost.
type Address struct {
	Host string
	Port int32
}

// Localhost is the Host of a loopback address.
const Localhost = "localhost"

// Request is one that the API server refused. Namespace is empty at the cluster's scope.
type Request struct {
	Verb, Resource, Group, Namespace, Object string
}

// Reason is a clause that narrows a kind down.
type Reason string

// The reasons for TLS, Heap and Panic.
const (
	UnknownAuthority Reason = "the certificate's authority is not trusted"
	Expired          Reason = "the certificate has expired or is not yet valid"
	WrongName        Reason = "the certificate is for another name"
	NotTLS           Reason = "the peer does not speak TLS on that port"
	BadKeyPair       Reason = "its own certificate or key is missing or unusable"
	Rejected         Reason = "the peer rejects the handshake"

	JavaHeap      Reason = "Java heap"
	JavaMetaspace Reason = "Java metaspace"
	NodeHeap      Reason = "JavaScript heap"
	DotNetHeap    Reason = ".NET heap"

	NilPointer    Reason = "a nil pointer"
	OutOfRange    Reason = "an index out of range"
	ConcurrentMap Reason = "concurrent use of a map"
	Deadlock      Reason = "a deadlock"
)

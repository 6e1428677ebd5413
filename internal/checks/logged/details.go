package logged

import (
	"k8sdiag/internal/logcause"
	"k8sdiag/internal/report"
)

// The details that a log can give a finding.
const (
	DetailExecFormat         report.Detail = "exec-format"
	DetailMissingInterpreter report.Detail = "missing-interpreter"
	DetailMissingLibrary     report.Detail = "missing-library"
	DetailMissingCommand     report.Detail = "missing-command"
	DetailMissingModule      report.Detail = "missing-module"
	DetailMissingVariable    report.Detail = "missing-variable"
	DetailMissingFile        report.Detail = "missing-file"
	DetailBadConfig          report.Detail = "bad-config"
	DetailBadArgument        report.Detail = "bad-argument"
	DetailServiceLink        report.Detail = "service-link"
	DetailPeerRefused        report.Detail = "peer-refused"
	DetailPeerTimeout        report.Detail = "peer-timeout"
	DetailPeerUnresolved     report.Detail = "peer-unresolved"
	DetailPeerAwaited        report.Detail = "peer-awaited"
	DetailNoDNS              report.Detail = "no-dns"
	DetailAuthentication     report.Detail = "authentication"
	DetailDatabasePermission report.Detail = "database-permission"
	DetailTooManyConnections report.Detail = "too-many-connections"
	DetailNoDatabase         report.Detail = "no-database"
	DetailTLS                report.Detail = "tls"
	DetailAPIForbidden       report.Detail = "api-forbidden"
	DetailPortInUse          report.Detail = "port-in-use"
	DetailPortDenied         report.Detail = "port-denied"
	DetailLoopbackOnly       report.Detail = "loopback-only"
	DetailPermissionDenied   report.Detail = "permission-denied"
	DetailReadOnly           report.Detail = "read-only-filesystem"
	DetailDiskFull           report.Detail = "disk-full"
	DetailHeapExhausted      report.Detail = "heap-exhausted"
	DetailMigrationFailed    report.Detail = "migration-failed"
	DetailPanic              report.Detail = "panic"
	DetailUncaughtException  report.Detail = "uncaught-exception"
)

// kinds has each kind's detail, and the function that joins it to the cluster. That gives nil if the cluster refutes it.
var kinds = map[logcause.Kind]struct {
	detail  report.Detail
	explain func(*reading) *report.Explanation
}{
	logcause.ExecFormat:         {DetailExecFormat, (*reading).execFormat},
	logcause.MissingInterpreter: {DetailMissingInterpreter, (*reading).missingInterpreter},
	logcause.MissingLibrary:     {DetailMissingLibrary, missingFromImage("library")},
	logcause.MissingCommand:     {DetailMissingCommand, missingFromImage("command")},
	logcause.MissingModule:      {DetailMissingModule, missingFromImage("module")},
	logcause.MissingVariable:    {DetailMissingVariable, (*reading).missingVariable},
	logcause.MissingFile:        {DetailMissingFile, (*reading).missingFile},
	logcause.BadConfig:          {DetailBadConfig, (*reading).badConfig},
	logcause.BadArgument:        {DetailBadArgument, (*reading).badArgument},
	logcause.ServiceLink:        {DetailServiceLink, (*reading).serviceLink},
	logcause.Refused:            {DetailPeerRefused, (*reading).unreached},
	logcause.TimedOut:           {DetailPeerTimeout, (*reading).unreached},
	logcause.Unresolved:         {DetailPeerUnresolved, (*reading).unreached},
	logcause.Waiting:            {DetailPeerAwaited, (*reading).waiting},
	logcause.NoDNS:              {DetailNoDNS, (*reading).noDNS},
	logcause.Authentication:     {DetailAuthentication, (*reading).authentication},
	logcause.DatabasePermission: {DetailDatabasePermission, (*reading).databasePermission},
	logcause.TooManyConnections: {DetailTooManyConnections, (*reading).tooManyConnections},
	logcause.NoDatabase:         {DetailNoDatabase, (*reading).noDatabase},
	logcause.TLS:                {DetailTLS, (*reading).tls},
	logcause.Forbidden:          {DetailAPIForbidden, (*reading).forbidden},
	logcause.PortInUse:          {DetailPortInUse, (*reading).portInUse},
	logcause.PortDenied:         {DetailPortDenied, (*reading).portDenied},
	logcause.Loopback:           {DetailLoopbackOnly, (*reading).loopback},
	logcause.PermissionDenied:   {DetailPermissionDenied, (*reading).permissionDenied},
	logcause.ReadOnly:           {DetailReadOnly, (*reading).readOnly},
	logcause.DiskFull:           {DetailDiskFull, (*reading).diskFull},
	logcause.Heap:               {DetailHeapExhausted, (*reading).heap},
	logcause.Migration:          {DetailMigrationFailed, (*reading).migration},
	logcause.Panic:              {DetailPanic, (*reading).panicked},
	logcause.Exception:          {DetailUncaughtException, (*reading).exception},
}

var needServices = []report.Detail{DetailPeerRefused, DetailPeerTimeout, DetailPeerUnresolved, DetailPeerAwaited, DetailNoDNS}

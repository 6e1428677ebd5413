package logcause

import "slices"

// patterns name a cause. Of those that match one message, the first wins. Each has a sample in testdata.
var patterns = slices.Concat(imagePatterns, accessPatterns, variablePatterns, networkPatterns, filePatterns, heapPatterns, configPatterns)

const shell = `(?:^|/|\b)(?:(?:ba|a|da|z)?sh|[\w.-]+\.sh|entrypoint): (?:(?:exec: )?line \d+: |\d+: )?(?:exec: )?`

var imagePatterns = []pattern{
	is(ExecFormat, `(?:{<}{path}{q?}: (?:cannot execute binary file: )?)?exec format error`),
	is(ExecFormat, `{<}{path}: cannot execute binary file$`),
	is(MissingInterpreter, `^exec {path}: no such file or directory|exec user process caused:? "?no such file or directory`),
	is(MissingInterpreter, `{<}{path}: (?:\S+ bad interpreter|cannot execute: required file not found)`),
	is(MissingInterpreter, `^(?:/usr/bin/)?env: (?:can't execute )?{q?}\w+(?:\\r|\r){q?}: No such file`),
	is(MissingLibrary, `{<}(?:/\S*/)?(?P<name>[\w+.-]+\.so[\d.]*): cannot open shared object file|error loading shared library {name}: `),
	is(MissingLibrary, `version {q}(?P<name>(?:GLIBC|GLIBCXX|CXXABI|OPENSSL)_[\d.]+)' not found`),
	is(MissingLibrary, `UnsatisfiedLinkError: no {name} in java\.library\.path|Unable to load shared library '{name}'`),
	is(MissingCommand, shell+`{name}: (?:command )?not found$|exec: {q}{name}{q}: executable file not found|^env: (?:can't execute )?{q?}{name}{q?}: No such file`),
	is(MissingModule, `(?:No module named|Cannot find (?:module|package)|Could not load file or assembly) {q?}(?P<name>[\w@./-]+){>}`),
	is(MissingModule, `ImproperlyConfigured: Error loading {name}(?: or \w+)? module`),
	is(MissingModule, `(?:ClassNotFoundException:|Could not find or load main class|cannot load such file --) {name}{>}|NoClassDefFoundError: {name}$`),
}

var accessPatterns = []pattern{
	is(Forbidden, `(?:{q}(?P<object>[a-z0-9.:-]+){q} is forbidden: )?User \\*"(?P<user>[\w:.@-]+)\\*" cannot (?P<verb>[a-z]+) resource \\*"(?P<resource>[a-z0-9]+(?:/[a-z]+)?)\\*" `+
		`in API group \\*"(?P<group>[a-z0-9.-]*)\\*" (?:in the namespace \\*"(?P<namespace>[a-z0-9-]+)\\*"|at the cluster scope)`),
	is(DatabasePermission, `permission denied (?:for (?:table|relation|schema|database|sequence|view|function) {q?}(?P<name>[\w.]+)|to create (?:database|extension|role))|must be owner of (?:table|relation|schema) (?P<name>[\w.]+)`),
	is(DatabasePermission, `command denied to user '{user}'@\S+ for table|Access denied for user '{user}'@\S+ to database '(?P<name>[\w-]+)'|\bNOPERM \w`),
	is(TooManyConnections, `\btoo many connections\b|too many clients already|remaining connection slots are reserved|max number of clients reached`),
	is(Authentication, `(?:authentication failed|Access denied|Login failed) for user:? {q?}(?:{user}{q})?`),
	is(Authentication, `\b(?:WRONGPASS|NOAUTH) \w|ERR invalid password|ACCESS_REFUSED|no password supplied|no pg_hba\.conf entry|\bauthentication failed\b|\bbad auth\b`),
	is(Authentication, `\b(?:InvalidAccessKeyId|SignatureDoesNotMatch|InvalidClientTokenId)\b|\b401 \(?Unauthorized|401 Client Error|asked for the client to provide credentials`),
}

const (
	envWords = `(?:env(?:ironment)?[ _-]?var(?:iable)?s?(?:\(s\))?|env\b)`
	unset    = `(?:is |was |are )?(?:not (?:set|defined|found|provided|present)|unset|undefined|missing|required|empty|must be (?:set|defined|provided))`
)

var variablePatterns = []pattern{
	is(MissingVariable, envWords+`:? {q?}\$?{VAR}{q?}:? `+unset+`|{VAR}{q?} `+envWords+` `+unset),
	is(MissingVariable, `\b(?:missing|required|undefined|unset|set the|no)(?: required| value for)? `+envWords+`(?: `+unset+`)?(?::? |:? (?:name|var|variable|env)=)\[?{q?}\$?{VAR}`),
	is(MissingVariable, envWords+` `+unset+`(?:: | (?:name|var|variable|env)=){q?}{VAR}|\b(?:set|missing) (?:the )?{VAR} `+envWords),
	is(MissingVariable, `: (?:{VAR}|\w+): (?:unbound variable|parameter (?:null or )?not set)`),
	is(MissingVariable, `required key {VAR} missing value|Could not resolve placeholder '{VAR}'|key not found: "{VAR_}" \(KeyError\)`),
	// Data has names in capitals too.
	is("", `\b(?:(?:column|table|index|sequence|header|topic|queue|role) {q?}|field ){VAR_}{q?} `+unset),
	is(MissingVariable, `\byou (?:must|need to) (?:specify|set) {VAR_}`),
	is(MissingVariable, `(?:^|[\s"'$]){VAR_}{q?}:? `+unset+`{>}|\bmissing (?:required )?{VAR_}$`),
	is(MissingVariable, `(?:os\.py|<frozen os>)", line \d+, in __getitem__\n(?: .*\n)*KeyError: '(?P<name>\w+)'$`).with(theWhole | aTrace),
	is(MissingVariable, `validation errors? for \w*Settings\n{VAR}\n +field required`).with(theWhole),
}

var networkPatterns = []pattern{
	is(PortInUse, `address (?:already )?in use|\bEADDRINUSE\b|Port \d+ (?:was|is) (?:already )?in use`),
	is(PortDenied, `(?:listen tcp[46]? \S+ bind: |bind\(\) to \S+:\d+ failed \(13: |listen EACCES: |BindException: |\bbind: |cannot bind '\S+:\d+': |could not bind to address \S+:\d+.*)permission denied`),
	is(TLS, `certificate has expired|CERT_HAS_EXPIRED|CertificateExpiredException|certificate is not yet valid`).because(Expired),
	is(TLS, `x509: certificate is (?:valid for|not valid for any)|doesn't contain any IP SANs|Hostname mismatch|ERR_TLS_CERT_ALTNAME_INVALID|No subject alternative|RemoteCertificateNameMismatch`).because(WrongName),
	is(TLS, `signed by unknown authority|PKIX path building failed|unable to get local issuer certificate|self[ -]signed certificate(?: in certificate chain| \(_ssl|$)|unable to verify the first certificate|UntrustedRoot`).because(UnknownAuthority),
	is(TLS, `does not look like a TLS handshake|HTTP response to HTTPS client|wrong[ _]version[ _]number|SSL is not enabled on the server|server does not support SSL`).because(NotTLS),
	is(TLS, `tls: (?:failed to find any PEM data|private key does not match)|key values mismatch|PEM_read_bio\w*\(\) failed|^no (?:tls |ssl |server )?certificates?(?: (?:is |was )?(?:found|configured|given|provided))?$|no "ssl_certificate(?:_key)?" is defined`).because(BadKeyPair),
	is(TLS, `remote error: tls: |Received fatal alert: |alert handshake failure`).because(Rejected),
	is(TLS, `certificate verify failed|SSLHandshakeException|\bx509: |tls: failed to verify`),
	is(NoDNS, `\blookup \S+(?: on \S+)?: .*(?:i/o timeout|connection refused|no route to host)|no servers could be reached`),
	is(Unresolved, `no such host|server misbehaving|\bENOTFOUND\b|\bEAI_AGAIN\b|UnknownHostException|Name or service not known|Temporary failure in name resolution|Name does not resolve|could not translate host name`),
	is(Unresolved, `host not found in|bad address '|(?:Could not|unable to) resolve host|can't resolve '|\bNXDOMAIN\b|Unknown (?:MySQL )?server host`),
	is(Refused, `connection refused|\bECONNREFUSED\b|actively refused|Connection to \S+ refused|Connect call failed|Can't connect to (?:MySQL )?server on \S+ \(111\)`),
	is(TimedOut, `dial tcp[46]? \S+ i/o timeout|\bETIMEDOUT\b|connect(?:ion)? timed out|ConnectTimeout(?:Error|Exception)|no route to host|\bEHOSTUNREACH\b|network is unreachable|host is unreachable`),
	is(TimedOut, `i/o timeout|timed out|timeout expired|deadline exceeded|Timeout exceeded|timeout occurred`).with(aPeer),
	// A server waits on its own address.
	is("", `waiting for (?:\w+ )?(?:connections?|requests?|clients?)\b|waiting for \d+:\d`),
	is(Waiting, `\bwait(?:ing)? (?:\d+ seconds )?(?:for|on):? (?:[\w ]+ (?:at|on) |(?:the )?[a-z]+ \(?)??(?:[a-z]+://)?{host}:{port}(?:/|\.\.|{>})|^{host}:{port} - no response`),
}

var filePatterns = slices.Concat(
	// The kernel's limit on watches has the words of a full disk.
	[]pattern{is("", `(?:inotify|watch).*no space left on device`)},
	fileError(ReadOnly, `read-only file system`),
	fileError(DiskFull, `(?:no space left on device|disk quota exceeded)`),
	fileError(PermissionDenied, `(?:permission denied|operation not permitted)`),
	fileError(MissingFile, `no such file or directory`),
	[]pattern{
		is(ReadOnly, `read-only file system`),
		is(DiskFull, `no space left on device|database or disk is full`),
		is(PermissionDenied, `AccessDeniedException: {path}$|Access to the path '{path}' is denied`),
		is(MissingFile, `(?:NoSuchFileException:|Unable to access jarfile|Could not find (?:file|a part of the path)) '?{path}{>}`),
		is(MissingFile, `cannot load certificate(?: key)? "{path}".*No such file`),
		is(MissingFile, `\bfile {q?}{path}{q?} (?:was not found|not found|does not exist)|\bfile not found: {q?}{path}{>}|can't open {q?}{path}{q?}: no such file`),
	},
)

// fileError gives the patterns of an error of the system, which has its path before it or after it.
func fileError(kind Kind, words string) []pattern {
	return []pattern{
		is(kind, words+`(?: ?: {q}|, \w+ '| @ \w+ - ){path}{>}`),
		is(kind, `{<}{path}{q?}(?:: (?:\[Errno \d+\] )?| \(|\)? failed \(\d+: )`+words),
	}
}

var heapPatterns = []pattern{
	is(Heap, `OutOfMemoryError: (?:Java heap space|GC overhead limit)`).because(JavaHeap),
	is(Heap, `OutOfMemoryError: (?:Metaspace|Compressed class space)`).because(JavaMetaspace),
	is(Heap, `JavaScript heap out of memory`).because(NodeHeap),
	is(Heap, `System\.OutOfMemoryException`).because(DotNetHeap),
	is(Heap, `^fatal error: (?:runtime: )?out of memory|^MemoryError\b|\(NoMemoryError\)|Allowed memory size of \d+ bytes exhausted|OutOfMemoryError: (?:Direct buffer|Cannot reserve)`),
}

var configPatterns = []pattern{
	is(BadArgument, `(?:flag provided but not defined|unknown (?:long )?flag|unrecognized (?:VM )?(?:option|arguments)|(?:unknown|bad|no such) option):? {q?}(?P<name>--?[a-z][\w.-]*)?`),
	is(BadConfig, `(?:unknown directive|unexpected|directive is not allowed|invalid (?:parameter|number of arguments)|duplicate|is not terminated).* in {path}:\d+$`),
}

// wrappers are failures that another often lies behind. They count only if no pattern matches.
var wrappers = []pattern{
	// Hibernate asks for a dialect when it cannot ask the database.
	is(NoDatabase, `Communications link failure|(?:Unable to open|Failed to obtain) JDBC Connection|Access to DialectResolutionInfo cannot be null|Unable to determine Dialect without JDBC metadata`),
	is(NoDatabase, `Can't reach database server at|error occurred while establishing a connection to SQL Server`),
	is(Migration, `\bmigration (?:{q?}(?P<name>V?\d[\w.-]*){q?} )?(?:has )?failed|Dirty database version (?P<name>\d+)|all later migrations canceled|found failed migrations`),
	is(Migration, `(?:failed to|could not|unable to|error) (?:run|apply|execute|running|applying)(?: \w+)? migrations?\b|Flyway(?:Migrate|Validate)Exception|MigrationFailedException|InconsistentMigrationHistory`),
	is(BadConfig, `(?:pars(?:e|ing)|load(?:ing)?|invalid|error in|validat(?:e|ing)) (?:the )?config(?:uration)?(?: file)? \(?(?:--config\.file=|from )?{q?}{path}{>}.*(?:yaml|json|toml|invalid|unexpected|unknown|line \d)`),
	is(BadConfig, `\byaml: (?:line \d+|unmarshal errors)|\btoml: line \d+|yaml\.(?:scanner|parser)\.\w+Error|YAMLException|Psych::SyntaxError|FATAL CONFIG FILE ERROR|Bad directive or wrong number`),
	is(BadConfig, `\b(?:invalid|bad|malformed) config(?:uration)?\b|(?:pars(?:e|ing)|validat(?:e|ing)|unmarshal\w*) (?:the )?config(?:uration)?\b|config(?:uration)? (?:error|is invalid|validation failed)|ImproperlyConfigured|Failed to bind properties under|validation errors? for \w*Settings|Failed to load configuration from file '{path}'`),
	is(BadConfig, `error initializing config(?:uration)? '{path}'|^Protobuf message \(type .* has unknown fields|^Unable to parse JSON as proto|^Proto constraint validation failed|Failed to configure a DataSource`),
	is(Panic, `^panic: .*nil (?:pointer dereference|map)`).because(NilPointer),
	is(Panic, `^panic: runtime error: (?:index|slice bounds) out of range`).because(OutOfRange),
	is(Panic, `^fatal error: concurrent map`).because(ConcurrentMap),
	is(Panic, `^fatal error: all goroutines are asleep`).because(Deadlock),
	is(Panic, `^panic: |^thread 'main'.* panicked`),
	is(Exception, `(?-i)^(?:Exception in thread "main" |Unhandled exception\. |Caused by: |---> |Uncaught )?(?:\w+\.)*(?P<name>[A-Z][A-Za-z]+(?:Error|Exception))(?:$|:| \[| \()|\.rb:\d+:in .*\((?P<name>[A-Z][A-Za-z:]+Error)\)$`).with(aTrace),
	is(Waiting, `^(?:still )?waiting (?:for|on) (?:service )?(?P<name>(?-i:[a-z][a-z0-9-]*))(?: service)?(?: to [a-z ]+)?\.*$`),
}

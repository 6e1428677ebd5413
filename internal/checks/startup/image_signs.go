package startup

import (
	"regexp"
	"strings"

	"k8s.io/utils/lru"

	"k8sdiag/internal/report"
)

// The finer kinds of image-pull.
const (
	detailNeverPull          report.Detail = "never-pull"
	detailInvalidImageName   report.Detail = "invalid-image-name"
	detailImageNotFound      report.Detail = "image-not-found"
	detailImagePlatform      report.Detail = "image-platform"
	detailImageSignature     report.Detail = "image-signature"
	detailRepositoryDenied   report.Detail = "repository-denied"
	detailNoCredentials      report.Detail = "no-credentials"
	detailWrongCredentials   report.Detail = "wrong-credentials"
	detailMissingPullSecret  report.Detail = "missing-pull-secret"
	detailRegistryDown       report.Detail = "registry-down"
	detailRegistryTLS        report.Detail = "registry-tls"
	detailRegistryThrottling report.Detail = "registry-throttling"
	detailRegistryUnresolved report.Detail = "registry-unresolvable"
	detailNodeCannotPull     report.Detail = "node-cannot-pull"
	detailSlowPull           report.Detail = "slow-pull"
)

const (
	otherPlatform      = "Build the image for the node's platform, or give the pod a nodeSelector for one that the image has."
	refusedCredentials = "the registry refuses the pod's credentials"
	checkCredentials   = "Check that the pull secret is current, is for this registry's host, and may read the repository."
	checkTheWay        = "Check that the registry is up, and the firewall and proxy between the node and it. The kubelet retries by itself."
)

// pullSigns cover containerd, CRI-O and Docker. Failures of the network come before refusals,
// since a request for a token that times out is also reported as "failed to authorize".
var pullSigns = []sign{
	{detailNeverPull, anyCase(`errimageneverpull`), "it is not on the node, and imagePullPolicy is Never", "Load the image onto the node, or change imagePullPolicy.", inPod},
	{detailInvalidImageName, anyCase(`invalidimagename|invalid reference format`), "that is not a valid image name", "Correct the image's name.", inPod},
	{detailNodeCannotPull, anyCase(`pull qps exceeded`), "the kubelet holds the pull back, as too many began at once", "Wait for the next attempt. If this recurs, raise the kubelet's registryPullQPS.", inNode},
	{detailNodeCannotPull, anyCase(`no space left|disk quota exceeded`), "the node's disk is full", "Free disk space on the node.", inNode},
	{detailNodeCannotPull, anyCase(`dial unix|cannot connect to the docker daemon`), "the node's container runtime does not answer", "Check the runtime's service on the node.", inNode},
	{detailNodeCannotPull, anyCase(`proxyconnect|proxy authentication required`), "the proxy of the node's runtime cannot be used", "Check HTTPS_PROXY and NO_PROXY of the node's runtime, and that proxy.", inNode},
	{detailImagePlatform, anyCase(`operating system "?(\w+)"? cannot be used`), "it is built for another operating system (${1})", otherPlatform, inPod},
	{detailImagePlatform, anyCase(`failed to (?:extract|register) layer.*\bFiles[/\\](?:Windows|Program ?(?:Files|Data))`), "it is built for another operating system (windows)", otherPlatform, inPod},
	{detailImagePlatform, anyCase(`no match for platform|no matching manifest|no image found in (?:manifest list|image index)|does not match the specified platform`), "it is not built for the node's platform", otherPlatform, inPod},
	{detailImageSignature, anyCase(`signaturevalidationfailed|source image rejected`), "the node's signature policy rejects it", "Sign the image, or allow it in the runtime's policy.", inPod},
	{detailRegistryThrottling, anyCase(`toomanyrequests|too many requests|rate limit|(?:: |status |code |registry |http )429\b`), "the registry limits the rate of pulls", "Pull with credentials, or through a mirror. The kubelet retries by itself.", inRegistry},
	{detailRegistryDown, anyCase(`(?:: |status |code |registry |http )(5\d\d)(?:$|[ ,:])`), "the registry is down (HTTP ${1})", "Restore the registry, or ask who runs it. The kubelet retries by itself; do not delete pods that still run.", inRegistry},
	{detailRegistryUnresolved, anyCase(`no such host|name or service not known`), "DNS does not know the registry's host", "Check the registry's DNS record, and the node's resolver.", onTheWay},
	{detailRegistryUnresolved, anyCase(`\blookup \S+(?: on \S+)?: |server misbehaving|failure in name resolution`), "the node cannot resolve the registry's host", "Check the node's resolver, and the registry's DNS record.", onTheWay},
	{detailRegistryTLS, anyCase(`x509: certificate has expired`), "the registry's TLS certificate has expired, or is not yet valid", "Renew the registry's certificate, or correct the node's clock.", onTheWay},
	{detailRegistryTLS, anyCase(`x509: (?:certificate is (?:not )?valid for|cannot validate certificate for)`), "the registry's TLS certificate is for another name", "Give the registry a certificate for that host, or pull by a name that it has.", inRegistry},
	{detailRegistryTLS, anyCase(`http response to https|does not look like a tls handshake`), "the registry speaks plain HTTP, and the node expects TLS", "Serve the registry over TLS, or mark it as insecure in the node's runtime.", onTheWay},
	{detailRegistryTLS, anyCase(`x509:`), "the node does not trust the registry's TLS certificate", "Give the node's runtime the registry's CA.", onTheWay},
	{detailRegistryTLS, anyCase(`\btls: `), "the TLS handshake with the registry fails", "Check the registry's TLS settings, and any proxy before it.", onTheWay},
	{detailRegistryDown, anyCase(`connection refused`), "the registry refuses connections", checkTheWay, onTheWay},
	{detailRegistryDown, anyCase(`i/o timeout|timed out|handshake timeout|client\.timeout|awaiting (?:response )?headers|request canceled while waiting|failed to do request.*deadline exceeded`), "the registry does not answer in time", checkTheWay, onTheWay},
	{detailRegistryDown, anyCase(`no route to host|is unreachable`), "the node has no route to the registry", checkTheWay, onTheWay},
	{detailRegistryDown, anyCase(`connection reset|: (?:unexpected )?eof\b`), "the connection to the registry breaks off", checkTheWay, onTheWay},
	{detailRegistryDown, anyCase(`registryunavailable|service unavailable`), "the registry is down", checkTheWay, inRegistry},
	{detailSlowPull, anyCase(`deadline ?exceeded|context canceled`), "the pull takes longer than the node allows", "Check the image's size, the bandwidth to the registry, and the runtime's timeout for pulls.", inPod},
	{detailWrongCredentials, anyCase(`no basic auth credentials`), refusedCredentials, checkCredentials, inAccess},
	{detailRepositoryDenied, anyCase(`pull access denied|repository does not exist|requested access to the resource is denied`), "the repository does not exist, or needs credentials", "Check the repository's name, and the pod's imagePullSecrets.", inAccess},
	{detailWrongCredentials, anyCase(`unauthori[sz]ed|forbidden|\bdenied:|access denied|authentication required|failed to authorize|authorization failed|invalid username|(?:: |status |code |registry |http )40[13]\b`),
		refusedCredentials, checkCredentials, inAccess},
	{detailImageNotFound, anyCase(`not ?found|(?:manifest|name) unknown`), "the registry has no such image or tag", "Correct the image's name or tag, or push it.", inPod},
}

// noCredentials is the refusal of a pod that brought none.
var noCredentials = sign{detail: detailNoCredentials, fault: inAccess, cause: "the registry wants credentials, and the pod has no imagePullSecrets",
	advice: "Give the pod or its service account an imagePullSecret that may read the image, or give the node that right."}

// namesInAnswer are the parts of an answer that repeat names, which may hold any word, or that are about a mirror.
var namesInAnswer = regexp.MustCompile(`\(Mirrors also failed: .*\]\)|\w+://[^\s"]*[^\s":]|reference "[^"]*"|image "[^"]*"|manifest \S+ in \S*[^\s:]`)

// signsOfPulls saves a millisecond for each message. In a registry's outage, every answer compares the same ones.
var signsOfPulls = lru.New(4 * pullsCompared)

func pullSign(reason, message, image string) sign {
	key := [3]string{reason, message, image}
	if known, ok := signsOfPulls.Get(key); ok {
		return known.(sign)
	}
	message = namesInAnswer.ReplaceAllString(message, "_")
	if strings.ContainsAny(image, "/:") {
		message = strings.ReplaceAll(message, image, "_")
	}
	found := recognise(pullSigns, reason+" "+message)
	signsOfPulls.Add(key, found)
	return found
}

// nameSigns say what is wrong with an image's name.
var nameSigns = []sign{
	{detailInvalidImageName, regexp.MustCompile(`\$\{[^}]*\}|\$\([^)]*\)|\$\w+|\{\{.*\}\}|<[^>]*>|%\w+%`), "the placeholder ${0} in its name was never filled in", "Have whatever renders the manifest fill in ${0}: Kubernetes expands nothing in an image's name.", inPod},
	{detailInvalidImageName, regexp.MustCompile(`^\w+://`), "an image's name may not start with ${0}", "Remove ${0} from the image's name.", inPod},
	{detailInvalidImageName, regexp.MustCompile(`[:@]$`), "its tag is empty", "Give the image a tag. A variable was probably empty when the manifest was rendered.", inPod},
	{detailInvalidImageName, regexp.MustCompile(`^/|//`), "a part of its name is empty", "Correct the image's name. A variable was probably empty when the manifest was rendered.", inPod},
	{detailInvalidImageName, regexp.MustCompile(`(?:^|/)[^/:@]*[A-Z][^/:@]*(?:[:@][^/]*)?$`), "a repository's name must be in lower case", "Write the repository's name in lower case.", inPod},
}

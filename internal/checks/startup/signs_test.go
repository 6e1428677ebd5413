package startup

import (
	"testing"

	"k8sdiag/internal/report"
)

// The messages are model-written, after the forms that the runtimes use.
func TestPullSigns(t *testing.T) {
	const (
		image      = "denied.example.com/not-found:503"
		containerd = `rpc error: code = Unknown desc = failed to pull and unpack image "` + image + `": failed to resolve reference "` + image + `": `
		request    = containerd + `failed to do request: Head "https://denied.example.com/v2/not-found/manifests/503": `
		status     = containerd + "unexpected status from HEAD request to https://denied.example.com/v2/not-found/manifests/503: "
		crio       = "initializing source docker://" + image + ": "
		manifest   = crio + "reading manifest 503 in denied.example.com/not-found: "
		docker     = "rpc error: code = Unknown desc = Error response from daemon: "
		get        = docker + `Get "https://denied.example.com/v2/": `
	)
	for want, messages := range map[report.Detail][]string{
		"": {`Back-off pulling image "` + image + `"`, containerd + "mkdir /var/lib/containerd/x: read-only file system"},
		detailRegistryDown: {
			status + "503 Service Unavailable", containerd + "pulling from host x failed with status code [manifests 1]: 502 Bad Gateway",
			containerd + "failed to authorize: failed to fetch anonymous token: dial tcp 10.0.0.1:443: i/o timeout",
			request + "dial tcp 10.0.0.1:503: connect: connection refused", request + "net/http: TLS handshake timeout", request + "EOF",
			crio + "pinging container registry x: invalid status code from registry 503 (Service Unavailable)",
			docker + "received unexpected HTTP status: 500 Internal Server Error",
			get + "net/http: request canceled while waiting for connection (Client.Timeout exceeded while awaiting headers)",
		},
		detailRegistryTLS:        {request + "tls: failed to verify certificate: x509: certificate signed by unknown authority", get + "http: server gave HTTP response to HTTPS client", get + "x509: certificate has expired or is not yet valid"},
		detailRegistryThrottling: {status + "429 Too Many Requests", manifest + "toomanyrequests: Rate exceeded"},
		detailRegistryUnresolved: {request + "dial tcp: lookup x: no such host", get + "dial tcp: lookup x on [::1]:53: read udp [::1]:4->[::1]:53: read: connection refused"},
		detailImageNotFound: {
			containerd + image + ": not found", manifest + "manifest unknown", docker + "manifest for " + image + " not found: manifest unknown",
			crio + "(Mirrors also failed: [m/app:1: dial tcp 10.0.0.1:443: i/o timeout]): " + image + ": manifest unknown",
		},
		detailRepositoryDenied: {containerd + "pull access denied, repository does not exist or may require authorization: server message: insufficient_scope", manifest + "requested access to the resource is denied"},
		detailWrongCredentials: {
			status + "403 Forbidden", containerd + "pull access denied, repository does not exist or may require authorization: authorization failed: no basic auth credentials",
			get + "no basic auth credentials", crio + "unable to retrieve auth token: invalid username/password: unauthorized",
		},
		detailImagePlatform: {
			"rpc error: code = NotFound desc = no match for platform in manifest: not found", "no matching manifest for linux/arm64/v8 in the manifest list entries",
			`choosing image instance: no image found in image index for architecture "arm64", variant "v8", OS "linux"`, `image operating system "windows" cannot be used on this platform`,
		},
		detailNodeCannotPull: {"pull QPS exceeded", request + "proxyconnect tcp: dial tcp 10.0.0.1:3128: connect: connection refused", "failed to extract layer: write /x: no space left on device"},
		detailSlowPull:       {"rpc error: code = Canceled desc = failed to copy: context canceled"},
	} {
		for _, message := range messages {
			if got := pullSign("ErrImagePull", message, image).detail; got != want {
				t.Errorf("got %q, want %q: %s", got, want, message)
			}
		}
	}
}

func TestNameSigns(t *testing.T) {
	for image, want := range map[string]string{
		"shop/app:{{ .Values.tag }}": "the placeholder {{ .Values.tag }} in its name was never filled in",
		"$REGISTRY/app:1":            "the placeholder $REGISTRY in its name was never filled in",
		"https://example.com/app":    "an image's name may not start with https://",
		"shop/app:":                  "its tag is empty",
		"/app:1":                     "a part of its name is empty",
		"shop/App:1":                 "a repository's name must be in lower case",
		"shop/app:RC 1":              "",
	} {
		if got := recognise(nameSigns, image).cause; got != want {
			t.Errorf("%s: got %q, want %q", image, got, want)
		}
	}
}

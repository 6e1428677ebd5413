package lab

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
)

// RegistryHost is the one host from which real nodes can pull.
const RegistryHost = "registry.lab"

// Busybox is an image that is always there. Its command is sh, and it runs as root.
const Busybox = RegistryHost + "/busybox:1"

// Registry serves images from memory, by the pull half of the OCI distribution API. It is safe for concurrent use.
type Registry struct {
	t T

	mu       sync.Mutex
	content  map[string]blob // by the path of its URL, after /v2/
	failures map[string]int  // by repository
}

// A blob is a layer, a config or a manifest. Its JSON is its OCI descriptor.
type blob struct {
	MediaType string    `json:"mediaType"`
	Digest    string    `json:"digest"`
	Size      int       `json:"size"`
	Platform  *platform `json:"platform,omitempty"`
	data      []byte
}

func newBlob(mediaType string, data []byte) blob {
	return blob{MediaType: mediaType, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(data)), Size: len(data), data: data}
}

func startRegistry(t T, n *network) *Registry {
	t.Helper()
	r := &Registry{t: t, content: map[string]blob{}, failures: map[string]int{}}
	server, listener := &http.Server{Handler: http.HandlerFunc(r.serve)}, n.listen(gatewayIP+":80")
	go func() { _ = server.Serve(listener) }() // ends with Close
	t.Cleanup(func() { _ = server.Close() })
	r.Push("pause:1", Image{Entrypoint: []string{"sleep", "2147483647"}})
	r.Push("busybox:1", Image{})
	r.Push("busybox:latest", Image{})
	return r
}

// Push stores an image as REPOSITORY:TAG, and returns the name for a pod to use.
func (r *Registry) Push(name string, image Image) string {
	r.t.Helper()
	repository, tag, _ := strings.Cut(name, ":")
	blobs, manifests := image.build(r.t)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range blobs {
		r.content[repository+"/blobs/"+b.Digest] = b
	}
	for _, m := range manifests {
		r.content[repository+"/manifests/"+m.Digest] = m
	}
	r.content[repository+"/manifests/"+tag] = manifests[len(manifests)-1]
	return RegistryHost + "/" + name
}

// Fail answers every request about a repository with an HTTP status, such as 503, 429 or 401. Status 0 ends that.
func (r *Registry) Fail(repository string, status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures[repository] = status
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	name := strings.TrimPrefix(request.URL.Path, "/v2/")
	r.mu.Lock()
	found, ok := r.content[name]
	status := r.failures[path.Dir(path.Dir(name))]
	r.mu.Unlock()
	switch {
	case status != 0:
		w.WriteHeader(status)
	case !ok:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("Content-Type", found.MediaType)
		w.Header().Set("Content-Length", strconv.Itoa(found.Size))
		w.Header().Set("Docker-Content-Digest", found.Digest)
		_, _ = w.Write(found.data) // the puller notices
	}
}

func jsonBlob(t T, mediaType string, content any) blob {
	t.Helper()
	data, err := json.Marshal(content)
	must(t, "encoding "+mediaType, err)
	return newBlob(mediaType, data)
}

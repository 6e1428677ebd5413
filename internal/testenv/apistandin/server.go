// Package apistandin is an API server in memory, for tests under testing/synctest. It serves
// discovery, lists and watches, in protobuf and JSON, and fails in the ways that a real one does.
package apistandin

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/testenv/memnet"
)

// Options say which server to stand in for. The zero value is a new one.
type Options struct {
	// Old is 1.17: it has CronJobs in v1beta1 only, has no ResourceClaims, and takes a streaming list for a plain watch.
	Old bool
	// NoStreaming refuses streaming lists, as a new server does with an old etcd.
	NoStreaming bool
	// JSONOnly never answers in protobuf.
	JSONOnly bool
}

// Server has the model's kinds, ConfigMaps, Secrets and the custom Widgets of example.com/v1.
type Server struct {
	Config *rest.Config

	options   Options
	resources []resource

	mu sync.Mutex
	// history[i] has the resource version i+2, and nothing up to compacted can be watched.
	history   []event
	compacted int
	// changed is closed and replaced at each change.
	changed    chan struct{}
	generation int
	frozen     bool
	intercept  func(http.ResponseWriter, *http.Request) bool
	requests   []string
}

type resource struct {
	schema.GroupVersionKind
	name       string
	namespaced bool
	shortNames []string
}

type event struct {
	watch.EventType
	object model.APIObject
}

// Start returns an empty server, which stops with the test.
func Start(t testing.TB, o Options) *Server {
	s := &Server{options: o, changed: make(chan struct{}), resources: []resource{
		{schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, "configmaps", true, []string{"cm"}},
		{schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, "secrets", true, nil},
		{schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}, "widgets", true, []string{"wg"}},
	}}
	for _, k := range model.APIKinds {
		r := resource{schema.GroupVersionKind{Group: k.Group, Version: k.Versions[0], Kind: string(k.Kind)}, k.Resource, k.Namespaced, nil}
		if o.Old && k.Kind == model.KindCronJob {
			r.Version = "v1beta1"
		}
		if !o.Old || k.Kind != model.KindResourceClaim {
			s.resources = append(s.resources, r)
		}
	}
	var network memnet.Network
	listener, server := network.Listen(), &http.Server{Handler: http.HandlerFunc(s.serve)} //nolint:gosec // in memory
	go server.Serve(listener)                                                              //nolint:errcheck // it ends with Close
	t.Cleanup(func() { _ = server.Close() })
	s.Config = &rest.Config{Host: "http://" + listener.Addr().String(), Dial: network.Dial}
	return s
}

func (s *Server) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	close(s.changed)
	s.changed = make(chan struct{})
}

// Put creates or updates objects, typed or unstructured. One without a UID gets its name for one.
func (s *Server) Put(objects ...model.APIObject) {
	for _, obj := range objects {
		s.record(watch.Added, obj)
	}
}

// Delete removes an object.
func (s *Server) Delete(obj model.APIObject) { s.record(watch.Deleted, obj) }

func (s *Server) record(eventType watch.EventType, obj model.APIObject) {
	obj = obj.DeepCopyObject().(model.APIObject)
	if kinds, _, err := scheme.Scheme.ObjectKinds(obj); err == nil {
		obj.GetObjectKind().SetGroupVersionKind(kinds[0])
	}
	if obj.GetUID() == "" {
		obj.SetUID(types.UID(obj.GetName()))
	}
	s.change(func() {
		for _, e := range slices.Backward(s.history) {
			if keyOf(e.object) == keyOf(obj) {
				if eventType == watch.Added && e.EventType != watch.Deleted {
					eventType = watch.Modified
				}
				break
			}
		}
		obj.SetResourceVersion(strconv.Itoa(s.version() + 1))
		s.history = append(s.history, event{eventType, obj})
	})
}

func (s *Server) version() int { return len(s.history) + 1 }

func keyOf(obj model.APIObject) model.Ref {
	return model.Ref{Kind: model.Kind(obj.GetObjectKind().GroupVersionKind().Kind), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// Freeze makes the server take requests and say nothing, until Thaw.
func (s *Server) Freeze() { s.change(func() { s.frozen = true }) }

// Thaw ends Freeze.
func (s *Server) Thaw() { s.change(func() { s.frozen = false }) }

// BreakWatches cuts the connection of each open watch.
func (s *Server) BreakWatches() { s.change(func() { s.generation++ }) }

// Compact answers 410 Gone to any watch that would have to replay what has happened so far.
func (s *Server) Compact() { s.change(func() { s.compacted = s.version() }) }

// Undo goes back by some writes, as a restore of etcd does. Open watches notice nothing.
func (s *Server) Undo(writes int) {
	s.change(func() { s.history = slices.Clone(s.history[:len(s.history)-writes]) })
}

// Intercept shows each new request to handle, which reports whether it has answered. Nil ends that.
func (s *Server) Intercept(handle func(http.ResponseWriter, *http.Request) bool) {
	s.change(func() { s.intercept = handle })
}

// Refuse answers with a Status of that code to new requests whose URL has any of the parts.
func (s *Server) Refuse(code int, parts ...string) {
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refused := slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(r.RequestURI, part) })
		if refused {
			s.refuse(w, r, code)
		}
		return refused
	})
}

// Requests returns the requests so far that have all the parts, as "GET /path?query".
func (s *Server) Requests(parts ...string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(request string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(request, part) })
	})
}

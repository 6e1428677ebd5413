package apistandin

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	restwatch "k8s.io/client-go/rest/watch"

	"k8sdiag/internal/cluster/model"
)

// state is the server at one moment.
type state struct {
	history               []event
	compacted, generation int
	changed               <-chan struct{}
	intercept             func(http.ResponseWriter, *http.Request) bool
}

// await returns the present state as soon as the server is not frozen.
func (s *Server) await(r *http.Request) state {
	for {
		s.mu.Lock()
		now, frozen := state{s.history, s.compacted, s.generation, s.changed, s.intercept}, s.frozen
		s.mu.Unlock()
		if !frozen {
			return now
		}
		select {
		case <-now.changed:
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.Method+" "+r.RequestURI)
	s.mu.Unlock()
	now := s.await(r)
	if now.intercept != nil && now.intercept(w, r) {
		return
	}
	if document := s.discovery(r.URL.Path); document != nil {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_ = json.NewEncoder(w).Encode(document)
		return
	}
	for _, res := range s.resources {
		rest, found := strings.CutPrefix(r.URL.Path, pathOf(res.GroupVersion())+"/")
		parts, want := strings.Split(rest, "/"), selection{resource: res}
		if len(parts) > 2 && parts[0] == "namespaces" {
			want.namespace, parts = parts[1], parts[2:]
		}
		if !found || parts[0] != res.name {
			continue
		}
		want.object = strings.TrimPrefix(r.FormValue("fieldSelector"), "metadata.name=")
		switch {
		case len(parts) > 1:
			if want.object = parts[1]; len(want.in(now.history)) == 0 {
				continue
			}
			s.write(w, r, http.StatusOK, want.in(now.history)[0])
		case r.FormValue("watch") != "":
			s.watch(w, r, want, now)
		default:
			s.list(w, r, want, now)
		}
		return
	}
	s.refuse(w, r, http.StatusNotFound)
}

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/v1"
	}
	return path.Join("/apis", gv.String())
}

func (s *Server) discovery(at string) any {
	var groups metav1.APIGroupList
	var list metav1.APIResourceList
	for _, r := range s.resources {
		gv := metav1.GroupVersionForDiscovery{GroupVersion: r.GroupVersion().String(), Version: r.Version}
		i := slices.IndexFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == r.Group })
		if i < 0 && r.Group != "" {
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: r.Group, PreferredVersion: gv, Versions: []metav1.GroupVersionForDiscovery{gv}})
		} else if i >= 0 && !slices.Contains(groups.Groups[i].Versions, gv) {
			groups.Groups[i].Versions = append(groups.Groups[i].Versions, gv)
		}
		if pathOf(r.GroupVersion()) == at {
			list.GroupVersion = gv.GroupVersion
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: r.name, Kind: r.Kind, Namespaced: r.namespaced, ShortNames: r.shortNames, Verbs: []string{"get", "list", "watch"},
			})
		}
	}
	switch {
	case at == "/version" && s.options.Old:
		return version.Info{GitVersion: "v1.17.5"}
	case at == "/version":
		return version.Info{GitVersion: "v1.34.3"}
	case at == "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}
	case at == "/apis":
		return groups
	case list.APIResources != nil:
		return list
	}
	return nil
}

// selection is what a request asks for. An empty namespace or object stands for all.
type selection struct {
	resource
	namespace, object string
}

func (s selection) has(obj model.APIObject) bool {
	return string(keyOf(obj).Kind) == s.Kind && cmp.Or(s.namespace, obj.GetNamespace()) == obj.GetNamespace() && cmp.Or(s.object, obj.GetName()) == obj.GetName()
}

// in returns the selected objects that exist after history, in order.
func (s selection) in(history []event) (found []runtime.Object) {
	present := map[string]runtime.Object{}
	for _, e := range history {
		if key := keyOf(e.object).String(); e.EventType == watch.Deleted {
			delete(present, key)
		} else if s.has(e.object) {
			present[key] = e.object
		}
	}
	for _, key := range slices.Sorted(maps.Keys(present)) {
		found = append(found, present[key])
	}
	return found
}

// empty returns an object of the selected kind, or with the suffix "List" a list of them.
func (s selection) empty(suffix string) runtime.Object {
	kind := s.GroupVersion().WithKind(s.Kind + suffix)
	obj, err := scheme.Scheme.New(kind)
	if err != nil && suffix != "" {
		obj = &unstructured.UnstructuredList{}
	} else if err != nil {
		obj = &unstructured.Unstructured{}
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	return obj
}

func (s *Server) format(r *http.Request) runtime.SerializerInfo {
	mediaType := runtime.ContentTypeJSON
	if !s.options.JSONOnly && strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf+",") {
		mediaType = runtime.ContentTypeProtobuf
	}
	format, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	return format
}

func (s *Server) write(w http.ResponseWriter, r *http.Request, code int, obj runtime.Object) {
	w.Header().Set("Content-Type", s.format(r).MediaType)
	w.WriteHeader(code)
	_ = s.format(r).Serializer.Encode(obj, w)
}

func status(code int) *metav1.Status {
	return &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure,
		Code: int32(code), Message: strings.ToLower(http.StatusText(code)),
	}
}

func (s *Server) refuse(w http.ResponseWriter, r *http.Request, code int) {
	s.write(w, r, code, status(code))
}

// list ignores the limit of a list from the cache, as a real server does.
func (s *Server) list(w http.ResponseWriter, r *http.Request, want selection, now state) {
	first, _ := strconv.Atoi(r.FormValue("continue"))
	items, list := want.in(now.history)[first:], want.empty("List")
	listMeta := list.(metav1.ListInterface)
	listMeta.SetResourceVersion(strconv.Itoa(len(now.history) + 1))
	if limit, _ := strconv.Atoi(r.FormValue("limit")); limit > 0 && limit < len(items) && r.FormValue("resourceVersion") != "0" {
		items = items[:limit]
		listMeta.SetContinue(strconv.Itoa(first + limit))
	}
	if err := meta.SetList(list, items); err != nil {
		panic(err)
	}
	s.write(w, r, http.StatusOK, list)
}

func (s *Server) watch(w http.ResponseWriter, r *http.Request, want selection, now state) {
	initial := r.FormValue("sendInitialEvents") != ""
	if initial && s.options.NoStreaming {
		s.refuse(w, r, http.StatusUnprocessableEntity)
		return
	}
	format := s.format(r)
	w.Header().Set("Content-Type", format.MediaType)
	events := restwatch.NewEncoder(streaming.NewEncoder(format.StreamSerializer.NewFrameWriter(w), format.StreamSerializer), format.Serializer)
	send := func(eventType watch.EventType, obj runtime.Object) {
		_ = events.Encode(&watch.Event{Type: eventType, Object: obj})
	}
	bookmark := func(at int, annotations map[string]string) {
		obj := want.empty("").(model.APIObject)
		obj.SetResourceVersion(strconv.Itoa(at))
		obj.SetAnnotations(annotations)
		send(watch.Bookmark, obj)
	}
	at, _ := strconv.Atoi(r.FormValue("resourceVersion"))
	if at == 0 {
		at = len(now.history) + 1
		for _, obj := range want.in(now.history) {
			send(watch.Added, obj)
		}
	}
	if initial && !s.options.Old {
		bookmark(at, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	}
	seconds, _ := strconv.Atoi(r.FormValue("timeoutSeconds"))
	end := time.After(cmp.Or(time.Duration(seconds)*time.Second, time.Hour))
	for generation, ended := now.generation, false; ; now = s.await(r) {
		if now.generation != generation {
			panic(http.ErrAbortHandler)
		}
		if at < now.compacted {
			send(watch.Error, status(http.StatusGone))
			return
		}
		for ; at <= len(now.history); at++ {
			if e := now.history[at-1]; want.has(e.object) {
				send(e.EventType, e.object)
			}
		}
		if ended {
			bookmark(at, nil)
			return
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-now.changed:
		case <-end:
			ended = true
		case <-r.Context().Done():
			return
		}
	}
}

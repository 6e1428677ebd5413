package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/watch"

	"k8sdiag/internal/cluster/model"
)

const (
	listPageSize = 500
	// streamPatience ends a streaming list that a proxy holds back, or whose server will never close it.
	streamPatience = 30 * time.Second
)

var errStreamComplete = errors.New("the initial events have ended")

// collection is the objects of one kind, in one namespace or in all.
type collection struct {
	client *apiClient
	// kind is nil for a kind outside the model, which the user named as also.
	kind      *model.APIKind
	also      string
	namespace string
	// served is where the server has the kind, once that is known.
	served servedKind
	pods   podDecoder
}

// collectionsOf lists what there is to read in some namespaces, or in all. Pods come first.
func collectionsOf(client *apiClient, namespaces []string) ([]*collection, error) {
	for _, namespace := range namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("%q is not the name of a namespace: use lower-case letters, digits and hyphens", namespace)
		}
	}
	var collections []*collection
	for _, k := range model.APIKinds {
		scopes := scopesOf(namespaces)
		if k.Kind == KindLease {
			scopes = []string{corev1.NamespaceNodeLease}
		} else if !k.Namespaced {
			scopes = scopesOf(nil)
		}
		for _, namespace := range scopes {
			collections = append(collections, &collection{client: client, kind: k, namespace: namespace})
		}
	}
	return collections, nil
}

func scopesOf(namespaces []string) []string {
	if len(namespaces) == 0 {
		return []string{metav1.NamespaceAll}
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}

func (c *collection) String() string {
	name := c.also
	if c.kind != nil {
		name = c.kind.Resource
	}
	if c.namespace == "" {
		return name
	}
	return name + " in " + c.namespace
}

func (c *collection) request(query url.Values, patience time.Duration) apiRequest {
	r := apiRequest{path: pathOfGroupVersion(c.served.GroupVersion()), query: query, patience: patience}
	if c.namespace != "" && c.served.namespaced {
		r.path = path.Join(r.path, "namespaces", c.namespace)
	}
	r.path = path.Join(r.path, c.served.resource)
	// Older versions number their protobuf fields differently, but name their JSON fields alike.
	if c.kind != nil && c.served.Version == c.kind.Versions[0] {
		r.accept = acceptAny
	}
	return r
}

func (c *collection) decode(w wireObject) (apiObject, error) {
	var obj apiObject
	var err error
	switch {
	case c.kind == nil:
		other := &unstructured.Unstructured{}
		if err = json.Unmarshal(w.data, &other.Object, model.LenientJSON); err == nil {
			other.SetGroupVersionKind(c.served.GroupVersionKind)
		}
		obj = other
	case w.protobuf && c.kind.Kind == KindPod:
		obj, err = c.pods.decode(w.data)
	case w.protobuf:
		obj = c.kind.New()
		err = obj.(interface{ Unmarshal([]byte) error }).Unmarshal(w.data)
	default:
		obj, err = c.kind.DecodeJSON(c.served.GroupVersion(), w.data)
	}
	if err != nil {
		return nil, model.BadField(c.served.Kind, err)
	}
	return obj, nil
}

// list hands over every object, and returns the list's resource version. A
// cached list spares etcd but may lag, so only a watch should follow it.
func (c *collection) list(ctx context.Context, cached bool, each func(apiObject)) (string, error) {
	query := url.Values{"limit": {strconv.Itoa(listPageSize)}}
	if cached {
		query.Set("resourceVersion", "0")
	}
	for {
		meta, err := c.page(ctx, c.request(query, listPatience), each)
		if err != nil || meta.Continue == "" {
			return meta.ResourceVersion, err
		}
		query.Del("resourceVersion")
		query.Set("continue", meta.Continue)
	}
}

func (c *collection) page(ctx context.Context, request apiRequest, each func(apiObject)) (metav1.ListMeta, error) {
	reply, err := c.client.get(ctx, request)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer reply.Close()
	return readList(reply, func(w wireObject) error {
		obj, err := c.decode(w)
		if err == nil {
			each(obj)
		}
		return err
	})
}

// ping lists a name that no object has. It needs no right but list, costs the
// server one key, and fails when etcd does.
func (c *collection) ping(ctx context.Context) (resourceVersion string, err error) {
	query := url.Values{"fieldSelector": {"metadata.name=k8sdiag-ping"}, "limit": {"1"}}
	meta, err := c.page(ctx, c.request(query, replyPatience), func(apiObject) {})
	return meta.ResourceVersion, err
}

// stream is list by way of a watch's initial events, which spares the server from building the list.
func (c *collection) stream(ctx context.Context, each func(apiObject)) (resourceVersion string, err error) {
	reply, err := c.client.get(ctx, c.request(url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"},
		"sendInitialEvents": {"true"}, "resourceVersionMatch": {string(metav1.ResourceVersionMatchNotOlderThan)},
	}, streamPatience))
	if err != nil {
		return "", err
	}
	defer reply.Close()
	err = c.events(reply, func(eventType watch.EventType, obj apiObject) error {
		if eventType == watch.Added {
			each(obj)
			return nil
		}
		if eventType == watch.Bookmark && obj.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true" {
			resourceVersion = obj.GetResourceVersion()
			return errStreamComplete
		}
		if eventType == watch.Bookmark {
			return nil
		}
		return fmt.Errorf("a streaming list went on to %s events before it had ended", strings.ToLower(string(eventType)))
	})
	switch {
	case errors.Is(err, errStreamComplete):
		return resourceVersion, nil
	case err == nil:
		return "", errors.New("a streaming list ended early")
	}
	return "", err
}

// openWatch starts a watch that the server is to end after length.
func (c *collection) openWatch(ctx context.Context, resourceVersion string, length time.Duration) (*apiReply, error) {
	request := c.request(url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"},
		"resourceVersion": {resourceVersion}, "timeoutSeconds": {strconv.Itoa(int(length.Seconds()))},
	}, length+replyPatience)
	// Only Pods: the journal times the writes to other kinds.
	if c.kind != nil && c.kind.Kind == KindPod {
		request.gather = 20 * time.Millisecond
	}
	return c.client.get(ctx, request)
}

func (c *collection) events(reply *apiReply, each func(watch.EventType, apiObject) error) error {
	return readWatch(reply, func(eventType watch.EventType, w wireObject) error {
		obj, err := c.decode(w)
		if err != nil {
			return err
		}
		return each(eventType, obj)
	})
}

func pathOfGroupVersion(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

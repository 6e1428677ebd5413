package watch

import (
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"k8sdiag/internal/cluster/model"
)

// ListOptions ask for the first page of a list, and give the server as long as it gives itself.
func ListOptions() metav1.ListOptions {
	return metav1.ListOptions{Limit: 500, TimeoutSeconds: new(int64(60))}
}

// collection is the objects of one kind, in one namespace or in all.
type collection struct {
	client *Client
	// kind is nil for a kind outside the model, which the user named.
	kind            *model.APIKind
	name, namespace string
	// resource is where the server has the kind, once that is known.
	resource Resource
	pods     podDecoder
}

// modelCollections lists what there is to read in some namespaces, or in all. Pods come first.
func modelCollections(client *Client, namespaces []string) ([]*collection, error) {
	for _, namespace := range namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("%q is not the name of a namespace: use lower-case letters, digits and hyphens", namespace)
		}
	}
	var collections []*collection
	for _, k := range model.APIKinds {
		scopes := scopesOf(namespaces)
		if k.Kind == model.KindLease {
			scopes = []string{corev1.NamespaceNodeLease}
		} else if !k.Namespaced {
			scopes = scopesOf(nil)
		}
		for _, namespace := range scopes {
			collections = append(collections, &collection{client: client, kind: k, name: k.Resource, namespace: namespace})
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
	if c.namespace == "" {
		return c.name
	}
	return c.name + " in " + c.namespace
}

func (c *collection) is(kind model.Kind) bool { return c.kind != nil && c.kind.Kind == kind }

// locate finds out where the server has the kind.
func (c *collection) locate(ctx context.Context) (err error) {
	switch {
	case !c.resource.Empty():
	case c.kind == nil:
		c.resource, err = c.client.resourceNamed(ctx, c.name)
	default:
		c.resource, err = c.client.resourceOf(ctx, c.kind)
	}
	return err
}

// open starts a list or a watch.
func (c *collection) open(ctx context.Context, options metav1.ListOptions) (io.ReadCloser, error) {
	root, accept := "/apis", runtime.ContentTypeJSON
	if c.resource.Group == "" {
		root = "/api"
	}
	// Older versions number their protobuf fields differently, but name their JSON fields alike.
	if c.kind != nil && c.resource.Version == c.kind.Versions[0] {
		accept = runtime.ContentTypeProtobuf + "," + accept
	}
	body, err := c.client.rest.Get().AbsPath(root, c.resource.Group, c.resource.Version).
		NamespaceIfScoped(c.namespace, c.namespace != "" && c.resource.Namespaced).Resource(c.resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).SetHeader("Accept", accept).Stream(ctx)
	return body, c.client.explain(err)
}

func (c *collection) decode(e encoded) (obj model.APIObject, err error) {
	switch {
	case c.kind == nil:
		other := &unstructured.Unstructured{}
		obj, err = other, json.Unmarshal(e.data, &other.Object)
		other.SetGroupVersionKind(c.resource.groupVersionKind())
	case !e.protobuf:
		obj, err = c.kind.DecodeJSON(c.resource.GroupVersion(), e.data)
	case c.kind.Kind == model.KindPod:
		obj, err = c.pods.decode(e.data)
	default:
		obj = c.kind.New()
		err = obj.(protobufMessage).Unmarshal(e.data)
	}
	if err != nil {
		return nil, model.BadField(string(c.resource.Kind), err)
	}
	return obj, nil
}

// page hands over the objects of one list request, each as soon as it has arrived.
func (c *collection) page(ctx context.Context, options metav1.ListOptions, each func(model.APIObject)) (metav1.ListMeta, error) {
	body, err := c.open(ctx, options)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer body.Close()
	return readList(body, func(e encoded) error {
		obj, err := c.decode(e)
		if err == nil {
			each(obj)
		}
		return err
	})
}

// ping lists a name that no object has. It needs no right but list, costs the
// server one key, and fails when etcd does.
func (c *collection) ping(ctx context.Context) (resourceVersion string, err error) {
	meta, err := c.page(ctx, metav1.ListOptions{FieldSelector: "metadata.name=k8sdiag-ping", Limit: 1}, func(model.APIObject) {})
	return meta.ResourceVersion, err
}

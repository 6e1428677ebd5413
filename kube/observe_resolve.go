package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"k8sdiag/internal/text/suggest"
)

// watchableKind is a resource that discovery lists with the verbs list and watch.
type watchableKind struct {
	schema.GroupVersionResource
	kind       Kind
	namespaced bool
	// names are all by which kubectl knows it, in lower case.
	names []string
}

func (k watchableKind) secret() bool { return k.Group == "" && k.Resource == "secrets" }

type observeClient struct {
	dynamic  dynamic.Interface
	metadata metadata.Interface
	kinds    []watchableKind
	// undiscovered are the API groups that did not answer.
	undiscovered []string
}

func newObserveClient(cfg *rest.Config) (*observeClient, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.QPS, cfg.Burst, cfg.Timeout, cfg.WarningHandler = 100, 300, 0, rest.NoWarnings{}
	cfg.ContentType, cfg.AcceptContentTypes = "", ""
	finder, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return nil, err
	}
	c := &observeClient{}
	if c.dynamic, err = dynamic.NewForConfig(cfg); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfig(cfg); err != nil {
		return nil, err
	}
	lists, err := finder.ServerPreferredResources()
	if failed, partly := discovery.GroupDiscoveryFailedErrorGroups(err); partly && len(lists) > 0 {
		for group := range failed {
			c.undiscovered = append(c.undiscovered, group.String())
		}
	} else if err != nil {
		return nil, fmt.Errorf("asking the API server for its kinds: %w", err)
	}
	for _, list := range lists {
		gv, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, r := range list.APIResources {
			if slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "watch") {
				names := append([]string{strings.ToLower(r.Kind), r.Name}, r.ShortNames...)
				c.kinds = append(c.kinds, watchableKind{gv.WithResource(r.Name), Kind(r.Kind), r.Namespaced, names})
			}
		}
	}
	return c, nil
}

// kindNamed takes "deploy", "deployments.apps" or "deployments.v1.apps". As in kubectl, the server's order settles a tie.
func (c *observeClient) kindNamed(word string) (watchableKind, error) {
	name, group, _ := strings.Cut(word, ".")
	var known []string
	for _, k := range c.kinds {
		inGroup := group == "" || group == k.Group || group == k.Version+"."+k.Group || strings.HasPrefix(k.Group, group+".")
		if inGroup && slices.Contains(k.names, name) {
			return k, nil
		}
		known = append(known, k.names[0])
	}
	err := fmt.Errorf("the cluster has no kind %q that can be watched", word)
	if near := suggest.Nearest(name, known, 3); len(near) > 0 {
		err = fmt.Errorf("%w; try %s", err, strings.Join(near, ", "))
	}
	return watchableKind{}, err
}

// observeTarget is KIND, KIND/NAME or NAMESPACE/KIND/NAME, taken apart.
type observeTarget struct{ namespace, kind, name string }

func parseObserveTarget(text string, needsName bool) (observeTarget, error) {
	parts := strings.Split(strings.TrimSpace(text), "/")
	switch n := len(parts); {
	case slices.Contains(parts, "") || n > 3 || len(text) > 1024 || n == 1 && needsName:
		return observeTarget{}, fmt.Errorf("%.80q is not KIND/NAME or NAMESPACE/KIND/NAME, such as deployment/web", text)
	case n == 3:
		return observeTarget{strings.ToLower(parts[0]), strings.ToLower(parts[1]), parts[2]}, nil
	case n == 2:
		return observeTarget{"", strings.ToLower(parts[0]), parts[1]}, nil
	}
	return observeTarget{kind: strings.ToLower(parts[0])}, nil
}

// scopes returns the namespaces in which to read a kind; "" stands for all, or for none.
func (o ObserveOptions) scopes(k watchableKind, namespace string) ([]string, error) {
	confined := len(o.Namespaces) > 0
	switch {
	case !k.namespaced && confined && k.kind != KindNode:
		return nil, fmt.Errorf("%s is cluster-wide, and only some namespaces may be read here", k.kind)
	case !k.namespaced:
		return []string{""}, nil
	case confined && namespace == "":
		return o.Namespaces, nil
	case confined && !slices.Contains(o.Namespaces, namespace):
		return nil, fmt.Errorf("namespace %q may not be read here", namespace)
	}
	return []string{namespace}, nil
}

func (c *observeClient) findTarget(ctx context.Context, o ObserveOptions) (watchableKind, *unstructured.Unstructured, error) {
	t, err := parseObserveTarget(o.Target, true)
	if err != nil {
		return watchableKind{}, nil, err
	}
	k, err := c.kindNamed(t.kind)
	if err != nil {
		return k, nil, err
	}
	if k.secret() {
		return k, nil, errors.New("k8sdiag never watches Secrets: ask about the object that owns this one")
	}
	if t.namespace == "" {
		t.namespace = o.Namespace
	}
	scopes, err := o.scopes(k, t.namespace)
	if err != nil {
		return k, nil, err
	}
	found, err := c.objectsNamed(ctx, k, scopes, t.name)
	if apierrors.IsForbidden(err) && k.namespaced && scopes[0] == "" && o.DefaultNamespace != "" {
		scopes = []string{o.DefaultNamespace}
		found, err = c.objectsNamed(ctx, k, scopes, t.name)
	}
	switch {
	case apierrors.IsForbidden(err):
		rule := ForbiddenKind{Group: k.Group, Resource: k.Resource}.Rule()
		return k, nil, fmt.Errorf("RBAC forbids reading %s; add this rule to the role: %s", k.GroupResource(), rule)
	case err != nil:
		return k, nil, fmt.Errorf("looking for %s %s: %w", k.kind, t.name, err)
	case len(found) == 0:
		return k, nil, c.notFound(ctx, k, scopes[0], t.name)
	case len(found) > 1:
		var choices []string
		for _, u := range found[:min(len(found), 5)] {
			choices = append(choices, u.GetNamespace()+"/"+t.kind+"/"+u.GetName())
		}
		return k, nil, fmt.Errorf("%d namespaces have a %s %s; try %s", len(found), k.kind, t.name, strings.Join(choices, ", "))
	}
	return k, &found[0], nil
}

func (c *observeClient) objectsNamed(ctx context.Context, k watchableKind, scopes []string, name string) ([]unstructured.Unstructured, error) {
	var found []unstructured.Unstructured
	// Only a few kinds allow capitals, so a name that has them is most likely mistyped.
	for _, name := range slices.Compact([]string{name, strings.ToLower(name)}) {
		for _, namespace := range scopes {
			selector := fields.OneTermEqualSelector("metadata.name", name).String()
			list, err := c.dynamic.Resource(k.GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
			if err != nil {
				return nil, err
			}
			found = append(found, list.Items...)
		}
		if len(found) > 0 {
			break
		}
	}
	return found, nil
}

func (c *observeClient) notFound(ctx context.Context, k watchableKind, namespace, name string) error {
	err := fmt.Errorf("there is no %s", Ref{Kind: k.kind, Namespace: namespace, Name: name})
	list, listErr := c.metadata.Resource(k.GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 500})
	if listErr != nil {
		return err
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	if near := suggest.Nearest(name, names, 3); len(near) > 0 {
		return fmt.Errorf("%w; try %s", err, strings.Join(near, ", "))
	}
	return err
}

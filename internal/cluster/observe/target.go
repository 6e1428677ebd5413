package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/watch"
	"k8sdiag/internal/text/suggest"
)

// finder resolves the kinds and names that a user typed.
type finder struct {
	*watch.Client
	kinds []watch.Resource
}

func (c *finder) kindNamed(word string) (watch.Resource, error) {
	var known []string
	for _, k := range c.kinds {
		if k.HasName(word) {
			return k, nil
		}
		if k.Preferred {
			known = append(known, strings.ToLower(string(k.Kind)))
		}
	}
	err := fmt.Errorf("the cluster has no kind %q that can be watched", word)
	name, _, _ := strings.Cut(word, ".")
	if near := suggest.Nearest(name, known, 3); len(near) > 0 {
		err = fmt.Errorf("%w; try %s", err, strings.Join(near, ", "))
	}
	return watch.Resource{}, err
}

// targetName is KIND, KIND/NAME or NAMESPACE/KIND/NAME, taken apart.
type targetName struct{ namespace, kind, name string }

func parseTarget(text string, needsName bool) (targetName, error) {
	parts := strings.Split(strings.TrimSpace(text), "/")
	switch n := len(parts); {
	case slices.Contains(parts, "") || n > 3 || len(text) > 1024 || n == 1 && needsName:
		return targetName{}, fmt.Errorf("%.80q is not KIND/NAME or NAMESPACE/KIND/NAME, such as deployment/web", text)
	case n == 3:
		return targetName{strings.ToLower(parts[0]), strings.ToLower(parts[1]), parts[2]}, nil
	case n == 2:
		return targetName{"", strings.ToLower(parts[0]), parts[1]}, nil
	}
	return targetName{kind: strings.ToLower(parts[0])}, nil
}

// scopes returns the namespaces in which to read a kind; "" stands for all, or for none.
func (o Options) scopes(k watch.Resource, namespace string) ([]string, error) {
	confined := len(o.Namespaces) > 0
	switch {
	case !k.Namespaced && confined && k.Kind != model.KindNode:
		return nil, fmt.Errorf("%s is cluster-wide, and only some namespaces may be read here", k.Kind)
	case !k.Namespaced:
		return []string{""}, nil
	case confined && namespace == "":
		return o.Namespaces, nil
	case confined && !slices.Contains(o.Namespaces, namespace):
		return nil, fmt.Errorf("namespace %q may not be read here", namespace)
	}
	return []string{namespace}, nil
}

func (c *finder) findTarget(ctx context.Context, o Options) (watch.Resource, *unstructured.Unstructured, error) {
	t, err := parseTarget(o.Target, true)
	if err != nil {
		return watch.Resource{}, nil, err
	}
	k, err := c.kindNamed(t.kind)
	if err != nil {
		return k, nil, err
	}
	if k.Secret() {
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
	if apierrors.IsForbidden(err) && k.Namespaced && scopes[0] == "" && o.DefaultNamespace != "" {
		scopes = []string{o.DefaultNamespace}
		found, err = c.objectsNamed(ctx, k, scopes, t.name)
	}
	switch {
	case apierrors.IsForbidden(err):
		rule := ForbiddenKind{Group: k.Group, Resource: k.Resource}.Rule()
		return k, nil, fmt.Errorf("RBAC forbids reading %s; add this rule to the role: %s", k.GroupResource(), rule)
	case err != nil:
		return k, nil, fmt.Errorf("looking for %s %s: %w", k.Kind, t.name, err)
	case len(found) == 0:
		return k, nil, c.notFound(ctx, k, scopes[0], t.name)
	case len(found) > 1:
		var choices []string
		for _, u := range found[:min(len(found), 5)] {
			choices = append(choices, u.GetNamespace()+"/"+t.kind+"/"+u.GetName())
		}
		return k, nil, fmt.Errorf("%d namespaces have a %s %s; try %s", len(found), k.Kind, t.name, strings.Join(choices, ", "))
	}
	return k, &found[0], nil
}

func (c *finder) objectsNamed(ctx context.Context, k watch.Resource, scopes []string, name string) ([]unstructured.Unstructured, error) {
	var found []unstructured.Unstructured
	// Only a few kinds allow capitals, so a name that has them is most likely mistyped.
	for _, name := range slices.Compact([]string{name, strings.ToLower(name)}) {
		for _, namespace := range scopes {
			options := watch.ListOptions()
			options.Limit, options.FieldSelector = 0, fields.OneTermEqualSelector("metadata.name", name).String()
			list, err := c.Dynamic.Resource(k.GroupVersionResource).Namespace(namespace).List(ctx, options)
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

func (c *finder) notFound(ctx context.Context, k watch.Resource, namespace, name string) error {
	err := fmt.Errorf("there is no %s", model.Ref{Kind: k.Kind, Namespace: namespace, Name: name})
	list, listErr := c.Metadata.Resource(k.GroupVersionResource).Namespace(namespace).List(ctx, watch.ListOptions())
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

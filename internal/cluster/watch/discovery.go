package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"k8sdiag/internal/cluster/model"
)

var errUnserved = errors.New("the server does not serve this kind")

// Resource is a kind in a version in which a server has it.
type Resource struct {
	schema.GroupVersionResource
	Kind       model.Kind
	Namespaced bool
	// Preferred marks the version that kubectl would use.
	Preferred bool
	// names are all by which kubectl knows it, in lower case.
	names []string
}

// Secret reports whether these are the Secrets, which are never read.
func (r Resource) Secret() bool { return r.Group == "" && r.Resource == "secrets" }

func (r Resource) groupVersionKind() schema.GroupVersionKind {
	return r.GroupVersion().WithKind(string(r.Kind))
}

// HasName takes "deploy", "deployments.apps" or "deployments.v1.apps", in lower case.
func (r Resource) HasName(word string) bool {
	name, group, _ := strings.Cut(word, ".")
	return slices.Contains(r.names, name) && inGroup(r.GroupVersion(), group)
}

func inGroup(gv schema.GroupVersion, group string) bool {
	return group == "" || strings.HasPrefix(gv.Group+".", group+".") ||
		strings.TrimSuffix(group, ".") == strings.TrimSuffix(gv.Version+"."+gv.Group, ".")
}

// Resources returns what can be listed and watched, in the server's order, which settles a tie as it
// does in kubectl. One broken aggregated API hides no others: it is returned among the failed.
func (c *Client) Resources(ctx context.Context) (found []Resource, failed map[schema.GroupVersion]error, err error) {
	groups, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(WithoutClientLogs(ctx))
	failed, partly := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && (!partly || len(lists) == 0) {
		return nil, nil, c.explain(err)
	}
	served := map[string][]metav1.APIResource{}
	for _, list := range lists {
		served[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		seen := map[string]bool{}
		for _, version := range group.Versions { // the preferred one comes first
			for _, r := range served[version.GroupVersion] {
				if slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "watch") {
					gvr := schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: r.Name}
					names := append([]string{strings.ToLower(r.Kind), r.Name}, r.ShortNames...)
					found, seen[r.Name] = append(found, Resource{gvr, model.Kind(r.Kind), r.Namespaced, !seen[r.Name], names}), true
				}
			}
		}
	}
	return found, failed, nil
}

// resourceNamed finds a kind outside the model.
func (c *Client) resourceNamed(ctx context.Context, name string) (Resource, error) {
	resources, failed, err := c.Resources(ctx)
	if err != nil {
		return Resource{}, err
	}
	name = strings.ToLower(strings.TrimSpace(name))
	for _, r := range resources {
		if r.HasName(name) && !r.Secret() {
			return r, nil
		}
	}
	_, group, _ := strings.Cut(name, ".")
	for gv, err := range failed {
		if inGroup(gv, group) {
			return Resource{}, fmt.Errorf("looking in %s: %w", gv, c.explain(err))
		}
	}
	return Resource{}, errUnserved
}

// resourceOf asks discovery, because a server checks rights first, and so calls an unserved version forbidden.
func (c *Client) resourceOf(ctx context.Context, k *model.APIKind) (Resource, error) {
	if len(k.Versions) == 1 {
		return inVersion(k, k.Versions[0]), nil
	}
	for _, version := range k.Versions {
		r := inVersion(k, version)
		list, err := c.discovery.ServerResourcesForGroupVersionWithContext(ctx, r.GroupVersion().String())
		if err != nil && !apierrors.IsNotFound(err) {
			return Resource{}, c.explain(err)
		}
		if err == nil && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == k.Resource }) {
			return r, nil
		}
	}
	return Resource{}, errUnserved
}

func inVersion(k *model.APIKind, version string) Resource {
	gvr := schema.GroupVersionResource{Group: k.Group, Version: version, Resource: k.Resource}
	return Resource{GroupVersionResource: gvr, Kind: k.Kind, Namespaced: k.Namespaced}
}

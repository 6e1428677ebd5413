package kube

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"k8sdiag/internal/cluster/model"
)

var (
	errUnserved = errors.New("the server does not serve this kind")

	// namesSecrets matches secret, Secrets, secrets.v1, secrets.v1. and v1/secrets.
	namesSecrets = regexp.MustCompile(`(?i)^\s*((core/)?v1/)?secrets?(\.v1)?(\.|\.core)?\s*$`)
	namesVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)
)

// servedKind is a kind in the version in which a server has it.
type servedKind struct {
	schema.GroupVersionKind
	resource   string
	namespaced bool
}

// locate finds out where the server has the collection's kind.
func (c *collection) locate(ctx context.Context) (err error) {
	switch {
	case c.served.resource != "":
	case c.kind == nil:
		c.served, err = c.client.locateNamed(ctx, c.also)
	default:
		c.served, err = c.client.locateKnown(ctx, c.kind)
	}
	return err
}

func servedAs(k *model.APIKind, version string) servedKind {
	return servedKind{schema.GroupVersionKind{Group: k.Group, Version: version, Kind: string(k.Kind)}, k.Resource, k.Namespaced}
}

// locateKnown asks discovery, because a server checks rights first, and so calls an unserved version forbidden.
func (c *apiClient) locateKnown(ctx context.Context, k *model.APIKind) (servedKind, error) {
	if len(k.Versions) == 1 {
		return servedAs(k, k.Versions[0]), nil
	}
	for _, version := range k.Versions {
		served := servedAs(k, version)
		var list metav1.APIResourceList
		err := c.getJSON(ctx, pathOfGroupVersion(served.GroupVersion()), &list)
		if err != nil && !apierrors.IsNotFound(err) {
			return servedKind{}, err
		}
		if slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == k.Resource }) {
			return served, nil
		}
	}
	return servedKind{}, errUnserved
}

// locateNamed takes a kind as kubectl does: Certificate, certs, certificates.cert-manager.io or certificates.v1.cert-manager.io.
func (c *apiClient) locateNamed(ctx context.Context, name string) (servedKind, error) {
	resource, group, qualified := strings.Cut(strings.ToLower(strings.TrimSpace(name)), ".")
	var version string
	if first, rest, _ := strings.Cut(group, "."); namesVersion.MatchString(first) {
		version, group = first, rest
	}
	var groups metav1.APIGroupList
	if err := c.getJSON(ctx, "/apis", &groups); err != nil {
		return servedKind{}, err
	}
	candidates := []schema.GroupVersion{{Version: "v1"}}
	for _, g := range groups.Groups {
		for _, v := range g.Versions { // the preferred one comes first
			candidates = append(candidates, schema.GroupVersion{Group: g.Name, Version: v.Version})
		}
	}
	failure := errUnserved
	for _, gv := range candidates {
		if qualified && gv.Group != group || version != "" && gv.Version != version {
			continue
		}
		var list metav1.APIResourceList
		if err := c.getJSON(ctx, pathOfGroupVersion(gv), &list); err != nil {
			failure = fmt.Errorf("looking in %s: %w", gv, err)
			continue // one broken aggregated API must not hide the others
		}
		for _, r := range list.APIResources {
			if strings.Contains(r.Name, "/") || gv.Group == "" && r.Name == "secrets" {
				continue
			}
			if r.Name == resource || strings.EqualFold(r.Kind, resource) || slices.Contains(r.ShortNames, resource) {
				return servedKind{gv.WithKind(r.Kind), r.Name, r.Namespaced}, nil
			}
		}
	}
	return servedKind{}, failure
}

// stub stands for an object of which only the name is left.
func (k servedKind) stub(key objectKey) apiObject {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(k.GroupVersionKind)
	obj.SetNamespace(key.namespace)
	obj.SetName(key.name)
	return obj
}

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

func (k *apiKind) servedAs(version string) servedKind {
	return servedKind{schema.GroupVersionKind{Group: k.group, Version: version, Kind: string(k.kind)}, k.resource, k.namespaced}
}

// locateKnown asks discovery, because a server checks rights first, and so calls an unserved version forbidden.
func (c *apiClient) locateKnown(ctx context.Context, k *apiKind) (servedKind, error) {
	if len(k.versions) == 1 {
		return k.servedAs(k.versions[0]), nil
	}
	for _, version := range k.versions {
		served := k.servedAs(version)
		var list metav1.APIResourceList
		err := c.getJSON(ctx, pathOfGroupVersion(served.GroupVersion()), &list)
		if err != nil && !apierrors.IsNotFound(err) {
			return servedKind{}, err
		}
		if slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == k.resource }) {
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

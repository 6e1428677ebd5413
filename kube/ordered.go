package kube

import (
	"iter"
	"reflect"
	"slices"
	"strings"

	"k8sdiag/internal/cluster/model"
)

// objectKey names an object within its kind.
type objectKey struct{ namespace, name string }

func keyOfObject(obj model.Object) objectKey { return objectKey{obj.GetNamespace(), obj.GetName()} }

// ordered holds objects by namespace and name. A sorted slice costs a tenth of
// a map's memory, and gives every answer the same order for free.
type ordered[T model.Object] []T

func (o ordered[T]) search(key objectKey) (int, bool) {
	return slices.BinarySearchFunc(o, key, func(obj T, key objectKey) int {
		if c := strings.Compare(obj.GetNamespace(), key.namespace); c != 0 {
			return c
		}
		return strings.Compare(obj.GetName(), key.name)
	})
}

func (o ordered[T]) get(key objectKey) (obj T) {
	if i, found := o.search(key); found {
		obj = o[i]
	}
	return obj
}

// all returns the objects without spare capacity, so that a caller's append cannot reach the index.
func (o ordered[T]) all() []T { return slices.Clip(o) }

func (o ordered[T]) in(namespace string) []T {
	from, _ := o.search(objectKey{namespace: namespace})
	to, _ := o.search(objectKey{namespace: namespace + "\x00"})
	return o[from:to:to]
}

func (o *ordered[T]) put(obj T) {
	if i, found := o.search(keyOfObject(obj)); found {
		(*o)[i] = obj
	} else {
		*o = slices.Insert(*o, i, obj)
	}
}

// update is put for callers that want to know whether anything changed.
func (o *ordered[T]) update(obj T) bool {
	if reflect.DeepEqual(o.get(keyOfObject(obj)), obj) {
		return false
	}
	o.put(obj)
	return true
}

func (o *ordered[T]) remove(key objectKey) bool {
	i, found := o.search(key)
	if found {
		*o = slices.Delete(*o, i, i+1)
	}
	return found
}

func (o *ordered[T]) keys() iter.Seq[objectKey] {
	return func(yield func(objectKey) bool) {
		for _, obj := range *o {
			if !yield(keyOfObject(obj)) {
				return
			}
		}
	}
}

// grouped is an index from a key to its objects. It keeps no empty groups.
type grouped[K comparable, T model.Object] map[K]ordered[T]

func (g grouped[K, T]) put(group K, obj T) {
	members := g[group]
	members.put(obj)
	g[group] = members
}

func (g grouped[K, T]) remove(group K, key objectKey) {
	members := g[group]
	if members.remove(key); len(members) == 0 {
		delete(g, group)
	} else {
		g[group] = members
	}
}

// move takes an object from one group to another. The zero key stands for no group.
func (g grouped[K, T]) move(key objectKey, obj T, from, to K) {
	var none K
	if from != none && from != to {
		g.remove(from, key)
	}
	if to != none {
		g.put(to, obj)
	}
}

// move makes an object a member, or ends its membership.
func (o *ordered[T]) move(key objectKey, obj T, was, is bool) {
	if is {
		o.put(obj)
	} else if was {
		o.remove(key)
	}
}

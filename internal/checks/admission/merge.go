package admission

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

// fieldSet is the fieldsV1 of managedFields: "f:NAME" is a field, "k:{…}" a list's item, and "." the item itself.
type fieldSet map[string]fieldSet

// editsByHand has, for each manager that edited a workload without applying it, the fields of the spec that it set.
func editsByHand(w *kube.Workload) (sets []fieldSet) {
	if w == nil || w.Edits == nil {
		return nil
	}
	for in := json.NewDecoder(strings.NewReader(w.Edits.ByHand)); in.More(); {
		var set fieldSet
		if in.Decode(&set) != nil {
			break
		}
		sets = append(sets, set["f:spec"])
	}
	return sets
}

// KeepEdits adds to a manifest's workload what was set by hand in the stored one, where the manifest is silent, and names
// those fields. kubectl apply and Helm remove only what an earlier manifest had.
func KeepEdits(stored *kube.Workload, manifest runtime.Object) (kept []string, err error) {
	sets := editsByHand(stored)
	if len(sets) == 0 {
		return nil, nil
	}
	from, err := specOf(stored)
	if err != nil {
		return nil, err
	}
	merged, err := runtime.DefaultUnstructuredConverter.ToUnstructured(manifest)
	if err != nil {
		return nil, err
	}
	for _, set := range sets {
		// A pause only puts off what the manifest would do.
		delete(set, "f:paused")
		delete(set, "f:replicas")
		set.splitSelector(stored.Template.Spec.NodeSelector)
		merged["spec"] = set.keep(from, merged["spec"], nil, &kept)
	}
	return slices.Compact(slices.Sorted(slices.Values(kept))), runtime.DefaultUnstructuredConverter.FromUnstructured(merged, manifest)
}

// splitSelector lists the keys of a nodeSelector, which has one manager as a whole and yet is merged key by key.
func (set fieldSet) splitSelector(selector map[string]string) {
	if keys := set["f:template"]["f:spec"]["f:nodeSelector"]; keys != nil && len(keys) == 0 {
		for key := range selector {
			keys["f:"+key] = fieldSet{}
		}
	}
}

func specOf(w *kube.Workload) (map[string]any, error) {
	template := corev1.PodTemplateSpec{Spec: w.Template.Spec.PodSpec}
	template.Labels = w.Template.Labels
	switch convert := runtime.DefaultUnstructuredConverter.ToUnstructured; {
	case w.Deployment != nil:
		spec := w.Deployment.Spec
		spec.Template = template
		return convert(&spec)
	case w.StatefulSet != nil:
		spec := w.StatefulSet.Spec
		spec.Template = template
		return convert(&spec)
	default:
		spec := w.DaemonSet.Spec
		spec.Template = template
		return convert(&spec)
	}
}

// keep returns the manifest's value, with those of the set's fields that only the stored value has. It adds the ends of their paths to kept.
func (set fieldSet) keep(stored, manifest any, path []string, kept *[]string) any {
	name := strings.TrimPrefix(strings.Join(path[max(len(path)-2, 0):], "."), "spec.")
	if manifest == nil && len(set) == 0 && len(path) > 0 {
		*kept = append(*kept, name)
		return stored
	}
	switch stored := stored.(type) {
	case map[string]any:
		fields, _ := manifest.(map[string]any)
		merged := map[string]any{}
		maps.Copy(merged, fields)
		for key, value := range stored {
			if inner, owned := set["f:"+key]; !owned {
				continue
			} else if value = inner.keep(value, fields[key], append(slices.Clip(path), key), kept); value != nil {
				merged[key] = value
			}
		}
		return merged
	case []any:
		items, _ := manifest.([]any)
		items = slices.Clone(items)
		for _, item := range stored {
			for key, inner := range set {
				if !isItem(key, item) {
					continue
				}
				if at := slices.IndexFunc(items, func(other any) bool { return isItem(key, other) }); at >= 0 {
					items[at] = inner.keep(item, items[at], path, kept)
				} else if _, added := inner["."]; added {
					items, *kept = append(items, item), append(*kept, name)
				}
			}
		}
		if items != nil {
			return items
		}
	}
	return manifest
}

// isItem reports whether a list's item has the values in a key such as k:{"name":"app"}. It may lack one that has a default.
func isItem(key string, item any) bool {
	var want map[string]json.RawMessage
	fields, _ := item.(map[string]any)
	if json.Unmarshal([]byte(strings.TrimPrefix(key, "k:")), &want) != nil {
		return false
	}
	for name, value := range want {
		if has, _ := json.Marshal(fields[name]); fields[name] != nil && string(has) != string(value) {
			return false
		}
	}
	return true
}

// KeepHiddenEdits completes KeepEdits for what a stored template has only digests of: annotations, env and commands.
func KeepHiddenEdits(stored *kube.Workload, manifest kube.Template) kube.Template {
	sets := editsByHand(stored)
	if len(sets) == 0 {
		return manifest
	}
	spec, annotations, dropped := *manifest.Spec, map[string]uint64{}, map[string]kube.Digests{}
	maps.Copy(dropped, spec.Dropped)
	for _, set := range sets {
		template := set["f:template"]
		for key, digest := range stored.Template.Annotations {
			if _, owned := template["f:metadata"]["f:annotations"]["f:"+key]; owned {
				annotations[key] = digest
			}
		}
		for name, digests := range stored.Template.Spec.Dropped {
			for _, list := range []string{"f:containers", "f:initContainers"} {
				if container, owned := template["f:spec"][list][named(name)]; owned {
					dropped[name] = container.keepDigests(digests, dropped[name])
				}
			}
		}
	}
	maps.Copy(annotations, manifest.Annotations)
	maps.DeleteFunc(dropped, func(_ string, d kube.Digests) bool { return d == kube.Digests{} })
	spec.Dropped = dropped
	return kube.Template{Labels: manifest.Labels, Annotations: annotations, Spec: &spec}
}

func named(name string) string { return `k:{"name":"` + name + `"}` }

// keepDigests takes the stored digests of a container for the parts that the manifest leaves as they are.
func (set fieldSet) keepDigests(stored, manifest kube.Digests) kube.Digests {
	owns := func(field string) bool { _, owned := set[field]; return owned }
	if manifest.Command == 0 && (owns("f:command") || owns("f:args") || owns("f:lifecycle")) {
		manifest.Command = stored.Command
	}
	for i, probe := range []string{"f:startupProbe", "f:livenessProbe", "f:readinessProbe"} {
		if manifest.Probes[i] == 0 && owns(probe) {
			manifest.Probes[i] = stored.Probes[i]
		}
	}
	had, merged := inspect.Variables(stored), inspect.Variables(manifest)
	for name, value := range had {
		if _, owned := set["f:env"][named(name)]["."]; owned && merged[name] == "" {
			merged[name] = value
		}
	}
	if len(had) > 0 && maps.Equal(had, merged) {
		manifest.Env, manifest.EnvNames, manifest.EnvValues = stored.Env, stored.EnvNames, stored.EnvValues
	}
	return manifest
}

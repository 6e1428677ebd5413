package kube

import (
	"slices"
	"strings"
)

// mergePatch applies a merge patch to a form, for audit at level Request, which
// shows the patch but not its result. Conditions and containers merge by key.
func mergePatch(base, patch, field string) string {
	switch {
	case strings.HasPrefix(patch, "{"):
		members := jsonMembers(base)
		index := make(map[string]int, len(members))
		for i, m := range members {
			index[m.key] = i
		}
		for _, p := range jsonMembers(patch) {
			if i, ok := index[p.key]; ok {
				members[i].value = mergePatch(members[i].value, p.value, p.key)
			} else if !strings.HasPrefix(p.key, "$") {
				members = append(members, jsonMember{p.key, mergePatch("", p.value, p.key)})
			}
		}
		return jsonObject(slices.DeleteFunc(members, func(m jsonMember) bool { return m.value == "null" }))
	case !strings.HasPrefix(patch, "["):
		return patch
	case field == "conditions":
		return mergeItems(base, patch, "type")
	case field == "containers" || field == "initContainers" || field == "env":
		return mergeItems(base, patch, "name")
	case strings.Contains(patch, `"$patch"`):
		items := slices.DeleteFunc(jsonItems(patch), func(item string) bool { return jsonAt(item, "$patch") != "" })
		return "[" + strings.Join(items, ",") + "]"
	}
	return patch
}

func mergeItems(base, patch, key string) string {
	items := jsonItems(base)
	index := make(map[string]int, len(items))
	for i, item := range items {
		index[jsonAt(item, key)] = i
	}
	for _, p := range jsonItems(patch) {
		directive := jsonAt(p, "$patch")
		switch i, ok := index[jsonAt(p, key)]; {
		case ok && directive == `"delete"`:
			items[i] = ""
		case ok:
			items[i] = mergePatch(items[i], p, "")
		case directive == "":
			items = append(items, mergePatch("", p, ""))
		}
	}
	return "[" + strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == "" }), ",") + "]"
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// asMergePatch rewrites a JSON patch. It gives "" for one that a merge patch cannot express.
func asMergePatch(operations string) string {
	const maxOperations, maxBytes = 64, 8192
	items := jsonItems(operations)
	if len(items) > maxOperations || len(operations) > maxBytes {
		return ""
	}
	// Merging drops nulls, so a removal is marked until the end.
	const removed = `"(removed by the patch)"`
	patch := "{}"
	for _, item := range items {
		value := jsonAt(item, "value")
		switch jsonText(jsonAt(item, "op")) {
		case "test":
			continue
		case "remove":
			value = removed
		case "add", "replace":
		default:
			return ""
		}
		steps := strings.Split(jsonText(jsonAt(item, "path")), "/")[1:]
		if value == "" || len(steps) == 0 || len(steps) > maxFormDepth {
			return ""
		}
		for _, step := range slices.Backward(steps) {
			if strings.Trim(step, "-0123456789") == "" || strings.ContainsAny(step, `"\`) {
				return ""
			}
			value = `{"` + pointerEscapes.Replace(step) + `":` + value + "}"
		}
		patch = mergePatch(patch, value, "")
	}
	return strings.ReplaceAll(patch, removed, "null")
}

package writes

import (
	"slices"
	"strings"

	"k8sdiag/internal/cluster/rawjson"
)

// mergePatch applies a merge patch to a form, for audit at level Request, which
// shows the patch but not its result. Conditions and containers merge by key.
func mergePatch(base, patch, field string) string {
	switch {
	case strings.HasPrefix(patch, "{"):
		members := rawjson.Members(base)
		index := make(map[string]int, len(members))
		for i, m := range members {
			index[m.Key] = i
		}
		for _, p := range rawjson.Members(patch) {
			if i, ok := index[p.Key]; ok {
				members[i].Value = mergePatch(members[i].Value, p.Value, p.Key)
			} else if !strings.HasPrefix(p.Key, "$") {
				members = append(members, rawjson.Member{Key: p.Key, Value: mergePatch("", p.Value, p.Key)})
			}
		}
		return rawjson.Object(slices.DeleteFunc(members, func(m rawjson.Member) bool { return m.Value == "null" }))
	case !strings.HasPrefix(patch, "["):
		return patch
	case field == "conditions":
		return mergeItems(base, patch, "type")
	case field == "containers" || field == "initContainers" || field == "env":
		return mergeItems(base, patch, "name")
	case strings.Contains(patch, `"$patch"`):
		items := slices.DeleteFunc(rawjson.Items(patch), func(item string) bool { return rawjson.At(item, "$patch") != "" })
		return "[" + strings.Join(items, ",") + "]"
	}
	return patch
}

func mergeItems(base, patch, key string) string {
	items := rawjson.Items(base)
	index := make(map[string]int, len(items))
	for i, item := range items {
		index[rawjson.At(item, key)] = i
	}
	for _, p := range rawjson.Items(patch) {
		directive := rawjson.At(p, "$patch")
		switch i, ok := index[rawjson.At(p, key)]; {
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

// AsMergePatch rewrites a JSON patch. It gives "" for one that a merge patch cannot express.
func AsMergePatch(operations string) string {
	const maxOperations, maxBytes = 64, 8192
	items := rawjson.Items(operations)
	if len(items) > maxOperations || len(operations) > maxBytes {
		return ""
	}
	// Merging drops nulls, so a removal is marked until the end.
	const removed = `"(removed by the patch)"`
	patch := "{}"
	for _, item := range items {
		value := rawjson.At(item, "value")
		switch rawjson.Unquote(rawjson.At(item, "op")) {
		case "test":
			continue
		case "remove":
			value = removed
		case "add", "replace":
		default:
			return ""
		}
		steps := strings.Split(rawjson.Unquote(rawjson.At(item, "path")), "/")[1:]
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

package rules

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/signals"
)

// The environments hold no pointers and have no methods, so an expression can neither meet nil nor change anything.
type (
	commonEnv struct{ Common }
	podEnv    struct {
		Common
		PodFacts
		ImpactFacts
	}
	evictionEnv struct {
		Common
		PodFacts
		ImpactFacts
		EvictionFacts
	}
	workloadEnv struct {
		Common
		ImpactFacts
		ControllerFacts
	}
	nodeEnv struct {
		Common
		NodeFacts
	}
	updateEnv struct {
		Common
		UpdateFacts
	}
	webhookEnv struct {
		Common
		WebhookFacts
	}
	alertEnv struct {
		Common
		AlertFacts
	}
	// everyEnv lets the condition of a rule be checked although its signal is missing or mistyped.
	everyEnv struct {
		Common
		PodFacts
		ImpactFacts
		ControllerFacts
		EvictionFacts
		NodeFacts
		UpdateFacts
		WebhookFacts
		AlertFacts
	}
)

// Kinds lists the kinds of signal.
func Kinds() []string {
	var names []string
	for _, kind := range signals.All {
		names = append(names, kind.Name)
	}
	return names
}

// IsOccurrence is true for a kind of signal that happens once, and false for a condition, which holds for a time.
func IsOccurrence(kind string) bool { return signals.Named(kind).Occurrence != 0 }

func environment(s Signal) any {
	switch kind := signals.Named(s.Kind); {
	case kind.Name == "":
		return &everyEnv{s.Common, s.Pod, s.Impact, s.Controller, s.Eviction, s.Node, s.Update, s.Webhook, s.Alert}
	case kind.Name == signals.Alertmanager:
		return &alertEnv{s.Common, s.Alert}
	case kind.Name == signals.WebhookDown:
		return &webhookEnv{s.Common, s.Webhook}
	case kind.Occurrence == signals.Departure:
		return &evictionEnv{s.Common, s.Pod, s.Impact, s.Eviction}
	case kind.Occurrence == signals.Write:
		return &updateEnv{s.Common, s.Update}
	case kind.About == signals.Pod:
		return &podEnv{s.Common, s.Pod, s.Impact}
	case kind.About == signals.Workload:
		return &workloadEnv{s.Common, s.Impact, s.Controller}
	case kind.About == signals.Node:
		return &nodeEnv{s.Common, s.Node}
	}
	return &commonEnv{s.Common}
}

// defaultGroupBy is how a new rule groups unless it says otherwise.
func defaultGroupBy(kind string) []string {
	if kind == Alertmanager {
		return []string{"alertname", "namespace", "workload"}
	}
	switch signals.Named(kind).About {
	case signals.Node:
		return []string{"node"}
	case signals.Object:
		return []string{"kind", "namespace", "name"}
	case signals.Cluster:
		return nil
	}
	return []string{"namespace", "workload"}
}

// Field is a name that conditions and messages can use.
type Field struct {
	Name string
	// Type is string, bool, int, duration, list or map.
	Type string
	Doc  string
	// Values lists all that a string can be, where that is fixed.
	Values []string
}

var typeNames = map[reflect.Type]string{
	reflect.TypeFor[string]():            "string",
	reflect.TypeFor[bool]():              "bool",
	reflect.TypeFor[int]():               "int",
	reflect.TypeFor[time.Duration]():     "duration",
	reflect.TypeFor[[]string]():          "list",
	reflect.TypeFor[map[string]string](): "map",
}

var fixedValues = map[string]string{
	"confidence":     "confirmed inferred unknown",
	"writerEvidence": "audit managedFields unknown",
	"class": "heartbeat registration pod-cidr ready-transition pressure-transition taint cordon cloud images volumes " +
		"early-heartbeat reorder timestamp-churn no-op writer-fight deletion other opaque",
}

// Fields lists what a rule for a kind of signal can see.
func Fields(kind string) []Field {
	var fields []Field
	for _, f := range reflect.VisibleFields(reflect.TypeOf(environment(Signal{Kind: kind})).Elem()) {
		if name := f.Tag.Get("expr"); name != "" {
			fields = append(fields, Field{name, typeNames[f.Type], f.Tag.Get("doc"), strings.Fields(fixedValues[name])})
		}
	}
	return fields
}

func fieldNames(kind string) []string {
	var names []string
	for _, f := range Fields(kind) {
		names = append(names, f.Name)
	}
	return names
}

func kindsWith(field string) []string {
	return slices.DeleteFunc(Kinds(), func(kind string) bool { return !slices.Contains(fieldNames(kind), field) })
}

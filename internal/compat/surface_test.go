package compat

import (
	"go/constant"
	"go/types"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"k8sdiag/diagnose"
	"k8sdiag/internal/config"
	"k8sdiag/internal/metrics"
	"k8sdiag/rules"
)

const surfaceRecord = "testdata/surface.txt"

func TestReleasedNamesStillExist(t *testing.T) {
	released := readRecord(t, surfaceRecord)
	current := slices.Concat(
		commandsAndFlags(t, nil),
		acceptedConfigKeys(t, slices.Concat(ofKind(released, "config"), declaredConfigKeys())),
		ruleNames(),
		findingCodes(t),
		prefixed("report", taggedPaths(reflect.TypeFor[diagnose.Report](), "json")),
		metricsAndLabels(),
		servedByTheBot(t, released),
	)
	for _, line := range missing(released, current) {
		t.Errorf("this was released and is gone, which breaks whoever relies on it: %s", line)
	}
	writeRecord(t, surfaceRecord, current)
}

// ofKind returns the rest of each line that starts with a word.
func ofKind(lines []string, kind string) (names []string) {
	for _, line := range lines {
		if name, ok := strings.CutPrefix(line, kind+" "); ok {
			names = append(names, name)
		}
	}
	return names
}

func prefixed(kind string, names []string) (lines []string) {
	for _, name := range names {
		lines = append(lines, kind+" "+name)
	}
	return lines
}

var (
	helpCommands = regexp.MustCompile(`(?m)^[\w ]*Commands:\n((?:  .*\n)+)`)
	helpFlag     = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)`)
)

// commandsAndFlags walks the help of a command and of all below it.
func commandsAndFlags(t *testing.T, path []string) []string {
	t.Helper()
	help, err := program(t, slices.Concat(path, []string{"--help"})...).Output()
	if err != nil {
		t.Fatalf("%s --help: %v", path, err)
	}
	command := strings.TrimSpace("command k8sdiag " + strings.Join(path, " "))
	lines := []string{command}
	for _, flag := range helpFlag.FindAllStringSubmatch(string(help), -1) {
		lines = append(lines, command+" "+flag[2])
		if flag[1] != "" {
			lines = append(lines, command+" "+flag[2]+" "+flag[1])
		}
	}
	for _, group := range helpCommands.FindAllStringSubmatch(string(help), -1) {
		for row := range strings.Lines(group[1]) {
			lines = append(lines, commandsAndFlags(t, slices.Concat(path, strings.Fields(row)[:1]))...)
		}
	}
	return lines
}

func declaredConfigKeys() []string {
	keys := append(taggedPaths(reflect.TypeFor[config.Config](), "yaml"), "rules")
	for _, key := range taggedPaths(reflect.TypeFor[rules.Rule](), "yaml") {
		keys = append(keys, "rules[]."+key)
	}
	return keys
}

// taggedPaths lists a struct's tagged fields at any depth, as in nodes[].blockers[].code.
func taggedPaths(t reflect.Type, tag string) (paths []string) {
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get(tag), ",")
		if name == "" || name == "-" {
			continue
		}
		paths = append(paths, name)
		inner := field.Type
		for ; inner.Kind() == reflect.Slice || inner.Kind() == reflect.Pointer; inner = inner.Elem() {
			if inner.Kind() == reflect.Slice {
				name += "[]"
			}
		}
		if inner.Kind() == reflect.Struct && inner != t {
			for _, path := range taggedPaths(inner, tag) {
				paths = append(paths, name+"."+path)
			}
		}
	}
	return paths
}

// acceptedConfigKeys gives the program a config with each key alone, and no value.
func acceptedConfigKeys(t *testing.T, keys []string) []string {
	t.Helper()
	unknown := func(key string) bool {
		text := "null"
		for _, part := range slices.Backward(strings.Split(key, ".")) {
			name, isList := strings.CutSuffix(part, "[]")
			if isList {
				text = "[" + text + "]"
			}
			text = "{" + name + ": " + text + "}"
		}
		// A known key may fail too, for want of those beside it.
		out, _ := program(t, "rules", "check", "--config", writeFile(t, "config.yaml", text)).CombinedOutput()
		return strings.Contains(string(out), "unknown key")
	}
	for _, key := range []string{"noSuchKey", "routes[].noSuchKey", "rules[].noSuchKey"} {
		if !unknown(key) {
			t.Fatalf("%s is not refused as an unknown key, so a key that is gone would pass", key)
		}
	}
	return prefixed("config", slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(keys))), unknown))
}

func ruleNames() (lines []string) {
	for _, rule := range rules.Default().Rules() {
		lines = append(lines, "rule "+rule.ID)
	}
	for _, kind := range rules.Kinds() {
		lines = append(lines, "signal "+kind)
		for _, field := range rules.Fields(kind) {
			lines = append(lines, "signal "+kind+" "+field.Name+" "+field.Type)
			lines = append(lines, prefixed("signal-value "+field.Name, field.Values)...)
		}
	}
	return lines
}

func findingCodes(t *testing.T) (lines []string) {
	t.Helper()
	packages, err := loadPublicPackages()
	if err != nil {
		t.Fatal(err)
	}
	scope := packages[slices.Index(publicPackages, "k8sdiag/diagnose")].Scope()
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok && types.Identical(c.Type(), scope.Lookup("Code").Type()) {
			lines = append(lines, "code "+constant.StringVal(c.Val()))
		}
	}
	return lines
}

var metricDescription = regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*)\}\}`)

// metricsAndLabels asks the collectors, because /metrics leaves out a metric that has no series yet.
func metricsAndLabels() (lines []string) {
	set := metrics.New()
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		for field, value := range reflect.ValueOf(set).Elem().Fields() {
			if !field.IsExported() {
				continue
			}
			if collector, ok := value.Interface().(prometheus.Collector); ok {
				collector.Describe(descriptions)
			}
		}
	}()
	for description := range descriptions {
		if match := metricDescription.FindStringSubmatch(description.String()); match != nil && slices.Contains(set.Names(), match[1]) {
			lines = append(lines, "metric "+match[1])
			lines = append(lines, prefixed("metric "+match[1], strings.FieldsFunc(match[2], func(r rune) bool { return r == ',' }))...)
		}
	}
	return lines
}

package diagnose_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"k8sdiag/internal/checks/whatif"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/kube"
)

// scenarioCluster is the cluster that a scenario's statements describe. It is asked at noon.
type scenarioCluster struct {
	t       *testing.T
	defined definitions
	now     time.Time
	cache   *kube.Cache
	// dump is "list" or "objects" if the answers come from kubectl's output, and not from the cache.
	dump string
	// logs holds the statements that give a container's log.
	logs [][]string
	// manifest holds the objects that can-run is asked about.
	manifest whatif.Manifest

	objects  map[kube.Ref]fields
	created  []kube.Ref
	versions int
	watching bool
	auditLog bytes.Buffer
	asked    int
}

// scenarioStep is one write to one object. Without a time it belongs to the first list.
type scenarioStep struct {
	at    time.Time
	ref   kube.Ref
	parts []string
	// unapplied puts the object into the manifest, and not into the cluster.
	unapplied bool
}

func buildCluster(t *testing.T, defined definitions, statements []string) *scenarioCluster {
	c := &scenarioCluster{t: t, defined: defined, now: noon.Add(-3 * time.Hour), objects: map[kube.Ref]fields{}}
	c.cache = kube.NewReplayCache("prod", func() time.Time { return c.now })
	c.cache.SetVersion("v1.34.3")
	steps := c.plan(statements)
	slices.SortStableFunc(steps, func(a, b scenarioStep) int { return a.at.Compare(b.at) })
	for _, step := range steps {
		if !step.at.IsZero() {
			c.startWatching()
			c.now = step.at
		}
		c.write(step)
	}
	c.startWatching()
	c.putLogs(c.cache.PutLog)
	c.now = noon
	return c
}

func (c *scenarioCluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *scenarioCluster) plan(statements []string) []scenarioStep {
	var steps []scenarioStep
	for _, statement := range statements {
		parts := splitOutside(statement, ' ')
		switch parts[0] {
		case "use":
			for _, name := range parts[1:] {
				if c.defined.setups[name] == nil {
					c.t.Fatalf("there is no setup %s", name)
				}
				steps = append(steps, c.plan(c.defined.setups[name])...)
			}
			continue
		case "version":
			c.cache.SetVersion(parts[1])
			continue
		case "log":
			c.logs = append(c.logs, parts[1:])
			continue
		case "apply":
			for _, name := range expandNames(parts[2]) {
				steps = append(steps, scenarioStep{noon, refOf(parts[1] + "/" + name), parts[3:], true})
			}
			continue
		case "dump":
			c.dump = parts[1]
			continue
		}
		times := []time.Time{{}}
		if scenarioTime.MatchString(parts[0]) {
			times[0], parts = noon.Add(c.duration(parts[0])), parts[1:]
		}
		if name, args := parseCall(parts[0]); name == "repeat" {
			count, err := strconv.Atoi(args[0])
			c.check(err)
			for parts = parts[1:]; len(times) < count; {
				times = append(times, times[len(times)-1].Add(c.duration(args[1])))
			}
		}
		for _, at := range times {
			if parts[0] == "Event" {
				steps = append(steps, c.eventStep(at, parts[1:]))
				continue
			}
			for _, name := range expandNames(parts[1]) {
				steps = append(steps, scenarioStep{at, refOf(parts[0] + "/" + name), parts[2:], false})
			}
		}
	}
	return steps
}

// refOf reads KIND/NAME, in the namespace shop, or KIND/NAMESPACE/NAME.
func refOf(text string) kube.Ref {
	parts := strings.Split(text, "/")
	ref := kube.Ref{Kind: kube.Kind(parts[0]), Namespace: "shop", Name: parts[len(parts)-1]}
	if len(parts) == 3 {
		ref.Namespace = parts[1]
	} else if kind := model.APIKindNamed(ref.Kind); kind != nil && !kind.Namespaced {
		ref.Namespace = ""
	}
	return ref
}

// eventStep reads OBJECT REASON MESSAGE, and the parts that follow.
func (c *scenarioCluster) eventStep(at time.Time, parts []string) scenarioStep {
	about := refOf(parts[0])
	c.versions++
	head := fmt.Sprintf("{involvedObject: {kind: %s, namespace: %q, name: %s, uid: uid-%[3]s}, reason: %s, message: %s}", about.Kind, about.Namespace, about.Name, parts[1], parts[2])
	ref := kube.Ref{Kind: kube.KindEvent, Namespace: cmp.Or(about.Namespace, "default"), Name: fmt.Sprintf("%s.%04d", about.Name, c.versions)}
	return scenarioStep{at, ref, append([]string{head}, parts[3:]...), false}
}

func (c *scenarioCluster) startWatching() {
	if !c.watching {
		c.watching = true
		for _, object := range c.present() {
			c.cache.Seed(object)
		}
	}
}

func (c *scenarioCluster) write(step scenarioStep) {
	old, parts := c.objects[step.ref], step.parts
	object, change, verb := old, watch.Modified, "update"
	if old == nil {
		identity := fmt.Sprintf("{kind: %s, metadata: {namespace: %q, name: %q, uid: uid-%[3]s}}", step.ref.Kind, step.ref.Namespace, step.ref.Name)
		parts, change, verb = append([]string{identity, string(step.ref.Kind)}, parts...), watch.Added, "create"
	}
	var audited any
	for _, part := range c.defined.expand(parts) {
		path, flow, hasFields := strings.Cut(part, "{")
		switch name, args := parseCall(part); {
		case part == "gone":
			change, verb = watch.Deleted, "delete"
		case name == "of":
			object = c.adopted(object, step.ref, args[0])
		case !hasFields || strings.Contains(path, "("):
			c.t.Fatalf("%s: there is no trait %s", step.ref, name)
		case path == "audit":
			audited = mergeFields(audited, c.decode(step.ref, "{"+flow))
		default:
			object = mergeFields(object, placed(step.ref.Kind, path, c.decode(step.ref, "{"+flow))).(fields)
		}
	}
	if step.unapplied {
		_, typed := model.Typed(c.validated(object))
		c.manifest.Name, c.manifest.Objects = "app.yaml", append(c.manifest.Objects, typed)
		return
	}
	if old == nil {
		c.created = append(slices.DeleteFunc(c.created, func(ref kube.Ref) bool { return ref == step.ref }), step.ref)
	}
	// As on an API server, a write that changes nothing keeps the resourceVersion and reaches no watch.
	if change != watch.Modified || !reflect.DeepEqual(old, object) {
		c.versions++
		object = mergeFields(object, nestedAt("metadata.resourceVersion", strconv.Itoa(c.versions))).(fields)
		if c.objects[step.ref] = object; change == watch.Deleted {
			delete(c.objects, step.ref)
		}
		if c.watching {
			c.cache.Apply(change, c.validated(object))
		}
	}
	if audited != nil {
		c.audit(step.ref, verb, old, object, audited)
	}
}

func (c *scenarioCluster) decode(ref kube.Ref, flow string) any {
	flow = scenarioTime.ReplaceAllStringFunc(flow, func(offset string) string { return strconv.Quote(noon.Add(c.duration(offset)).Format(time.RFC3339)) })
	flow = strings.NewReplacer("$NAME", ref.Name, "$NOW", strconv.Quote(c.now.Format(time.RFC3339)), "$SERIAL", strconv.Itoa(c.versions)).Replace(flow)
	var value any
	if err := yaml.Unmarshal([]byte(flow), &value); err != nil {
		c.t.Fatalf("%s: %v", flow, err)
	}
	return value
}

func (c *scenarioCluster) encode(value any) []byte {
	data, err := json.Marshal(value)
	c.check(err)
	return data
}

// placed puts fields at their path. "pod" is the kind's pod spec, and "main" the container of that name in it.
func placed(kind kube.Kind, path string, value any) any {
	switch path {
	case "main":
		return placed(kind, "pod", fields{"containers": []any{mergeFields(value, fields{"name": "main"})}})
	case "pod":
		path = cmp.Or(map[kube.Kind]string{kube.KindPod: "spec", kube.KindCronJob: "spec.jobTemplate.spec.template.spec"}[kind], "spec.template.spec")
	case "labels", "annotations":
		path = "metadata." + path
	}
	return nestedAt(path, value)
}

// adopted gives an object a controller and, if that exists, what the controller would copy from its template.
func (c *scenarioCluster) adopted(object fields, ref kube.Ref, ownerName string) fields {
	ownerRef := refOf(strings.Replace(ownerName, "/", "/"+ref.Namespace+"/", 1))
	owner := c.objects[ownerRef]
	var inherited any = fields{}
	switch {
	case owner == nil:
	case ref.Kind == kube.KindPod:
		inherited = fieldAt(owner, "spec.template")
	case ref.Kind == kube.KindJob:
		inherited = fieldAt(owner, "spec.jobTemplate")
	case ref.Kind == kube.KindReplicaSet:
		hash := fields{"pod-template-hash": strings.TrimPrefix(ref.Name, ownerRef.Name+"-")}
		inherited = nestedAt("spec", fields{
			"selector": mergeFields(fieldAt(owner, "spec.selector"), nestedAt("matchLabels", hash)),
			"template": mergeFields(fieldAt(owner, "spec.template"), nestedAt("metadata.labels", hash)),
		})
	}
	reference := fields{"apiVersion": cmp.Or[any](owner["apiVersion"], "apps/v1"), "kind": string(ownerRef.Kind), "name": ownerRef.Name, "uid": "uid-" + ownerRef.Name, "controller": true}
	return mergeFields(mergeFields(object, inherited), nestedAt("metadata.ownerReferences", []any{reference})).(fields)
}

// validated fails the test on a field that a built-in kind does not have.
func (c *scenarioCluster) validated(object fields) *unstructured.Unstructured {
	data := c.encode(object)
	u := &unstructured.Unstructured{}
	c.check(u.UnmarshalJSON(data))
	if typed, err := scheme.Scheme.New(u.GroupVersionKind()); err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(typed); err != nil {
			c.t.Fatalf("%s: %v", data, err)
		}
	}
	return u
}

func (c *scenarioCluster) present() []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, ref := range c.created {
		if object := c.objects[ref]; object != nil {
			objects = append(objects, c.validated(object))
		}
	}
	return objects
}

// audit logs a write, and hands it to the journal as the audit webhook would.
func (c *scenarioCluster) audit(ref kube.Ref, verb string, old, object fields, changes any) {
	at := c.now.Format("2006-01-02T15:04:05.000000Z")
	event := mergeFields(fields{
		"apiVersion": "audit.k8s.io/v1", "kind": "Event", "auditID": strconv.Itoa(c.auditLog.Len()), "level": "RequestResponse", "stage": "ResponseComplete",
		"verb": verb, "objectRef": fields{"resource": strings.ToLower(string(ref.Kind)) + "s", "namespace": ref.Namespace, "name": ref.Name},
		"requestReceivedTimestamp": at, "stageTimestamp": at, "responseStatus": fields{"code": 200}, "responseObject": object,
		"requestObject": mergeFields(object, nestedAt("metadata.resourceVersion", fieldAt(old, "metadata.resourceVersion"))),
	}, changes).(fields)
	if event["verb"] == "patch" {
		before, after := c.encode(old), c.encode(event["requestObject"])
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(before, after, before)
		c.check(err)
		event["requestObject"] = json.RawMessage(patch)
	}
	if event["level"] != "RequestResponse" {
		delete(event, "responseObject")
	}
	if event["level"] == "Metadata" {
		delete(event, "requestObject")
	}
	line := c.encode(event)
	fmt.Fprintf(&c.auditLog, "%s\n", line)
	list := fmt.Sprintf(`{"apiVersion":"audit.k8s.io/v1","kind":"EventList","items":[%s]}`, line)
	c.check(kube.ReadAuditEvents(strings.NewReader(list), c.cache.Journal().SawAudit))
}

// saved is what kubectl would print of the cluster.
func (c *scenarioCluster) saved() *bytes.Buffer {
	var out bytes.Buffer
	if c.dump == "list" {
		c.check(json.NewEncoder(&out).Encode(fields{"apiVersion": "v1", "kind": "List", "items": c.present()}))
		return &out
	}
	for _, object := range c.present() {
		c.check(json.NewEncoder(&out).Encode(object))
	}
	return &out
}

// putLogs reads each log's POD or POD:CONTAINER, and its quoted lines.
func (c *scenarioCluster) putLogs(put func(namespace, pod, container, text string)) {
	for _, parts := range c.logs {
		text := ""
		for _, quoted := range parts[1:] {
			line, err := strconv.Unquote(quoted)
			c.check(err)
			text += line + "\n"
		}
		name, container, _ := strings.Cut(parts[0], ":")
		pod := refOf("Pod/" + name)
		put(pod.Namespace, pod.Name, cmp.Or(container, "main"), text)
	}
}

func (c *scenarioCluster) view(read func(*kube.Snapshot)) {
	if c.dump == "" {
		c.cache.View(read)
		return
	}
	s := kube.NewSnapshot("", noon)
	c.check(kube.ReadDump(s, "dump.json", c.saved()))
	c.putLogs(s.PutLog)
	read(s)
}

package writes

import (
	"encoding/json"
	"hash/maphash"
	"regexp"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/rawjson"
)

// ObjectForm is an object reduced to what a diff needs.
type ObjectForm struct {
	// JSON lacks managedFields and the metadata that the server maintains. A node's
	// images, and values that may be secret, are replaced by digests.
	JSON       string `json:"json,omitempty"`
	Version    string `json:"version,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	Created    string `json:"created,omitempty"`
	// Kind and Name are those in the body, if it has them.
	Kind model.Kind `json:"kind,omitempty"`
	Name string     `json:"name,omitempty"`
}

const (
	// maxFormDepth bounds recursion. What lies deeper is compared as one value.
	maxFormDepth = 24
	// A withheld value starts with one of these, so that churn still shows in it.
	withheldMark     = "(withheld "
	withheldTimeMark = "(withheld time "
)

// The seed is random, so that a digest cannot be tried against guesses.
var formSeed = maphash.MakeSeed()

var secretLikeKey = regexp.MustCompile(`(?i)passw|token|credential|secret$|(api|private|access|secret).?key`)

func withheldValue(raw string) string {
	mark := withheldMark
	if len(raw) < 64 && timestampPattern.MatchString(raw) {
		mark = withheldTimeMark
	}
	return `"` + mark + strconv.FormatUint(maphash.String(formSeed, raw), 36) + `)"`
}

// imageDigests stands for a node's images. The name is a digest of which there are, and the size one of their order too.
func imageDigests(raw string) string {
	var unordered uint64
	quoted := false
	for text := range strings.SplitSeq(raw, `"`) {
		if quoted {
			unordered += maphash.String(formSeed, text)
		}
		quoted = !quoted
	}
	return `[{"names":["` + withheldMark + strconv.FormatUint(unordered, 36) + `)"],"sizeBytes":` + strconv.FormatUint(maphash.String(formSeed, raw)>>1, 10) + `}]`
}

// withholds tells whether the value of key, inside parent, must be neither kept nor shown.
func withholds(parent, key string, scalar bool) bool {
	switch {
	case parent == "data", parent == "binaryData", parent == "stringData", key == "command", key == "args":
		return true
	case parent == "env", parent == "httpHeaders":
		return key != "name" && key != "valueFrom"
	case parent == "annotations":
		// These hold whole objects, or the command line and environment of RKE2 and K3s.
		switch key[strings.LastIndexByte(key, '/')+1:] {
		case "last-applied-configuration", "last-applied", "applied", "original", "node-args", "node-env", "change-cause":
			return true
		}
	}
	return scalar && mentionsSecret(key)
}

func mentionsSecret(key string) bool {
	// Nearly every key fails this test, which is far cheaper than the pattern.
	for _, part := range [...]string{"assw", "oken", "redential", "ecret", "ey", "ASSW", "OKEN", "ECRET", "EY"} {
		if strings.Contains(key, part) {
			return secretLikeKey.MatchString(key)
		}
	}
	return false
}

// formReducer copies an object, leaving out what ObjectForm lacks.
type formReducer struct {
	c    *rawjson.Cursor
	out  []byte
	node bool
	form ObjectForm
}

var formBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Reduce reads the next value. Its JSON is empty unless it is an object.
func Reduce(c *rawjson.Cursor, node bool) ObjectForm {
	if c.Peek() != '{' {
		c.Value()
		return ObjectForm{}
	}
	buffer := formBuffers.Get().(*[]byte)
	r := formReducer{c: c, out: (*buffer)[:0], node: node}
	r.object("", 0)
	r.form.JSON = string(r.out)
	*buffer = r.out
	formBuffers.Put(buffer)
	return r.form
}

func (r *formReducer) object(parent string, depth int) {
	r.out = append(r.out, '{')
	for key := range r.c.Members() {
		if depth <= 1 && r.bookkeeping(parent, key) {
			continue
		}
		if r.out[len(r.out)-1] != '{' {
			r.out = append(r.out, ',')
		}
		r.out = append(append(append(r.out, '"'), key...), '"', ':')
		switch first := r.c.Peek(); {
		case r.node && parent == "status" && key == "images":
			r.out = append(r.out, imageDigests(r.c.Value())...)
		case r.node && depth > 0 && key != "annotations" && parent != "annotations":
			r.out = append(r.out, r.c.Value()...)
		case first != 'n' && withholds(parent, key, first == '"'):
			r.out = append(r.out, withheldValue(r.c.Value())...)
		default:
			r.value(key, depth+1)
		}
	}
	r.out = append(r.out, '}')
}

func (r *formReducer) value(key string, depth int) {
	switch first := r.c.Peek(); {
	case first != '{' && first != '[':
		r.out = append(r.out, r.c.Value()...)
	case depth > maxFormDepth:
		r.out = append(r.out, withheldValue(r.c.Value())...)
	case first == '{':
		r.object(key, depth)
	default:
		r.out = append(r.out, '[')
		for more := r.c.Open('[', ']'); more; {
			r.value(key, depth+1)
			if more = r.c.Next(']'); more {
				r.out = append(r.out, ',')
			}
		}
		r.out = append(r.out, ']')
	}
}

// bookkeeping takes the fields that identify an object or that the server maintains.
func (r *formReducer) bookkeeping(parent, key string) bool {
	if parent == "" && key == "kind" {
		r.form.Kind = model.Kind(r.c.Text())
		return true
	}
	if parent != "metadata" {
		return parent == "" && key == "apiVersion"
	}
	switch key {
	case "name":
		r.form.Name = r.c.Text()
	case "resourceVersion":
		r.form.Version = r.c.Text()
	case "creationTimestamp":
		r.form.Created = r.c.Text()
	case "generation":
		r.form.Generation, _ = strconv.ParseInt(r.c.Value(), 10, 64)
	case "managedFields", "uid", "selfLink", "namespace":
	default:
		return false
	}
	return true
}

// formOfNode gives the form without encoding the two lists that are most of a Node.
func formOfNode(n *corev1.Node) (ObjectForm, error) {
	slim := *n
	slim.ManagedFields, slim.Status.Images = nil, nil
	if len(n.Status.Images) > 0 {
		var ordered, unordered uint64
		for _, image := range n.Status.Images {
			for _, name := range image.Names {
				digest := maphash.String(formSeed, name)
				ordered, unordered = ordered*31+digest, unordered+digest
			}
		}
		slim.Status.Images = []corev1.ContainerImage{{Names: []string{strconv.FormatUint(unordered, 36)}, SizeBytes: int64(ordered >> 1)}}
	}
	raw, err := json.Marshal(&slim)
	return Reduce(rawjson.New(string(raw)), true), err
}

// FormOf reduces an object of any kind.
func FormOf(u *unstructured.Unstructured) (ObjectForm, error) {
	raw, err := json.Marshal(u.Object)
	return Reduce(rawjson.New(string(raw)), u.GetKind() == string(model.KindNode)), err
}

package kube

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/text/textfile"
)

const (
	// maxObjectBytes is ten times what etcd stores for one object.
	maxObjectBytes = 16 << 20
	// maxDumpObjects is several times the largest cluster that Kubernetes supports.
	maxDumpObjects = 2_000_000
	// maxHeldBytes bounds the items that wait for their list's kind, which sorted keys put last.
	maxHeldBytes = 512 << 20
	// dumpBatchBytes is the work handed to one goroutine at a time.
	dumpBatchBytes = 128 << 10
	dumpHint       = "use the output of `kubectl get … -o yaml` or `-o json`"
)

var (
	errObjectTooLarge = fmt.Errorf("one object is larger than the limit of %d MiB", maxObjectBytes>>20)
	startsAsJSON      = regexp.MustCompile(`^\s*(\[\s*)?(\{\s*["}]|\]|\{\s*$)`)
)

// ReadDump adds the output of `kubectl get … -o yaml` or `-o json` to a
// snapshot: lists, single objects, or several of either in a row. It reads item
// by item, so memory follows the model and not the file, and skips the kinds
// that the model lacks, Secrets among them. Errors start with name.
//
// It moves s.Now forward to the dump's newest timestamp of something that has
// happened. One object may take 16 MiB, and a dump may hold 2 million.
func ReadDump(s *Snapshot, name string, r io.Reader) error {
	if err := readDump(s, bufio.NewReaderSize(textfile.NewReader(r), 64<<10)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if s.Version == (Version{}) || s.VersionInferred {
		// No kubelet may be newer than its API server.
		for _, node := range s.Nodes() {
			if v := model.ParseVersion(node.KubeletVersion); newer(v, s.Version) {
				s.Version, s.VersionInferred = v, true
			}
		}
	}
	return nil
}

// readDump splits the text on one goroutine, decodes batches on several, and stores them in the file's order.
func readDump(s *Snapshot, text *bufio.Reader) error {
	head, err := text.Peek(4096)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	split := splitYAMLDump
	if startsAsJSON.Match(head) {
		split = splitJSONDump
	} else if err := refuseOtherOutput(head); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(context.Background())
	batches := make(chan *dumpBatch, min(runtime.GOMAXPROCS(0), 8))
	queue := &dumpQueue{ctx: ctx, batches: batches}
	var splitErr error
	group.Go(func() error {
		defer close(batches)
		// An error in an earlier item comes first, so this one waits for the queue to drain.
		splitErr = split(text, queue)
		return queue.flush()
	})
	group.Go(func() error {
		for batch := range batches {
			<-batch.done
			if batch.err != nil {
				return batch.err
			}
			for _, found := range batch.found {
				s.putDumped(found)
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if splitErr == nil && queue.count == 0 {
		return errors.New("it is empty: " + dumpHint)
	}
	return splitErr
}

func (s *Snapshot) putDumped(found dumped) {
	kind := found.kind.Kind
	s.coverage[kind] = kindCoverage{covered: true, sampled: !found.listed && !s.Listed(kind)}
	if found.object == nil {
		return
	}
	s.put(found.object)
	if at := newestPastTime(found.object); at.After(s.Now) {
		s.Now = at
	}
}

// dumpQueue takes the items of a dump in order, and has them decoded.
type dumpQueue struct {
	ctx     context.Context
	batches chan<- *dumpBatch
	count   int

	open      []dumpItem
	openBytes int
	// held are the items of a typed list whose kind has not come yet.
	held      []dumpItem
	heldBytes int
}

type dumpBatch struct {
	done  chan struct{}
	found []dumped
	err   error
}

func (q *dumpQueue) add(item dumpItem) error {
	if q.count++; q.count > maxDumpObjects {
		return fmt.Errorf("it has more than the limit of %d objects: dump fewer namespaces or kinds", maxDumpObjects)
	}
	q.open = append(q.open, item)
	if q.openBytes += len(item.text); q.openBytes < dumpBatchBytes {
		return nil
	}
	return q.flush()
}

// addToList adds an item of a list, of whose type only what came before the items is known.
func (q *dumpQueue) addToList(item dumpItem, list metav1.TypeMeta, hasKind bool) error {
	item.listed, item.list = true, list
	if hasKind || list.Kind != "" {
		return q.add(item)
	}
	if q.heldBytes += len(item.text); q.heldBytes > maxHeldBytes {
		return fmt.Errorf("%s: over %d MiB of items have no kind: %s", item.place(), maxHeldBytes>>20, dumpHint)
	}
	q.held = append(q.held, item)
	return nil
}

// endList releases the held items, now that their list's type is known.
func (q *dumpQueue) endList(list metav1.TypeMeta) error {
	held := q.held
	q.held, q.heldBytes = nil, 0
	for _, item := range held {
		item.list = list
		if err := q.add(item); err != nil {
			return err
		}
	}
	return nil
}

func (q *dumpQueue) flush() error {
	items, batch := q.open, &dumpBatch{done: make(chan struct{})}
	q.open, q.openBytes = nil, 0
	select {
	case q.batches <- batch:
	case <-q.ctx.Done():
		return q.ctx.Err()
	}
	go func() {
		defer close(batch.done)
		for _, item := range items {
			if batch.found, batch.err = item.decode(batch.found); batch.err != nil {
				return
			}
		}
	}()
	return nil
}

// otherOutput is what people save by mistake.
var otherOutput = []struct {
	pattern *regexp.Regexp
	what    string
}{
	{regexp.MustCompile(`^\s*Name: +\S`), "the output of `kubectl describe`"},
	{regexp.MustCompile(`^\s*(NAMESPACE|NAME|LAST SEEN)( {2,}|\t)[A-Z]`), "a table from `kubectl get`"},
	{regexp.MustCompile(`^\s*(Error from server|error: |No resources found|The connection to the server|Unable to connect)`), "a message from kubectl, and no objects"},
	{regexp.MustCompile(`^(\x1f|PK\x03\x04)`), "compressed: unpack it first"},
	{regexp.MustCompile(`\x00`), "not text"},
}

func refuseOtherOutput(head []byte) error {
	for _, other := range otherOutput {
		if other.pattern.Match(head) {
			return fmt.Errorf("this is %s; %s", other.what, dumpHint)
		}
	}
	return nil
}

func newer(v, other Version) bool {
	if v.Major == other.Major && v.Minor == other.Minor {
		return v.Patch > other.Patch
	}
	return v.AtLeast(other.Major, other.Minor)
}

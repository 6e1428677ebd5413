// Package dump reads what `kubectl get -o yaml` or `-o json` prints, and what `kubectl cluster-info dump`
// writes, item by item, so that memory does not follow the size of the file.
package dump

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/text/textfile"
)

const (
	// maxObjects is several times the largest cluster that Kubernetes supports.
	maxObjects = 2_000_000
	// maxHeldBytes bounds the items that wait for their list's kind, which sorted keys put last.
	maxHeldBytes = 512 << 20
	// batchBytes is the work handed to one goroutine at a time.
	batchBytes = 128 << 10
	bufferSize = 64 << 10
	hint       = "use the output of `kubectl get … -o yaml` or `-o json`"
)

var (
	// ErrEmpty is for input without any object.
	ErrEmpty = errors.New("it is empty: " + hint)
	// errForeign is JSON or YAML of some other use.
	errForeign = errors.New("this is not a Kubernetes object")
)

var startsAsJSON = regexp.MustCompile(`^\s*(\[\s*)?(\{\s*["}]|\]|\{\s*$)`)

// Read calls store for each object and for each log. It splits the text on one
// goroutine, decodes batches on several, and stores them one at a time in the file's order.
func Read(r io.Reader, store func(Object)) error {
	text, err := linesOf(textfile.NewReader(r))
	if err != nil {
		return err
	}
	head, err := text.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	head, _, _ = bytes.Cut(head, []byte(logStart))
	// JSON documents with --- between them are YAML.
	split, isJSON := splitYAML, startsAsJSON.Match(head) && !bytes.Contains(head, []byte("\n---"))
	if isJSON {
		split = splitJSON
	} else if err := refuseOtherOutput(head); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(context.Background())
	batches := make(chan *decodeBatch, min(runtime.GOMAXPROCS(0), 8))
	queue := &decodeQueue{ctx: ctx, batches: batches}
	var splitErr error
	group.Go(func() error {
		defer close(batches)
		// An error in an earlier item comes first, so this one waits for the queue to drain.
		splitErr = split(&logFilter{text: text, store: queue.addLog, yaml: !isJSON}, queue)
		return queue.flush()
	})
	group.Go(func() error {
		for batch := range batches {
			<-batch.done
			if batch.err != nil {
				return batch.err
			}
			for _, found := range batch.found {
				store(found)
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if splitErr == nil && queue.count == 0 {
		return ErrEmpty
	}
	return splitErr
}

// decodeQueue takes the items of a dump in order, and has them decoded.
type decodeQueue struct {
	ctx     context.Context
	batches chan<- *decodeBatch
	count   int

	open      []rawItem
	openBytes int
	// held are the items of a typed list whose kind has not come yet.
	held      []rawItem
	heldBytes int
}

type decodeBatch struct {
	done  chan struct{}
	found []Object
	err   error
}

func (q *decodeQueue) add(item rawItem) error {
	if q.count++; q.count > maxObjects {
		return fmt.Errorf("it has more than the limit of %d objects: dump fewer namespaces or kinds", maxObjects)
	}
	q.open = append(q.open, item)
	if q.openBytes += len(item.text); q.openBytes < batchBytes {
		return nil
	}
	return q.flush()
}

func (q *decodeQueue) addLog(log Log) error {
	q.openBytes += log.Tail.Size()
	return q.add(rawItem{log: &log})
}

// addToList adds an item of a list, of whose type only what came before the items is known.
func (q *decodeQueue) addToList(item rawItem, list metav1.TypeMeta, hasKind bool) error {
	item.listed, item.list = true, list
	if hasKind || list.Kind != "" {
		return q.add(item)
	}
	if q.heldBytes += len(item.text); q.heldBytes > maxHeldBytes {
		return fmt.Errorf("%s: over %d MiB of items have no kind: %s", item.place(), maxHeldBytes>>20, hint)
	}
	q.held = append(q.held, item)
	return nil
}

// endList releases the held items, now that their list's type is known.
func (q *decodeQueue) endList(list metav1.TypeMeta) error {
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

func (q *decodeQueue) flush() error {
	items, batch := q.open, &decodeBatch{done: make(chan struct{})}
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
			return fmt.Errorf("this is %s; %s", other.what, hint)
		}
	}
	return nil
}

package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"k8sdiag/internal/cluster/logs"
	"k8sdiag/internal/text/textfile"
)

const (
	logStart = "==== START logs for container "
	// lastLine ends the standard output of older versions of kubectl.
	lastLine = "Cluster info dumped to "
	// longestMarker has room for the longest names.
	longestMarker = 512
)

var (
	startMarker = regexp.MustCompile(`^` + logStart + `((\S+) of pod ([^\s/]+)/(\S+) ====)\s*$`)
	// afterLog is what may follow a log. An END marker before anything else is a line of the log.
	afterLog = regexp.MustCompile(`^\s*($|` + logStart + `|` + lastLine + `|\{\s*"(apiVersion|kind|items)"|(---\s+)?(apiVersion|kind|items):|---\s*$)`)
)

// Log is the end of a container's log. Container is empty if the dump does not name it.
type Log struct {
	Namespace, Pod, Container string
	Tail                      logs.Tail
}

// cutLogError is a text that ends within the log that it names.
type cutLogError Log

func (e cutLogError) Error() string {
	return fmt.Sprintf("the file is cut off in the log of %q: save it again", e.Namespace+"/"+e.Pod)
}

// logFilter takes the logs out of what `kubectl cluster-info dump` prints, and passes on the rest.
type logFilter struct {
	text  *bufio.Reader
	store func(Log) error
	// yaml has a log end its document and leave blank lines, so that errors name the right line.
	yaml, documentEnded bool
	blankLines          int
	midLine             bool
	// previous is the log before, whose END marker may turn out to have been one of its lines.
	previous    Log
	previousEnd []byte
	line        []byte
}

func (f *logFilter) Read(p []byte) (int, error) {
	for !f.midLine && f.blankLines == 0 {
		head, _ := f.text.Peek(len(logStart)) // an error comes again below
		if bytes.HasPrefix(head, []byte(lastLine)) {
			_, _ = f.text.ReadSlice('\n')
			continue
		}
		if string(head) != logStart {
			break
		}
		if f.yaml && !f.documentEnded {
			// This takes the place of the START marker's line.
			f.documentEnded = true
			return copy(p, "---\n"), nil
		}
		if err := f.takeLog(); err != nil {
			return 0, err
		}
	}
	if f.blankLines > 0 {
		n := copy(p, bytes.Repeat([]byte("\n"), min(f.blankLines, len(p))))
		f.blankLines -= n
		return n, nil
	}
	if _, err := f.text.Peek(1); err != nil {
		return 0, err
	}
	text, _ := f.text.Peek(min(len(p), f.text.Buffered()))
	// It stops before each line that may be a marker, as the last one may.
	if i := bytes.LastIndexByte(text, '\n'); i >= 0 {
		text = text[:i+1]
	}
	for _, marker := range []string{"\n" + logStart, "\n" + lastLine} {
		if i := bytes.Index(text, []byte(marker)); i >= 0 {
			text = text[:i+1]
		}
	}
	f.midLine = !bytes.HasSuffix(text, []byte("\n"))
	return f.text.Discard(copy(p, text))
}

// takeLog reads from a START marker to its END, which shares the last line of a log without a final newline.
func (f *logFilter) takeLog() error {
	first, _ := f.text.ReadSlice('\n')
	names := startMarker.FindStringSubmatch(string(first))
	if names == nil || len(first) > longestMarker {
		return errors.New("a log's START marker is cut off or changed: save the file again")
	}
	log, end := Log{Container: names[2], Namespace: names[3], Pod: names[4]}, []byte("==== END logs for container "+names[1])
	var collected logs.Collector
	for f.documentEnded = false; ; {
		err := f.readLine(&collected)
		if f.yaml {
			f.blankLines++
		}
		line := bytes.TrimRight(f.line, " \r\n")
		if f.previousEnd != nil && !bytes.HasSuffix(line, end) && bytes.HasSuffix(line, f.previousEnd) && f.atBoundary() {
			log, end = f.previous, f.previousEnd
		}
		if text, found := bytes.CutSuffix(line, end); found && f.atBoundary() {
			_, _ = collected.Write(text) // it never fails
			f.previous, f.previousEnd = log, end
			log.Tail = collected.Tail()
			return f.store(log)
		}
		_, _ = collected.Write(f.line)
		if errors.Is(err, io.EOF) {
			return cutLogError(log)
		} else if err != nil {
			return err
		}
	}
}

// readLine leaves a line in f.line. The start of a long one goes straight to the collector.
func (f *logFilter) readLine(collected *logs.Collector) error {
	for f.line = f.line[:0]; ; {
		part, err := f.text.ReadSlice('\n')
		if f.line = append(f.line, part...); !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		start, _ := collected.Write(f.line[:len(f.line)-longestMarker])
		f.line = append(f.line[:0], f.line[start:]...)
	}
}

func (f *logFilter) atBoundary() bool {
	next, _ := f.text.Peek(128)
	return afterLog.Match(next)
}

// readLogs reads a pod's logs.txt. One without markers is the output of `kubectl logs`.
// A log that is cut off is left out, since its last lines are not the run's.
func readLogs(r io.Reader, namespace, pod string, store func(Object)) error {
	// A text that was pasted has other spaces in its markers too.
	text, err := linesOf(transform.NewReader(textfile.NewReader(r), runes.Map(logs.PlainSpace)))
	if err != nil {
		return err
	}
	if head, _ := text.Peek(len(logStart)); string(head) == logStart {
		_, err := io.Copy(io.Discard, &logFilter{text: text, store: func(log Log) error {
			store(Object{Log: &log})
			return nil
		}})
		if _, cut := errors.AsType[cutLogError](err); cut {
			return nil
		}
		return err
	}
	var collected logs.Collector
	n, err := io.Copy(&collected, text)
	if err == nil && n > 0 {
		store(Object{Log: &Log{Namespace: namespace, Pod: pod, Tail: collected.Tail()}})
	}
	return err
}

package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"k8sdiag/diagnose"
	"k8sdiag/internal/notify/terminal"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	// auditMemory is the heap and stacks that the collector aims to stay within.
	auditMemory = 68 << 20
	// auditReportsShown is how many verdicts of each sort the text gives without --all.
	auditReportsShown = 20
)

func newAuditCommand(g *globals) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "audit FILE...",
		Short: "Say who wrote what in an API server's audit log, and whether it matters",
		Long: "Reads an API server's audit logs, or their exports from EKS, AKS or GKE, gzipped or not, in any order; - is standard input.\n" +
			"Gives one verdict for each object written, worst first.",
		Example: "  k8sdiag audit /var/log/kubernetes/audit*.log\n  grep '\"nodes\"' audit.log | k8sdiag audit - -o json",
		RunE: func(cmd *cobra.Command, args []string) error {
			debug.SetMemoryLimit(auditMemory)
			log, err := readAuditLog(cmd, slices.Concat(args, g.files))
			if err != nil {
				return err
			}
			for _, damage := range log.Damage {
				fmt.Fprintln(cmd.ErrOrStderr(), "k8sdiag: skipped "+words.Inert(damage))
			}
			reports := diagnose.Audit(log, diagnose.Options{HideValues: g.hideValues, Context: g.context})
			if namespace := g.scope(); namespace != "" {
				reports = slices.DeleteFunc(reports, func(r diagnose.Report) bool { return r.Subject.Namespace != namespace })
			}
			if g.output == jsonOutput {
				return g.printReports(cmd, reports)
			}
			return printAudit(cmd.OutOrStdout(), log, reports, all)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "print the whole report of every object, the steady ones too")
	return cmd
}

type countingReader struct {
	io.Reader
	count *atomic.Int64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count.Add(int64(n))
	return n, err
}

// Seek lets a log that is out of order be read again, and takes the count back with it.
func (r countingReader) Seek(offset int64, whence int) (int64, error) {
	seeker, ok := r.Reader.(io.Seeker)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	if whence == io.SeekStart {
		r.count.Store(0)
	}
	return seeker.Seek(offset, whence)
}

func readAuditLog(cmd *cobra.Command, names []string) (*kube.AuditLog, error) {
	if len(names) == 0 {
		if stdin, ok := cmd.InOrStdin().(*os.File); ok && terminal.IsTerminal(stdin) {
			return nil, errors.New("name an audit log, or pipe one in")
		}
		names = []string{"-"}
	}
	var files []kube.AuditFile
	var read atomic.Int64
	var size int64
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name == "-" {
			files = append(files, kube.AuditFile{Name: "standard input", Reader: countingReader{cmd.InOrStdin(), &read}})
			continue
		}
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil {
			size += info.Size()
		}
		files = append(files, kube.AuditFile{Name: name, Reader: countingReader{file, &read}})
	}
	log, done := kube.NewAuditLog(), make(chan error, 1)
	go func() { done <- log.Read(cmd.Context(), files...) }()
	progress, ticker := newProgressLine(cmd), time.NewTicker(250*time.Millisecond)
	defer progress.clear()
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return log, err
		case <-ticker.C:
			if n := read.Load(); n <= size {
				progress.show("Read %d of %d MB", n/1e6, size/1e6)
			} else {
				progress.show("Read %d MB", n/1e6)
			}
		}
	}
}

func printAudit(out io.Writer, log *kube.AuditLog, reports []diagnose.Report, all bool) error {
	full := slices.IndexFunc(reports, func(r diagnose.Report) bool { return r.Cause().Code == diagnose.CodeSteady })
	if full < 0 {
		full = len(reports)
	}
	notable := full
	if full = min(full, auditReportsShown); all || len(reports) == 1 {
		full = len(reports)
	}
	fmt.Fprintf(out, "%s: %s to %s, %d with something to tell.\n",
		words.Count(log.Events, "event"), words.Count(log.Writes, "write"), words.Count(len(reports), "object"), notable)
	if log.Writes == 0 && log.Started > 0 {
		fmt.Fprintf(out, "%s logged only at stage RequestReceived, which does not tell the result: the policy must keep ResponseComplete.\n", words.Count(log.Started, "request"))
	}
	for i, r := range reports[:min(len(reports), full+auditReportsShown)] {
		if i <= full {
			fmt.Fprintln(out)
		}
		if i >= full {
			fmt.Fprintf(out, "%s (%s)\n", words.Inert(r.Summary), r.Cause().Code)
		} else if err := terminal.WriteReports(out, r); err != nil {
			return err
		}
	}
	if more := len(reports) - full - auditReportsShown; more > 0 {
		fmt.Fprintf(out, "and %d more: use --all or -o json\n", more)
	}
	return nil
}

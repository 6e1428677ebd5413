package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"k8sdiag/diagnose"
	"k8sdiag/internal/controllermetrics"
	"k8sdiag/internal/question"
	"k8sdiag/internal/text/duration"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

type reconcileFlags struct {
	also                        []string
	length, metrics, controller string
}

func setUpReconcile(cmd *cobra.Command, g *globals) {
	var f reconcileFlags
	cmd.Long = "Watches an object of any kind, what it owns and what --also names, and explains the writes seen.\n" +
		"Ctrl-C ends the watch early and still answers. Secrets are never watched."
	cmd.Example += "\n  k8sdiag reconcile widget/w1 --metrics http://127.0.0.1:8080/metrics"
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) > 2 {
			return errors.New("name one object as KIND/NAME, such as deployment/web")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		observe := f.watch
		if len(g.files) > 0 {
			observe = f.readDumps
		}
		seen, err := observe(cmd, g, kube.ObserveOptions{Target: strings.Join(args, "/"), Namespace: g.scope(), Also: f.also})
		if err != nil {
			return err
		}
		q := question.Question{Options: diagnose.Options{HideValues: g.hideValues, Context: g.context}, OnPanic: printPanic(cmd)}
		return g.printReport(cmd, question.AboutObservation(cmd.Context(), seen, q))
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.also, "also", nil, "more to watch, as KIND, KIND/NAME or NAMESPACE/KIND/NAME; repeatable")
	flags.StringVar(&f.length, "for", kube.DefaultObservation.String(), "how long to watch, up to 30m")
	flags.StringVar(&f.metrics, "metrics", "", "URL of the controller's metrics, to count reconciles that no event explains")
	flags.StringVar(&f.controller, "controller", "", "the controller's name in those metrics (default: the kind's)")
}

func (f *reconcileFlags) watch(cmd *cobra.Command, g *globals, o kube.ObserveOptions) (seen kube.Observation, err error) {
	if o.For, err = duration.Parse(f.length); err != nil {
		return seen, fmt.Errorf("--for: %w", err)
	}
	// An interrupt ends the watch, and the counters are read after that.
	lasting := context.WithoutCancel(cmd.Context())
	var before controllermetrics.Reading
	if f.metrics != "" {
		if before, err = controllermetrics.Read(cmd.Context(), f.metrics); err == nil && f.controller != "" {
			_, err = before.Controller(f.controller, "")
		}
		if err != nil {
			return seen, err
		}
	}
	cfg, _, defaultNamespace, err := g.connection.load(g.kubeconfig, g.context)
	if err != nil {
		return seen, err
	}
	o.DefaultNamespace = defaultNamespace
	progress := newProgressLine(cmd)
	defer progress.clear()
	progress.show("Looking for the object and what it owns")
	var countersErr error
	o.Progress = func(elapsed time.Duration, writes int) {
		if elapsed == 0 && before != nil {
			before, countersErr = controllermetrics.Read(lasting, f.metrics)
		}
		progress.show("Watching: %s of %s, %s", words.Duration(elapsed), words.Duration(o.For), words.Count(writes, "write"))
	}
	if seen, err = kube.Observe(cmd.Context(), cfg, o); err != nil {
		return seen, err
	}
	if before != nil {
		seen.Counters, countersErr = f.countersSince(lasting, before, seen.Target.Kind)
	}
	if countersErr != nil {
		seen.Gaps = append([]string{"the controller's counters: " + countersErr.Error()}, seen.Gaps...)
	}
	return seen, nil
}

func (f *reconcileFlags) countersSince(ctx context.Context, before controllermetrics.Reading, kind kube.Kind) (*kube.ControllerCounters, error) {
	after, err := controllermetrics.Read(ctx, f.metrics)
	if err != nil {
		return nil, err
	}
	controller, err := after.Controller(f.controller, kind)
	if err != nil {
		return nil, err
	}
	return after.Since(before, controller)
}

func (f *reconcileFlags) readDumps(cmd *cobra.Command, g *globals, o kube.ObserveOptions) (kube.Observation, error) {
	if f.metrics != "" || len(f.also) > 0 {
		return kube.Observation{}, errors.New("--also and --metrics need a cluster to watch, and -f reads a dump")
	}
	for _, name := range g.files {
		var seen kube.Observation
		var found bool
		err := readInput(cmd, name, func(name string, dump io.Reader) (err error) {
			if seen, found, err = kube.ObserveDump(dump, o); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
		if found || err != nil {
			return seen, err
		}
	}
	return kube.Observation{}, fmt.Errorf("the dump has no %s", o.Target)
}

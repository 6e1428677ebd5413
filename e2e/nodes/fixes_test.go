//go:build nodes

package nodes

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/testenv/lab"
)

// onlyLooks matches the commands that change nothing.
var onlyLooks = regexp.MustCompile(`^(kubectl( -n \S+)? (get|describe|logs|auth can-i)|k8sdiag) `)

// runFixes runs the commands of each fault's first fix, and returns the faults that those should have mended.
func (w *ward) runFixes() (mended []fault) {
	for _, f := range w.faults {
		var commands []string
		if fixes := w.reports[f.name].Fixes; len(fixes) > 0 {
			commands = fixes[0].Commands
		}
		changes := false
		for _, command := range commands {
			w.t.Logf("%s: %s", f.name, command)
			var result lab.Result
			switch program, args, _ := strings.Cut(command, " "); {
			case program == "k8sdiag":
				result = w.Shell(lab.Binary(w.t) + " " + args)
			case program == "journalctl":
				continue // the lab's nodes have no systemd
			case program != "kubectl" && f.kind == "Node":
				result = w.Machine(f.name).Command(command).Run(w.t)
			default:
				result, changes = w.Shell(command), changes || !onlyLooks.MatchString(command)
			}
			if result.ExitCode != 0 {
				w.t.Errorf("%s: %s exits with %d: %s", f.name, command, result.ExitCode, result.Stderr)
			}
		}
		if changes {
			mended = append(mended, f)
		} else if f.mends {
			w.t.Errorf("%s: its first fix changes nothing: %q", f.name, commands)
		}
	}
	return mended
}

// steadyFor outlasts the time that any of the faults takes to strike a new pod.
const steadyFor = 35 * time.Second

// staysReady checks that each fault's one live pod has never been restarted, and has been ready for a while.
func (w *ward) staysReady() check {
	return func(faults []fault) map[string]error {
		amiss := map[string]error{}
		for _, f := range faults {
			amiss[f.name] = steady(slices.DeleteFunc(w.pods(f), func(p corev1.Pod) bool {
				return p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded || p.DeletionTimestamp != nil
			}))
		}
		return amiss
	}
}

func steady(pods []corev1.Pod) error {
	if len(pods) != 1 {
		return fmt.Errorf("it has %d live pods", len(pods))
	}
	status := pods[0].Status
	if slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 }) {
		return errors.New("its pod has been restarted")
	}
	if !slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && time.Since(c.LastTransitionTime.Time) > steadyFor
	}) {
		return fmt.Errorf("its pod has not been ready for %s: %v", steadyFor, status.Conditions)
	}
	return nil
}

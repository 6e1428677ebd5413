package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"k8sdiag/diagnose"
	"k8sdiag/internal/config"
	"k8sdiag/internal/notify/terminal"
	"k8sdiag/internal/question"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

func newQuestionCommands(g *globals) []*cobra.Command {
	var commands []*cobra.Command
	for _, q := range []struct {
		topic, argument, short, example string
		completes                       []kube.Kind
	}{
		{question.Pending, "[POD]", "Say why a pod does not run; with no pod, list the pending workloads", "ml/gpu-app-7d9f4b5c6-x2abc", []kube.Kind{kube.KindPod}},
		{question.Placement, "POD", "Say why a pod is on its node, and why a template change has not reached it", "-n shop deploy/web", []kube.Kind{kube.KindPod}},
		{question.Evicted, "POD", "Say who removed a pod, and why; the pod may be gone", "shop/web-6d5f7c9b8-k2x4p", []kube.Kind{kube.KindPod}},
		{question.Probes, "POD", "Say why a pod restarts or stays unready", "shop/db-0", []kube.Kind{kube.KindPod}},
		{question.Workload, "KIND/NAME", "Say why a controller is not where it should be", "-n shop deploy/web", workloadKinds},
		{question.Node, "NAME", "Say who writes a Node, what changes, and whether it matters", "worker-2", []kube.Kind{kube.KindNode}},
		{question.Why, "OBJECT", "Say which rule decides about a pod, workload or node", "--config config.yaml shop/deploy/web", []kube.Kind{kube.KindPod}},
	} {
		commands = append(commands, &cobra.Command{
			Use: q.topic + " " + q.argument, Short: q.short, Example: "  k8sdiag " + q.topic + " " + q.example,
			ValidArgsFunction: g.completeNames(q.completes),
			RunE: func(cmd *cobra.Command, args []string) error {
				if len(args) == 0 && q.topic != question.Pending {
					return fmt.Errorf("name what to look at, as in: k8sdiag %s %s", q.topic, q.example)
				}
				// A pasted row of kubectl get arrives as several arguments.
				_, err := g.ask(cmd, q.topic, strings.Join(args, " "))
				return err
			},
		})
	}
	return commands
}

func newScanCommand(g *globals) *cobra.Command {
	var fail bool
	cmd := &cobra.Command{
		Use: "scan", Short: "List what is wrong now, by cause, worst first", Args: cobra.NoArgs,
		Example: "  k8sdiag scan -n shop --fail\n  kubectl get nodes,pods,deploy,rs,events -A -o json | k8sdiag scan -f -",
		RunE: func(cmd *cobra.Command, _ []string) error {
			found, err := g.ask(cmd, question.Scan, "")
			if err == nil && fail && found > 0 {
				return errFindings
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&fail, "fail", false, "exit with 2 if anything is found")
	return cmd
}

// ask prints an answer, and counts its reports.
func (g *globals) ask(cmd *cobra.Command, topic, target string) (int, error) {
	cfg, err := config.Load(g.configPath)
	if err != nil {
		return 0, err
	}
	s, err := g.snapshot(cmd, cfg)
	if err != nil {
		return 0, err
	}
	q := question.Question{
		Topic: topic, Target: target, Namespace: g.scope(), Rules: cfg.Rules, Whitelist: cfg.Whitelist,
		Options: diagnose.Options{HideValues: g.hideValues || cfg.HideValues, Context: g.context},
	}
	reports, err := question.Ask(s, q)
	if err != nil {
		return 0, err
	}
	if gaps := question.ScanGaps(s); topic == question.Scan && len(gaps) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "k8sdiag: not checked, because they were not read: %s\n", words.List(gaps, len(gaps)))
	}
	if topic == question.Why {
		reports[0].NotChecked = append(reports[0].NotChecked, "what was posted, and silences: the running bot knows, so ask it in Slack")
	}
	switch {
	case !q.Lists():
		err = g.printReport(cmd, reports[0])
	case g.output == jsonOutput:
		err = g.printReports(cmd, reports)
	case len(reports) > 0:
		err = terminal.WriteByCause(cmd.OutOrStdout(), reports)
	case topic == question.Scan:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "No problems found.")
	default:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "No pod is pending.")
	}
	return len(reports), err
}

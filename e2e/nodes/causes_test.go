//go:build nodes

package nodes

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/diagnose"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

var hold = flag.Duration("hold", 4*time.Minute, "how long the faults last before they are asked about again, and mended")

// faultsConfig gives every fault a thread. Its waits are shorter than the default, and longer than a busy node takes to start a pod.
const faultsConfig = `
groupWait: 2s
storm: {threads: 200}
rules: [{id: pod-pending, for: 90s}, {id: pod-unready, for: 90s}, {id: node-not-ready, for: 10s}]
`

// A ward is a cluster that has every fault at once.
type ward struct {
	*lab.Cluster
	t      *testing.T
	config string
	faults []fault
	// reports holds the last right answer about each fault.
	reports map[string]diagnose.Report
}

func TestEachFaultLeadsWithItsCause(t *testing.T) {
	onBothVersions(t, func(t *testing.T, version string) {
		w := &ward{
			Cluster: lab.StartCluster(t, lab.ClusterOptions{Version: version, Machines: machines}), t: t,
			config: filepath.Join(t.TempDir(), "config.yaml"), reports: map[string]diagnose.Report{},
		}
		if err := os.WriteFile(w.config, []byte(faultsConfig), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Log("KUBECONFIG=" + w.Kubeconfig)
		slack := lab.StartSlack(t, slackstandin.Options{})
		lab.StartBot(t, lab.BotOptions{Kubeconfig: w.Kubeconfig, Config: slack.Config() + faultsConfig, Env: lab.SocketEnv})

		began := w.breakEverything()
		w.await("at first", 5*time.Minute, w.faults, w.diagnose)
		w.await("in Slack", 3*time.Minute, w.faults, postedTo(slack))
		time.Sleep(time.Until(began.Add(*hold)))
		// A short patience, since a container's log is empty for a moment after each restart.
		w.await(fmt.Sprint("after ", time.Since(began).Round(time.Second)), 20*time.Second, w.faults, w.diagnose)
		w.await("in Slack at the end", time.Minute, w.faults, postedTo(slack))
		for _, f := range w.faults {
			t.Logf("%s: %s", f.name, w.reports[f.name].Summary)
		}
		for _, m := range lab.Matching(slack.AllMessages(), "Resolved|Closed|Back again") {
			// An eviction is over once it has not recurred for ten minutes. Its node's pressure lasts.
			if *hold < 10*time.Minute || !regexp.MustCompile(`-hog/web.* (evicted|refused)`).MatchString(m.Text) {
				t.Errorf("resolved while it lasts: %s", m.Text)
			}
		}

		w.Machine("unplugged").PowerOn()
		w.Machine("frozen").ThawRuntime()
		w.await("after its fix", 3*time.Minute, w.runFixes(), w.staysReady())
		w.await("after the power cut", time.Minute, []fault{survivor}, w.diagnose)
		slack.AwaitAlert(`Resolved.*\bunplugged`)
		for _, m := range lab.Matching(slack.AllMessages(), healthy.name+"/") {
			t.Errorf("the healthy app is mentioned: %s", m.PlainText())
		}
	})
}

func (w *ward) breakEverything() (began time.Time) {
	w.Machine("frozen").FreezeRuntime() // first, since its kubelet takes minutes to notice
	pushImages(w.t, w.Registry)
	w.apply(healthy, survivor)
	for _, f := range []fault{healthy, survivor} {
		w.Kubectl("-n", f.name, "rollout", "status", "deploy/web")
	}
	w.Machine("unplugged").PowerOff()
	w.faults = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.newOnly && w.Version == lab.Oldest })
	w.apply(w.faults...)
	w.faults = append(w.faults, nodeFaults...)
	return time.Now()
}

func (w *ward) apply(faults ...fault) {
	var manifests string
	for _, f := range faults {
		w.Namespace(f.name)
		manifests += f.manifest(w.Version)
	}
	w.Apply(manifests)
}

// A check looks at several faults, and says what is still amiss, by name.
type check func([]fault) map[string]error

// await polls until each fault has passed once. One that never does fails the test, which goes on with the others.
func (w *ward) await(when string, patience time.Duration, faults []fault, look check) {
	w.t.Helper()
	start := time.Now()
	for ; ; time.Sleep(4 * time.Second) {
		amiss := look(faults)
		faults = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return amiss[f.name] == nil })
		if len(faults) == 0 || time.Since(start) > patience {
			for _, f := range faults {
				w.t.Errorf("%s, %s: %v", f.name, when, amiss[f.name])
			}
			w.t.Logf("%s: checked in %s", when, time.Since(start).Round(time.Second))
			return
		}
	}
}

// diagnose asks the CLI. One scan serves most faults: its first report about each must have the cause.
func (w *ward) diagnose(faults []fault) map[string]error {
	var scanned []diagnose.Report
	scanErr := w.ask(&scanned, "scan", "-A", "--config", w.config)
	amiss := map[string]error{}
	for _, f := range faults {
		var report diagnose.Report
		err := scanErr
		switch i := slices.IndexFunc(scanned, f.isSubjectOf); {
		case f.ask == "node":
			err = w.ask(&report, f.ask, f.name)
		case f.ask != "":
			err = errors.New("it has no pod")
			if pods := w.pods(f); len(pods) > 0 {
				err = w.ask(&report, f.ask, f.name+"/"+pods[0].Name)
			}
		case i >= 0:
			report = scanned[i]
		}
		if amiss[f.name] = errors.Join(err, f.want.leads(report)); amiss[f.name] == nil {
			w.reports[f.name] = report
		}
	}
	return amiss
}

func (w *ward) ask(answer any, args ...string) error {
	got := w.Diag(append(args, "-o", "json")...)
	if err := json.Unmarshal([]byte(got.Stdout), answer); err != nil {
		return fmt.Errorf("%s: %w: %s", args, err, got.Stderr)
	}
	return nil
}

// pods lists a fault's pods, the oldest first.
func (w *ward) pods(f fault) []corev1.Pod {
	list, err := w.Client.CoreV1().Pods(f.name).List(w.t.Context(), metav1.ListOptions{})
	if err != nil {
		w.t.Fatal(err)
	}
	return slices.SortedFunc(slices.Values(list.Items), func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
}

func (f fault) isSubjectOf(r diagnose.Report) bool {
	return r.Subject.Namespace == f.name || r.Subject.Kind == "Node" && r.Subject.Name == f.name
}

func (c cause) leads(r diagnose.Report) error {
	first := r.Cause()
	got, text := fmt.Sprintf("%s/%s", first.Code, first.Detail), r.Summary+" "+first.Message
	if !regexp.MustCompile("^("+c.code+")/("+c.detail+")$").MatchString(got) || !regexp.MustCompile(c.says).MatchString(withoutSubject(text, r.Subject)) {
		return fmt.Errorf("want %s/%s and %q, got %s: %s", c.code, c.detail, c.says, got, text)
	}
	return nil
}

// withoutSubject keeps a namespace's name from passing for the cause.
func withoutSubject(text string, subject diagnose.Subject) string {
	return strings.ReplaceAll(text, subject.Namespace+"/"+subject.Name, "")
}

// postedTo checks that each fault has a thread, which tells its cause; or is named in one that it may share.
func postedTo(slack *lab.Slack) check {
	return func(faults []fault) map[string]error {
		amiss := map[string]error{}
		for _, f := range faults {
			subject := " " + f.name + "/web"
			if f.kind == "Node" {
				subject = "Node " + f.name + `\b`
			}
			var threads string
			for _, parent := range slack.Alerts(subject) {
				for _, m := range append(slack.Replies(parent), parent) {
					threads += strings.ReplaceAll(m.PlainText(), f.name+"/", "") + "\n"
				}
			}
			shared := f.mayShare && len(slack.Alerts(`\b2 (workloads|nodes) .*\b`+f.name+`\b`)) > 0
			if !f.unposted && !shared && !regexp.MustCompile(f.want.says).MatchString(threads) {
				amiss[f.name] = fmt.Errorf("want a thread that says %q, got %q", f.want.says, threads)
			}
		}
		return amiss
	}
}

package logged

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/cluster/logs"
	"k8sdiag/internal/logcause"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// The joins are pinned in diagnose/testdata/scenarios/logs.txtar.

func TestALogThatWasNotReadIsAGap(t *testing.T) {
	s := kube.NewSnapshot("", time.Time{})
	for state, want := range map[logs.State]report.GapReason{
		logs.Absent: report.Unread, logs.Awaited: report.Awaited, logs.Off: report.Unread, logs.Forbidden: report.Forbidden, logs.Failed: report.Unread,
	} {
		var e report.Explanation
		admit(&e, s, state)
		if gaps := e.Report(s, kube.Ref{}, "").Facts.Gaps; len(gaps) != 1 || gaps[0] != (report.Gap{Source: report.SourceLogs, Reason: want}) {
			t.Errorf("state %d: got %v, want %s", state, gaps, want)
		}
	}
}

func TestEachKindIsExplainedWithoutItsFacts(t *testing.T) {
	c := Container{Pod: &kube.Pod{Spec: &kube.PodSpec{}}, Title: "container main"}
	for kind := range kinds {
		r := newReading(t.Context(), kube.NewSnapshot("", time.Time{}), c, report.Options{})
		r.cause.Kind = kind
		var e report.Explanation
		// These say nothing without a peer, a request or a Service.
		want := kind != logcause.Waiting && kind != logcause.Forbidden && kind != logcause.ServiceLink
		if got := r.explain(&e, ""); got != want || got && (e.Detail == "" || len(e.Fixes) == 0) {
			t.Errorf("%s: recognised is %t, with %+v", kind, got, e)
		}
	}
}

func TestOnlyTemporaryFilesGetAnEmptyDir(t *testing.T) {
	for file, want := range map[string]string{
		"/tmp/w": "/tmp", "/app/tmp/pids/server.pid": "/app/tmp", "/var/cache/nginx/client_temp": "/var/cache/nginx", "/var/cache/app": "/var/cache",
		"/home/app/.cache/pip": "/home/app/.cache", "/run/nginx.pid": "/run", "/var/run/nginx.pid": "/var/run",
		"/run/postgresql/lock": "", "/app/orders.db": "", "/etc/app.conf": "", "/*/tmp/x": "", "tmp/x": "", "/tmp/../etc/x": "", "": "",
	} {
		if got := scratchDir(file); got != want {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
}

func TestRightsThatReachFarGetNoCommand(t *testing.T) {
	for _, q := range []logcause.Request{
		{Verb: "get", Resource: "secrets"}, {Verb: "get", Resource: "nodes/proxy"}, {Verb: "get", Resource: "pods/exec"},
		{Verb: "create", Resource: "pods", Namespace: "shop"}, {Verb: "impersonate", Resource: "users"},
		{Verb: "update", Resource: "leases", Namespace: "kube-system"}, {Verb: "update", Resource: "leases", Namespace: "kube-node-lease"},
	} {
		if modest(q) {
			t.Errorf("%+v gets a command", q)
		}
	}
}

// crashWith explains a container whose termination message is the end of its log.
func crashWith(t *testing.T, s *kube.Snapshot, log string) (e report.Explanation) {
	spec := &kube.PodSpec{}
	spec.Containers = []corev1.Container{{Name: "main", TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError}}
	status := kube.ContainerStatus{Name: "main", LastRun: &kube.Termination{ExitCode: 1, Message: log}}
	Crash(t.Context(), s, Container{Pod: &kube.Pod{Spec: spec}, Status: status, Title: "container main"}, report.Options{QuoteLogs: true}, &e)
	return e
}

func TestTheEndOfALogInAStatusIsNotReadWhenLogsAreOff(t *testing.T) {
	for _, log := range []string{"cannot log in with hunter2", "open /hunter2: permission denied"} {
		for _, off := range []bool{false, true} {
			s := kube.NewSnapshot("", time.Time{})
			if off {
				s.SkipLogs()
			}
			if got := fmt.Sprint(crashWith(t, s, log)); strings.Contains(got, "hunter2") == off {
				t.Errorf("logs off is %t: %s", off, got)
			}
		}
	}
}

func TestAFailureThatMayHaveBeenOutlivedIsCalledSo(t *testing.T) {
	for log, doubted := range map[string]bool{"sh: tput: not found": false, "sh: tput: not found\nRunning the seed": true} {
		e := crashWith(t, kube.NewSnapshot("", time.Time{}), log)
		if e.Detail != DetailMissingCommand || strings.Contains(e.Message, "not that it ended the run") != doubted {
			t.Errorf("%q: %s: %s", log, e.Detail, e.Message)
		}
	}
}

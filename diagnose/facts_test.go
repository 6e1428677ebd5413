package diagnose_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"k8sdiag/diagnose"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// checkFacts holds a report's facts against its text. Every case and scenario passes through it.
func checkFacts(t *testing.T, o diagnose.Options, reports ...diagnose.Report) {
	t.Helper()
	for _, r := range reports {
		for _, f := range r.Findings {
			if f.InSummary != strings.Contains(r.Summary, strings.TrimSuffix(f.Message, ".")) || f.InEvidence != strings.Contains(fmt.Sprint(r.Sections), f.Message) {
				t.Errorf("the flags of %+v do not fit\n%s\n%v", f, r.Summary, r.Sections)
			}
		}
		// Upgrade works the same facts out of the sentences alone.
		stored := r.Published()
		if end := strings.Index(r.Summary, r.Facts.Brief+". "); end >= 0 && r.Facts.Impact.Desired > 0 && r.Subject.Kind == "Pod" {
			stored.Summary = r.Summary[:end+len(r.Facts.Brief)+1] // format 1 has no sentence on the impact
		}
		if len(r.Changes) > 0 {
			stored.Summary = strings.TrimSuffix(stored.Summary, " "+r.Changes[0].Message) // nor one on a change
		}
		report.Upgrade(&stored)
		if diff := cmp.Diff(r.Findings, stored.Findings); r.Answer == "" && (diff != "" || r.Headline() != stored.Headline()) {
			t.Errorf("the headline is %q, and after an upgrade %q\n%s", r.Headline(), stored.Headline(), diff)
		}
		if r.Facts.Reworded == strings.Contains(r.Headline(), strings.TrimSuffix(r.Cause().Message, ".")) {
			t.Errorf("Reworded is %t for %q", r.Facts.Reworded, r.Headline())
		}
		if r.Progress != "" && strings.Contains(r.Summary, r.Progress) {
			t.Errorf("renderers would show the progress twice: %s", r.Summary)
		}
		checkPrices(t, r)
		if len(r.Facts.Gaps) != len(r.NotChecked) {
			t.Errorf("gaps %v, but not checked: %q", r.Facts.Gaps, r.NotChecked)
		}
		if !o.Sees(r.Facts.Culprit.Namespace) {
			t.Errorf("the culprit %v is hidden from this reader", r.Facts.Culprit)
		}
	}
}

// scenarioNamed builds the cluster of one scenario of testdata/scenarios, with more statements after its own.
func scenarioNamed(t *testing.T, topic, title string, more ...string) *scenarioCluster {
	t.Helper()
	common, err1 := txtar.ParseFile("testdata/scenarios/common.txt")
	archive, err2 := txtar.ParseFile("testdata/scenarios/" + topic + ".txtar")
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(archive.Files, func(f txtar.File) bool { return strings.HasPrefix(f.Name, title) })
	if i < 0 {
		t.Fatalf("%s has no scenario %q", topic, title)
	}
	return buildCluster(t, definitionsIn(common, archive), append(statementsOf(string(archive.Files[i].Data)), more...))
}

func TestCulprits(t *testing.T) {
	for _, c := range []struct{ topic, title, question, want string }{
		{"affinity", "Another namespace's pod keeps", "pending web", "Pod data/db"},
		{"affinity", "Another namespace's pod keeps", "pending web sees(shop)", ""},
		{"resources", "A DaemonSet holds the port", "pending web", "DaemonSet infra/ingress"},
		{"scheduler", "The scheduler's name is wrong", "pending train", "Scheduler /volcano"},
		{"taints", "Nodes are under pressure", "pending web", "Node /n1"},
		{"volumes", "The claim's name is mistyped", "pending api", "PersistentVolumeClaim shop/reports"},
		{"volumes", "The class does not exist", "pending web", "StorageClass /longhorn"},
		{"starting", "Containers cannot be created", "pending key", "ConfigMap shop/settings"},
		{"starting", "Containers cannot be created", "pending secret", "Secret shop/db"},
		{"starting", "Containers cannot be created", "pending root", ""},
		{"starting", "The registry refuses a pod", "pending api", "Secret shop/registry"},
		{"starting", "The node has no pod addresses", "pending web", "Node /n1"},
		{"placement", "The taint was removed just before", "placement web", "Node /n1"},
		{"crash", "The node runs out of memory", "probes web", "Node /n1"},
		{"crash", "A container that ran before", "probes api", "Secret shop/api"},
		{"kubelet", "A BestEffort pod is evicted", "departures", "Node /n1"},
		{"evicted", "The scheduler preempts for a pod", "evicted web-6d4f-aaaaa", "Job data/etl"},
		{"evicted", "The scheduler preempts for a pod", "evicted web-6d4f-aaaaa sees(shop)", ""},
		{"evicted", "Before 1.26 only the audit log", "departures", "Writer /system:serviceaccount:kube-system:descheduler"},
		{"drain", "The budget wants every replica", "drains", "PodDisruptionBudget shop/web"},
		{"drain", "The budget wants every replica", "drains sees(data)", ""},
		{"deployment", "The new image does not exist", "workload Deployment/web", "ReplicaSet shop/web-7c9b"},
		{"deployment", "A webhook does not answer", "workload Deployment/web", "Webhook /inject.example.com"},
		{"statefulset", "The highest ordinal cannot pull", "workload StatefulSet/db", "ControllerRevision shop/db-2"},
		{"cronjob", "A quota on Jobs", "workload CronJob/backup", "ResourceQuota shop/team"},
		{"node", "Two nodes of a zone are down", "outage n1..2", "NodeGroup /topology.kubernetes.io/zone=a"},
		{"node", "Two nodes of a zone are down", "outage n1..2 hide-values", ""},
		{"writes", "Two controllers fight over a label", "node n1", "Writer /system:serviceaccount:infra:gitops"},
		{"writes", "An agent writes a node back unchanged", "node n1 sees(shop)", ""},
	} {
		got := ""
		if culprit := scenarioNamed(t, c.topic, c.title).ask(c.question).reports[0].Facts.Culprit; culprit != (report.Culprit{}) {
			got = fmt.Sprintf("%s %s/%s", culprit.Kind, culprit.Namespace, culprit.Name)
		}
		if got != c.want {
			t.Errorf("%s, %s: the culprit is %q, want %q", c.title, c.question, got, c.want)
		}
	}
}

func TestARegistryIsBlamedOnlyForWhatHitsEveryPull(t *testing.T) {
	for _, c := range []struct{ image, message, want string }{
		{"registry.example.com:5000/shop/app:1", "i/o timeout", "registry.example.com:5000"},
		{"localhost/app:1", "connection refused", "localhost"},
		{"library/redis:7", "toomanyrequests", "docker.io"},
		{"ghcr.io/shop/app:1", "manifest unknown", ""},
	} {
		cluster := scenarioNamed(t, "starting", "Containers cannot be created", fmt.Sprintf("Pod pull on(n1) main{image: %q} waits(ErrImagePull, %s)", c.image, c.message))
		if got := cluster.ask("pending pull").reports[0].Facts.Culprit; got.Name != c.want || c.want != "" && got.Kind != report.KindRegistry {
			t.Errorf("%s, %s: the culprit is %v, want %q", c.image, c.message, got, c.want)
		}
	}
}

func TestImpact(t *testing.T) {
	for _, c := range []struct {
		topic, title, question string
		want                   report.Impact
	}{
		{"crash", "The node runs out of memory", "probes web", report.Impact{Desired: 1, Pods: 1, Restarts: 6}},
		{"statefulset", "The highest ordinal cannot pull", "workload StatefulSet/db", report.Impact{Ready: 2, Desired: 3, Pods: 1}},
		{"drain", "The budget wants every replica", "drains", report.Impact{Pods: 1, Nodes: 1}},
		{"node", "A zone falls silent", "outage n1,n3", report.Impact{Pods: 12, Nodes: 2}},
	} {
		if got := scenarioNamed(t, c.topic, c.title).ask(c.question).reports[0].Facts.Impact; got != c.want {
			t.Errorf("%s: the impact is %+v, want %+v", c.title, got, c.want)
		}
	}
}

func TestGapsSayWhatWasNotSeenAndWhy(t *testing.T) {
	dump := scenarioNamed(t, "starting", "Containers cannot be created", "dump list")
	want := []report.Gap{
		{Source: report.SourceWrites, Reason: report.Unread},
		{Source: report.SourceObjects, Kind: kube.KindLease, Reason: report.Unread},
		{Source: report.SourceObjects, Kind: kube.KindEvent, Reason: report.Unread},
	}
	if diff := cmp.Diff(want, dump.ask("node n1").reports[0].Facts.Gaps); diff != "" {
		t.Error(diff)
	}
	live := scenarioNamed(t, "starting", "Containers cannot be created")
	if diff := cmp.Diff([]report.Gap{report.NoAudit}, live.ask("node n1").reports[0].Facts.Gaps); diff != "" {
		t.Error(diff)
	}
}

func TestAnAgeChangesTheFactsOnlyInTheCause(t *testing.T) {
	slowPull := []string{"Job pull", "Pod pull-aaaaa of(Job/pull) creating", `Event Pod/pull-aaaaa Pulling "Pulling image" at(T-9m)`}
	for _, c := range []struct {
		cluster  *scenarioCluster
		question string
		same     bool
	}{
		{scenarioNamed(t, "starting", "A large image is still being pulled"), "pending web", false},
		{scenarioNamed(t, "scheduler", "The cluster has no nodes"), "pending web", true},
		{scenarioNamed(t, "starting", "A large image is still being pulled", slowPull...), "workload Job/pull", false},
		{scenarioNamed(t, "cronjob", "Runs are missed and nothing says why"), "workload CronJob/backup", false},
	} {
		before := c.cluster.ask(c.question).reports[0]
		c.cluster.now = noon.Add(61 * time.Second)
		after := c.cluster.ask(c.question).reports[0]
		if before.Summary == after.Summary || report.SameFacts(&before, &after) != c.same {
			t.Errorf("want other words, and SameFacts %t:\n%s\n%s", c.same, before.Summary, after.Summary)
		}
	}
}

//go:build e2e

package deploy

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/config"
	"k8sdiag/internal/testenv/lab"
)

var update = flag.Bool("update", false, "write manifests/ anew from the chart")

func helmTemplate(t *testing.T, values string, args ...string) lab.Command {
	return lab.Command{
		Program: lab.Tool(t, "helm"), Stdin: values,
		Args: append([]string{"template", "k8sdiag", "helm/k8sdiag", "-n", "k8sdiag", "--kube-version", lab.Newest, "-f", "-"}, args...),
	}
}

func TestPlainManifestsAreTheChartsDefaults(t *testing.T) {
	const header = "# The chart's defaults, written by: go test -tags e2e ./deploy -update\n"
	rendered := t.TempDir()
	helmTemplate(t, "", "--output-dir", rendered).Output(t)
	files, _ := filepath.Glob(filepath.Join(rendered, "k8sdiag", "templates", "*"))
	if len(files) == 0 {
		t.Fatal("helm wrote nothing")
	}
	helmsOwn := regexp.MustCompile(`(?m)^# Source: .*\n|^ *\n|^ +helm.sh/.*\n|^  annotations:\n +helm.sh/.*\n|^      annotations:\n.*\n +k8sdiag.io/startup-config.*\n`)
	for _, file := range files {
		path := "manifests/" + filepath.Base(file)
		want := header + strings.TrimPrefix(helmsOwn.ReplaceAllString(readFile(t, file), ""), "---\n")
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(want, readFile(t, path)); diff != "" {
			t.Errorf("%s has drifted; run with -update (-chart +file):\n%s", path, diff)
		}
		if !strings.Contains(readFile(t, "kustomization.yaml"), "- "+path+"\n") {
			t.Errorf("kustomization.yaml lacks %s", path)
		}
	}
}

func TestValuesShapeTheRelease(t *testing.T) {
	for values, c := range map[string]struct{ has, lacks []string }{
		"":                          {has: []string{"pods/log"}, lacks: []string{"secrets", "subPath:", "PodDisruptionBudget", "ServiceMonitor"}},
		"alertmanager: null":        {lacks: []string{"alertmanager"}},
		"replicas: 2":               {has: []string{"kind: PodDisruptionBudget"}},
		"config: {readLogs: false}": {lacks: []string{"pods/log"}},
		"store: {type: embedded}":   {has: []string{"path: /var/lib/k8sdiag/k8sdiag.db", "kind: PersistentVolumeClaim"}, lacks: []string{"redis"}},
		"store: {type: external}":   {has: []string{`key: "REDIS_URL"`}, lacks: []string{"redis", "PersistentVolumeClaim"}},

		"store: {bundled: {passwordSecret: pw}, volume: {existingClaim: mine}}": {
			has:   []string{"redis://:$(REDIS_PASSWORD)@k8sdiag-redis:6379", "--requirepass", "claimName: mine"},
			lacks: []string{"kind: PersistentVolumeClaim", "protected-mode"},
		},
		"store: {volume: {enabled: false}}":                                  {has: []string{"emptyDir:", "redis-server"}, lacks: []string{"ersistentVolumeClaim"}},
		"store: {type: embedded, volume: {enabled: false}}":                  {has: []string{"emptyDir:"}, lacks: []string{"ersistentVolumeClaim"}},
		"store: {volume: {enabled: null}}":                                   {has: []string{"claimName: k8sdiag-data"}, lacks: []string{"emptyDir"}},
		"{serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}}": {has: []string{"kind: ServiceMonitor", "alert: K8sdiagDown"}},
		"rbac: {extraReads: [{apiGroup: a.example, resources: [as, bs]}]}":   {has: []string{"resources: [as, bs]"}},
		"podUser: {runAsUser: null, runAsGroup: null, fsGroup: null}":        {has: []string{"runAsNonRoot: true"}, lacks: []string{"65532"}},
	} {
		rendered := helmTemplate(t, values).Output(t)
		for _, text := range c.has {
			if !strings.Contains(rendered, text) {
				t.Errorf("%q gives no %q", values, text)
			}
		}
		for _, text := range c.lacks {
			if strings.Contains(rendered, text) {
				t.Errorf("%q gives %q", values, text)
			}
		}
	}
}

func TestTheNotesSayWhatTheVolumeNeeds(t *testing.T) {
	for values, want := range map[string]string{
		"": "default StorageClass", "store: {volume: {enabled: false}}": "This is a trial",
		"alertmanager: {webhookTokenSecret: hook}": "http://k8sdiag.default.svc:8080/alertmanager",
	} {
		notes := lab.Command{
			Program: lab.Tool(t, "helm"), Stdin: values, Env: []string{"KUBECONFIG=" + os.DevNull},
			Args: []string{"install", "k8sdiag", "helm/k8sdiag", "--dry-run=client", "-f", "-"},
		}.Output(t)
		if _, notes, _ = strings.Cut(notes, "NOTES:"); !strings.Contains(notes, want) {
			t.Errorf("the notes for %q lack %q:\n%s", values, want, notes)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		"replica: 2":                             "replica",
		"store: {type: etcd}":                    "store/type",
		"{replicas: 2, store: {type: embedded}}": "serves one process",
		"tolerations: [{operator: Exists}]":      "dead node",
		"audit: {enabled: true}":                 "audit.tlsSecret",

		"alertmanager: {bearerTokenSecret: a, basicAuthSecret: b}":   "not both",
		"store: {volume: {enabled: false, existingClaim: mine}}":     "only one of them",
		`rbac: {extraReads: [{apiGroup: "", resources: [secrets]}]}`: "never reads Secrets",
		`rbac: {extraReads: [{apiGroup: "", resources: ["*"]}]}`:     "extraReads",
	} {
		if got := helmTemplate(t, values).Run(t); got.ExitCode == 0 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%q: want a refusal with %q, got %q", values, want, got.Stderr)
		}
	}
}

func TestRenderedConfigLoadsAndAgreesWithThePod(t *testing.T) {
	const values = `
store: {type: embedded}
audit: {enabled: true, tlsSecret: tls, clientCASecret: ca}
config:
  slack: {channel: "#值班"}
  audit: {maxBodyBytes: 33554432}
  routes: [{links: [{text: Logs, url: 'https://logs.example/?q={app="{{ workload }}"} |= "error" or a long line that the chart may fold&to={{ toMillis }}'}]}]
  rules: [{id: pod-pending, for: 1m}]`
	path := filepath.Join(t.TempDir(), "config.yaml")
	configMap := decode[corev1.ConfigMap](t, helmTemplate(t, values, "-s", "templates/config.yaml").Output(t))
	if err := os.WriteFile(path, []byte(configMap.Data["config.yaml"]), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if loaded.Slack.Channel != "#值班" || loaded.Audit.MaxBodyBytes != 32<<20 {
		t.Errorf("loaded %+v", loaded)
	}
	if got := loaded.Routes[0].Links[0].URL; !strings.Contains(values, "'"+got+"'") {
		t.Errorf("the link became %q", got)
	}

	container := decode[appsv1.Deployment](t, helmTemplate(t, values, "-s", "templates/bot.yaml").Output(t)).Spec.Template.Spec.Containers[0]
	mounted := map[string]bool{}
	for _, mount := range container.VolumeMounts {
		mounted[mount.MountPath] = true
	}
	for _, file := range []string{container.Args[2], loaded.Store.Path, loaded.Audit.CertFile, loaded.Audit.KeyFile, loaded.Audit.ClientCAFile} {
		if !mounted[filepath.Dir(file)] {
			t.Errorf("%q is on no volume", file)
		}
	}
}

func TestAlertmanagersSecretsAreWhereTheBotLooks(t *testing.T) {
	for login, want := range map[string]map[string]string{
		"bearerTokenSecret": {"ALERTMANAGER_BEARER_TOKEN_FILE": "login/token"},
		"basicAuthSecret":   {"ALERTMANAGER_USERNAME_FILE": "login/username", "ALERTMANAGER_PASSWORD_FILE": "login/password"},
	} {
		values := "alertmanager: {" + login + `: login, caSecret: ca, clientCertSecret: client, webhookTokenSecret: "007"}
config: {alertmanager: {urls: ["https://am:9093"], tls: {serverName: am.example}}}`
		pod := decode[appsv1.Deployment](t, helmTemplate(t, values, "-s", "templates/bot.yaml").Output(t)).Spec.Template.Spec
		folder, origins := pod.Containers[0].VolumeMounts[1].MountPath, map[string]string{}
		for _, source := range pod.Volumes[1].Projected.Sources {
			origins[folder+"/"+source.Secret.Items[0].Path] = source.Secret.Name + "/" + source.Secret.Items[0].Key
		}
		configMap := decode[corev1.ConfigMap](t, helmTemplate(t, values, "-s", "templates/config.yaml").Output(t))
		tls := decode[config.Config](t, configMap.Data["config.yaml"]).Alertmanager.TLS
		got := map[string]string{"caFile": origins[tls.CAFile], "certFile": origins[tls.CertFile], "keyFile": origins[tls.KeyFile], "serverName": tls.ServerName}
		for _, variable := range pod.Containers[0].Env[1:] {
			got[variable.Name] = origins[variable.Value]
		}
		maps.Copy(want, map[string]string{
			"ALERTMANAGER_TOKEN_FILE": "007/token", "caFile": "ca/ca.crt", "certFile": "client/tls.crt", "keyFile": "client/tls.key", "serverName": "am.example",
		})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", login, diff)
		}
	}
}

func TestOnlyStartupKeysRestartThePods(t *testing.T) {
	pods := func(values string) string { return helmTemplate(t, values, "-s", "templates/bot.yaml").Output(t) }
	defaults := pods("")
	if pods("config: {groupWait: 1s, slack: {channel: other}}") != defaults {
		t.Error("keys that reload restart the pods")
	}
	if pods("config: {namespaces: [shop]}") == defaults {
		t.Error("namespaces does not restart the pods")
	}
}

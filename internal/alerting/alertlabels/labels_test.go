package alertlabels

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/kube"
)

// parse reads "NAME a=b c=d".
func parse(text string) Labels {
	fields := strings.Fields(text)
	l := Labels{"alertname": fields[0]}
	for _, pair := range fields[1:] {
		name, value, _ := strings.Cut(pair, "=")
		l[name] = value
	}
	return l
}

func cluster() *kube.Snapshot {
	s := kube.NewSnapshot("", time.Now())
	for _, name := range []string{"n1", "n2"} {
		s.Put(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	for name, namespace := range map[string]string{"web-1": "shop", "node-exporter-x": "mon", "prober-0": "mon"} {
		s.Put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
		s.Put(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PodSpec{NodeName: "n1"}})
	}
	s.Put(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}})
	return s
}

func TestSubject(t *testing.T) {
	const scraped = " job=kube-state-metrics pod=kube-state-metrics-7d9-x container=kube-state-metrics instance=10.0.0.9:8080"
	for labels, want := range map[string]string{
		"KubePodCrashLooping namespace=shop pod=web-1 job=kube-state-metrics node=n2":         "Pod shop/web-1",
		"KubePodCrashLooping namespace=mon" + scraped:                                         "Pod mon/kube-state-metrics-7d9-x",
		"Restarts namespace=mon uid=1" + scraped:                                              "Pod mon/kube-state-metrics-7d9-x",
		"Restarts namespace=mon exported_namespace=shop exported_pod=web-1" + scraped:         "Pod shop/web-1",
		"Restarts namespace=mon pod=node-exporter-x job=kube-state-metrics":                   "Pod mon/node-exporter-x",
		"HighLatency namespace=shop pod=web-1 node=n1 job=web":                                "Pod shop/web-1",
		"KubeDeploymentReplicasMismatch namespace=shop deployment=web" + scraped:              "Deployment shop/web",
		"Mismatch namespace=mon exported_namespace=shop statefulset=db node=n1" + scraped:     "StatefulSet shop/db",
		"KubeDaemonSetRolloutStuck namespace=ops daemonset=agent" + scraped:                   "DaemonSet ops/agent",
		"KubeJobFailed namespace=shop job_name=backup-1" + scraped:                            "Job shop/backup-1",
		"KubeCronJobRunning namespace=shop cronjob=backup":                                    "CronJob shop/backup",
		"KubeHpaMaxedOut namespace=shop horizontalpodautoscaler=web" + scraped:                "HorizontalPodAutoscaler shop/web",
		"KubeHpaMaxedOut namespace=shop hpa=web":                                              "HorizontalPodAutoscaler shop/web",
		"KubeQuotaExceeded namespace=shop resourcequota=all" + scraped:                        "ResourceQuota shop/all",
		"KubePersistentVolumeFillingUp namespace=shop persistentvolumeclaim=data node=n1":     "PersistentVolumeClaim shop/data",
		"Busy namespace=shop workload=web workload_type=deployment":                           "Deployment shop/web",
		"Busy namespace=shop workload=db":                                                     "StatefulSet shop/db",
		"KubeNodeNotReady namespace=mon node=n2 deployment=production" + scraped:              "Node n2",
		"DiskPressure namespace=mon node=n1" + scraped:                                        "Node n1",
		"Unreachable namespace=mon pod=prober-0 node=n2":                                      "Node n2",
		"NodeClockSkew namespace=mon pod=node-exporter-x job=node-exporter instance=10.0.0.1": "Node n1",
		"HighLoad instance=n2:9100":                                                           "Node n2",
		"KubePersistentVolumeErrors namespace=mon persistentvolume=pv node=n1" + scraped:      "",
		"KubePdbNotEnoughHealthyPods namespace=shop poddisruptionbudget=web" + scraped:        "",
		"Ingress5xx namespace=mon exported_namespace=shop pod=prober-0 node=n1":               "",
		"TargetDown namespace=shop job=web service=web":                                       "",
		"Homeless pod=web-1 deployment=web":                                                   "",
	} {
		if got := strings.TrimSpace(parse(labels).Subject(cluster()).String()); got != want {
			t.Errorf("%s: got %q, want %q", labels, got, want)
		}
	}
}

func TestIdentity(t *testing.T) {
	a := parse("Down team=db instance=a severity=warning prometheus_replica=0")
	if twin := parse("Down team=db instance=a severity=critical __replica__=1"); a.Member() != twin.Member() {
		t.Error("a second Prometheus makes another member")
	}
	if peer := parse("Down team=db instance=b"); a.Member() == peer.Member() || a.Family() != peer.Family() {
		t.Error("another instance is not another member of the same family")
	}
	if a.Family() == parse("Down team=web instance=a").Family() {
		t.Error("another team's alert is of the same family")
	}
	for pod, want := range map[string]string{"web-7d9f8b6c5d-x2k4p": "web", "db-12": "db", "agent-x2k4p": "agent", "etcd": "etcd"} {
		if got := Stem(kube.Ref{Kind: kube.KindPod, Name: pod}).Name; got != want {
			t.Errorf("the stem of %s is %q", pod, got)
		}
	}
}

func TestCensor(t *testing.T) {
	l := parse("Slow exported_namespace=shop namespace=gone pod=exporter-0 service=vault team=web prometheus=obs/k8s destination_service_namespace=bank destination_app=ledger")
	c := l.Censor(cluster(), func(namespace string) bool { return namespace == "shop" })
	for name, want := range map[string]bool{"exported_namespace": false, "team": false, "namespace": true, "service": true, "prometheus": true, "destination_app": true} {
		if c.HidesLabel(name) != want {
			t.Errorf("label %s: hidden is not %v", name, want)
		}
	}
	for text, want := range map[string]bool{"shop/web is slow on Monday": false, "见mon/db": true, "Exporter-0 says": true, "calls to ledger fail": true, "https://p/?q=ns%3D%22mon%22": true} {
		if c.Hides(text) != want || l.Censor(cluster(), nil).Hides(text) {
			t.Errorf("%s: hidden is not %v", text, want)
		}
	}
}

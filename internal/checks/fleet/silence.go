package fleet

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const (
	certificateLife = 365 * 24 * time.Hour
	// A certificate is issued about when its node or cluster is made. One node alone must match closely, since it may die on any day.
	clusterSlack, nodeSlack = 24 * time.Hour, 2 * time.Hour

	expired = "certificate has expired"
)

// certificates explains kubelets that fell silent when they or the cluster turned a year old, or amid errors that say so.
func (v *Survey) certificates(silent []*kube.Node) *Cause {
	c := &Cause{
		Detail: DetailCertificates, Confidence: report.Inferred, Fault: "certificates have probably expired after one year",
		Culprit: report.Culprit{Kind: KindComponent, Name: "certificates"},
	}
	silent = slices.DeleteFunc(silent, func(n *kube.Node) bool { return OffTaint(n) != "" })
	wave, born := latestWave(silent, atOnce), v.clusterCreated()
	yearOld := func(n *kube.Node, created time.Time, slack time.Duration) bool {
		return (downSince(n).Sub(created) - certificateLife).Abs() <= slack
	}
	if v.noWorkerReports() && len(wave) > 0 {
		if where := v.expiryError(wave); where != "" {
			c.Nodes, c.Fault, c.Evidence = wave, "certificates have expired", []string{where}
		} else if yearOld(wave[0], born, clusterSlack) {
			c.Nodes, c.Evidence = wave, []string{"the cluster was created at " + born.UTC().Format(time.DateTime) + " UTC, a year before the silence"}
		}
	}
	// A worker that has passed its first year shows that the kubelets renew theirs.
	rotates := slices.ContainsFunc(v.s.Nodes(), func(n *kube.Node) bool {
		return n.Ready() && !inspect.ControlPlaneNode(n) && v.s.Now.Sub(n.Created) > certificateLife
	})
	for _, n := range silent {
		if !rotates && yearOld(n, n.Created, nodeSlack) && !slices.Contains(c.Nodes, n) {
			if c.Nodes = append(c.Nodes, n); len(c.Evidence) == 0 {
				c.Evidence = []string{n.Name + " was created at " + n.Created.UTC().Format(time.DateTime) + " UTC, a year before the silence"}
			}
		}
	}
	if len(c.Nodes) == 0 {
		return nil
	}
	c.Symptom = v.count(c.Nodes, "has fallen silent", "have fallen silent")
	c.Fixes = []report.Fix{
		restore("Renew the certificates that have expired, then restart the control plane and the kubelets; the machines need no repair. "+
			"Under kubeadm the first command, on a control-plane node, shows their dates, and `kubeadm certs renew all` renews them. The second, on any node, shows the kubelet's own.",
			"kubeadm certs check-expiration", "openssl x509 -noout -enddate -in /var/lib/kubelet/pki/kubelet-client-current.pem"),
		report.Advice("So that it does not recur, turn on rotateCertificates for the kubelets, and see that their requests are approved.", v.o.Kubectl("", "get", "csr")),
	}
	return c
}

func (v *Survey) clusterCreated() (born time.Time) {
	if system := v.s.Namespace(metav1.NamespaceSystem); system != nil && !system.Created.IsZero() {
		return system.Created
	}
	return slices.MinFunc(v.s.Nodes(), func(a, b *kube.Node) int { return a.Created.Compare(b.Created) }).Created
}

// expiryError says where an expired certificate is reported: in a node's events, or by the API server of a client.
func (v *Survey) expiryError(nodes []*kube.Node) string {
	for _, n := range nodes {
		if e := inspect.NewestEvent(inspect.NodeEvents(v.s, n.Name), func(e *kube.Event) bool { return strings.Contains(e.Message, expired) }); e != nil {
			return "event " + e.Reason + " of " + n.Name + ": " + v.o.Quote(e.Message)
		}
	}
	for p := range v.s.PodsIn(metav1.NamespaceSystem) {
		// A silent kubelet serves no log.
		if n := v.s.Node(p.NodeName); !strings.HasPrefix(p.Name, "kube-apiserver-") || len(p.Containers) == 0 || v.s.Live && (n == nil || !n.Ready()) {
			continue
		}
		if slices.ContainsFunc(v.s.Log(v.ctx, p, p.Containers[0], false).Lines, func(line string) bool { return strings.Contains(line, expired) }) {
			return "the API server logs that a certificate has expired (x509)"
		}
	}
	return ""
}

// noWorkerReports allows for control-plane nodes, which reach the API server by a way of their own.
func (v *Survey) noWorkerReports() bool {
	reports := func(n *kube.Node) bool { return !inspect.Unreachable(n) }
	if workers := v.nodesThat(func(n *kube.Node) bool { return !inspect.ControlPlaneNode(n) }); len(workers) > 0 {
		return !slices.ContainsFunc(workers, reports)
	}
	return !slices.ContainsFunc(v.s.Nodes(), reports)
}

// apiPath explains kubelets that all fell silent at once.
func (v *Survey) apiPath(silent []*kube.Node) *Cause {
	wave := slices.DeleteFunc(latestWave(silent, atOnce), func(n *kube.Node) bool { return OffTaint(n) != "" })
	if len(wave) < 2 || !v.noWorkerReports() {
		return nil
	}
	// With the control plane alive in another zone, the workers' one zone is the simpler cause.
	if zone := ZoneOf(wave[0]); zone != "" && !slices.ContainsFunc(wave, func(n *kube.Node) bool { return ZoneOf(n) != zone }) && v.groupOf(wave[0]) != nil {
		return nil
	}
	return &Cause{
		Detail: DetailAPIPath, Confidence: report.Inferred, Nodes: wave, Culprit: report.Culprit{Kind: KindComponent, Name: "api-server-path"},
		Fault: "the way from the nodes to the API server is probably cut", Symptom: v.count(wave, "", "fell silent at once"),
		Fixes: []report.Fix{restore("Check the API server's load balancer, its name in DNS, the firewall and routes to it, and whether the kubelets' certificates have expired. " +
			"Do not replace the nodes: their pods may still run.")},
	}
}

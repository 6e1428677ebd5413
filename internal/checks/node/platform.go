package node

import (
	"fmt"
	"strings"
	"time"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// platform is a cluster's version and distribution, which decide where logs and settings are.
type platform struct {
	version kube.Version
	distribution
}

type distribution struct {
	name string
	// inVersion is part of its version strings, and inKeys starts a label or annotation of its nodes.
	inVersion, inKeys string
	// kubeletLog runs on a node, and controllerLog on a control plane node.
	kubeletLog, controllerLog string
	// setting says where a flag of the controller manager is set, and is empty if it cannot be.
	setting string
}

const (
	journalOfKubelet = "journalctl -u kubelet --since '1 hour ago'"
	staticPodSetting = "with that flag of kube-controller-manager (under kubeadm, in /etc/kubernetes/manifests/kube-controller-manager.yaml)"
)

// distributions are tried in order. The last matches any cluster.
var distributions = []distribution{
	{name: "RKE2", inVersion: "+rke2", inKeys: "rke2.io/", kubeletLog: "tail -n 200 /var/lib/rancher/rke2/agent/logs/kubelet.log",
		setting: "under kube-controller-manager-arg in /etc/rancher/rke2/config.yaml, then restart rke2-server"},
	{name: "K3s", inVersion: "+k3s", inKeys: "k3s.io/", kubeletLog: "journalctl -u k3s -u k3s-agent --since '1 hour ago'",
		controllerLog: "journalctl -u k3s --since '1 hour ago'", setting: "under kube-controller-manager-arg in /etc/rancher/k3s/config.yaml, then restart k3s"},
	{name: "EKS", inVersion: "-eks-", inKeys: "eks.amazonaws.com/", kubeletLog: journalOfKubelet},
	{name: "GKE", inVersion: "-gke.", inKeys: "cloud.google.com/gke-", kubeletLog: journalOfKubelet},
	{name: "AKS", inKeys: "kubernetes.azure.com/cluster", kubeletLog: journalOfKubelet},
	{name: "RKE1", inKeys: "rke.cattle.io/", kubeletLog: "docker logs --since 1h kubelet", controllerLog: "docker logs --since 1h kube-controller-manager",
		setting: "under services.kube-controller.extra_args in cluster.yml, then run rke up; on RKE1 the controller manager is a Docker container, not a pod"},
	{kubeletLog: journalOfKubelet, setting: staticPodSetting},
}

// platformOf goes by the server's version and by a node, which may be nil.
func platformOf(version kube.Version, n *kube.Node) platform {
	var keys []string
	versions := version.Raw
	if n != nil {
		versions += " " + n.KubeletVersion
		for _, m := range []map[string]string{n.Labels, n.Annotations} {
			for key := range m {
				keys = append(keys, key)
			}
		}
	}
	all := " " + strings.Join(keys, " ")
	for _, d := range distributions {
		// Of all distributions, only RKE1 spells the role without a hyphen.
		if d.inVersion != "" && strings.Contains(versions, d.inVersion) || d.inKeys != "" && strings.Contains(all, " "+d.inKeys) ||
			d.name == "RKE1" && strings.Contains(all, " node-role.kubernetes.io/controlplane") {
			return platform{version, d}
		}
	}
	return platform{version, distributions[len(distributions)-1]}
}

func (p platform) kubeletSteps(silent bool) []report.Fix {
	step := "On the node, read the kubelet's log."
	if silent {
		step = "Check that the machine is up and reaches the API server. Then, on the node, read the kubelet's log."
	}
	if p.name == "RKE1" {
		step += " On RKE1 the kubelet is a Docker container."
	}
	return []report.Fix{report.Advice(step, p.kubeletLog)}
}

func (p platform) controllerStep(o report.Options) report.Fix {
	switch {
	case p.setting == "":
		return report.Advice(p.name + " runs the controller manager: look in its control plane logs.")
	case p.controllerLog != "":
		return report.Advice("On a control plane node, read the controller manager's log; on "+p.name+" it is not a pod.", p.controllerLog)
	}
	return report.Advice("Read the controller manager's log.", o.Kubectl("kube-system", "logs", "-l", "component=kube-controller-manager", "--tail=200"))
}

// graceStep says how to bear short silences, and where the node controller logs its decisions.
func (p platform) graceStep(o report.Options) report.Fix {
	grace := "40s, or 50s from 1.32"
	if p.version.AtLeast(1, 32) {
		grace = "50s"
	} else if p.version.Major > 0 {
		grace = "40s"
	}
	step := p.controllerStep(o)
	if p.setting == "" {
		step.Description += " Its node-monitor-grace-period cannot be changed."
		return step
	}
	step.Description = fmt.Sprintf("If the silences are short and cannot be cured, raise node-monitor-grace-period (by default %s) %s. Real outages are then noticed later. The controller manager logs each decision.", grace, p.setting)
	return step
}

// endOfLife follows upstream's schedule since 1.19: a release every four months, with support to the end of October 2021 for that one.
func endOfLife(v kube.Version) time.Time {
	return time.Date(2021, time.November+time.Month(4*(v.Minor-19)), 15, 0, 0, 0, 0, time.UTC)
}

func (p platform) endOfLifeLines(now time.Time) []string {
	var lines []string
	if p.version.Major == 1 && now.After(endOfLife(p.version)) {
		lines = append(lines, fmt.Sprintf("Kubernetes 1.%d is past its upstream end of life, and gets no more fixes there.", p.version.Minor))
	}
	if p.name == "RKE1" && now.After(time.Date(2025, time.August, 1, 0, 0, 0, 0, time.UTC)) {
		lines = append(lines, "RKE1 is past its end of life; RKE2 succeeds it.")
	}
	return lines
}

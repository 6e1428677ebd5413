package diagnose_test

import (
	"fmt"
	"strings"
	"testing"

	"k8sdiag/diagnose"
	"k8sdiag/internal/question"
)

func tainted(key, effect string) string {
	return fmt.Sprintf("spec: {taints: [{key: %s, value: secret-team, effect: %s}]}", key, effect)
}

func requesting(resources string) string {
	return "containers: [{name: main, resources: {requests: {" + resources + "}}}]"
}

func waiting(reason, message string) string {
	return fmt.Sprintf("spec: {nodeName: n1}, status: {containerStatuses: [{name: main, state: {waiting: {reason: %s, message: %q}}}]}", reason, message)
}

// e2e/ puts the filters to the real scheduler. These are what it cannot judge: the words, the advice, and what a kubelet reports.
func TestPending(t *testing.T) {
	dedicated, port := tainted("dedicated", "NoSchedule"), "containers: [{name: main, ports: [{containerPort: 80, hostPort: 80}]}]"
	hostile := tainted(`"a'; reboot"`, "NoSchedule")
	holders := []string{neighbour("vault", "bank", "n1", port), neighbour("edge", "shop", "n2", port)}
	scenes := []scene{
		{name: "a toleration in another case", pod: "spec: {tolerations: [{key: Dedicated, operator: Exists}]}", n1: dedicated, n2: dedicated, want: diagnose.CodeTaint, says: []string{"letter case", "Fix (checked to work)"}},
		{name: "hidden values", pod: "spec: {nodeSelector: {team: secret-tea}}", n1: "metadata: {labels: {team: secret-team}}," + dedicated, n2: dedicated,
			options: diagnose.Options{HideValues: true}, want: diagnose.CodeTaint, says: []string{"!secret-tea"}},
		{name: "millibytes", pod: "spec: {" + requesting("memory: 512m") + "}", want: diagnose.CodeFits, says: []string{"512Mi"}},
		{name: "who holds a port", pod: "spec: {" + port + "}", more: holders, want: diagnose.CodeHostPort, says: []string{"bank/vault"}},
		{name: "a holder that the reader may not see", pod: "spec: {" + port + "}", more: holders, options: diagnose.Options{Visible: func(ns string) bool { return ns == "shop" }},
			want: diagnose.CodeHostPort, says: []string{"!vault", "!bank"}},
		{name: "room kept for a nominated pod", pod: "spec: {" + requesting("cpu: 2") + "}", n2: "status: {allocatable: {cpu: 1}}", want: diagnose.CodeResources, says: []string{"nominated"},
			more: []string{"apiVersion: v1, kind: Pod, metadata: {name: vip, namespace: shop}, status: {phase: Pending, nominatedNodeName: n1}, spec: {priority: 9, " + requesting("cpu: 3") + "}"}},
		{name: "an autoscaler is at work", pod: "spec: {" + requesting("cpu: 6") + "}", want: diagnose.CodeResources, says: []string{"Under way"},
			more: []string{strings.Replace(event("TriggeredScaleUp", "pod triggered scale-up: [{big 0->1 (max: 5)}]"), "T-20m", "T-2m", 1)}},
		{name: "the scheduler disagrees", n1: dedicated, n2: dedicated, want: diagnose.CodeTaint, says: []string{"disagrees"},
			pod: `status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: "0/2 nodes are available: 2 Insufficient cpu."}]}`},
		{name: "Helm will revert it", pod: "metadata: {annotations: {meta.helm.sh/release-name: store}}", n1: dedicated, n2: dedicated, want: diagnose.CodeTaint, says: []string{"Helm", "store"}},
		{name: "a command stays one command", n1: hostile, n2: hostile, want: diagnose.CodeTaint, says: []string{`"key":"a'\''; reboot"`}},
		{name: "an image", pod: waiting("ImagePullBackOff", `Back-off pulling image "web"`), want: diagnose.CodeImagePull, says: []string{"not found"},
			more: []string{event("Failed", `Failed to pull image "web": rpc error: code = NotFound desc = docker.io/library/web:latest: not found`)}},
		{name: "a ConfigMap for env", pod: waiting("CreateContainerConfigError", `configmap "settings" not found`), want: diagnose.CodeContainerConfig, says: []string{"settings"}},
		{name: "a mount", pod: waiting("ContainerCreating", ""), want: diagnose.CodeMount, says: []string{"tls"},
			more: []string{event("FailedMount", `MountVolume.SetUp failed for volume "certs" : secret "tls" not found`)}},
		{name: "a sandbox", pod: waiting("ContainerCreating", ""), want: diagnose.CodeSandbox, says: []string{"IP"},
			more: []string{event("FailedCreatePodSandBox", "Failed to create pod sandbox: plugin type=\"aws-cni\" failed (add): failed to assign an IP address to container")}},
		{name: "an init container", want: diagnose.CodeInitContainer, says: []string{"migrate"},
			pod: "spec: {nodeName: n1, initContainers: [{name: migrate}]}, status: {initContainerStatuses: [{name: migrate, state: {running: {startedAt: T-29m}}}]}"},
	}
	for _, key := range []string{"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", "node.kubernetes.io/disk-pressure", "node-role.kubernetes.io/control-plane"} {
		taint := tainted(key, "NoSchedule")
		scenes = append(scenes, scene{name: "never tolerate " + key, n1: taint, n2: taint, want: diagnose.CodeTaint, says: []string{"!/tolerations"}})
	}
	play(t, question.Pending, scenes)
}

func TestPlacement(t *testing.T) {
	on := func(spec string) string {
		return `spec: {nodeName: n1, ` + spec + `}, status: {phase: Running, conditions: [{type: PodScheduled, status: "True", lastTransitionTime: T-30m}]}`
	}
	scheduled := []string{event("Scheduled", "Successfully assigned shop/web to n1")}
	play(t, "placement", []scene{
		{name: "nothing odd", pod: on(""), more: scheduled, want: diagnose.CodeAsIntended},
		{name: "a blanket toleration", pod: on("tolerations: [{operator: Exists}]"), n1: tainted("dedicated", "NoSchedule"), want: diagnose.CodeBroadToleration},
		{name: "a soft taint", pod: on(""), n1: tainted("dedicated", "PreferNoSchedule"), want: diagnose.CodeSoftTaint},
		{name: "a taint added later", pod: on(""), n1: tainted("dedicated", "NoSchedule"), more: scheduled, want: diagnose.CodeTaintAddedLater},
		{name: "nodeName", n1: tainted("dedicated", "NoSchedule"), want: diagnose.CodeNodeNameSet, pod: `spec: {nodeName: n1}, status: {phase: Running},
			metadata: {managedFields: [{manager: kubectl-create, operation: Update, fieldsType: FieldsV1, fieldsV1: {"f:spec": {"f:nodeName": {}}}}]}`},
	})
}

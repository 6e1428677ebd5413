package diagnose_test

import (
	"fmt"
	"testing"

	"k8sdiag/diagnose"
	"k8sdiag/internal/question"
)

func condition(kind, status, reason string) string {
	return fmt.Sprintf(`status: {conditions: [{type: %s, status: %q, reason: %s, message: "as the kubelet words it", lastTransitionTime: T-2m}]}`, kind, status, reason)
}

func TestNode(t *testing.T) {
	const rke = "metadata: {annotations: {rke.cattle.io/internal-ip: 10.0.0.1}},"
	flaps := []string{`apiVersion: v1, kind: Event, metadata: {namespace: default, name: e}, reason: NodeNotReady, count: 4, firstTimestamp: T-20m, lastTimestamp: T-1m,
		source: {component: node-controller}, involvedObject: {kind: Node, name: n1}`}
	play(t, question.Node, []scene{
		{name: "steady", want: diagnose.CodeSteady, says: []string{"!end of life"}},
		{name: "a silent kubelet", n1: unreachable, pod: running, want: diagnose.CodeOutage, says: []string{"stopped posting", "shop/web", "do not come back", "journalctl"}},
		{name: "a kubelet that reports NotReady", n1: condition("Ready", "False", "KubeletNotReady"), want: diagnose.CodeOutage, says: []string{"alive", "as the kubelet words it"}},
		{name: "RKE1 on an old version", version: "1.17", n1: rke + unreachable, more: flaps, want: diagnose.CodeFlapping, says: []string{"docker logs", "extra_args", "cluster.yml", "end of life", "!journalctl"}},
		{name: "pressure", n1: condition("DiskPressure", "True", "KubeletHasDiskPressure"), want: diagnose.CodePressure},
		{name: "another condition", n1: condition("NetworkUnavailable", "True", "NoRouteCreated"), want: diagnose.CodeNodeCondition},
		{name: "a cordon", n1: cordoned, want: diagnose.CodeCordoned},
	})
}

package audit

import (
	"fmt"
	"testing"

	"k8sdiag/internal/cluster/writes"
)

func TestWhatAnEntryOfGKEWrote(t *testing.T) {
	for _, c := range []struct{ method, name, payload, labels, want string }{
		{method: "io.k8s.apps.v1.deployments.scale.patch", name: "apps/v1/namespaces/shop/deployments/web/scale", want: "Deployment shop/web|scale|ann|"},
		{method: "io.k8s.core.v1.namespaces.delete", name: "core/v1/namespaces/shop", want: "Namespace shop||ann|"},
		{method: "io.k8s.core.v1.namespaces.patch", name: "core/v1/namespaces/shop/namespaces/shop", want: "Namespace shop||ann|"},
		{method: "io.k8s.core.v1.namespaces.finalize.update", name: "core/v1/namespaces/shop/finalize", want: "Namespace shop|finalize|ann|"},
		{method: "io.longhorn.v1beta2.nodes.update", name: "longhorn.io/v1beta2/namespaces/disks/nodes/a", want: "Node.longhorn.io disks/a||ann|"},
		{method: "io.k8s.core.v1.pods.create", name: "core/v1/namespaces/shop/pods", payload: `"response":{"metadata":{"name":"web-x"}},`, want: "Pod shop/web-x||ann|"},
		{method: "io.k8s.core.v1.nodes.patch", name: "core/v1/nodes/a", payload: `"authenticationInfo":{"principalEmail":"ann","authoritySelector":"bob"},`, want: "Node a||bob|ann"},
		{method: "io.k8s.core.v1.nodes.patch", name: "core/v1/nodes/a", payload: `"status":{"code":7},`},
		{method: "io.k8s.core.v1.nodes.patch", name: "core/v1/nodes/a", labels: `"command.gke.io/dryRun":"All"`},
		{method: "io.k8s.core.v1.nodes.get", name: "core/v1/nodes/a"},
		{method: "io.k8s.post", name: "readyz"},
	} {
		var got string
		p := parser{emit: func(e *writes.AuditEvent) {
			if e.Stored() {
				got = fmt.Sprintf("%s|%s|%s|%s", e.Object, e.Subresource, e.Writer.Name, e.Writer.Via)
			}
		}}
		err := p.record(fmt.Sprintf(`{"protoPayload":{%s"authenticationInfo":{"principalEmail":"ann"},"methodName":%q,"resourceName":%q},"labels":{%s},"timestamp":"2026-03-01T12:00:00Z"}`,
			c.payload, c.method, c.name, c.labels), origin{}, 0)
		if err != nil || p.events != 1 || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

package kube

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"k8sdiag/internal/cluster/model"
)

func TestDeployedRolesGrantExactlyWhatIsRead(t *testing.T) {
	type grant struct{ Namespace, Group, Resource string }
	want := map[grant][]string{{Resource: "pods/log"}: {"get"}}
	for _, k := range model.APIKinds {
		g := grant{Group: k.Group, Resource: k.Resource}
		if k.Kind == KindLease {
			g.Namespace = "kube-node-lease"
		}
		want[g] = []string{"get", "list", "watch"}
	}

	manifests, err := os.ReadFile("../deploy/manifests/rbac.yaml")
	if err != nil {
		t.Fatal(err)
	}
	got := map[grant][]string{}
	for document := range strings.SplitSeq(string(manifests), "\n---") {
		var role rbacv1.Role // other kinds have no rules
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			t.Fatal(err)
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				g := grant{role.Namespace, strings.Join(rule.APIGroups, ","), resource}
				got[g] = append(got[g], rule.Verbs...)
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("change deploy/helm/k8sdiag/templates/rbac.yaml (-read +granted):\n%s", diff)
	}
}

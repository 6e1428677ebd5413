package logged

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"k8sdiag/internal/logcause"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const kindServiceAccount kube.Kind = "ServiceAccount"

func (r *reading) authentication() *report.Explanation {
	return r.finds("fails to authenticate%s%s", phrase(" to ", r.peerName()), phrase(" as ", r.cause.User)).
		Advise("Compare the credentials that it is given with those that the server expects. One of them may have been rotated, or end in a newline.")
}

func (r *reading) databasePermission() *report.Explanation {
	return r.finds("is denied a permission by its database%s", phrase(", on ", r.cause.Name)).
		Advise(fmt.Sprintf("Grant its database user%s the right%s, or connect as a user who has it.", phrase(" ", r.cause.User), phrase(" on ", r.cause.Name)), r.readLog())
}

func (r *reading) noDatabase() *report.Explanation {
	return r.finds("gets no connection to its database%s", phrase(" at ", r.peerName())).
		Advise("Check the database's address and credentials in its settings, and that the database is up. An earlier line of the log may say which.", r.readLog())
}

var tlsAdvice = map[logcause.Reason]string{
	logcause.UnknownAuthority: "Give the container the certificate of the authority that signed the peer's. An image may lack even the public ones (ca-certificates).",
	logcause.Expired:          "Renew the certificate. If its dates are right, check the node's clock.",
	logcause.WrongName:        "Connect by a name that the certificate lists, or issue it for this one.",
	logcause.NotTLS:           "Use the peer's TLS port, or turn TLS on there.",
	logcause.BadKeyPair:       "Give it a certificate and the key that belongs to it, in PEM.",
	logcause.Rejected:         "Check the client certificate, and the versions of TLS that the peer accepts.",
}

func (r *reading) tls() *report.Explanation {
	return r.finds("fails at TLS%s%s", phrase(" with ", r.peerName()), phrase(": ", string(r.cause.Reason))).
		Advise(cmp.Or(tlsAdvice[r.cause.Reason], "Read in the log why the certificate was not accepted."), r.readLog())
}

func (r *reading) forbidden() *report.Explanation {
	q, account := r.cause.Request, cmp.Or(r.Pod.Spec.ServiceAccountName, "default")
	if q.Verb == "" || q.Resource == "" {
		return nil
	}
	base, sub, _ := strings.Cut(q.Resource, "/")
	resource, scope := base+phrase(".", q.Group)+phrase("/", sub), "across the cluster"
	if !r.o.Sees(q.Namespace) {
		scope = "in another namespace"
	} else if q.Namespace != "" {
		scope = "in " + q.Namespace
	}
	if r.cause.User != "system:serviceaccount:"+r.Pod.Namespace+":"+account {
		e := r.finds("may not %s %s %s", q.Verb, resource, scope)
		e.Say("It does not call the API server as its pod's ServiceAccount.")
		return e.Advise("Grant the right to the user that the log names, or correct the kubeconfig that the program uses.", r.readLog())
	}
	e := r.finds("is refused by the API server: ServiceAccount %s may not %s %s %s", account, q.Verb, resource, scope)
	e.Culprit = r.o.Blame(kube.Ref{Kind: kindServiceAccount, Namespace: r.Pod.Namespace, Name: account})
	if account == "default" {
		e.Advise("Set serviceAccountName: the pod runs as default, whose rights every such pod in the namespace shares.")
	}
	if !r.o.Sees(q.Namespace) || !modest(q) {
		return e.Advise("Grant the right only if the program is meant to have it. No command is given, since it reaches far.")
	}
	role, name := "role", strings.Join([]string{r.Pod.Namespace, account, q.Verb, strings.ReplaceAll(resource, "/", "-")}, "-")
	if q.Namespace == "" {
		role = "clusterrole"
	}
	create := []string{"create", role, name, "--verb=" + q.Verb, "--resource=" + resource}
	if q.Object != "" && q.Verb != "create" {
		create = append(create, "--resource-name="+q.Object)
	}
	return e.Offer(report.Advice("If the program is meant to have that right, grant it. It may ask for more next.",
		r.o.Kubectl(q.Namespace, create...),
		r.o.Kubectl(q.Namespace, "create", role+"binding", name, "--"+role+"="+name, "--serviceaccount="+r.Pod.Namespace+":"+account)).
		GivingUp("Every pod with that ServiceAccount gets more rights than its author gave it.").Disturbing(report.RestartsNothing))
}

// modest reports a right that leads to no others. A program can print any line, and must not get a way to Secrets by that.
func modest(q logcause.Request) bool {
	if slices.Contains([]string{"get", "list", "watch"}, q.Verb) {
		_, sub, _ := strings.Cut(q.Resource, "/")
		return q.Resource != "secrets" && q.Group != rbacv1.GroupName && slices.Contains([]string{"", "status", "scale"}, sub)
	}
	return slices.Contains([]string{"create", "update", "patch"}, q.Verb) && q.Namespace != "" && !strings.HasPrefix(q.Namespace, "kube-") &&
		slices.Contains([]string{"leases", "events"}, q.Resource)
}

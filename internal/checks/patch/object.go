package patch

import (
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Object is something that a fix changes. Its fixes are corrections that restart nothing, until the caller says otherwise.
// They warn of whatever would revert them, and have no command if an operator owns the object.
type Object struct {
	Ref  kube.Ref
	meta kube.Meta
	o    report.Options
	// before lets YAML name the items of lists.
	before json.RawMessage
	server kube.Version
}

// On finds the object to change. One that was not read is taken to be managed by nobody.
func On(s *kube.Snapshot, ref kube.Ref, o report.Options) Object {
	x := Object{Ref: ref, o: o, server: s.Version}
	switch ref.Kind {
	case kube.KindService:
		read(&x, s.Service(ref.Namespace, ref.Name))
	case kube.KindIngress:
		read(&x, s.Ingress(ref.Namespace, ref.Name))
	case kube.KindAutoscaler:
		read(&x, s.Autoscaler(ref.Namespace, ref.Name))
	case kube.KindQuota:
		read(&x, s.Quota(ref.Namespace, ref.Name))
	case kube.KindClaim:
		read(&x, s.Claim(ref.Namespace, ref.Name))
	case kube.KindVolume:
		read(&x, s.Volume(ref.Name))
	case kube.KindPodDisruptionBudget:
		for _, budget := range s.Budgets(ref.Namespace) {
			if budget.Name == ref.Name {
				read(&x, budget)
			}
		}
	case kube.KindValidatingWebhooks, kube.KindMutatingWebhooks:
		for _, c := range s.WebhookConfigurations() {
			if c.Ref() == ref {
				x.meta = c.Meta
			}
		}
	case kube.KindNamespace:
		if namespace := s.Namespace(ref.Name); namespace != nil {
			x.meta = *namespace
		}
	default:
		if w := s.Workload(ref); w != nil {
			x.meta = w.Meta
		}
	}
	return x
}

func onWorkload(w *kube.Workload, o report.Options) Object {
	return Object{Ref: w.Ref(), meta: w.Meta, o: o}
}

func read[T any, P interface {
	*T
	metav1.Object
}](x *Object, object P) {
	if object == nil {
		return
	}
	x.before, x.meta = JSON(object), kube.Meta{Labels: object.GetLabels(), Annotations: object.GetAnnotations()}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		x.meta.Owner = &kube.Owner{APIVersion: owner.APIVersion, Kind: kube.Kind(owner.Kind), Name: owner.Name}
	}
}

func (x Object) name() string { return string(x.Ref.Kind) + " " + x.Ref.Name }

// Change completes a fix whose commands change the object.
func (x Object) Change(fix report.Fix) report.Fix {
	if fix.Kind == "" {
		fix.Kind = report.FixCorrect
	}
	if fix.Disturbs == "" {
		fix.Disturbs = report.RestartsNothing
	}
	fix.RevertedBy = x.RevertedBy()
	if operator := x.Operator(); operator != "" {
		fix.Description += " Make the change in " + operator + "."
		fix.Commands, fix.YAML, fix.Checked = []string{}, "", false
	}
	return fix
}

func (x Object) fix(description, yaml, command string) report.Fix {
	return x.Change(report.Fix{Description: description, Commands: []string{command}, YAML: yaml})
}

// Patch is the fix that applies a JSON patch.
func (x Object) Patch(description string, ops []Op) report.Fix {
	return x.fix(description, YAML(x.Ref, "", x.before, ops), Command(x.o, x.Ref, ops))
}

// Recreate is Patch for what is immutable.
func (x Object) Recreate(description string, ops []Op) report.Fix {
	return x.fix(description, YAML(x.Ref, "", x.before, ops), recreate(x.o, x.server, x.Ref, ops)).Disturbing("Deletes " + x.name() + ", and creates it again.")
}

// Merge is the fix that applies a merge patch, which is a strategic one unless the flags say otherwise.
func (x Object) Merge(description, body string, flags ...string) report.Fix {
	args := append([]string{"patch", report.KubectlTarget(x.Ref)}, flags...)
	return x.fix(description, MergeYAML(x.Ref, "", body), x.o.Kubectl(x.Ref.Namespace, append(args, "-p", body)...))
}

// Label is the fix that sets a label.
func (x Object) Label(description, key, value string) report.Fix {
	return x.fix(description, YAML(x.Ref, "", x.before, Add("/metadata/labels/"+Escape(key), value)),
		x.o.Kubectl(x.Ref.Namespace, "label", strings.ToLower(string(x.Ref.Kind)), x.Ref.Name, "--overwrite", key+"="+value))
}

// Scale is the fix that gives a workload so many replicas.
func Scale(s *kube.Snapshot, ref kube.Ref, replicas int, description string, o report.Options) report.Fix {
	fix := On(s, ref, o).fix(description, MergeYAML(ref, "", fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas)),
		o.Kubectl(ref.Namespace, "scale", report.KubectlTarget(ref), fmt.Sprint("--replicas=", replicas)))
	switch now, known := inspect.DeclaredReplicas(s.Workload(ref)); {
	case known && now > replicas:
		fix.Disturbs = "Stops " + words.Count(now-replicas, "pod") + "."
	case known && now < replicas:
		fix.Disturbs = "Starts " + words.Count(replicas-now, "pod") + ", and restarts nothing."
	}
	return fix.As(report.FixRestore)
}

package logged

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/logcause"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
)

func (r *reading) variables() []string {
	return strings.Fields(r.Pod.Spec.Dropped[r.Status.Name].EnvNames)
}

func (r *reading) missingVariable() *report.Explanation {
	name := r.cause.Name
	e := r.finds("lacks %s", named("variable", name))
	var sources []string
	for _, from := range r.spec.EnvFrom {
		switch {
		case !strings.HasPrefix(name, from.Prefix):
		case from.ConfigMapRef != nil:
			sources = append(sources, "ConfigMap "+from.ConfigMapRef.Name)
		case from.SecretRef != nil:
			sources = append(sources, "Secret "+from.SecretRef.Name)
		}
	}
	near, mistyped := typo.Among(name, r.variables(), typo.Of)
	switch {
	case name == "":
		return e.Advise("Read the variable's name in the log, and set it.", r.readLog())
	case slices.Contains(r.variables(), name):
		e.Say("Its env declares that name, so the value is empty, or an optional key is absent.")
		return e.Advise(fmt.Sprintf("Give %s a value in the env of %s.", name, r.Title))
	case mistyped:
		e.Brief += ", and its env has " + near
		return e.Advise(fmt.Sprintf("Rename %s to %s in the env of %s.", near, name, r.Title))
	case len(sources) > 0:
		e.Say("Its env does not have it. It may be meant to come through envFrom from %s, whose keys are not read.", words.List(sources, 3))
		return e.Advise(fmt.Sprintf("Add the key for %s to %s, or set it in the env of %s.", name, sources[0], r.Title))
	}
	e.Say("Its env does not have it.")
	return e.Advise(fmt.Sprintf("Set %s in the env of %s.", name, r.Title))
}

func (r *reading) badConfig() *report.Explanation {
	e := r.finds("rejects its configuration%s", phrase(" in ", r.cause.Path))
	if m := r.mountOf(r.cause.Path); m != nil && m.given {
		e.Brief += ", from " + m.title
		e.Culprit = r.o.Blame(m.ref)
		return e.Advise("Correct it in "+m.title+". The log says what is wrong.", r.readLog())
	}
	return e.Advise("Correct the setting that the log names.", r.readLog())
}

func (r *reading) badArgument() *report.Explanation {
	flag := named("flag", r.cause.Name)
	return r.finds("does not know %s", flag).Advise(fmt.Sprintf("Correct or remove %s in its command or args, or use an image that knows it.", flag), r.readLog())
}

func (r *reading) heap() *report.Explanation {
	e := r.finds("runs out of %s", cmp.Or(string(r.cause.Reason), "memory in its runtime"))
	if limit, ok := r.spec.Resources.Limits[corev1.ResourceMemory]; ok {
		e.Say("The runtime gave up by itself: the kernel did not end it at its memory limit of %s.", &limit)
	} else {
		e.Say("The runtime gave up by itself, and the container has no memory limit.")
	}
	advice := "Raise the runtime's own limit, or else the container's."
	switch r.cause.Reason {
	case logcause.JavaHeap:
		advice = "Raise -Xmx or -XX:MaxRAMPercentage, to at most three quarters of the memory limit. Without them, the JVM as a rule takes a quarter."
	case logcause.JavaMetaspace:
		advice = "Raise -XX:MaxMetaspaceSize, and leave room for it in the memory limit."
	case logcause.NodeHeap:
		advice = "Raise --max-old-space-size in NODE_OPTIONS, to at most three quarters of the memory limit."
	case logcause.DotNetHeap:
		advice = "Raise the memory limit, of which .NET takes three quarters for its heap unless DOTNET_GCHeapHardLimit is set."
	}
	return e.Advise(advice + " If the use only ever grows, look for a leak.")
}

func (r *reading) migration() *report.Explanation {
	return r.finds("fails at its migration%s", phrase(" ", r.cause.Name)).
		Advise("Read which statement failed, and mend the migration or the schema. See whether part of it was applied before you roll back.", r.readLog())
}

func (r *reading) panicked() *report.Explanation {
	return r.finds("panics%s", phrase(" on ", string(r.cause.Reason))).Advise("Read the panic and its stack trace, which say where the program failed.", r.readLog())
}

func (r *reading) exception() *report.Explanation {
	e := r.finds("ends with an uncaught %s", cmp.Or(r.cause.Name, "exception"))
	e.Say("Its message is not recognised.")
	return e.Advise("Read the exception and its stack trace, which say where the program failed.", r.readLog())
}

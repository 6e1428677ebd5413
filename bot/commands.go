package bot

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"k8sdiag/internal/question"
	"k8sdiag/kube"
)

// command serves a slash command or a mention.
func (x *exchange) command(ctx context.Context, c command) (answer, error) {
	if c.Verb == verbHelp {
		return help(c.ids), nil
	}
	subject, err := x.threadIncident(ctx)
	// With the store away, a question that names its object can still be answered.
	if err != nil && c.Question.Target == "" {
		return answer{}, err
	}
	switch c.Verb {
	case verbSilence:
		return x.silenceCommand(ctx, c, subject)
	case verbUnsilence:
		if len(c.ids) == 0 && subject != nil && subject.SilencedBy != nil {
			c.ids = []string{subject.SilencedBy.ID}
		}
		return x.each(ctx, c, "Name the silence; silences lists them.", x.unsilence)
	case verbUnwhitelist:
		if len(c.ids) == 0 && subject != nil && subject.WhitelistedBy != nil {
			c.ids = []string{subject.WhitelistedBy.ID}
		}
		return x.each(ctx, c, "Name the entry; whitelist lists them.", x.unwhitelist)
	case verbAck, verbUnack, verbDiagnose:
		if len(c.ids) == 0 && subject != nil {
			c.ids = []string{subject.ID}
		}
		do := map[string]func(context.Context, string) (answer, error){verbAck: x.acknowledge, verbUnack: x.unacknowledge, verbDiagnose: x.diagnoseAgain}
		return x.each(ctx, c, "Name the incident, or mention me in its thread; incidents lists them.", do[c.Verb])
	case verbWhitelist:
		a, err := x.query(ctx, c.query)
		if err == nil && subject != nil && subject.Proposal != nil && subject.WhitelistedBy == nil {
			a.parts = append(a.parts, partOf(0, row(plain("Proposed here: "+subject.Proposal.String(), 1000), button(actionWhitelist, "Whitelist…", subject.ID))))
		}
		return a, err
	}
	if subject != nil && isTopic(c.Verb) {
		c.Question = completeQuestion(*subject, c.Question)
	}
	return x.query(ctx, c.query)
}

// threadIncident is the incident in whose thread we were mentioned, or nil.
func (x *exchange) threadIncident(ctx context.Context) (*Alert, error) {
	if x.Thread == "" {
		return nil, nil
	}
	a, err := x.backend.IncidentAt(ctx, MessageRef{Channel: x.Channel, TS: x.Thread})
	if errors.Is(err, ErrGone) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &a, nil
}

// completeQuestion fills in what a question in the alert's thread leaves unsaid.
func completeQuestion(a Alert, q Question) Question {
	q.Cluster = cmp.Or(q.Cluster, a.Question.Cluster, a.Cluster)
	if q.Target != "" || q.Namespace != "" {
		return q
	}
	switch subject := a.Report.Subject; {
	case q.Topic == question.Scan:
		q.Namespace = a.Labels["namespace"]
	case q.Topic == a.Question.Topic:
		q.Target, q.Object, q.Namespace = a.Question.Target, a.Question.Object, a.Question.Namespace
	case q.Topic == question.Node && subject.Kind == "Node":
		q.Target = cmp.Or(a.Labels["node"], subject.Name)
	case q.Topic == question.Node:
		q.Target = a.Labels["node"]
	case subject.Kind == "Node" && q.Topic != question.Why && q.Topic != question.Reconcile:
		// A node is no pod: pending then lists them all, and the others ask for a name.
	case subject.Name != "":
		q.Target, q.Namespace = strings.ToLower(subject.Kind)+"/"+subject.Name, subject.Namespace
		q.Object = kube.Ref{Kind: kube.Kind(subject.Kind), Namespace: subject.Namespace, Name: subject.Name}
	}
	return q
}

// each does something to every ID of a command, and tells of each.
func (x *exchange) each(ctx context.Context, c command, missing string, do func(context.Context, string) (answer, error)) (answer, error) {
	switch len(c.ids) {
	case 0:
		return answer{}, usageError(c.Verb, missing)
	case 1:
		return do(ctx, c.ids[0])
	}
	var all answer
	for _, id := range c.ids {
		a, err := do(ctx, id)
		if err != nil {
			a = say(id + ": " + explain(err))
		}
		all.text, all.parts = cmp.Or(all.text, a.text), append(all.parts, a.parts...)
	}
	return all, nil
}

func (x *exchange) silenceCommand(ctx context.Context, c command, subject *Alert) (answer, error) {
	switch {
	case len(c.matchers) > 0:
		return x.silence(ctx, c.matchers, c.length, c.reason)
	case subject != nil:
		return x.silence(ctx, subject.Scope, cmp.Or(c.length, time.Hour), c.reason)
	case c.length == 0 && c.reason == "" && x.trigger != "":
		return x.openSilenceForm(ctx, "")
	}
	return answer{}, usageError(verbSilence, "A silence needs a duration and at least one matcher, such as namespace=shop: without one it would match everything.")
}

func help(about []string) answer {
	shown := verbs
	if len(about) > 0 {
		if name, err := findVerb(about[0]); err == nil && name != verbHelp {
			if v, ok := verbNamed(name); ok {
				shown = []verb{v}
			}
		}
	}
	spans := []span{bold("k8sdiag commands")}
	for _, v := range shown {
		spans = append(spans, normal("\n"), code(v.usage()), normal("  "+v.does))
	}
	notes := "A POD is NAMESPACE/NAME, a name or its start, deploy/NAME, or a row pasted from kubectl get pods. " +
		"Questions take -n NAMESPACE, -A and cluster=NAME. " +
		"Matchers take the keys cluster, namespace, workload, node, zone, rule, severity, kind, name, cause, writer and label.KEY. " +
		"Slash commands do not work in threads: mention me there, and in an incident's thread leave the subject out."
	var names []string
	for _, v := range shown {
		names = append(names, v.name)
	}
	return answer{text: "k8sdiag commands: " + strings.Join(names, ", "), parts: []part{partOf(0, rich(line(spans...)), footnote(notes))}}
}

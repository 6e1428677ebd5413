package bot

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/command"
	"k8sdiag/internal/question"
)

// command serves a slash command or a mention.
func (x *exchange) command(ctx context.Context, c command.Command) (answer, error) {
	if c.Verb == command.Help {
		return help(c.IDs), nil
	}
	subject, err := x.threadIncident(ctx)
	// With the store away, a question that names its object can still be answered.
	if err != nil && c.Question.Target == "" {
		return answer{}, err
	}
	switch c.Verb {
	case command.Silence:
		return x.silenceCommand(ctx, c, subject)
	case command.Unsilence:
		if len(c.IDs) == 0 && subject != nil && subject.SilencedBy != nil && subject.SilencedBy.ID != "" {
			c.IDs = []string{subject.SilencedBy.ID}
		}
		return x.each(ctx, c, "Name the silence; silences lists them.", x.unsilence)
	case command.Unwhitelist:
		if len(c.IDs) == 0 && subject != nil && subject.WhitelistedBy != nil && subject.WhitelistedBy.ID != "" {
			c.IDs = []string{subject.WhitelistedBy.ID}
		}
		return x.each(ctx, c, "Name the entry; whitelist lists them.", x.unwhitelist)
	case command.Ack, command.Unack, command.Diagnose:
		if len(c.IDs) == 0 && subject != nil {
			c.IDs = []string{subject.ID}
		}
		do := map[string]func(context.Context, string) (answer, error){command.Ack: x.acknowledge, command.Unack: x.unacknowledge, command.Diagnose: x.diagnoseAgain}
		return x.each(ctx, c, "Name the incident, or mention me in its thread; incidents lists them.", do[c.Verb])
	case command.Whitelist:
		a, err := x.query(ctx, c.Query)
		if err == nil && subject != nil && subject.Proposal != nil && subject.WhitelistedBy == nil {
			a.parts = append(a.parts, partOf(0, row(plain("Proposed here: "+subject.Proposal.String(), 1000), button(actionWhitelist, "Whitelist…", subject.ID))))
		}
		return a, err
	}
	if c.Prose {
		return x.prose(ctx, c.Question, subject), nil
	}
	if subject != nil && command.IsTopic(c.Verb) {
		c.Question = completeQuestion(*subject, c.Question)
	}
	return x.query(ctx, c.Query)
}

// prose answers a text that is no command. In an incident's thread, one that names nothing is told how to ask about the incident.
func (x *exchange) prose(ctx context.Context, q Question, subject *Alert) answer {
	try := "Try explain NAME, scan or help."
	if subject != nil {
		q, try = completeQuestion(*subject, q), "Try explain, which looks at this incident's app, or help."
	}
	a, err := x.query(ctx, command.QueryOf(q))
	if err != nil {
		a = say(explain(err))
	}
	note := "That is no command, so I looked in it for names. " + try
	if a.share != nil {
		note = "Read as: " + a.share.String() + ". Nothing was changed; help lists the commands."
	}
	a.parts = append(a.parts, partOf(0, footnote(note)))
	return a
}

// threadIncident is the incident in whose thread we were mentioned, or nil.
func (x *exchange) threadIncident(ctx context.Context) (*Alert, error) {
	if x.Thread == "" {
		return nil, nil
	}
	a, err := x.backend.IncidentAt(ctx, MessageRef{Channel: x.Channel, TS: x.Thread})
	if err == nil && x.caller.Namespaces != nil {
		a, err = x.incident(ctx, a.ID)
	}
	if errors.Is(err, ErrGone) || errors.Is(err, errNoIncident) {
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
	case subject.Kind == "Node" && !slices.Contains([]string{question.Explain, question.Evicted, question.Why, question.Reconcile}, q.Topic):
		// A node is no pod: pending then lists them all, and the others ask for a name.
	case subject.Name != "":
		q.Target, q.Namespace = strings.ToLower(subject.Kind)+"/"+subject.Name, subject.Namespace
		q.Object = subject.Ref()
	}
	return q
}

// each does something to every ID of a command, and tells of each.
func (x *exchange) each(ctx context.Context, c command.Command, missing string, do func(context.Context, string) (answer, error)) (answer, error) {
	switch len(c.IDs) {
	case 0:
		return answer{}, command.UsageError(c.Verb, missing)
	case 1:
		return do(ctx, c.IDs[0])
	}
	var all answer
	for _, id := range c.IDs {
		a, err := do(ctx, id)
		if err != nil {
			a = say(id + ": " + explain(err))
		}
		all.text, all.parts = cmp.Or(all.text, a.text), append(all.parts, a.parts...)
	}
	return all, nil
}

func (x *exchange) silenceCommand(ctx context.Context, c command.Command, subject *Alert) (answer, error) {
	switch {
	case len(c.Matchers) > 0:
		return x.silence(ctx, c.Matchers, c.Length, c.Reason)
	case subject != nil:
		return x.silence(ctx, subject.Scope, cmp.Or(c.Length, time.Hour), c.Reason)
	case c.Length == 0 && c.Reason == "" && x.trigger != "":
		return x.openSilenceForm(ctx, "")
	}
	return answer{}, command.UsageError(command.Silence, "A silence needs a duration and at least one matcher, such as namespace=shop: without one it would match everything.")
}

func help(about []string) answer {
	shown := command.Describe(about)
	spans := []span{bold("k8sdiag commands")}
	for _, v := range shown {
		spans = append(spans, normal("\n"), code(v.Usage()), normal("  "+v.Does))
	}
	notes := "A THING is the name of an app, KIND/NAME, or pasted output of kubectl get or describe. " +
		"A POD is NAMESPACE/NAME, a name or its start, deploy/NAME, or a row pasted from kubectl get pods. " +
		"Questions take -n NAMESPACE, -A and cluster=NAME. " +
		"Matchers take the keys cluster, namespace, workload, node, zone, rule, severity, kind, name, cause, detail, culprit, writer, alertname and label.KEY. " +
		"Slash commands do not work in threads: mention me there, and in an incident's thread leave the subject out."
	var names []string
	for _, v := range shown {
		names = append(names, v.Name)
	}
	return answer{text: "k8sdiag commands: " + strings.Join(names, ", "), parts: []part{partOf(0, rich(line(spans...)), footnote(notes))}}
}

package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8sdiag/bot"
	"k8sdiag/diagnose"
	"k8sdiag/internal/access"
	"k8sdiag/internal/question"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/clip"
	"k8sdiag/kube"
)

// found is one cluster's answer.
type found struct {
	cluster string
	reports []diagnose.Report
	err     error
}

// Ask answers in the cluster that the question names or, if it names none, in the one that has the object.
func (b *Backend) Ask(ctx context.Context, by bot.Caller, q bot.Question) ([]diagnose.Report, error) {
	clusters, err := b.clustersFor(q.Cluster)
	if err != nil {
		return nil, err
	}
	cfg := b.Config()
	asked := question.Question{
		Topic: q.Topic, Target: q.Target, Selector: q.Selector, Object: q.Object, Namespace: strings.ToLower(q.Namespace), Rules: cfg.Rules, Whitelist: b.Ledger.Entries(),
		Options: diagnose.Options{HideValues: cfg.HideValues, Visible: access.Visible(by.Namespaces)},
	}
	answers := make([]found, len(clusters))
	// Watching takes time, so clusters are watched side by side.
	var watching sync.WaitGroup
	for i, c := range clusters {
		a := &answers[i]
		a.cluster, asked.Options.Context = c.Name, c.Context
		asked.OnPanic = func(err error) { b.OnPanic(c.Name, err) }
		if asked := asked; q.Topic == question.Reconcile {
			watching.Go(func() { a.reports, a.err = b.reconcile(ctx, c, q, asked) })
			continue
		}
		s := c.Cache.Snapshot()
		if !cfg.ReadLogs {
			s.SkipLogs()
		}
		a.reports, a.err = question.Ask(ctx, s, asked)
		if q.Topic == question.Evicted {
			b.recall(ctx, a, asked)
		}
		if q.Topic == question.Scan && a.err == nil {
			a.reports = append(a.reports, question.ScanCaveat(s)...)
		}
	}
	watching.Wait()
	if asked.Lists() {
		return joined(answers)
	}
	reports, err := chosen(answers, cmp.Or(q.Target, q.Selector))
	if err == nil && q.Topic == question.Why {
		err = b.addIncidents(ctx, &reports[0], by)
	}
	return reports, err
}

func (b *Backend) clustersFor(name string) ([]Cluster, error) {
	if name == "" {
		return b.Clusters, nil
	}
	var names []string
	for _, c := range b.Clusters {
		if strings.EqualFold(c.Name, name) {
			return []Cluster{c}, nil
		}
		names = append(names, cmp.Or(c.Name, "one without a name"))
	}
	return nil, fmt.Errorf("there is no cluster %q; I watch %s", name, strings.Join(names, ", "))
}

// joined lists the answers of all clusters. One that could not answer is named, so that it does not pass for healthy.
func joined(answers []found) (reports []diagnose.Report, err error) {
	if !slices.ContainsFunc(answers, func(a found) bool { return a.err == nil }) {
		return nil, answers[0].err
	}
	for _, a := range answers {
		if a.err == nil {
			reports = append(reports, a.reports...)
			continue
		}
		text := "Cluster " + a.cluster + ": " + a.err.Error()
		reports = append(reports, diagnose.Report{
			Subject: diagnose.Subject{Cluster: a.cluster, Kind: "Cluster", Name: a.cluster}, Summary: text,
			Findings: []diagnose.Finding{{Code: diagnose.CodeUnknown, Message: text, Confidence: diagnose.Unknown, InSummary: true}},
		})
	}
	return reports, nil
}

// chosen picks the one cluster that has the object. A whole name wins over a prefix.
func chosen(answers []found, target string) ([]diagnose.Report, error) {
	if len(answers) == 1 {
		return answers[0].reports, answers[0].err
	}
	hits := slices.DeleteFunc(slices.Clone(answers), func(a found) bool { return a.err != nil })
	if exact := slices.DeleteFunc(slices.Clone(hits), func(a found) bool {
		return !strings.Contains(strings.ToLower(target), a.reports[0].Subject.Name)
	}); len(exact) > 0 {
		hits = exact
	}
	choice := &diagnose.ChoiceError{Problem: fmt.Sprintf("%q is in %d clusters", clip.Line(target, 100), len(hits))}
	for _, hit := range hits {
		named := target
		if strings.Contains(target, " ") && hit.reports[0].Answer == "" {
			named = report.Target(hit.reports[0].Subject.Ref())
		}
		choice.Choices = append(choice.Choices, diagnose.Choice{Cluster: hit.cluster, Target: named})
	}
	var problems, unsearched []string
	for _, a := range answers {
		other, searched := errors.AsType[*diagnose.ChoiceError](a.err)
		switch {
		case searched && len(hits) == 0:
			problems, choice.Choices = append(problems, a.cluster+": "+other.Problem), append(choice.Choices, other.Choices...)
		case a.err != nil && !searched:
			unsearched = append(unsearched, a.cluster+": "+a.err.Error())
		}
	}
	switch len(hits) {
	case 0:
		choice.Problem = strings.Join(slices.Concat(problems, unsearched), "; ")
	case 1:
		r := &hits[0].reports[0]
		r.Summary = "[" + hits[0].cluster + "] " + r.Summary
		for _, gap := range unsearched {
			report.Admit(r, report.Gap{Source: report.SourceCluster, Reason: report.Unread}, "whether it is also in cluster "+gap)
		}
		return hits[0].reports, nil
	}
	return nil, choice
}

// recall answers from the store about a pod that left before this process saw it, or whose evidence has expired.
func (b *Backend) recall(ctx context.Context, a *found, q question.Question) {
	path := strings.Split(strings.ToLower(strings.TrimSpace(q.Target)), "/")
	name := path[len(path)-1]
	if a.err == nil && a.reports[0].Subject.Name == name {
		if cause := a.reports[0].Cause(); cause.Confidence == diagnose.Confirmed && cause.Code != diagnose.CodeNotEvicted {
			return
		}
	}
	records, _ := b.Departures.Find(ctx, name) // without the store, the live answer stands
	var recalled []diagnose.Report
	for _, r := range records {
		subject, report := r.Report.Subject, &r.Report
		named := slices.Contains(path[:len(path)-1], subject.Namespace)
		unnamed := (len(path) == 1 || path[0] == "pod") && cmp.Or(q.Namespace, subject.Namespace) == subject.Namespace
		if visible := q.Options.Visible; visible != nil {
			if report = r.Confined; !visible(subject.Namespace) {
				continue
			}
		}
		if report != nil && subject.Cluster == a.cluster && (named || unnamed) && (a.err != nil || report.Cause().Code != diagnose.CodeUnknown) {
			report.Sections = append(report.Sections, diagnose.Section{Title: "As recorded when the pod left, on " + r.At.UTC().Format("2006-01-02 at 15:04:05 UTC")})
			recalled = append(recalled, *report)
		}
	}
	if len(recalled) == 1 {
		a.reports, a.err = recalled, nil
	}
}

func (b *Backend) reconcile(ctx context.Context, c Cluster, q bot.Question, asked question.Question) ([]diagnose.Report, error) {
	if c.Rest == nil {
		return nil, errors.New("reconcile watches a cluster, and this is a recording")
	}
	watch := kube.ObserveOptions{Target: q.Target, Namespace: strings.ToLower(q.Namespace), Also: q.Also, For: q.For, Cluster: c.Name, Namespaces: b.Config().Namespaces}
	if visible := asked.Options.Visible; visible != nil {
		s := c.Cache.Snapshot()
		allowed := slices.Clone(s.PodNamespaces())
		for _, namespace := range s.Namespaces() {
			allowed = append(allowed, namespace.Name)
		}
		allowed = slices.DeleteFunc(allowed, func(name string) bool { return !visible(name) || !s.ReadsNamespace(name) })
		if slices.Sort(allowed); len(allowed) == 0 {
			return nil, errors.New("no namespace is visible here")
		}
		watch.Namespaces = slices.Compact(allowed)
	}
	seen, err := kube.Observe(ctx, c.Rest, watch)
	if err != nil {
		return nil, err
	}
	return []diagnose.Report{question.AboutObservation(ctx, seen, asked)}, nil
}

package scheduling

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// CodeQueued is for work that a queue, a gang or another scheduler holds back, whether or not a node has room.
const CodeQueued report.Code = "queued"

// KindQueue is the culprit of all that waits in one full or broken queue.
const KindQueue kube.Kind = "Queue"

const (
	detailQueueFull      report.Detail = "queue-full"
	detailQueueUnusable  report.Detail = "queue-unusable"
	detailOverQuota      report.Detail = "larger-than-quota"
	detailGangIncomplete report.Detail = "gang-incomplete"
	detailGangTooLarge   report.Detail = "gang-does-not-fit"
)

// queueWordings knows the reasons of Volcano, Kueue, YuniKorn, coscheduling and Kubernetes' own gangs, the most telling first.
var queueWordings = []struct {
	detail  report.Detail
	pattern *regexp.Regexp
}{
	{detailQueueUnusable, regexp.MustCompile(`(?i)queue\b[^,;]* (doesn't exist|does not exist|not found|is inactive|is stopped|is not open|is closed)|failed to place application|doesn't match ClusterQueue selector`)},
	{detailOverQuota, regexp.MustCompile(`> maximum capacity|unavailable in ClusterQueue`)},
	{detailQueueFull, regexp.MustCompile(`(?i)overused|quota insufficient|insufficient (unused )?quota|borrowing limit|does not fit in queue|exceeds the available user quota`)},
	{detailGangIncomplete, regexp.MustCompile(`enough sibling pods|waiting for minCount pods|Not enough valid (tasks|pods)`)},
	{detailGangTooLarge, regexp.MustCompile(`in gang unschedulable|pod group is not ready|gets rejected due to|[pP]od ?[gG]roup \S+ failed recently|resource gap|pod group is unschedulable|gang member`)},
}

// queueReason returns the most telling of some messages and what it means. Of two alike, the later counts.
func queueReason(messages []string) (report.Detail, string) {
	for _, known := range queueWordings {
		for _, message := range slices.Backward(messages) {
			if known.pattern.MatchString(message) {
				return known.detail, message
			}
		}
	}
	return "", ""
}

// hold is what a queue or another scheduler says of waiting work.
type hold struct {
	// who holds what, a group or the pod itself, in queue. Only who is always known.
	who, what, queue string
	// owner is the bare name of who, which starts the name of a culprit.
	owner  string
	detail report.Detail
	said   string
	// look is the command that shows more.
	look string
}

// explain words the hold as a clause.
func (h hold) explain(o report.Options) report.Explanation {
	queue := "its queue"
	if h.queue != "" && !o.HideValues {
		queue = "queue " + h.queue
	}
	because, advice, kind := "", "Read why "+h.who+" holds it back, in its events and its log.", report.FixKind("")
	switch h.detail {
	case detailQueueUnusable:
		because, advice, kind = queue+" is missing or closed", "Create or reopen "+queue+", or name one that admits this work.", report.FixRestore
	case detailOverQuota:
		because, advice, kind = "it asks for more than the whole quota of "+queue, "Raise the quota of "+queue+", or ask for less: waiting will not help.", report.FixRestore
	case detailQueueFull:
		because, kind = queue+" has no room for it", report.FixRestore
		advice = "Make room in " + queue + ": let earlier work finish, delete groups that finished work has left behind, or raise the quota or capacity behind it."
	case detailGangIncomplete:
		because, kind = "too few pods of the gang exist", report.FixRestore
		advice = "Get the gang's other pods created, or bring its minimum size in line with the number of replicas. None starts until that many exist."
	case detailGangTooLarge:
		because, kind = "the gang's pods must all start together, and not all can", report.FixRestore
		advice = "Make room for the whole gang at once, and check that all its pods exist and can be placed."
	}
	brief := h.who + " holds back " + cmp.Or(h.what, "the pod")
	if because != "" {
		brief += ", as " + because
	}
	if h.said != "" && !o.HideValues {
		brief += " (“" + report.Excerpt(h.said, maxQuote/2) + "”)"
	}
	e := report.Explain(CodeQueued, report.Confirmed, brief, "%s", brief)
	e.Detail, e.Fixes = h.detail, []report.Fix{report.Advice(advice, h.look).As(kind)}
	if h.detail == detailQueueFull || h.detail == detailQueueUnusable {
		e.Culprit, e.Fault = report.Culprit{Kind: KindQueue, Name: h.owner}, h.who+" holds them back, as "+strings.Replace(because, " for it", "", 1)
		if h.queue != "" && !o.HideValues {
			e.Culprit.Name += "/" + h.queue
		}
	}
	return e
}

// podGroup names the gang of a pod, which is zero for most.
func podGroup(p *kube.Pod) kube.Ref {
	name := cmp.Or(p.Annotations["scheduling.k8s.io/group-name"], p.Annotations["scheduling.volcano.sh/group-name"],
		p.Labels["scheduling.x-k8s.io/pod-group"], p.Labels["pod-group.scheduling.sigs.k8s.io"], p.Labels["pod-group.scheduling.sigs.k8s.io/name"])
	if group := p.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		name = *group.PodGroupName
	}
	if name == "" {
		return kube.Ref{}
	}
	return kube.Ref{Kind: "PodGroup", Namespace: p.Namespace, Name: name}
}

// groupEvents lists what the pod's own scheduler has said of it and of its gang, oldest first within each.
func (c *cluster) groupEvents() []*kube.Event {
	var events []*kube.Event
	if !forDefaultScheduler(c.subject) {
		events = slices.DeleteFunc(inspect.EventsOfPod(c.s, c.subject), func(e *kube.Event) bool { return e.Component != c.subject.Spec.SchedulerName })
	}
	if group := podGroup(c.subject); group.Name != "" {
		events = append(events, slices.DeleteFunc(slices.Clone(c.s.Events(group)), func(e *kube.Event) bool { return e.Last.Before(c.subject.Created) || e.Reason == "Scheduled" })...)
	}
	return events
}

// current drops the reasons that a scheduler has stopped repeating while it went on with others.
func current(events []*kube.Event) (messages []string) {
	newest := inspect.NewestEvent(events, func(*kube.Event) bool { return true })
	for _, e := range events {
		if strings.Contains(e.Message, "has become schedulable") {
			messages = nil
		} else if newest.Last.Sub(e.Last) < scaleUpTimeout {
			messages = append(messages, e.Message)
		}
	}
	return messages
}

var queueQuoted = regexp.MustCompile(`in queue '([^']+)'`)

// schedulerHold reads a gang's or another scheduler's reason. It is not ok for a pod that has neither.
func (t *trial) schedulerHold() (h hold, ok bool) {
	p, group, verdict := t.subject, podGroup(t.subject), t.verdict()
	if group.Name == "" && forDefaultScheduler(p) {
		return h, false
	}
	messages := append([]string{verdict.text, verdict.preemption}, current(t.groupEvents())...)
	h = hold{who: "the scheduler", owner: p.Spec.SchedulerName, queue: p.Annotations["scheduling.volcano.sh/queue-name"], look: t.o.Kubectl(p.Namespace, "describe", "pod", p.Name)}
	if !forDefaultScheduler(p) {
		h.who = "scheduler " + p.Spec.SchedulerName
	}
	if group.Name != "" {
		h.what, h.look = "its PodGroup "+group.Name, t.o.Kubectl(p.Namespace, "describe", "podgroup", group.Name)
	}
	if h.detail, h.said = queueReason(messages); h.detail == "" && (verdict.foreign || verdict.text == "") {
		h.said = cmp.Or(verdict.text, messages[len(messages)-1])
	}
	if m := queueQuoted.FindStringSubmatch(h.said); m != nil {
		h.queue = m[1]
	}
	// Kubernetes tries no pod of a gang, and says nothing, until enough of them exist.
	return h, h.said != "" || p.Spec.SchedulingGroup != nil && verdict.text == ""
}

// heedQueue leads with a queue or a gang that holds the pod back, and reports whether it does.
func (t *trial) heedQueue(r *report.Report, survey *nodeSurvey) bool {
	if t.kueueGated() {
		return t.heedKueue(r)
	}
	h, ok := t.schedulerHold()
	if !ok || len(t.podWide) > 0 || t.awaitedClaim() != nil {
		return false
	}
	// Where no node fits the pod, that explains a gang that does not fit, and any reason that we do not know.
	blocked := len(survey.fitting) == 0 && len(survey.groups) > 0 || r.Cause().Code == report.CodeNoNodes
	if blocked && (h.detail == "" || h.detail == detailGangTooLarge || t.hasSlip(r, survey)) {
		if h.said != "" && h.said != t.verdict().text && !t.o.HideValues {
			report.AddLines(r, "Its group", []string{report.Excerpt(h.said, maxQuote)})
		}
		return false
	}
	e := h.explain(t.o)
	if h.said == "" {
		e.Confidence, e.Message = report.Inferred, e.Message+", probably until enough of its pods exist: it has "+words.Count(t.gangSize(), "pod")
	}
	if !blocked {
		r.Findings, r.Fixes = nil, nil
	}
	prepend(r, e.Finding, e.Fixes[0], r.Fixes)
	r.Facts.Culprit, r.Facts.Fault = e.Culprit, e.Fault
	if len(survey.fitting) > 0 {
		report.AddLines(r, "Nodes", []string{"By itself the pod fits " + words.Count(len(survey.fitting), "node") + " (" + words.List(survey.fitting, 3) + ")."})
	}
	return true
}

func (t *trial) gangSize() (size int) {
	group := podGroup(t.subject)
	for p := range t.s.PodsIn(group.Namespace) {
		size += inspect.OneIf(!inspect.Leaving(p) && podGroup(p) == group)
	}
	return size
}

package scheduling

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// schedulerMessage is the scheduler's message about a pod, taken apart.
type schedulerMessage struct {
	// text lacks the part on preemption, which has counts of its own.
	text string
	// nodes is the N of "0/N nodes are available", or -1.
	nodes  int
	counts []reasonCount
	// preemption is what follows "preemption: ".
	preemption string
}

// reasonCount is one reason of a message. nodes is 0 where it has no count.
type reasonCount struct {
	nodes  int
	reason reason
	text   string
}

var (
	messageHead = regexp.MustCompile(`^0/(\d{1,9}) nodes are available: ?`)
	// A comma alone does not end a reason: one wording for taints has a comma inside.
	messageCount = regexp.MustCompile(`(?:^|, )(\d{1,9}) `)
)

// parseMessage reads a FailedScheduling message of any version. Words that it does not know are kept.
func parseMessage(message string) schedulerMessage {
	v := schedulerMessage{nodes: -1}
	v.text, v.preemption, _ = strings.Cut(strings.TrimSpace(message), " preemption: ")
	for _, suffix := range []string{" no new claims to deallocate", " still not schedulable", " deallocation of ResourceClaim completed"} {
		v.text, _, _ = strings.Cut(v.text, suffix)
	}
	if before, found := strings.CutSuffix(v.text, ". not found"); found {
		v.text = before
	}
	v.text = strings.TrimRight(v.text, "., ")
	body := v.text
	if head := messageHead.FindStringSubmatch(body); head != nil {
		v.nodes, _ = strconv.Atoi(head[1])
		body = body[len(head[0]):]
	}
	add := func(nodes int, text string) {
		if text == "" {
			return
		}
		reason := reasonOf(text)
		// Before 1.34.2 each taint has a count of its own.
		if i := slices.IndexFunc(v.counts, func(c reasonCount) bool { return c.reason == reason && reason == reasonTaint }); i >= 0 {
			v.counts[i].nodes += nodes
			return
		}
		v.counts = append(v.counts, reasonCount{nodes, reason, text})
	}
	nodes, from := 0, 0
	if v.nodes >= 0 {
		for _, at := range messageCount.FindAllStringSubmatchIndex(body, -1) {
			add(nodes, body[from:at[0]])
			nodes, _ = strconv.Atoi(body[at[2]:at[3]])
			from = at[1]
		}
	}
	add(nodes, body[from:])
	return v
}

func (v schedulerMessage) mentions(reason reason) bool {
	return slices.ContainsFunc(v.counts, func(c reasonCount) bool { return accountsFor(reason, c) })
}

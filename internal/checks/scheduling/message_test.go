package scheduling

import (
	"fmt"
	"testing"
)

var schedulerMessages = map[string]string{
	"0/4 nodes are available: 1 node(s) had taints that the pod didn't tolerate, 3 Insufficient cpu.":                                                             "4: 1 taint, 3 resources",
	"0/3 nodes are available: 1 node(s) had taint {a: }, that the pod didn't tolerate, 2 node(s) had taint {b: c}, that the pod didn't tolerate.":                 "3: 3 taint",
	"0/2 nodes are available: 2 node(s) had untolerated taint(s). no new claims to deallocate, preemption: 0/2 nodes are available: 2 Preemption is not helpful.": "2: 2 taint",
	`0/5 nodes are available: persistentvolumeclaim "data" not found. preemption: 0/5 nodes are available: 5 Preemption is not helpful for scheduling.`:           "5: 0 volume",
	"0/1 nodes are available: 1 Too many pods, 1 a plugin of our own says no.":                                                                                    "1: 1 pod-limit, 1 unknown",
	"no nodes available to schedule pods": "-1: 0 no-nodes",
}

func TestSchedulerMessagesOfAllVersions(t *testing.T) {
	for message, want := range schedulerMessages {
		v := parseMessage(message)
		got, separator := fmt.Sprint(v.nodes), ": "
		for _, c := range v.counts {
			got, separator = fmt.Sprint(got, separator, c.nodes, " ", c.reason.code), ", "
		}
		if got != want {
			t.Errorf("%s\nreads as %s, want %s", message, got, want)
		}
	}
}

func FuzzSchedulerMessage(f *testing.F) {
	for message := range schedulerMessages {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		for _, c := range parseMessage(message).counts {
			if c.nodes < 0 || c.text == "" || c.reason.code == "" {
				t.Errorf("%+v", c)
			}
		}
	})
}

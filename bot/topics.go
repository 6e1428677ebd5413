package bot

import "slices"

const (
	topicNode      = "node"
	topicReconcile = "reconcile"
	topicScan      = "scan"
	topicWhy       = "why"
)

// topics are the commands that become a Question.
var topics = []string{"pending", "placement", "evicted", "probes", "workload", topicNode, topicReconcile, topicScan, topicWhy}

func isTopic(verb string) bool { return slices.Contains(topics, verb) }

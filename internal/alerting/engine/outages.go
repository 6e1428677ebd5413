package engine

import (
	"context"
	"slices"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/rules"
)

// explainOutages diagnoses the dead nodes of each incident together, and returns the
// explanations by the key of each incident's first such part. Which nodes share an
// incident is found by a dry run, so that the book is not locked during a diagnosis.
func (p *pass) explainOutages(ctx context.Context) map[string]incident.Explanation {
	if len(p.outageMessages) == 0 {
		return nil
	}
	explanations := map[string]incident.Explanation{}
	for _, in := range p.Book.DryRunNodes(p.Cluster, p.timing(), p.s.Now, p.fired, p) {
		down := slices.DeleteFunc(in.Own(), func(part *incident.Part) bool { return part.Signal != rules.NodeNotReady || !part.Active() })
		var names []string
		for _, part := range down {
			for _, node := range part.About {
				names = append(names, node.Name)
			}
		}
		if outage, ok := detect.Outage(p.s, names); ok {
			explanations[down[0].Key] = p.explain(ctx, down[0], outage, p.outageMessages[down[0].Key])
		}
	}
	return explanations
}

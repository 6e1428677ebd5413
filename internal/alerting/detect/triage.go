package detect

import (
	"cmp"
	"slices"
)

// grantTurns spends the pass's budget on the problems that have no diagnosis yet. Where it does not reach,
// those go first that the rules call worst without a cause, and of those the newest: a storm must not delay what follows it.
// A tenth more goes to the oldest, so that none waits for ever.
func (d *Detector) grantTurns(problems []*Problem) (granted map[string]bool) {
	type request struct {
		*Problem
		urgency int
	}
	var requests []request
	granted, demand := map[string]bool{}, 0
	for _, p := range problems {
		if _, asked := granted[p.alike]; !asked && d.memo.entries[p.alike] == nil {
			granted[p.alike], requests, demand = true, append(requests, request{Problem: p}), demand+d.memo.cost(p)
		}
	}
	if demand <= d.memo.budget {
		return granted
	}
	for i := range requests {
		if d.Urgency != nil {
			requests[i].urgency = d.Urgency(requests[i].Signal)
		}
	}
	slices.SortStableFunc(requests, func(a, b request) int { return cmp.Or(b.urgency-a.urgency, b.Since.Compare(a.Since)) })
	left := d.memo.budget
	for _, r := range requests {
		granted[r.alike], left = left > 0, left-d.memo.cost(r.Problem)
	}
	slices.SortStableFunc(requests, func(a, b request) int { return a.Since.Compare(b.Since) })
	left = d.memo.budget / 10
	for _, r := range requests {
		if left > 0 && !granted[r.alike] {
			granted[r.alike], left = true, left-d.memo.cost(r.Problem)
		}
	}
	return granted
}

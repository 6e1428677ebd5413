package packing

import (
	"cmp"
	"math"
	"slices"
)

// strategy is one way in which things could go.
type strategy struct {
	// order lists the rollouts, each of which goes as far as it can. If it is nil, they take turns at random.
	order []*Rollout
	// score ranks the nodes for a pod, the highest first.
	score func(k *Kind, node int) float64
}

// tightness is the largest share that a pod takes of what a node has free.
func (b *board) tightness(k *Kind, node int) (share float64) {
	for i, amount := range k.Requests {
		if amount > 0 {
			share = max(share, float64(amount)/float64(max(b.Free[node][i], 1)))
		}
	}
	return share
}

func (b *board) roominess(k *Kind, node int) float64 { return -b.tightness(k, node) }

// strategies starts with the scheduler's habit of taking the emptiest node. The most careless and the most careful follow.
func (s *search) strategies() []strategy {
	// wanted is high for the nodes on which pods with little choice depend.
	wanted, size, choice := make([]float64, len(s.Free)), make([]float64, len(s.Rollouts)), make([]int, len(s.Rollouts))
	all := make([]float64, 0, 8)
	for _, free := range s.Free {
		all = append(all, make([]float64, len(free)-len(all))...)
		for i, amount := range free {
			all[i] += float64(max(amount, 0))
		}
	}
	for i, r := range s.Rollouts {
		if r.New == nil || len(r.New.Nodes) == 0 {
			continue
		}
		choice[i] = len(r.New.Nodes)
		for _, node := range r.New.Nodes {
			wanted[node] += float64(r.Replicas-r.Kept) / float64(choice[i])
		}
		for j, amount := range r.New.Requests {
			size[i] += float64(amount) / max(all[j], 1)
		}
	}
	largest := slices.SortedStableFunc(slices.Values(s.Rollouts), func(a, b *Rollout) int { return cmp.Compare(size[b.index], size[a.index]) })
	choosiest := slices.SortedStableFunc(slices.Values(largest), func(a, b *Rollout) int { return choice[a.index] - choice[b.index] })
	reversed := func(order []*Rollout) []*Rollout {
		order = slices.Clone(order)
		slices.Reverse(order)
		return order
	}
	careful := func(k *Kind, node int) float64 { return s.tightness(k, node) - 1e6*wanted[node] }
	return []strategy{
		{reversed(largest), s.roominess},
		{reversed(choosiest), func(k *Kind, node int) float64 { return -careful(k, node) }},
		{choosiest, careful},
		{largest, s.tightness},
	}
}

func (s *search) atRandom() strategy {
	var order []*Rollout
	if s.random.IntN(2) == 0 {
		order = slices.Clone(s.Rollouts)
		s.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	anyNode := func(*Kind, int) float64 { return s.random.Float64() }
	return strategy{order, []func(*Kind, int) float64{anyNode, anyNode, s.roominess, s.tightness}[s.random.IntN(4)]}
}

// play follows a strategy to its ending, and takes its moves back.
func (s *search) play(plan strategy) {
	start, nodes := len(s.moves), make([]int, 0, len(s.Free))
	for before := -1; before != len(s.moves) && !s.settled(); {
		before = len(s.moves)
		for _, r := range plan.order {
			for s.step(r, plan, nodes) && s.ctx.Err() == nil {
				continue
			}
		}
		if plan.order != nil {
			continue
		}
		for active := slices.Clone(s.Rollouts); len(active) > 0 && s.ctx.Err() == nil; {
			if i := s.random.IntN(len(active)); !s.step(active[i], plan, nodes) {
				active[i], active = active[len(active)-1], active[:len(active)-1]
			}
		}
	}
	if !s.settled() {
		s.outcome.Orders++
		s.note()
	}
	s.undoTo(start)
}

// step makes one move of a rollout, if it has any. nodes is scratch space.
func (s *search) step(r *Rollout, plan strategy, nodes []int) bool {
	first := s.random.IntN(3)
	for i := range 3 {
		switch (first + i) % 3 {
		case 0:
			if r.mayCreate() && s.place(move{rollout: r, action: placeNew}, r.New, plan, nodes) {
				return true
			}
		case 1:
			if r.Waiting > 0 && s.place(move{rollout: r, action: placeInterim}, r.Interim, plan, nodes) {
				return true
			}
		default:
			if removals := r.removals(nil); len(removals) > 0 {
				s.work += len(removals)
				s.do(removals[s.random.IntN(len(removals))])
				return true
			}
		}
	}
	return false
}

func (s *search) place(m move, k *Kind, plan strategy, nodes []int) bool {
	best := math.Inf(-1)
	nodes = s.options(k, nodes)
	for _, node := range nodes {
		if score := plan.score(k, node); score > best {
			best, m.at = score, node
		}
	}
	if len(nodes) > 0 {
		s.do(m)
	}
	return len(nodes) > 0
}

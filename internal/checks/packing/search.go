package packing

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// orderWork and proofWork are how many nodes may be tried for a pod, in random orders and in going through all.
	orderWork, proofWork = 2_000_000, 3_000_000
	mostOrders           = 400
	// mostProofBits bounds the states, as a power of two, among which a proof is tried. Most of them cannot be reached.
	mostProofBits = 48
)

type search struct {
	board
	ctx     context.Context
	random  *rand.Rand
	outcome Outcome
	seen    map[uint64]bool
}

// Solve tries the orders that are likeliest to succeed and to fail, then random ones, and then, if there are few enough, all.
// It gives the same outcome each time.
func Solve(ctx context.Context, p Problem) Outcome {
	s := &search{board: board{Problem: p}, ctx: ctx, random: rand.New(rand.NewPCG(1, 1)), seen: map[uint64]bool{}}
	s.setUp()
	defer s.clearAway()
	hopeless := slices.ContainsFunc(p.Rollouts, func(r *Rollout) bool { return !r.Optional && !r.complete() && len(r.New.Nodes) == 0 })
	for _, strategy := range s.strategies() {
		s.play(strategy)
	}
	for limit := s.work + orderWork; !s.settled() && !hopeless && s.work < limit && s.outcome.Orders < mostOrders; {
		s.play(s.atRandom())
	}
	s.outcome.Certain = s.settled() || hopeless || s.stateBits() <= mostProofBits && s.explore(s.work+proofWork)
	return s.outcome
}

// setUp puts the old pods on the board, and at once removes those that can only be in the way and that nothing holds.
func (s *search) setUp() {
	for i, r := range s.Rollouts {
		r.index = i
		for _, p := range r.Old {
			s.count(p.Kind, p.Node, 1)
		}
	}
	for _, r := range s.Rollouts {
		for i := len(r.Old) - 1; i >= 0 && len(r.After)+r.Remain == 0 && r.Unavailable >= r.Replicas; i-- {
			if !slices.ContainsFunc(r.Old[i].Kind.Feeds, func(t *Tally) bool { return t.Enables }) {
				s.do(move{rollout: r, action: removeOld, at: i})
			}
		}
	}
}

func (s *search) clearAway() {
	s.undoTo(0)
	for _, r := range s.Rollouts {
		for _, p := range r.Old {
			s.count(p.Kind, p.Node, -1)
		}
	}
}

func (s *search) settled() bool {
	return s.outcome.Succeeds && s.outcome.Failure != nil || s.ctx.Err() != nil
}

// note records the board as an ending. The mildest failure is that of pods which may preempt the most, and then of the fewest.
func (s *search) note() {
	missing, priority := s.shortfall()
	if best := s.outcome.Failure; missing == 0 {
		s.outcome.Succeeds = true
	} else if best == nil || priority > best.lowestPriority || priority == best.lowestPriority && missing < best.missing {
		s.outcome.Failure = s.ending()
	}
}

func (s *search) stateBits() (bits float64) {
	for _, r := range s.Rollouts {
		if bits += float64(len(r.Old)); r.New != nil {
			bits += float64(max(r.Replicas-r.Kept, 0)+r.Waiting) * math.Log2(float64(len(r.New.Nodes)+1))
		}
	}
	return bits
}

// explore visits every state that can follow, and reports false if that is more work than the limit.
func (s *search) explore(limit int) bool {
	if s.seen[s.hash] || s.settled() {
		return true
	}
	s.seen[s.hash] = true
	var moves []move
	if missing, _ := s.shortfall(); missing > 0 {
		moves = s.allMoves()
	}
	if len(moves) == 0 {
		s.note()
	}
	before := len(s.moves)
	for _, m := range moves {
		s.do(m)
		s.work += 2
		finished := s.work < limit && s.explore(limit)
		if s.undoTo(before); !finished {
			return false
		}
	}
	return true
}

func (s *search) allMoves() (moves []move) {
	nodes := make([]int, 0, 16)
	for _, r := range s.Rollouts {
		moves = r.removals(moves)
		if r.mayCreate() {
			for _, node := range s.options(r.New, nodes) {
				moves = append(moves, move{rollout: r, action: placeNew, at: node})
			}
		}
		if r.Waiting > 0 {
			for _, node := range s.options(r.Interim, nodes) {
				moves = append(moves, move{rollout: r, action: placeInterim, at: node})
			}
		}
	}
	return moves
}

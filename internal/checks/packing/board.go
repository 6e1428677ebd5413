package packing

import (
	"math"
	"slices"
)

// board is a problem with some moves made.
type board struct {
	Problem
	moves []move
	// hash is a sum over the moves, and so is equal for all orders that lead to one state.
	hash uint64
	// work counts the nodes that were tried for a pod, which makes budgets the same on any machine.
	work int
}

type action int

const (
	placeNew action = iota
	placeInterim
	dropInterim
	removeOld
)

type move struct {
	rollout *Rollout
	action  action
	// at is a node or, for removeOld, an index into the rollout's old pods.
	at int
	// removed is filled in when the move is made.
	removed OldPod
}

func (r *Rollout) complete() bool { return r.Kept+len(r.placed) >= r.Replicas }

func (r *Rollout) started() bool {
	return !slices.ContainsFunc(r.After, func(before *Rollout) bool { return !before.complete() || len(before.Old) > before.Remain })
}

func (r *Rollout) pods() int { return r.Kept + len(r.placed) + len(r.Old) + r.Waiting }

func (r *Rollout) mayCreate() bool {
	return !r.complete() && r.started() && r.pods() < r.Replicas+r.Surge
}

// removals appends the old pods that may go now. As in the Deployment controller, those that are not ready go first.
func (r *Rollout) removals(out []move) []move {
	if !r.started() || r.pods() <= r.Replicas-r.Unavailable+r.Remain {
		return out
	}
	if r.Waiting > 0 {
		out = append(out, move{rollout: r, action: dropInterim})
	}
	onlyUnready := r.Waiting > 0 || slices.ContainsFunc(r.Old, func(p OldPod) bool { return p.Unready })
	for i, p := range r.Old {
		if p.Unready || !onlyUnready {
			out = append(out, move{rollout: r, action: removeOld, at: i})
		}
	}
	return out
}

func (k *Kind) overdrawn() (quotas []*int64) {
	for _, d := range k.Draws {
		if d.Amount > *d.Left {
			quotas = append(quotas, d.Left)
		}
	}
	return quotas
}

func (t *Tally) at(node int) int32 {
	if domain := t.Domain[node]; domain != Nowhere {
		return t.Count[domain]
	}
	return 0
}

func (t *Tally) anywhere() bool {
	return slices.ContainsFunc(t.Count, func(n int32) bool { return n > 0 })
}

// options appends the nodes that a pod fits now.
func (b *board) options(k *Kind, out []int) []int {
	b.work += len(k.Nodes) + 1
	if k.overdrawn() != nil {
		return out
	}
	most := make([]int32, len(k.Spreads))
	for i, s := range k.Spreads {
		if most[i] = s.Lead; !s.FromZero {
			most[i] += slices.Min(s.Count)
		}
	}
	near := k.Near
	if k.Founds && !slices.ContainsFunc(near, (*Tally).anywhere) {
		near = nil
	}
	for _, node := range k.Nodes {
		if b.hasRoom(k, node) && k.welcomeOn(node, near, most) && (k.Volumes == nil || k.Volumes.Fit(node)) {
			out = append(out, node)
		}
	}
	return out
}

func (b *board) hasRoom(k *Kind, node int) bool {
	free := b.Free[node]
	for i, amount := range k.Requests {
		if amount > 0 && amount > free[i] {
			return false
		}
	}
	return true
}

func (k *Kind) welcomeOn(node int, near []*Tally, most []int32) bool {
	for _, t := range k.Avoids {
		if t.at(node) > 0 {
			return false
		}
	}
	for _, t := range near {
		if t.at(node) == 0 {
			return false
		}
	}
	for i, s := range k.Spreads {
		if s.at(node) > most[i] {
			return false
		}
	}
	return true
}

// count adds a pod to a node, or with -1 takes it away.
func (b *board) count(k *Kind, node, pods int) {
	for _, d := range k.Draws {
		*d.Left -= int64(pods) * d.Amount
	}
	if node == Nowhere {
		return
	}
	for i, amount := range k.Requests {
		b.Free[node][i] -= int64(pods) * amount
	}
	for _, t := range k.Feeds {
		if domain := t.Domain[node]; domain != Nowhere {
			t.Count[domain] += int32(pods)
		}
	}
	if k.Volumes != nil {
		k.Volumes.Use(node, pods)
	}
}

func (b *board) do(m move) {
	switch r := m.rollout; m.action {
	case placeNew:
		r.placed = append(r.placed, m.at)
		b.count(r.New, m.at, 1)
	case placeInterim:
		r.Waiting, r.Old = r.Waiting-1, append(r.Old, OldPod{Kind: r.Interim, Node: m.at, ID: Nowhere})
		b.count(r.Interim, m.at, 1)
	case dropInterim:
		r.Waiting--
	case removeOld:
		m.removed = r.Old[m.at]
		r.Old = slices.Delete(r.Old, m.at, m.at+1)
		b.count(m.removed.Kind, m.removed.Node, -1)
	}
	b.moves, b.hash = append(b.moves, m), b.hash+m.hash()
}

// undoTo takes back all but the first n moves.
func (b *board) undoTo(n int) {
	for _, m := range slices.Backward(b.moves[n:]) {
		switch r := m.rollout; m.action {
		case placeNew:
			r.placed = r.placed[:len(r.placed)-1]
			b.count(r.New, m.at, -1)
		case placeInterim:
			r.Waiting, r.Old = r.Waiting+1, r.Old[:len(r.Old)-1]
			b.count(r.Interim, m.at, -1)
		case dropInterim:
			r.Waiting++
		case removeOld:
			r.Old = slices.Insert(r.Old, m.at, m.removed)
			b.count(m.removed.Kind, m.removed.Node, 1)
		}
		b.hash -= m.hash()
	}
	b.moves = b.moves[:n]
}

func (m move) hash() (h uint64) {
	if m.action == removeOld {
		m.at = m.removed.Node
	}
	for _, part := range [...]int{m.rollout.index, int(m.action), m.at, m.removed.ID} {
		h = (h ^ uint64(part+2)) * 0x9e3779b97f4a7c15
		h ^= h >> 29
	}
	return h
}

// shortfall counts the pods that are still wanted, and gives the lowest priority among them.
func (b *board) shortfall() (missing int, lowestPriority int32) {
	lowestPriority = math.MaxInt32
	for _, r := range b.Rollouts {
		if !r.Optional && !r.complete() {
			missing, lowestPriority = missing+r.Replicas-r.Kept-len(r.placed), min(lowestPriority, r.Priority)
		}
	}
	return missing, lowestPriority
}

func (b *board) ending() *Ending {
	e := &Ending{}
	e.missing, e.lowestPriority = b.shortfall()
	for i, r := range b.Rollouts {
		e.Placed, e.Old = append(e.Placed, slices.Clone(r.placed)), append(e.Old, slices.Clone(r.Old))
		if !r.Optional && !r.complete() && r.started() {
			e.Stuck = append(e.Stuck, Stuck{i, r.New.overdrawn()})
		}
	}
	return e
}

package packing

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// endings is the plainest search: every pod that is left, on every node that has room for it.
func endings(free []int64, pods []*Kind) (succeeds, fails bool) {
	for i, k := range pods {
		for _, node := range k.Nodes {
			if k.Requests[0] <= free[node] {
				left := slices.Clone(free)
				left[node] -= k.Requests[0]
				s, f := endings(left, slices.Delete(slices.Clone(pods), i, i+1))
				succeeds, fails = succeeds || s, fails || f
			}
		}
	}
	return succeeds || len(pods) == 0, fails || !succeeds && len(pods) > 0
}

func TestSolveAgreesWithThePlainestSearch(t *testing.T) {
	seen := map[[2]bool]int{}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var p Problem
		var free []int64
		var pods []*Kind
		for range 3 {
			free = append(free, 2+random.Int64N(6))
			p.Free = append(p.Free, slices.Clone(free[len(free)-1:]))
		}
		for len(pods) < 4 {
			r := &Rollout{Replicas: 1 + random.IntN(2), New: &Kind{Nodes: random.Perm(3)[:1+random.IntN(3)], Requests: []int64{1 + random.Int64N(3)}}}
			p.Rollouts, pods = append(p.Rollouts, r), append(pods, slices.Repeat([]*Kind{r.New}, r.Replicas)...)
		}
		succeeds, fails := endings(free, pods)
		seen[[2]bool{succeeds, fails}]++
		if got := Solve(t.Context(), p); got.Succeeds != succeeds || got.Failure != nil != fails || !got.Certain {
			t.Errorf("seed %d: got %+v, want success %t and failure %t", seed, got, succeeds, fails)
		}
		if !reflect.DeepEqual(slices.Concat(p.Free...), free) {
			t.Errorf("seed %d: the search left %v of %v", seed, p.Free, free)
		}
	}
	if len(seen) != 3 {
		t.Errorf("the cases do not cover yes, no and both: %v", seen)
	}
}

func TestALargeProblemIsSampled(t *testing.T) {
	problem := func(room int64) (p Problem) {
		var nodes []int
		for node := range 200 {
			p.Free, nodes = append(p.Free, []int64{room}), append(nodes, node)
		}
		for _, size := range []int64{1, 4} {
			p.Rollouts = append(p.Rollouts, &Rollout{Replicas: 100, New: &Kind{Nodes: nodes, Requests: []int64{size}}})
		}
		p.Rollouts[0].Replicas = 150
		return p
	}
	for room, want := range map[int64][2]bool{8: {true, false}, 4: {true, true}, 3: {false, true}} {
		got := Solve(t.Context(), problem(room))
		if [2]bool{got.Succeeds, got.Failure != nil} != want || got.Certain != (room == 4) {
			t.Errorf("with room for %d: success %t, failure %t, certain %t", room, got.Succeeds, got.Failure != nil, got.Certain)
		}
	}
}

// The old ReplicaSet is scaled up first, and its large pods may take the room that the surge needs.
func TestInterimPodsCanStallARollout(t *testing.T) {
	large, small := &Kind{Nodes: []int{0}, Requests: []int64{4}}, &Kind{Nodes: []int{0}, Requests: []int64{1}}
	r := &Rollout{New: small, Replicas: 2, Surge: 1, Old: []OldPod{{Kind: large}}, Waiting: 1, Interim: large}
	if got := Solve(t.Context(), Problem{Free: [][]int64{{8}}, Rollouts: []*Rollout{r}}); !got.Succeeds || got.Failure == nil || len(got.Failure.Old[0]) != 2 {
		t.Errorf("got %+v", got)
	}
}

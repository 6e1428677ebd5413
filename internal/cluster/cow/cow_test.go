package cow

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type item struct{ key, value int }

func at(key int) Position[item] { return func(i item) int { return i.key - key } }

// replica holds the same items in each container, and in a plain map to check them by.
type replica struct {
	generation Generation
	byKey      Map[int, int]
	list       List[item]
	groups     Groups[int, item]
	want       map[int]int
}

const groupCount = 3

func (r *replica) fork() *replica {
	fork := *r
	fork.want = maps.Clone(r.want)
	r.generation, fork.generation = NewGeneration(), NewGeneration()
	return &fork
}

func (r *replica) put(key, value int) {
	r.want[key] = value
	r.byKey.Set(r.generation, key, value)
	r.list.Put(r.generation, at(key), item{key, value})
	r.groups.Put(r.generation, key%groupCount, at(key), item{key, value})
}

func (r *replica) remove(t *testing.T, key int) {
	_, want := r.want[key]
	delete(r.want, key)
	g := r.generation
	got := []bool{r.byKey.Delete(g, key), r.list.Remove(g, at(key)), r.groups.Remove(g, key%groupCount, at(key))}
	if slices.Contains(got, !want) {
		t.Fatalf("removing %d gave %v, want %v", key, got, want)
	}
}

func (r *replica) check(t *testing.T, probe int) {
	t.Helper()
	var sorted, from []item
	groups := map[int][]item{}
	keys := slices.Sorted(maps.Keys(r.want))
	for _, key := range keys {
		i := item{key, r.want[key]}
		sorted, groups[key%groupCount] = append(sorted, i), append(groups[key%groupCount], i)
		if key >= probe {
			from = append(from, i)
		}
	}
	if !maps.Equal(r.want, maps.Collect(r.byKey.All())) || r.byKey.Len() != len(keys) || !slices.Equal(keys, slices.Sorted(slices.Values(r.byKey.Keys()))) {
		t.Fatalf("the map differs:\n%s", cmp.Diff(r.want, maps.Collect(r.byKey.All())))
	}
	if !slices.Equal(sorted, r.list.Slice()) || !slices.Equal(sorted, slices.Collect(r.list.All())) || r.list.Len() != len(sorted) {
		t.Fatalf("the list is %v, want %v", r.list.Slice(), sorted)
	}
	if got := slices.Collect(r.list.From(at(probe))); !slices.Equal(from, got) {
		t.Fatalf("from %d the list is %v, want %v", probe, got, from)
	}
	if r.byKey.Get(probe) != r.want[probe] || r.list.Get(at(probe)).value != r.want[probe] {
		t.Fatalf("at %d are %d and %v, want %d", probe, r.byKey.Get(probe), r.list.Get(at(probe)), r.want[probe])
	}
	if !maps.EqualFunc(groups, maps.Collect(r.groups.All()), func(want []item, got List[item]) bool { return slices.Equal(want, got.Slice()) }) {
		t.Fatalf("the groups differ from %v", groups)
	}
}

func TestCopiesNeverSeeEachOthersWrites(t *testing.T) {
	const keys, steps = 5 * maxChunk, 12_000
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		replicas := []*replica{{generation: NewGeneration(), want: map[int]int{}}}
		for step := 1; step <= steps; step++ {
			r := replicas[0]
			if random.IntN(4) == 0 {
				r = replicas[random.IntN(len(replicas))]
			}
			// The lists grow in the first half and shrink in the second.
			if key := random.IntN(keys); random.IntN(steps) > step {
				r.put(key, step)
			} else {
				r.remove(t, key)
			}
			if random.IntN(300) == 0 {
				r.check(t, random.IntN(keys))
				replicas = append(replicas, r.fork())
			}
		}
		for key := range keys {
			replicas[0].remove(t, key)
		}
		for _, r := range replicas {
			r.check(t, random.IntN(keys))
		}
	}
}

func TestAnAppendToASliceDoesNotReachTheList(t *testing.T) {
	for _, length := range []int{3, 2*maxChunk + 1} {
		r := replica{generation: NewGeneration(), want: map[int]int{}}
		for key := range length {
			r.put(key, 1)
		}
		first, second := append(r.list.Slice(), item{-1, 1}), append(r.list.Slice(), item{-2, 2})
		if first[length] == second[length] {
			t.Errorf("two appends to a list of %d share their memory", length)
		}
	}
}

// Package packing finds out whether pods get nodes together. The scheduler places them one by one, in an order and on
// nodes that cannot be foreseen, so it searches for one way that places them all and for one that does not.
// It knows only numbers; package scheduling turns a cluster into them.
package packing

// Nowhere stands for the node of a pod that has none, and for the domain of a node that is in none.
const Nowhere = -1

// Problem is the room on the nodes without any pod of the rollouts. A search changes it, and its tallies, and puts them back.
type Problem struct {
	// Free has, for each node, the amount of each resource.
	Free     [][]int64
	Rollouts []*Rollout
}

// Rollout replaces old pods with new ones, at the pace of a Deployment.
// With no old pods it only creates, and with no replicas it only removes.
type Rollout struct {
	New *Kind
	// Replicas is how many new pods are wanted, and Kept how many of them run already.
	Replicas, Kept int
	// Surge is how many pods there may be above Replicas, and Unavailable how many below.
	Surge, Unavailable int
	Old                []OldPod
	// Remain is how many of the old pods stay, as when a workload is scaled down.
	Remain int
	// Waiting is how many more old pods, of the kind Interim, are being created as the rollout starts.
	Waiting int
	Interim *Kind
	// After must have ended before this one starts.
	After []*Rollout
	// Optional marks pods that compete for room, but need not get any.
	Optional bool
	Priority int32

	index  int
	placed []int
}

// OldPod is one that a rollout removes.
type OldPod struct {
	Kind    *Kind
	Node    int
	Unready bool
	// ID tells the caller which pod this is. It is Nowhere for an interim pod.
	ID int
}

// Kind is what pods that are alike need, and what they do to others.
type Kind struct {
	// Nodes are those that nothing but other pods of the rollouts can rule out.
	Nodes    []int
	Requests []int64
	Draws    []Draw
	// Feeds count the pod once it is placed.
	Feeds []*Tally
	// Avoids must have no pod in the node's domain, and Near at least one. A pod that Founds may be the first of Near.
	Avoids, Near []*Tally
	Founds       bool
	Spreads      []Spread
	// Volumes may be nil.
	Volumes Volumes
}

// Draw is what a pod takes from a quota.
type Draw struct {
	Left   *int64
	Amount int64
}

// Tally counts some pods by topology domain.
type Tally struct {
	// Domain has each node's index into Count.
	Domain []int32
	Count  []int32
	// Enables is set if a pod that counts here can make a node fit another.
	Enables bool
}

// Spread is a topology spread constraint.
type Spread struct {
	*Tally
	// Lead is by how much a domain may be ahead of the emptiest before the pod comes.
	Lead int32
	// FromZero is set if there are fewer domains than minDomains.
	FromZero bool
}

// Volumes keeps track of what the pods of a kind bind and attach.
type Volumes interface {
	Fit(node int) bool
	// Use adds a pod to a node, or with -1 takes it away.
	Use(node, pods int)
}

// Outcome says which endings were found.
type Outcome struct {
	Succeeds bool
	// Failure is the mildest ending that leaves pods without a node, or nil.
	Failure *Ending
	// Certain is set if there can be no other kind of ending. Otherwise Orders says how many were tried.
	Certain bool
	Orders  int
}

// Ending is a state in which nothing more can happen. Its slices follow the problem's rollouts.
type Ending struct {
	Placed [][]int
	Old    [][]OldPod
	// Stuck leaves out the rollouts that only wait for another.
	Stuck []Stuck

	missing        int
	lowestPriority int32
}

// Stuck is a rollout that cannot place its next pod.
type Stuck struct {
	Rollout int
	// Overdrawn are the quotas that refuse it.
	Overdrawn []*int64
}

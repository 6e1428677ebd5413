package recording

import (
	"fmt"
	"regexp"
	"sync/atomic"
	"time"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Cluster is the name of the recorded cluster.
const Cluster = "demo"

// Player feeds the demo's recording to a cache, on a clock of its own.
type Player struct {
	Cache *kube.Cache

	recording Recording
	played    int
	now       atomic.Pointer[time.Time]
}

// NewPlayer returns a player that stands at the start of the recording.
func NewPlayer() (*Player, error) {
	r, err := Demo()
	if err != nil {
		return nil, err
	}
	p := &Player{recording: r}
	p.now.Store(&r.Steps[0].At)
	p.Cache = kube.NewReplayCache(Cluster, p.Now)
	p.Cache.SetVersion(r.Version)
	for ; p.played < len(r.Steps) && r.Steps[p.played].At.Equal(p.Now()); p.played++ {
		p.Cache.Seed(r.Steps[p.played].Object)
	}
	return p, nil
}

// Now is the time in the recording.
func (p *Player) Now() time.Time { return *p.now.Load() }

// Advance plays the next stretch of time, and reports whether the recording lasted into it.
func (p *Player) Advance(by time.Duration) bool {
	steps, end := p.recording.Steps, p.Now().Add(by)
	more := p.played < len(steps)
	for ; p.played < len(steps) && !steps[p.played].At.After(end); p.played++ {
		p.now.Store(&steps[p.played].At)
		p.play(steps[p.played])
	}
	p.now.Store(&end)
	return more
}

var logTimestamp = regexp.MustCompile(`(?m)^\S+Z `)

func (p *Player) play(step Step) {
	switch log := step.Log; {
	case log == nil:
		p.Cache.Apply(step.Type, step.Object)
	case !log.Previous && logTimestamp.MatchString(log.Text):
		// A replay's cache has one log for each container: that of the latest run which wrote a line.
		p.Cache.PutLog(log.Namespace, log.Pod, log.Container, logTimestamp.ReplaceAllString(log.Text, ""))
	}
}

func (p *Player) String() string {
	r := p.recording
	return fmt.Sprintf("%s of Kubernetes %s, joined from two recordings of real control planes.\n"+
		"The crash in %s ran on a real kubelet; the other nodes' kubelets were stand-ins",
		words.Duration(r.End().Sub(r.Steps[0].At)), r.Version, demoNamespace)
}

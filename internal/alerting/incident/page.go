package incident

import (
	"slices"
	"time"

	"k8sdiag/internal/notify"
)

// Page is one alert in Alertmanager. Package paging decides its life. Its map and slice are replaced, never changed.
type Page struct {
	// Labels are its identity there, and so never change.
	Labels map[string]string `json:"labels"`
	Start  time.Time         `json:"start"`
	// Taken is when an Alertmanager first accepted it.
	Taken time.Time `json:"taken,omitzero"`
	// Over is when its problem ended. It goes on after that only if it was not taken in time.
	Over time.Time `json:"over,omitzero"`
	End  time.Time `json:"end,omitzero"`
	// Told names the Alertmanagers that know of its end.
	Told []string `json:"told,omitempty"`
	// Link is the URL of the message Linked.
	Link   string            `json:"link,omitempty"`
	Linked notify.MessageRef `json:"linked,omitzero"`
}

const (
	// PageLease is how long a page fires without being sent again.
	PageLease = time.Hour
	// PagePatience is how long after its problem a page waits for an Alertmanager to take it.
	PagePatience = 24 * time.Hour
)

// Live reports whether the page stands for a problem that lasts.
func (p Page) Live() bool { return p.End.IsZero() && p.Over.IsZero() }

// Paging reports whether an Alertmanager may yet need to hear of the resolved incident.
func (in *Incident) Paging(now time.Time) bool {
	return slices.ContainsFunc(in.Pages, func(p Page) bool {
		if p.End.IsZero() {
			return now.Sub(in.Resolved) < PagePatience+PageLease
		}
		return now.Sub(p.End) < PageLease
	})
}

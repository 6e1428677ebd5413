package alertwebhook

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"k8sdiag/internal/state/inbox"
	"k8sdiag/internal/text/words"
)

const (
	maxAlerts = 2000
	// maxPairs bounds an alert's labels, and its annotations.
	maxPairs = 100
	// Longer names and values are cut, in characters. maxAlertBytes bounds what is then left.
	maxName, maxValue = 200, 2000
	maxAlertBytes     = 32 << 10
)

// notification is what we read of version 4 of the webhook.
type notification struct {
	Version string    `json:"version"`
	Status  string    `json:"status"`
	Alerts  alertList `json:"alerts"`
}

type alert struct {
	Status       string            `json:"status"`
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL"`
}

type alertList []alert

// UnmarshalJSON stops at the limit, since a body of tiny alerts would decode to many times its size.
func (l *alertList) UnmarshalJSON(data []byte) error {
	d := json.NewDecoder(bytes.NewReader(data))
	if open, err := d.Token(); err != nil || open != json.Delim('[') {
		return errors.New("alerts is not a list")
	}
	for *l = (alertList{}); d.More(); {
		if len(*l) == maxAlerts {
			return errTooMany
		}
		var a alert
		if err := d.Decode(&a); err != nil {
			return fmt.Errorf("alerts[%d]: %w", len(*l), err)
		}
		*l = append(*l, a)
	}
	return nil
}

var errTooMany = fmt.Errorf("the request has more than %d alerts; make the groups smaller with group_by", maxAlerts)

// parse returns the alerts that can be taken, and the first flaw. One bad alert must not cost the rest of its group.
func parse(body []byte, now time.Time) (alerts []inbox.Alert, flaw *refusal) {
	var n notification
	switch err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &n); {
	case errors.Is(err, errTooMany):
		return nil, tooLarge("%v", err)
	case err != nil:
		return nil, malformed("the body is not the JSON of Alertmanager's webhook: %s", words.Clip(err.Error(), 200))
	case n.Version != "4" && n.Version != "":
		return nil, malformed("the webhook's version is %.20q, and only 4 is known", n.Version)
	case n.Alerts == nil:
		return nil, malformed("the body has no list of alerts, as that of Alertmanager's webhook does")
	}
	for i, a := range n.Alerts {
		if a.Labels["source"] == "k8sdiag" {
			continue // our own, come back
		}
		a.Status = cmp.Or(a.Status, n.Status)
		if taken, no := a.taken(now); no == nil {
			alerts = append(alerts, taken)
		} else if flaw == nil {
			no.advice, flaw = fmt.Sprintf("alerts[%d] %s; any sound alerts were taken", i, no.advice), no
		}
	}
	return alerts, flaw
}

func (a alert) taken(now time.Time) (inbox.Alert, *refusal) {
	// To Prometheus, an empty label is none.
	maps.DeleteFunc(a.Labels, func(_, value string) bool { return value == "" })
	status := strings.ToLower(a.Status)
	switch {
	case status != "firing" && status != "resolved":
		return inbox.Alert{}, malformed("has the status %.20q, and not firing or resolved", a.Status)
	case len(a.Labels) == 0:
		return inbox.Alert{}, malformed("has no labels")
	case len(a.Labels) > maxPairs || len(a.Annotations) > maxPairs:
		return inbox.Alert{}, tooLarge("has more than %d labels or annotations", maxPairs)
	}
	labels, labelBytes := kept(a.Labels)
	annotations, annotationBytes := kept(a.Annotations)
	if labelBytes+annotationBytes > maxAlertBytes {
		return inbox.Alert{}, tooLarge("has more than %d KiB of labels and annotations", maxAlertBytes>>10)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", a.Labels))
	taken := inbox.Alert{ID: hex.EncodeToString(sum[:10]), Labels: labels, Annotations: annotations, Start: orNow(a.StartsAt, now)}
	// Half an address would lead elsewhere.
	if len(a.GeneratorURL) <= 3000 {
		taken.GeneratorURL = words.WithoutLogin(a.GeneratorURL)
	}
	if status == "resolved" {
		taken.End = orNow(a.EndsAt, now)
	}
	return taken, nil
}

func orNow(t, now time.Time) time.Time {
	if t.Unix() <= 0 || t.UTC().Year() > 9999 {
		return now
	}
	return t.UTC()
}

func kept(pairs map[string]string) (short map[string]string, size int) {
	short = make(map[string]string, len(pairs))
	for name, value := range pairs {
		name, value = words.Clip(name, maxName), words.Clip(words.WithoutLogin(value), maxValue)
		short[name], size = value, size+len(name)+len(value)
	}
	return short, size
}

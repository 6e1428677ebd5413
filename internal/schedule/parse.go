package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // zones must not depend on the image

	"github.com/robfig/cron/v3"

	"k8sdiag/internal/text/duration"
)

const (
	maxLength     = 500
	shortestEvery = 5 * time.Second
)

// Parse reads five cron fields, a name such as @daily, or "@every 6h", after an
// optional CRON_TZ=Area/City. Without a zone it is UTC, whatever the machine's is.
func Parse(spec string) (Schedule, error) {
	s, err := parse(spec)
	if err != nil {
		return Schedule{}, fmt.Errorf("schedule %.80q: %w", spec, err)
	}
	return s, nil
}

func parse(spec string) (s Schedule, err error) {
	if len(spec) > maxLength {
		return s, fmt.Errorf("it is longer than %d bytes", maxLength)
	}
	fields := strings.Fields(spec)
	s = Schedule{text: strings.Join(fields, " "), zone: time.UTC}
	if len(fields) > 0 {
		if key, zone, ok := strings.Cut(fields[0], "="); ok {
			if s.zone, err = parseZone(key, zone); err != nil {
				return s, err
			}
			fields = fields[1:]
		}
	}
	times := strings.ToLower(strings.Join(fields, " "))
	switch {
	case len(fields) == 0:
		return s, errors.New(`it gives no times; write five fields, as in "CRON_TZ=UTC 0 9 * * *"`)
	case strings.Contains(times, "="):
		return s, errors.New("the time zone must come first, and once")
	case strings.HasPrefix(times, "@every"):
		if s.every, err = duration.Parse(strings.TrimPrefix(times, "@every")); err == nil && s.every < shortestEvery {
			err = fmt.Errorf("the shortest interval is %s", shortestEvery)
		}
		return s, err
	case times[0] != '@' && len(fields) != 5:
		return s, fmt.Errorf("it has %d fields and needs five: minute, hour, day of month, month, weekday", len(fields))
	}
	// The parser panics only on zone prefixes, and the one that it gets is ours.
	if s.wall, err = cron.ParseStandard("CRON_TZ=UTC " + times); err != nil {
		if strings.Contains(err.Error(), "(7) above maximum (6)") {
			err = errors.New("weekdays run from 0 (Sunday) to 6")
		}
		return s, err
	}
	if s.wall.Next(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return s, errors.New("that time never comes")
	}
	return s, nil
}

func parseZone(key, name string) (*time.Location, error) {
	if !strings.EqualFold(key, "CRON_TZ") && !strings.EqualFold(key, "TZ") {
		return nil, fmt.Errorf("unknown prefix %q; the time zone is given as CRON_TZ=Area/City", key)
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" {
		return nil, fmt.Errorf("unknown time zone %q; use a name such as Asia/Shanghai or UTC", name)
	}
	return zone, nil
}

package writecounts

import (
	"slices"
	"time"
)

// maxSpans bounds a row. Past it, spans are joined, the older ones into the wider.
const maxSpans = 16

// span is some writes of a row: the seconds from the sheet's start to the first and to the last of them, and their count.
// An array keeps the stored form short.
type span [3]int

func (s span) first() int { return s[0] }
func (s span) last() int  { return s[1] }
func (s span) count() int { return s[2] }

func withWrite(spans []span, second int) []span {
	if n := len(spans) - 1; n >= 0 && second <= spans[n].last() {
		spans[n][2]++
		return spans
	}
	if spans = append(spans, span{second, second, 1}); len(spans) <= maxSpans {
		return spans
	}
	// A period that people ask about ends now, so an error counts by how recent it is.
	blur := func(i int) float64 {
		return float64(spans[i+1].last()-spans[i].first()) / float64(second-spans[i+1].last()+60)
	}
	best := 0
	for i := range len(spans) - 1 {
		if blur(i) < blur(best) {
			best = i
		}
	}
	a, b := spans[best], spans[best+1]
	return slices.Replace(spans, best, best+2, span{a.first(), b.last(), a.count() + b.count()})
}

// spansOf spreads a row that was stored without spans over its sheet.
func (s Sheet) spansOf(row Row) []span {
	if len(row.Spans) > 0 {
		return row.Spans
	}
	return []span{{0, int(s.Last.Sub(s.Start).Seconds()), row.Count}}
}

// Between counts a row's writes after from, up to and including to. Within a span they are taken to be evenly spaced.
func (s Sheet) Between(row Row, from, to time.Time) int { return s.upTo(row, to) - s.upTo(row, from) }

func (s Sheet) upTo(row Row, t time.Time) (count int) {
	second := t.Sub(s.Start).Seconds()
	for _, sp := range s.spansOf(row) {
		switch first, last := float64(sp.first()), float64(sp.last()); {
		case second >= last:
			count += sp.count()
		case second >= first:
			count += 1 + int(float64(sp.count()-1)*(second-first)/(last-first))
		}
	}
	return count
}

// PeakRate is the most writes a second that a row kept up for a run of that many writes, and 0 if it has fewer.
func (s Sheet) PeakRate(row Row, run int) (peak float64) {
	spans := s.spansOf(row)
	for i, from := range spans {
		count := 0
		for _, to := range spans[i:] {
			if count += to.count(); count >= run {
				peak = max(peak, float64(count)/float64(to.last()-from.first()+1))
			}
		}
	}
	return peak
}

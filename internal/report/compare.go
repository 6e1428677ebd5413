package report

import "slices"

// WithAge marks a line of r that holds an age, so that a thread is not edited each time the age grows. It returns the line.
func WithAge(r *Report, line string) string {
	r.Facts.WithAge = append(r.Facts.WithAge, line)
	return line
}

// SameFacts reports whether two reports differ by no more than the passing of time.
// The summary is left out: it only words the findings and the impact, often with an age.
// An age in the cause does count, since the channel shows it.
func SameFacts(a, b *Report) bool {
	sameLine := func(x, y string) bool {
		return x == y || slices.Contains(a.Facts.WithAge, x) && slices.Contains(b.Facts.WithAge, y)
	}
	sameFinding := func(x, y Finding) bool {
		return x.Code == y.Code && x.Detail == y.Detail && x.Confidence == y.Confidence && sameLine(x.Message, y.Message)
	}
	sameSection := func(x, y Section) bool { return x.Title == y.Title && slices.EqualFunc(x.Lines, y.Lines, sameLine) }
	sameFix := func(x, y Fix) bool {
		return x.Description == y.Description && x.Checked == y.Checked && slices.Equal(x.Commands, y.Commands) &&
			x.Kind == y.Kind && x.GivesUp == y.GivesUp && x.Disturbs == y.Disturbs && x.RevertedBy == y.RevertedBy && x.YAML == y.YAML
	}
	return a.Subject == b.Subject && a.Cause().Message == b.Cause().Message && a.Facts.Culprit == b.Facts.Culprit && a.Facts.Fault == b.Facts.Fault && a.Facts.Impact == b.Facts.Impact &&
		slices.Equal(a.Facts.Gaps, b.Facts.Gaps) && sameLine(a.Progress, b.Progress) && sameLine(a.Facts.Headline, b.Facts.Headline) &&
		slices.EqualFunc(a.Findings, b.Findings, sameFinding) &&
		slices.EqualFunc(a.Sections, b.Sections, sameSection) &&
		slices.EqualFunc(a.Fixes, b.Fixes, sameFix)
}

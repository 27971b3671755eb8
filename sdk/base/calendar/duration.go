package calendar

import (
	"regexp"
	"time"
)

var durationForm = regexp.MustCompile(`^(?:([\d.]+)w)?(?:([\d.]+)d)?([^-]*)$`)

// ParseDuration adds weeks and days to what package time reads, as in 500ms, 1h30m, 7d or 2w. It refuses
// what is negative, or longer than 200 years.
func ParseDuration(text string) (sum time.Duration, valid bool) {
	const longest = 200 * 365 * Day
	parts := durationForm.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return 0, false
	}
	for _, part := range []struct {
		text, unit string
		times      time.Duration
	}{{parts[1], "h", Week / time.Hour}, {parts[2], "h", Day / time.Hour}, {parts[3], "", 1}} {
		if part.text == "" {
			continue
		}
		d, err := time.ParseDuration(part.text + part.unit)
		if err != nil || d > (longest-sum)/part.times {
			return 0, false
		}
		sum += d * part.times
	}
	return sum, true
}

package plan

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

const day = 24 * time.Hour

var days = regexp.MustCompile(`^([\d.]+)d(.*)$`)

// Duration reads a time span such as 250ms, 90s, 1h30m or 7d. It is whole milliseconds, and not negative.
// Only 0 needs no unit.
func Duration(v value.Value) (time.Duration, error) {
	text, isString := v.AsString()
	if !isString {
		text = v.String()
	}
	duration, ok := parseDuration(strings.ReplaceAll(text, " ", ""))
	switch {
	case !ok || duration < 0:
		return 0, fmt.Errorf("%.64s is no duration such as 250ms, 90s, 2m, 1h30m or 7d", v)
	case duration%time.Millisecond != 0:
		return 0, fmt.Errorf("%.64s is not a whole number of milliseconds", v)
	}
	return duration, nil
}

// parseDuration adds days to what package time reads.
func parseDuration(text string) (time.Duration, bool) {
	parts := days.FindStringSubmatch(text)
	if parts == nil {
		duration, err := time.ParseDuration(text)
		return duration, err == nil
	}
	asHours, err := time.ParseDuration(parts[1] + "h")
	if err != nil || asHours > math.MaxInt64/24 {
		return 0, false
	}
	rest, err := time.ParseDuration("0s" + parts[2])
	return asHours*(day/time.Hour) + rest, err == nil // A sum that overflows is negative.
}

// months reads a number of calendar months, such as 3mo.
func months(v value.Value) (count int64, ok bool) {
	text, _ := v.AsString()
	digits, hasUnit := strings.CutSuffix(text, "mo")
	count, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
	return count, hasUnit && err == nil
}

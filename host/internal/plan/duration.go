package plan

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/base/calendar"
	"github.com/sighost/sighost/sdk/value"
)

// Duration reads a time span such as 250ms, 90s, 1h30m or 7d. It is whole milliseconds, and not negative.
// Only 0 needs no unit.
func Duration(v value.Value) (time.Duration, error) {
	text, isString := v.AsString()
	if !isString {
		text = v.String()
	}
	duration, ok := calendar.ParseDuration(strings.ReplaceAll(text, " ", ""))
	switch {
	case !ok:
		return 0, fmt.Errorf("%.64s is no duration such as 250ms, 90s, 2m, 1h30m or 7d", v)
	case duration%time.Millisecond != 0:
		return 0, fmt.Errorf("%.64s is not a whole number of milliseconds", v)
	}
	return duration, nil
}

// months reads a number of calendar months, such as 3mo.
func months(v value.Value) (count int64, ok bool) {
	text, _ := v.AsString()
	digits, hasUnit := strings.CutSuffix(text, "mo")
	count, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
	return count, hasUnit && err == nil
}

package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/base/calendar"
	"github.com/sighost/sighost/sdk/x/export"
)

var (
	parameters       = []string{"from", "to", "by", "key", "where", "step", "limit", "last", "format", "tz", "decimal"}
	mergedParameters = []string{"terminals", "from", "to", "by", "key", "where"}
)

// query is what a request asks of a terminal. Times are Unix milliseconds.
type query struct {
	store.Filter
	export.Format
	// step is the length of a step, or on a calendar its usual length. grid says where each begins.
	step  int64
	grid  store.Grid
	limit int
	last  bool
}

func parseQuery(raw string, now int64) (*query, error) {
	p, err := export.Parse(raw, now, parameters...)
	if err != nil {
		return nil, err
	}
	return readQuery(p)
}

func readQuery(p export.Parameters) (q *query, err error) {
	q = &query{}
	q.Key = p.Optional("key")
	q.Format, err = p.Format("step")
	if err != nil {
		return nil, err
	}
	for _, parse := range []func(export.Parameters) error{q.parseStep, q.parseKind, q.parseSpan} {
		if err := parse(p); err != nil {
			return nil, err
		}
	}
	q.Where, err = p.Where()
	return q, err
}

// parseKind reads the parameters that choose the kind of answer.
func (q *query) parseKind(p export.Parameters) (err error) {
	if p.Has("last") {
		q.last, err = strconv.ParseBool(p.Get("last"))
		if err != nil {
			return export.Refuse("last", "must be 1 or 0, not %.64q", p.Get("last"))
		}
	}
	q.limit, err = p.Limit()
	switch {
	case err != nil:
		return err
	case q.last && q.step > 0:
		return export.Refuse("step", "cannot be combined with last")
	case q.last && q.limit > 0:
		return export.Refuse("limit", "cannot be combined with last")
	case q.step > 0 && q.limit > 0:
		return export.Refuse("limit", "cannot be combined with step")
	default:
		return nil
	}
}

func (q *query) parseStep(p export.Parameters) error {
	if !p.Has("step") {
		return nil
	}
	const longestMonths, month = 1200, 30 * calendar.Day
	text := p.Get("step")
	digits, byMonth := strings.CutSuffix(text, "mo")
	if months, err := strconv.Atoi(digits); byMonth && err == nil && months > 0 && months <= longestMonths {
		q.step, q.grid = int64(months)*month.Milliseconds(), onCalendar(calendar.Grid{Zone: q.Zone, Months: months})
		return nil
	}
	length, valid := calendar.ParseDuration(text)
	if !valid {
		length, valid = calendar.ParseDuration(text + "ms")
	}
	if !valid || length == 0 || length%time.Millisecond != 0 {
		return export.Refuse("step", "must be a duration of whole milliseconds above 0, such as 500ms, 10m, 1d or 1mo, not %.64q", text)
	}
	q.step, q.grid = length.Milliseconds(), store.Every(length.Milliseconds())
	if length%calendar.Day == 0 && (p.Has("tz") || strings.HasSuffix(text, "w")) {
		q.grid = onCalendar(calendar.Grid{Zone: q.Zone, Length: length})
	}
	return nil
}

func onCalendar(grid calendar.Grid) store.Grid {
	return func(unixMilli int64) (int64, int64) {
		start, end := grid.Interval(time.UnixMilli(unixMilli))
		return start.UnixMilli(), end.UnixMilli()
	}
}

func (q *query) parseSpan(p export.Parameters) error {
	by, err := p.Choice("by", "at", "t")
	if err != nil {
		return err
	}
	q.Observed = by == "t"
	// Without an end, signals that a clock stamped before it stepped back are not hidden.
	length, openEnd := int64(export.DefaultSpan), int64(store.Forever)
	if q.step > 0 {
		openEnd = p.Now
	}
	if q.last {
		length = 0
	}
	q.From, q.To, err = p.Span(length, openEnd)
	return err
}

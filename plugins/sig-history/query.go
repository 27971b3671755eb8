package main

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for tz, on machines without zone files

	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/value"
)

const (
	defaultSpan = time.Hour
	// maxTime is the end of the year 9999.
	maxTime = 253402300800000
)

var parameters = []string{"from", "to", "key", "where", "step", "limit", "last", "format", "tz", "decimal"}

// query is what a request asks of one terminal. Times are Unix milliseconds.
type query struct {
	store.Filter
	step  int64
	limit int
	last  bool

	csv          bool
	zone         *time.Location
	decimalComma bool
}

func badParameter(name, format string, args ...any) error {
	err := fault.New(fault.BadRequest, name+" "+format, args...)
	err.Field = name
	return err
}

func parseQuery(raw string, now int64) (*query, error) {
	given, err := url.ParseQuery(raw)
	if err != nil {
		return nil, fault.New(fault.BadRequest, "the query cannot be read: %.200v", err)
	}
	for name, values := range given {
		if !slices.Contains(parameters, name) {
			return nil, fault.New(fault.BadRequest, "unknown parameter %.64q; the choices are %s", name, strings.Join(parameters, ", "))
		}
		if len(values) > 1 {
			return nil, badParameter(name, "is given more than once")
		}
	}
	q := &query{zone: time.UTC}
	if given.Has("key") {
		q.Key = new(given.Get("key"))
	}
	for _, parse := range []func(url.Values, int64) error{q.parseKind, q.parseSpan, q.parseCondition, q.parseFormat} {
		if err := parse(given, now); err != nil {
			return nil, err
		}
	}
	return q, nil
}

// parseKind reads the parameters that choose the kind of answer.
func (q *query) parseKind(given url.Values, _ int64) (err error) {
	var chosen []string
	if text := given.Get("last"); given.Has("last") {
		q.last, err = strconv.ParseBool(text)
		if err != nil {
			return badParameter("last", "must be 1 or 0, not %.64q", text)
		}
		if q.last {
			chosen = append(chosen, "last")
		}
	}
	if text := given.Get("step"); given.Has("step") {
		step, valid := parseDuration(text)
		if !valid {
			step, valid = parseDuration(text + "ms")
		}
		if !valid || step == 0 || step%time.Millisecond != 0 {
			return badParameter("step", "must be a duration of whole milliseconds above 0, such as 500ms, 10m or 1d, not %.64q", text)
		}
		q.step, chosen = step.Milliseconds(), append(chosen, "step")
	}
	if text := given.Get("limit"); given.Has("limit") {
		q.limit, err = strconv.Atoi(text)
		if err != nil || q.limit <= 0 {
			return badParameter("limit", "must be a whole number above 0, not %.64q", text)
		}
		chosen = append(chosen, "limit")
	}
	if len(chosen) > 1 {
		return badParameter(chosen[1], "cannot be combined with %s", chosen[0])
	}
	return nil
}

func (q *query) parseSpan(given url.Values, now int64) (err error) {
	// Without an end, signals that a clock stamped before it stepped back are not hidden.
	q.To = store.Forever
	if q.step > 0 {
		q.To = now
	}
	end := now
	if given.Has("to") {
		end, err = parseTime("to", given.Get("to"), now)
		if err != nil {
			return err
		}
		q.To = end
	}
	switch {
	case given.Has("from"):
		q.From, err = parseTime("from", given.Get("from"), now)
	case !q.last:
		q.From = end - defaultSpan.Milliseconds()
	}
	if err == nil && q.From > q.To {
		return badParameter("from", "(%s) is after to (%s)", formatTime(q.From), formatTime(q.To))
	}
	return err
}

func formatTime(unixMilli int64) string {
	return time.UnixMilli(unixMilli).UTC().Format(time.RFC3339Nano)
}

func parseTime(name, text string, now int64) (int64, error) {
	if text == "now" {
		return now, nil
	}
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		if ago, valid := parseDuration(rest); valid {
			return now - ago.Milliseconds(), nil
		}
	}
	if unixMilli, err := strconv.ParseUint(text, 10, 64); err == nil && unixMilli <= maxTime {
		return int64(unixMilli), nil
	}
	// The + of an offset arrives as a space unless it was escaped.
	if t, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")); err == nil {
		return t.UnixMilli(), nil
	}
	return 0, badParameter(name, "must be a time such as 2027-01-31T06:00:00Z, Unix milliseconds, now, or a time ago such as -8h, not %.64q", text)
}

func (q *query) parseCondition(given url.Values, now int64) error {
	if !given.Has("where") {
		return nil
	}
	condition, err := expr.Compile(given.Get("where"), expr.Options{Result: expr.ResultBool})
	if err != nil {
		return badParameter("where", "is not a condition: %v", err)
	}
	env := &expr.Env{Now: func() time.Time { return time.UnixMilli(now) }}
	q.Where = func(v value.Value) (bool, error) {
		env.Input = v
		holds, err := condition.Holds(env)
		if errors.Is(err, expr.ErrOverBudget) {
			return false, badParameter("where", "takes too much work for a signal of %d bytes", v.Size())
		}
		return holds, nil // As on the feed, what is undecidable does not match.
	}
	return nil
}

func (q *query) parseFormat(given url.Values, _ int64) (err error) {
	format := given.Get("format")
	if given.Has("format") && format != "json" && format != "csv" {
		return badParameter("format", "must be json or csv, not %.64q", format)
	}
	q.csv = format == "csv"
	for _, name := range []string{"tz", "decimal"} {
		if given.Has(name) && !q.csv {
			return badParameter(name, "needs format=csv")
		}
	}
	q.zone, err = time.LoadLocation(given.Get("tz"))
	if err != nil {
		return badParameter("tz", "must be a time zone such as Europe/Berlin, not %.64q", given.Get("tz"))
	}
	decimal := given.Get("decimal")
	if given.Has("decimal") && decimal != "point" && decimal != "comma" {
		return badParameter("decimal", "must be point or comma, not %.64q", decimal)
	}
	q.decimalComma = decimal == "comma"
	return nil
}

// Package export is what the answers about the past share, those of the history and of the alarms'
// journal: their parameters, their streamed body, and the cells of their CSV. Times are Unix milliseconds.
package export

import (
	"errors"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for tz, on machines without zone files

	"github.com/sighost/sighost/sdk/base/calendar"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// Forever is the end of a span that has none.
	Forever = math.MaxInt64
	// DefaultSpan is how far back a query goes that does not say.
	DefaultSpan = 3_600_000
	// maxTime is the end of the year 9999.
	maxTime = 253402300800000
)

// Refuse returns the error for a wrong parameter. The message begins with its name.
func Refuse(name, format string, args ...any) error {
	err := fault.New(fault.BadRequest, name+" "+format, args...)
	err.Field = name
	return err
}

// Parameters are those of one request.
type Parameters struct {
	url.Values
	Now int64
}

// Parse reads a query that may have each of the names once.
func Parse(raw string, now int64, names ...string) (Parameters, error) {
	given, err := url.ParseQuery(raw)
	if err != nil {
		return Parameters{}, fault.New(fault.BadRequest, "the query cannot be read: %.200v", err)
	}
	for name, values := range given {
		if !slices.Contains(names, name) {
			return Parameters{}, fault.New(fault.BadRequest, "unknown parameter %.64q; the choices are %s", name, strings.Join(names, ", "))
		}
		if len(values) > 1 {
			return Parameters{}, Refuse(name, "is given more than once")
		}
	}
	return Parameters{given, now}, nil
}

// Optional returns nil for a parameter that is not given.
func (p Parameters) Optional(name string) *string {
	if !p.Has(name) {
		return nil
	}
	return new(p.Get(name))
}

// Choice returns a parameter that has one of the choices, or the first of them if it is not given.
func (p Parameters) Choice(name string, choices ...string) (string, error) {
	if !p.Has(name) {
		return choices[0], nil
	}
	if !slices.Contains(choices, p.Get(name)) {
		return "", Refuse(name, "must be %s, not %.64q", strings.Join(choices, " or "), p.Get(name))
	}
	return p.Get(name), nil
}

// Limit returns 0 if there is none.
func (p Parameters) Limit() (int, error) {
	if !p.Has("limit") {
		return 0, nil
	}
	limit, err := strconv.Atoi(p.Get("limit"))
	if err != nil || limit <= 0 {
		return 0, Refuse("limit", "must be a whole number above 0, not %.64q", p.Get("limit"))
	}
	return limit, nil
}

// Span reads from and to. Without to, the span ends at openEnd. Without from, it begins length
// before to or now, or at 0 if length is 0.
func (p Parameters) Span(length, openEnd int64) (from, to int64, err error) {
	to, end := openEnd, p.Now
	if p.Has("to") {
		to, err = p.time("to")
		if err != nil {
			return 0, 0, err
		}
		end = to
	}
	switch {
	case p.Has("from"):
		from, err = p.time("from")
	case length > 0:
		from = end - length
	}
	if err == nil && from > to {
		err = Refuse("from", "(%s) is after to (%s)", formatTime(from), formatTime(to))
	}
	return from, to, err
}

func formatTime(unixMilli int64) string {
	return time.UnixMilli(unixMilli).UTC().Format(time.RFC3339Nano)
}

func (p Parameters) time(name string) (int64, error) {
	text := p.Get(name)
	if text == "now" {
		return p.Now, nil
	}
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		if ago, valid := calendar.ParseDuration(rest); valid {
			return p.Now - ago.Milliseconds(), nil
		}
	}
	if unixMilli, err := strconv.ParseUint(text, 10, 64); err == nil && unixMilli <= maxTime {
		return int64(unixMilli), nil
	}
	// The + of an offset arrives as a space unless it was escaped.
	if t, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")); err == nil {
		return t.UnixMilli(), nil
	}
	return 0, Refuse(name, "must be a time such as 2027-01-31T06:00:00Z, Unix milliseconds, now, or a time ago such as -8h, not %.64q", text)
}

// Condition tests a value, for which time() gives when. Its error ends the query.
type Condition func(v value.Value, when int64) (bool, error)

// Where returns nil if there is no condition. One goroutine at a time may use it.
func (p Parameters) Where() (Condition, error) {
	if !p.Has("where") {
		return nil, nil
	}
	condition, err := expr.Compile(p.Get("where"), expr.Options{Result: expr.ResultBool})
	if err != nil {
		return nil, Refuse("where", "is not a condition: %v", err)
	}
	var signalTime int64
	env := &expr.Env{
		Now:  func() time.Time { return time.UnixMilli(p.Now) },
		Time: func() time.Time { return time.UnixMilli(signalTime) },
	}
	return func(v value.Value, when int64) (bool, error) {
		env.Input, signalTime = v, when
		holds, err := condition.Holds(env)
		if errors.Is(err, expr.ErrOverBudget) {
			return false, Refuse("where", "takes too much work for a signal of %d bytes", v.Size())
		}
		return holds, nil // As on the feed, what is undecidable does not match.
	}, nil
}

// Format is how an answer is written.
type Format struct {
	CSV          bool
	Zone         *time.Location
	DecimalComma bool
}

// Format reads format, tz and decimal. Beside a CSV, only the parameter zoned gives tz a meaning, if there is one.
func (p Parameters) Format(zoned string) (f Format, err error) {
	format, err := p.Choice("format", "json", "csv")
	if err != nil {
		return f, err
	}
	f.CSV = format == "csv"
	switch {
	case f.CSV:
	case p.Has("decimal"):
		return f, Refuse("decimal", "needs format=csv")
	case p.Has("tz") && !p.Has(zoned):
		return f, Refuse("tz", "needs %s", strings.TrimSuffix("format=csv or "+zoned, " or "))
	}
	f.Zone, err = time.LoadLocation(p.Get("tz"))
	if err != nil {
		return f, Refuse("tz", "must be a time zone such as Europe/Berlin, not %.64q", p.Get("tz"))
	}
	decimal, err := p.Choice("decimal", "point", "comma")
	f.DecimalComma = decimal == "comma"
	return f, err
}

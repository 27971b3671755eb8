package journal

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/export"
)

// CompleteHeader has the time from which an answer's source has every event.
const CompleteHeader = "History-Complete-From"

var (
	shownKinds = []Kind{Raised, Cleared, Acknowledged, Shelved, Unshelved, Notified, Forgotten, Undecided, Lost}
	allKinds   = append(slices.Clip(shownKinds), Seen, Retired, Unwatched, Watched)
)

// selection is the subjects that a request asks for, and may see.
type selection struct {
	caller                 access.Caller
	service, instance, key *string
}

func newSelection(ctx context.Context, p export.Parameters) (selection, error) {
	s := selection{access.CallerOf(ctx), p.Optional("service"), p.Optional("instance"), p.Optional("key")}
	if s.service != nil {
		return s, s.caller.RequireService(*s.service)
	}
	return s, nil
}

// includes also takes what concerns more than the selection does, such as a shelf of a whole service.
func (s *selection) includes(of subject) bool {
	otherService := s.service != nil && of.service != *s.service && of.service != AllServices
	otherInstance := s.instance != nil && of.instance != *s.instance && of.instance != ""
	otherKey := s.key != nil && of.keyed && of.key != *s.key
	return !otherService && !otherInstance && !otherKey && of.visibleTo(s.caller)
}

// serve answers a request, with the headers that both answers have.
func serve(w http.ResponseWriter, source Source, answer func(out *export.Output, now int64) error) {
	w.Header().Set(CompleteHeader, strconv.FormatInt(source.CompleteFrom(), 10))
	out := &export.Output{Writer: w}
	out.End(answer(out, time.Now().UnixMilli()+1))
}

// ServeEvents answers GET /alarms/journal.
func ServeEvents(w http.ResponseWriter, r *http.Request, source Source) {
	serve(w, source, func(out *export.Output, now int64) error {
		q, err := parseEventQuery(r, now)
		if err != nil {
			return err
		}
		out.SetSpan(q.from, q.to, now)
		if q.format.CSV {
			return q.writeTable(r.Context(), out, source)
		}
		out.SetLines()
		return q.read(r.Context(), source, func(e *Event) error {
			line, _ := json.Marshal(e) // It has only texts and numbers.
			return out.Put(append(append(out.Buffer, line...), '\n'))
		})
	})
}

type eventQuery struct {
	selection
	from, to int64
	kinds    []Kind
	where    export.Condition
	limit    int
	format   export.Format
}

func parseEventQuery(r *http.Request, now int64) (q eventQuery, err error) {
	p, err := export.Parse(r.URL.RawQuery, now, "from", "to", "service", "instance", "key", "event", "where", "limit", "format", "tz", "decimal")
	if err == nil {
		q.selection, err = newSelection(r.Context(), p)
	}
	if err == nil {
		q.from, q.to, err = p.Span(export.DefaultSpan, export.Forever)
	}
	if err == nil {
		q.kinds, err = parseKinds(p)
	}
	if err == nil {
		q.where, err = p.Where()
	}
	if err == nil {
		q.limit, err = p.Limit()
	}
	if err == nil {
		q.format, err = p.Format("")
	}
	return q, err
}

func parseKinds(p export.Parameters) (kinds []Kind, err error) {
	if !p.Has("event") {
		return shownKinds, nil
	}
	for name := range strings.SplitSeq(p.Get("event"), ",") {
		if !slices.Contains(allKinds, Kind(name)) {
			return nil, export.Refuse("event", "must list some of %v, not %.64q", allKinds, name)
		}
		kinds = append(kinds, Kind(name))
	}
	return kinds, nil
}

// read visits the events of the answer. With a limit it counts them first.
func (q *eventQuery) read(ctx context.Context, source Source, visit func(*Event) error) error {
	if q.limit == 0 {
		return q.scan(ctx, source, visit)
	}
	surplus := -q.limit
	err := q.scan(ctx, source, func(*Event) error {
		surplus++
		return nil
	})
	if err != nil {
		return err
	}
	return q.scan(ctx, source, func(e *Event) error {
		surplus--
		if surplus >= 0 {
			return nil
		}
		return visit(e)
	})
}

func (q *eventQuery) scan(ctx context.Context, source Source, visit func(*Event) error) error {
	return source.Between(ctx, q.from, q.to, func(e *Event) error {
		if e.Time < q.from || e.Time >= q.to || !slices.Contains(q.kinds, e.Kind) || !q.includes(e.subject()) {
			return nil
		}
		// A key's journal has the shelves that cover it, but not the rises of alarms without keys.
		if q.key != nil && e.Key == nil && e.ID != 0 && e.Kind != Shelved && e.Kind != Unshelved {
			return nil
		}
		if q.where != nil && e.Kind != Lost {
			holds, err := q.where(e.Value(), e.When())
			if !holds {
				return err
			}
		}
		return visit(e)
	})
}

func (q *eventQuery) writeTable(ctx context.Context, out *export.Output, source Source) error {
	titles := []string{q.format.TimeTitle("time"), "event", "id", "service", "instance", "key", "severity", "message", "by", "note", "at", "until", "uncertain", "count"}
	zoned := q.format.Zone != time.UTC
	if zoned {
		titles = append(titles, export.OffsetTitle)
	}
	table, err := export.NewTable(out, q.format, "alarms-journal", titles)
	if err != nil {
		return err
	}
	return q.read(ctx, source, func(e *Event) error {
		table.Time(0, e.Time)
		if zoned {
			table.Offset(len(titles)-1, e.Time)
		}
		texts := *e
		texts.At, texts.Until = 0, 0
		setCells(table, titles, texts.Value())
		for title, time := range map[string]int64{"at": e.At, "until": e.Until} {
			if time != 0 {
				table.Time(slices.Index(titles, title), time)
			}
		}
		return table.EndRow()
	})
}

// setCells puts each field of a map into the column that has its name, if there is one.
func setCells(table *export.Table, titles []string, row value.Value) {
	for name, field := range row.Fields() {
		if cell := slices.Index(titles, name); cell >= 0 {
			table.Value(cell, field)
		}
	}
}

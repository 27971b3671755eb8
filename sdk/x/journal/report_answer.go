package journal

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/base/calendar"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/export"
)

// ServeReport answers GET /alarms/report.
func ServeReport(w http.ResponseWriter, r *http.Request, source Source) {
	serve(w, source, func(out *export.Output, now int64) error {
		q, err := parseReportQuery(r, now)
		if err != nil {
			return err
		}
		// What is still raised, or still not watched, counts until now.
		q.span.end = max(min(q.span.end, now), q.span.start)
		report, err := sumUp(r.Context(), source, q.span, q.selection)
		if err != nil {
			return err
		}
		out.SetSpan(report.From, report.To, now)
		if q.format.CSV {
			return report.writeTable(out, q.format)
		}
		w.Header().Set("Content-Type", "application/json")
		body, _ := json.Marshal(report) // It has only texts and numbers.
		return out.Put(append(body, '\n'))
	})
}

type reportQuery struct {
	selection
	span   interval
	format export.Format
}

func parseReportQuery(r *http.Request, now int64) (q reportQuery, err error) {
	p, err := export.Parse(r.URL.RawQuery, now, "month", "from", "to", "service", "instance", "key", "format", "tz", "decimal")
	if err != nil {
		return q, err
	}
	if !p.Has("month") && !p.Has("from") && !p.Has("to") {
		p.Set("month", "this")
	}
	q.selection, err = newSelection(r.Context(), p)
	if err == nil {
		q.format, err = p.Format("month")
	}
	switch {
	case err != nil:
	case p.Has("month"):
		q.span, err = parseMonth(p, q.format.Zone)
	default:
		q.span.start, q.span.end, err = p.Span(export.DefaultSpan, now)
	}
	return q, err
}

func parseMonth(p export.Parameters, zone *time.Location) (interval, error) {
	if p.Has("from") || p.Has("to") {
		return interval{}, export.Refuse("month", "cannot be combined with from or to")
	}
	months := calendar.Grid{Zone: zone, Months: 1}
	within := time.UnixMilli(p.Now)
	switch text := p.Get("month"); text {
	case "this":
	case "last":
		start, _ := months.Interval(within)
		within = start.Add(-calendar.Week)
	default:
		first, err := time.Parse("2006-01", text)
		if err != nil {
			return interval{}, export.Refuse("month", "must be such as 2027-01, this or last, not %.64q", text)
		}
		within = first.Add(calendar.Week)
	}
	start, end := months.Interval(within)
	return interval{start.UnixMilli(), end.UnixMilli()}, nil
}

// writeTable has a further column if events are missing, since a file does not keep its headers.
func (r *Report) writeTable(out *export.Output, format export.Format) error {
	titles := []string{"service", "instance", "key", "rises", "raised_ms", "longest_ms", "mean_acknowledge_ms", "acknowledged_by", "unwatched_ms"}
	incomplete := r.CompleteFrom > r.From || r.LostEvents > 0
	if incomplete {
		titles = append(titles, "incomplete")
	}
	table, err := export.NewTable(out, format, "alarms-report", titles)
	for i := 0; i < len(r.Rows) && err == nil; i++ {
		setCells(table, titles, r.Rows[i].value())
		if incomplete {
			table.Text(len(titles)-1, r.missing(table))
		}
		err = table.EndRow()
	}
	return err
}

func (r *Report) missing(table *export.Table) string {
	var parts []string
	if r.CompleteFrom > r.From {
		parts = append(parts, "not recorded before "+table.Spell(r.CompleteFrom))
	}
	if r.LostEvents > 0 {
		parts = append(parts, value.Int(r.LostEvents).String()+" events lost")
	}
	return strings.Join(parts, ", and ")
}

func (r *Row) value() value.Value {
	fields := []value.Entry{
		value.Pair("service", value.String(r.Service)), value.Pair("instance", value.String(r.Instance)),
		value.Pair("rises", value.Int(r.Rises)), value.Pair("raised_ms", value.Int(r.RaisedMs)), value.Pair("longest_ms", value.Int(r.LongestMs)),
		value.Pair("acknowledged_by", value.String(strings.Join(r.AcknowledgedBy, ", "))), value.Pair("unwatched_ms", value.Int(r.UnwatchedMs)),
	}
	if r.Key != nil {
		fields = append(fields, value.Pair("key", value.String(*r.Key)))
	}
	if r.MeanAcknowledgeMs != nil {
		fields = append(fields, value.Pair("mean_acknowledge_ms", value.Int(*r.MeanAcknowledgeMs)))
	}
	return value.MapOf(fields...)
}

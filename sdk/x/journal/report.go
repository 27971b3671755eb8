package journal

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
)

// Report sums up a span.
type Report struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// CompleteFrom is the time from which every event is known. LostEvents counts those missing in the span after that.
	CompleteFrom int64 `json:"complete_from"`
	LostEvents   int64 `json:"lost_events,omitempty"`
	Rows         []Row `json:"rows"`
}

// Row is one key of an alarm. Its times count as far as they lie in the span.
type Row struct {
	Service   string  `json:"service"`
	Instance  string  `json:"instance"`
	Key       *string `json:"key,omitempty"`
	Rises     int64   `json:"rises"`
	RaisedMs  int64   `json:"raised_ms"`
	LongestMs int64   `json:"longest_ms"`
	// MeanAcknowledgeMs is that of the span's rises which were acknowledged, whenever. It is nil if none was.
	MeanAcknowledgeMs *int64   `json:"mean_acknowledge_ms,omitempty"`
	AcknowledgedBy    []string `json:"acknowledged_by"`
	UnwatchedMs       int64    `json:"unwatched_ms"`
}

// interval is the time from its start to before its end.
type interval struct{ start, end int64 }

func (i interval) within(other interval) interval {
	return interval{max(i.start, other.start), min(i.end, other.end)}
}

func (i interval) length() int64 { return max(i.end-i.start, 0) }

// tally is a row in the making.
type tally struct {
	Row
	answers, waitSum int64
	// known is the times within the span in which the key was there to be watched.
	known []interval
}

// rise is an occurrence of an alarm.
type rise struct {
	tally  *tally
	period Period
	time   int64
	// awaited says that it lies in the span, and has had no answer.
	awaited bool
}

// beginning is what a period needs of the event that began it.
type beginning struct {
	subject
	kind     Kind
	id, time int64
}

// summer folds events, in the order of their recording, into a report.
type summer struct {
	span interval
	selection
	tallies map[subject]*tally
	// begun has the periods that have not ended.
	begun     map[Period]beginning
	rises     map[int64]rise
	unwatched map[subject][]interval
	lost      int64
}

// sumUp takes a span that ends in the past.
func sumUp(ctx context.Context, source Source, span interval, selected selection) (*Report, error) {
	s := &summer{
		span: span, selection: selected,
		tallies: map[subject]*tally{}, begun: map[Period]beginning{}, rises: map[int64]rise{}, unwatched: map[subject][]interval{},
	}
	err := source.Concerning(ctx, span.start, span.end, func(e *Event) error {
		if s.includes(e.subject()) && (e.When() < span.end || e.Kind == Acknowledged) {
			s.add(e)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for period := range s.begun {
		s.end(period, span.end)
	}
	return &Report{From: span.start, To: span.end, CompleteFrom: source.CompleteFrom(), LostEvents: s.lost, Rows: s.rows()}, nil
}

func (s *summer) add(e *Event) {
	s.endPeriods(e)
	period := e.Begins()
	if _, hasBegun := s.begun[period]; period != "" && !hasBegun {
		s.begun[period] = beginning{e.subject(), e.Kind, e.ID, e.When()}
	}
	inSpan := e.When() >= s.span.start
	switch e.Kind {
	case Raised:
		t := s.tallyOf(e.subject())
		s.rises[e.ID] = rise{t, period, e.Time, inSpan}
		if inSpan {
			t.Rises++
		}
	case Acknowledged:
		if r := s.rises[e.ID]; r.awaited {
			r.tally.answer(e.By, max(e.Time-r.time, 0))
			r.awaited = false
			s.rises[e.ID] = r
		}
	case Lost:
		if inSpan {
			s.lost += e.Count
		}
	}
}

func (s *summer) endPeriods(e *Event) {
	for _, period := range e.Ends() {
		s.end(period, e.When())
	}
	if period := s.rises[e.ID].period; e.EndsRise() && s.begun[period].id == e.ID {
		s.end(period, e.When())
	}
	prefix := string(e.EndsAll())
	if prefix == "" {
		return
	}
	for period := range s.begun {
		if strings.HasPrefix(string(period), prefix) {
			s.end(period, e.When())
		}
	}
}

func (s *summer) tallyOf(of subject) *tally {
	t := s.tallies[of]
	if t == nil {
		t = &tally{Row: Row{Service: of.service, Instance: of.instance, AcknowledgedBy: []string{}}}
		if of.keyed {
			t.Key = new(of.key)
		}
		s.tallies[of] = t
	}
	return t
}

func (t *tally) answer(by string, wait int64) {
	t.answers++
	t.waitSum += wait
	t.MeanAcknowledgeMs = new(t.waitSum / t.answers)
	if at, found := slices.BinarySearch(t.AcknowledgedBy, by); !found && by != "" {
		t.AcknowledgedBy = slices.Insert(t.AcknowledgedBy, at, by)
	}
}

func (s *summer) end(period Period, time int64) {
	begun, found := s.begun[period]
	if !found {
		return
	}
	delete(s.begun, period)
	lasted := interval{begun.time, time}.within(s.span)
	if lasted.length() == 0 {
		return
	}
	if begun.kind == Unwatched {
		s.unwatched[begun.subject] = append(s.unwatched[begun.subject], lasted)
		if !begun.keyed {
			return
		}
	}
	t := s.tallyOf(begun.subject)
	t.known = append(t.known, lasted)
	if begun.kind == Raised {
		t.RaisedMs += lasted.length()
		t.LongestMs = max(t.LongestMs, lasted.length())
	}
}

func (s *summer) rows() []Row {
	rows := make([]Row, 0, len(s.tallies))
	var shared subject
	var outages timeline
	for _, of := range slices.SortedFunc(maps.Keys(s.tallies), compareSubjects) {
		t := s.tallies[of]
		if (len(t.known) == 0 && t.Rises == 0) || (s.key != nil && !of.keyed) {
			continue
		}
		if alarm := (subject{service: of.service, instance: of.instance}); alarm != shared {
			shared = alarm
			outages = newTimeline(slices.Concat(s.unwatched[subject{service: AllServices}], s.unwatched[subject{service: of.service}], s.unwatched[alarm]))
		}
		for _, known := range newTimeline(t.known).intervals {
			t.UnwatchedMs += outages.overlap(known)
		}
		for _, own := range newTimeline(s.unwatched[of]).intervals {
			t.UnwatchedMs += own.length() - outages.overlap(own)
		}
		rows = append(rows, t.Row)
	}
	return rows
}

func compareSubjects(a, b subject) int {
	return cmp.Or(strings.Compare(a.service, b.service), strings.Compare(a.instance, b.instance), strings.Compare(a.key, b.key))
}

func byStart(a, b interval) int { return cmp.Compare(a.start, b.start) }

// timeline is intervals that do not overlap, in order.
type timeline struct {
	intervals []interval
	// before has, for each of them, the length of those before it.
	before []int64
}

// newTimeline joins what overlaps, and reorders its argument.
func newTimeline(intervals []interval) (t timeline) {
	slices.SortFunc(intervals, byStart)
	for _, next := range intervals {
		last := len(t.intervals) - 1
		switch {
		case last < 0:
			t.intervals, t.before = append(t.intervals, next), append(t.before, 0)
		case next.start <= t.intervals[last].end:
			t.intervals[last].end = max(t.intervals[last].end, next.end)
		default:
			t.intervals, t.before = append(t.intervals, next), append(t.before, t.before[last]+t.intervals[last].length())
		}
	}
	return t
}

// overlap returns how much of the timeline lies within an interval.
func (t timeline) overlap(i interval) int64 { return max(t.until(i.end)-t.until(i.start), 0) }

func (t timeline) until(time int64) int64 {
	count, _ := slices.BinarySearchFunc(t.intervals, interval{start: time}, byStart)
	if count == 0 {
		return 0
	}
	last := t.intervals[count-1]
	return t.before[count-1] + min(last.end, time) - last.start
}

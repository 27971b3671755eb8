// Package journal is the record of what alarms did and who answered for them: its events, and the
// answers of /alarms/journal and /alarms/report, from whichever source keeps them. Times are Unix milliseconds.
package journal

import (
	"cmp"
	"context"
	"strconv"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Kind is what happened.
type Kind string

// The kinds that the journal shows.
const (
	Raised       Kind = "raised"
	Cleared      Kind = "cleared"
	Acknowledged Kind = "acknowledged"
	Shelved      Kind = "shelved"
	Unshelved    Kind = "unshelved"
	Notified     Kind = "notified"
	Forgotten    Kind = "forgotten"
	Undecided    Kind = "undecided"
	// Lost stands for Count events that could not be kept.
	Lost Kind = "lost"
)

// The kinds that serve the report, and which the journal shows only when asked for them.
const (
	// Seen gives a key a row, until it is forgotten. A repeat does nothing.
	Seen Kind = "seen"
	// Retired says that an alarm is gone or renamed, which ends the rows of all its keys.
	Retired Kind = "retired"
	// Unwatched begins a time in which a service, an instance or a key is not watched, and Watched ends it.
	// Note is the cause: each cause has times of its own.
	Unwatched Kind = "unwatched"
	Watched   Kind = "watched"
)

// AllServices is the service of an event that concerns the whole host.
const AllServices = "*"

// Event is a line of the journal.
type Event struct {
	Time int64 `json:"t"`
	// At is the own time of a rise or a clearing, or 0.
	At   int64 `json:"at,omitempty"`
	Kind Kind  `json:"event"`
	// ID is that of the occurrence, or 0.
	ID       int64  `json:"id,omitempty"`
	Service  string `json:"service"`
	Instance string `json:"instance,omitempty"`
	// Key is nil for an alarm without keys, and for an event of all keys.
	Key *string `json:"key,omitempty"`
	// Severity and Message are those of a rise, and Until is the end of a shelf.
	Severity  string `json:"severity,omitempty"`
	Message   string `json:"message,omitempty"`
	Until     int64  `json:"until,omitempty"`
	By        string `json:"by,omitempty"`
	Note      string `json:"note,omitempty"`
	Uncertain bool   `json:"uncertain,omitempty"`
	Count     int64  `json:"count,omitempty"`
}

// Value returns the event as a map with the fields of its JSON.
func (e *Event) Value() value.Value {
	fields := make([]value.Entry, 0, 14)
	add := func(name string, v value.Value, present bool) {
		if present {
			fields = append(fields, value.Pair(name, v))
		}
	}
	add("at", value.Int(e.At), e.At != 0)
	add("by", value.String(e.By), e.By != "")
	add("count", value.Int(e.Count), e.Count != 0)
	add("event", value.String(string(e.Kind)), true)
	add("id", value.Int(e.ID), e.ID != 0)
	add("instance", value.String(e.Instance), e.Instance != "")
	add("key", value.String(e.key()), e.Key != nil)
	add("message", value.String(e.Message), e.Message != "")
	add("note", value.String(e.Note), e.Note != "")
	add("service", value.String(e.Service), true)
	add("severity", value.String(e.Severity), e.Severity != "")
	add("t", value.Int(e.Time), true)
	add("uncertain", value.Bool(true), e.Uncertain)
	add("until", value.Int(e.Until), e.Until != 0)
	return value.MapOf(fields...)
}

// Parse is the reverse of [Event.Value]. The event's texts point into v.
func Parse(v value.Value) (e Event) {
	for name, field := range v.Fields() {
		text, _ := field.AsString()
		number, _ := field.AsInt()
		switch name {
		case "at":
			e.At = number
		case "by":
			e.By = text
		case "count":
			e.Count = number
		case "event":
			e.Kind = Kind(text)
		case "id":
			e.ID = number
		case "instance":
			e.Instance = text
		case "key":
			e.Key = new(text)
		case "message":
			e.Message = text
		case "note":
			e.Note = text
		case "service":
			e.Service = text
		case "severity":
			e.Severity = text
		case "t":
			e.Time = number
		case "uncertain":
			e.Uncertain, _ = field.AsBool()
		case "until":
			e.Until = number
		}
	}
	return e
}

// When returns the time by which e counts in a report: its own, or else that of its recording.
func (e *Event) When() int64 { return cmp.Or(e.At, e.Time) }

func (e *Event) key() string {
	if e.Key == nil {
		return ""
	}
	return *e.Key
}

// subject names what an event concerns.
type subject struct {
	service, instance, key string
	keyed                  bool
}

func (e *Event) subject() subject { return subject{e.Service, e.Instance, e.key(), e.Key != nil} }

// Period names a time that one event begins and another ends. The names are stored.
type Period string

func (e *Event) period(begunBy Kind) Period {
	name := string(begunBy[:1]) + e.Service + "/" + e.Instance + "/"
	if begunBy == Unwatched {
		name += strconv.Quote(e.Note)
	}
	if e.Key != nil {
		name += "=" + *e.Key
	}
	return Period(name)
}

// Begins returns the period that e begins, unless that has begun already. It is empty if there is none.
func (e *Event) Begins() Period {
	if e.Kind == Raised || e.Kind == Seen || e.Kind == Unwatched {
		return e.period(e.Kind)
	}
	return ""
}

// Ends returns the periods that e ends by their names. A rise ends the one before it, should its clearing be missing.
func (e *Event) Ends() []Period {
	switch e.Kind {
	case Raised, Cleared:
		return []Period{e.period(Raised)}
	case Forgotten:
		return []Period{e.period(Raised), e.period(Seen)}
	case Watched:
		return []Period{e.period(Unwatched)}
	default:
		return nil
	}
}

// EndsRise reports whether e ends the rise with its id, which may have had another name.
func (e *Event) EndsRise() bool { return e.ID != 0 && (e.Kind == Cleared || e.Kind == Forgotten) }

// EndsAll returns how the names of all further periods that e ends begin. It is empty if there are none.
func (e *Event) EndsAll() Period {
	if e.Kind == Retired {
		return e.period(Seen)
	}
	return ""
}

// visibleTo reports whether a caller's patterns reach into the event's service and instance.
func (s subject) visibleTo(caller access.Caller) bool {
	switch {
	case len(caller.Patterns) == 0 || s.service == AllServices:
		return true
	case s.instance == "":
		return caller.Patterns.MatchService(s.service)
	default:
		return caller.Patterns.Overlap(terminal.Ref{Service: s.service, Instance: s.instance, Terminal: "*"})
	}
}

// Source is where events are kept. An error of a visit ends the call.
type Source interface {
	// CompleteFrom returns the time from which it has every event.
	CompleteFrom() int64
	// Between visits at least the events from one time to before another, in the order of their recording.
	Between(ctx context.Context, from, to int64, visit func(*Event) error) error
	// Concerning is Between that also goes by own times, and also visits the beginnings of the periods which
	// reach into the span and the later answers to its rises. The visit must not block.
	Concerning(ctx context.Context, from, to int64, visit func(*Event) error) error
}

// List is a source in memory.
type List struct {
	Events []Event `json:"events"`
	// From is the time from which it has every event.
	From int64 `json:"complete_from"`
}

// CompleteFrom returns From.
func (l List) CompleteFrom() int64 { return l.From }

// Between visits all events.
func (l List) Between(_ context.Context, _, _ int64, visit func(*Event) error) error {
	for i := range l.Events {
		if err := visit(&l.Events[i]); err != nil {
			return err
		}
	}
	return nil
}

// Concerning visits all events.
func (l List) Concerning(ctx context.Context, from, to int64, visit func(*Event) error) error {
	return l.Between(ctx, from, to, visit)
}

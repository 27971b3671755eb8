package capsule

import (
	"iter"
	"slices"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// The properties that every alarm has.
const (
	SeverityProperty = "severity"
	MessageProperty  = "message"
)

// WithAlarmProperties gives a type with [Type.Alarm] those of [AlarmProperties] that it lacks. A module
// and a host do this for each type that they are given.
func (t Type) WithAlarmProperties() Type {
	for _, added := range AlarmProperties() {
		if t.Alarm && !slices.ContainsFunc(t.Properties, func(p Property) bool { return p.Name == added.Name }) {
			t.Properties = append(slices.Clip(t.Properties), added)
		}
	}
	return t
}

// AlarmProperties declares severity and message. The alarm list reads them, and the capsule need not.
func AlarmProperties() []Property {
	return []Property{
		String(SeverityProperty, "Its rank on the alarm list. With none, it is not listed.").
			OneOf("info", "warning", "critical", "none").Or(value.String("warning")),
		Template(MessageProperty, "What people are told; input is the signal of the rise. By default it names the instance and the key.").Optional(),
	}
}

// Judge is an alarm in the host's own process that tells the alarm list more than its signals do.
// All calls, both ways, are on the service's goroutine.
type Judge interface {
	// ReportTo is called before the first signal, unless the severity is none.
	ReportTo(list AlarmList)
	// Verdicts yields, for each key that is being watched, a signal as its last change emitted.
	Verdicts() iter.Seq[value.Value]
	// Latest returns the last signal that was judged for a key, as [KeyText] spells it, if it is kept.
	Latest(key string) (value.Value, bool)
}

// AlarmList is the list as a [Judge] sees it. A key is as the instance emits it, and the zero Value
// in an instance without keys.
type AlarmList interface {
	// Unjudged says that a key's signal could not be judged, and Judged that one could be again.
	Unjudged(key value.Value)
	Judged(key value.Value)
	// Dropped says that a key which is clear is no longer watched. One that is raised says so in a signal.
	Dropped(key value.Value)
	// Undecided says that a reading which had waited through an outage has cancelled a wait that ran out in it.
	Undecided(key value.Value)
	// Excursion says that late signals, measured from one time to the other, would have raised a key that
	// is clear. rise is what the instance would have emitted.
	Excursion(rise value.Value, from, to time.Time)
}

package alarms

import (
	"slices"
	"strconv"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/journal"
)

// Both begin with the worst.
var (
	severities = [...]manage.Severity{manage.Critical, manage.Warning, manage.Info}
	states     = [...]manage.AlarmState{manage.AlarmRaised, manage.AlarmAcknowledged, manage.AlarmCleared}
)

func rank(severity manage.Severity) int { return slices.Index(severities[:], severity) }

// key is the zero key in an alarm without keys.
type key struct {
	text    string
	present bool
}

// keyOf spells 7, 7.0 and "7" alike.
func keyOf(v value.Value) (k key, usable bool) {
	k.text, k.present = capsule.KeyText(v)
	return k, k.present
}

func (k key) stored() value.Value {
	if !k.present {
		return value.Bool(false)
	}
	return value.String(k.text)
}

func readKey(r *row) (k key) {
	k.text, k.present = r.next().AsString()
	return k
}

func (k key) inJournal() *string {
	if !k.present {
		return nil
	}
	return new(k.text)
}

// reading is a signal that may be missing.
type reading struct {
	value   value.Value
	present bool
}

// maxReadingBytes keeps a page of the list, and a notice, small enough to pass between processes.
const maxReadingBytes = 4 << 10

// readingOf leaves room for the three levels that a notice puts around a value.
func readingOf(v value.Value, present bool) reading {
	if !present || v.Size() > maxReadingBytes || v.Depth() > value.MaxDepth-3 {
		return reading{}
	}
	return reading{v.Clone(), true}
}

// entry is a key's newest occurrence. It never changes once it is on the list; a copy takes its place.
type entry struct {
	id int64
	// slot is the same for as long as the key stays on the list, through new rises and a rename.
	slot              int64
	service, instance string
	key               key
	numeric           bool // the alarm emits the key as an int
	severity          manage.Severity
	message           string
	since, until      string
	reading           reading

	active                        bool
	shelved, uncertain, forgotten bool
	ack                           *manage.Acknowledgement

	// call is new whenever it asks for attention: at a rise, and at the end of a shelf. It is 0 until then.
	call int64
	// unanswered is the time of the key's first rise after its last acknowledgement.
	unanswered int64
	// time is that of its latest call or clearing.
	time int64
}

func (e *entry) copy() *entry { return new(*e) }

func (e *entry) state() manage.AlarmState {
	switch {
	case !e.active:
		return manage.AlarmCleared
	case e.ack != nil:
		return manage.AlarmAcknowledged
	default:
		return manage.AlarmRaised
	}
}

// calling reports whether it is raised, and neither acknowledged nor shelved.
func (e *entry) calling() bool { return e.active && e.ack == nil && !e.shelved }

func (e *entry) keyValue() value.Value {
	if !e.numeric {
		return value.String(e.key.text)
	}
	n, _ := strconv.ParseInt(e.key.text, 10, 64) // It was spelt from one.
	return value.Int(n)
}

func (e *entry) event(kind journal.Kind) journal.Event {
	return journal.Event{Kind: kind, ID: e.id, Service: e.service, Instance: e.instance, Key: e.key.inJournal()}
}

// shown returns it as an answer has it.
func (e *entry) shown(stale bool) manage.Alarm {
	a := manage.Alarm{
		ID: e.id, Service: e.service, Instance: e.instance, Severity: e.severity, Message: e.message, State: e.state(),
		Since: e.since, Until: e.until, Acknowledged: e.ack, Shelved: e.shelved, Stale: stale, Uncertain: e.uncertain, Forgotten: e.forgotten,
	}
	if e.key.present {
		a.Key = new(e.keyValue())
	}
	if e.reading.present {
		a.Value = e.reading.value.AppendJSON(nil)
	}
	return a
}

// signal returns it as a notice has it: a map with the fields of [entry.shown].
func (e *entry) signal(stale bool) value.Value {
	fields := make([]value.Entry, 0, 15)
	add := func(name string, v value.Value, present bool) {
		if present {
			fields = append(fields, value.Pair(name, v))
		}
	}
	if e.ack != nil {
		add("by", value.String(e.ack.By), true)
		add("note", value.String(e.ack.Note), e.ack.Note != "")
		add("t", value.Int(e.ack.T), true)
		fields = append(fields[:0], value.Pair("acknowledged", value.MapOf(fields...)))
	}
	add("forgotten", value.Bool(true), e.forgotten)
	add("id", value.Int(e.id), true)
	add("instance", value.String(e.instance), true)
	add("key", e.keyValue(), e.key.present)
	add("message", value.String(e.message), true)
	add("service", value.String(e.service), true)
	add("severity", value.String(string(e.severity)), true)
	add("shelved", value.Bool(true), e.shelved)
	add("since", value.String(e.since), true)
	add("stale", value.Bool(true), stale)
	add("state", value.String(string(e.state())), true)
	add("uncertain", value.Bool(true), e.uncertain)
	add("until", value.String(e.until), e.until != "")
	add("value", e.reading.value, e.reading.present)
	return value.MapOf(fields...)
}

// size is about how much memory it holds.
func (e *entry) size() int { return 256 + len(e.key.text) + len(e.message) + e.reading.value.Size() }

func (e *entry) stored() value.Value {
	var ack manage.Acknowledgement
	if e.ack != nil {
		ack = *e.ack
	}
	return value.List(
		value.Int(e.id), value.Int(e.slot), value.String(e.service), value.String(e.instance), e.key.stored(), value.Bool(e.numeric),
		value.String(string(e.severity)), value.String(e.message), value.String(e.since), value.String(e.until),
		e.reading.value, value.Bool(e.reading.present),
		value.Bool(e.active), value.Bool(e.shelved), value.Bool(e.uncertain), value.Bool(e.forgotten),
		value.Int(e.call), value.Int(e.unanswered), value.Int(e.time),
		value.String(ack.By), value.Int(ack.T), value.String(ack.Note),
	)
}

func readEntry(r *row) *entry {
	e := &entry{
		id: r.int(), slot: r.int(), service: r.text(), instance: r.text(), key: readKey(r), numeric: r.bool(),
		severity: manage.Severity(r.text()), message: r.text(), since: r.text(), until: r.text(),
		reading: reading{r.next(), r.bool()},
		active:  r.bool(), shelved: r.bool(), uncertain: r.bool(), forgotten: r.bool(),
		call: r.int(), unanswered: r.int(), time: r.int(),
	}
	if ack := (manage.Acknowledgement{By: r.text(), T: r.int(), Note: r.text()}); ack.By != "" {
		e.ack = &ack
	}
	r.wrong = r.wrong || rank(e.severity) < 0
	return e
}

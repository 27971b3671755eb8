package alarms

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/journal"
)

// maxMessageBytes is where a message is cut off.
const maxMessageBytes = 1000

func severityOf(p capsule.Properties) manage.Severity {
	return cmp.Or(manage.Severity(p.String(capsule.SeverityProperty)), manage.Warning)
}

// run is one life of a service. It belongs to the service's goroutine.
type run struct {
	// gathered is what the next cut does to the list, in order.
	gathered []func(*edit)
	// unsynced are the new alarms whose state has yet to be compared with the list.
	unsynced []*watcher
	// away says of each source with a link whether that is down.
	away map[string]bool
}

func (r *run) gather(change func(*edit)) { r.gathered = append(r.gathered, change) }

// Built connects a new instance, before its first signal. The caller has the returned observers watch its outputs.
func (l *List) Built(ctx capsule.Context, node flow.Node, c capsule.Capsule) map[string]flow.Observer {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.services[ctx.Service()]
	if s == nil || s.run == nil {
		return nil
	}
	observers := map[string]flow.Observer{}
	if n, isNotices := c.(*notices); isNotices {
		n.attach(l, s)
	}
	if isLinkedSource(node.Type) {
		source := &link{ctx: ctx, service: s, run: s.run}
		source.set(false)
		observers[node.Type.ConnectedOutput] = observer(source.observe)
	}
	if input := plan.AlarmInput(node.Type, node.Properties); input != nil {
		w, a := newWatcher(ctx, s, node, c), s.alarm(node.Name)
		a.watcher, a.fields = w, input.Fields
		observers[capsule.Default] = observer(w.observe)
	}
	return observers
}

// observer is given each value, with its own time in Unix nanoseconds or 0.
type observer func(v value.Value, at int64)

func (o observer) Observe(v value.Value) { o(v, 0) }

func (o observer) ObserveBatch(b value.Batch) {
	for s := range b.Borrowed() {
		if s.Lost == 0 {
			o(s.Value, s.At)
		}
	}
}

func isLinkedSource(t capsule.Type) bool { return t.ConnectedOutput != "" && len(t.Inputs) == 0 }

// link watches whether a source is connected.
type link struct {
	ctx     capsule.Context
	service *service
	run     *run
}

func (k *link) observe(v value.Value, _ int64) {
	connected, _ := v.AsBool()
	k.set(connected)
}

func (k *link) set(connected bool) {
	source, now := k.ctx.Instance(), k.ctx.Now().UnixMilli()
	k.run.away[source] = !connected
	k.run.gather(func(e *edit) { e.setLapse(k.service, disconnected(source), !connected, now) })
}

// watcher turns what one alarm emits and reports into changes of the list. It belongs to the service's goroutine.
type watcher struct {
	ctx      capsule.Context
	service  *service
	run      *run
	instance string
	keyed    bool
	severity manage.Severity
	capsule  capsule.Capsule
	judge    capsule.Judge // nil for a module's alarm

	message    *expr.Template // nil for the default
	env        expr.Env
	complained bool
	unjudged   map[key]bool
}

func newWatcher(ctx capsule.Context, s *service, node flow.Node, c capsule.Capsule) *watcher {
	w := &watcher{
		ctx: ctx, service: s, run: s.run, instance: node.Name, keyed: node.Properties.Has(capsule.KeyProperty),
		severity: severityOf(node.Properties), capsule: c, env: expr.Env{Now: ctx.Now}, unjudged: map[key]bool{},
	}
	if node.Properties.Has(capsule.MessageProperty) {
		w.message, _ = node.Properties.Template(capsule.MessageProperty) // The project's load has checked it.
	}
	w.run.gather(func(e *edit) { e.endLapses(s, e.now, func(l lapse) bool { return l.instance == w.instance }) })
	if judge, ok := c.(capsule.Judge); ok {
		w.judge = judge
		judge.ReportTo(w)
		w.run.unsynced = append(w.run.unsynced, w)
		ctx.Hurry()
	}
	return w
}

// verdict is what a signal of an alarm says of its key.
type verdict struct {
	key                  key
	numeric              bool
	raised               bool
	uncertain, forgotten bool
	since, message       string
	reading              reading
	// time is when it was emitted, and at its own time or 0.
	time, at int64
}

func (w *watcher) observe(signal value.Value, at int64) {
	v, ok := w.read(signal, at/int64(time.Millisecond))
	if !ok {
		return
	}
	w.run.gather(func(e *edit) { e.follow(w, &v) })
	if v.raised {
		w.ctx.Hurry()
	}
}

// read keeps none of the signal's memory. A signal without a bool as its state says nothing.
func (w *watcher) read(signal value.Value, at int64) (v verdict, ok bool) {
	v.time, v.at = w.ctx.Now().UnixMilli(), at
	for name, field := range signal.Fields() {
		switch name {
		case "state":
			v.raised, ok = field.AsBool()
		case "key":
			v.key, _ = keyOf(field.Clone())
			v.numeric = field.Kind() != value.KindString
		case "since":
			v.since, _ = field.AsString()
			v.since = strings.Clone(v.since)
		case "value":
			v.reading = readingOf(field, true)
		case "uncertain":
			v.uncertain, _ = field.AsBool()
		case "forgotten":
			v.forgotten, _ = field.AsBool()
		}
	}
	if v.since == "" {
		v.since = timeText(cmp.Or(at, v.time))
	}
	if v.raised {
		v.message = w.messageFor(signal, &v)
	}
	return v, ok
}

func timeText(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.RFC3339Nano) }

func (w *watcher) messageFor(signal value.Value, v *verdict) string {
	if w.message != nil {
		w.env.Input = signal
		w.env.Time = func() time.Time { return time.UnixMilli(cmp.Or(v.at, v.time)) }
		filled, err := w.message.Fill(nil, &w.env, expr.EscapeNone)
		if err == nil && len(filled) > 0 {
			return shorten(string(filled), maxMessageBytes)
		}
		if err != nil && !w.complained {
			w.complained = true
			w.ctx.Log().Warn("the message cannot be filled in, so the default one is used", "reason", err)
		}
	}
	name := w.service.name + "/" + w.instance
	if v.key.present {
		name += ": " + v.key.text
	}
	return name
}

// shorten cuts between two characters.
func shorten(text string, limit int) string {
	const mark = "…"
	if len(text) <= limit {
		return text
	}
	end := limit - len(mark)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + mark
}

// verdicts returns what the alarm's state says of all its keys.
func (w *watcher) verdicts() []verdict {
	all := make([]verdict, 0, w.countKeys())
	for signal := range w.judge.Verdicts() {
		if v, ok := w.read(signal, 0); ok {
			all = append(all, v)
		}
	}
	return all
}

func (w *watcher) countKeys() int {
	store, isKeyed := w.capsule.(capsule.KeyStore)
	if !isKeyed {
		return 0
	}
	return store.Counts().Keys
}

// latest returns the last signal of a key, or else the one that is known.
func (w *watcher) latest(k key, known reading) reading {
	if w.judge == nil {
		return known
	}
	v, found := w.judge.Latest(k.text)
	if !found {
		return known
	}
	return readingOf(v, true)
}

func (w *watcher) keyOf(v value.Value) key {
	if !w.keyed {
		return key{}
	}
	k, _ := keyOf(v.Clone())
	return k
}

// Unjudged and the methods below make it a [capsule.AlarmList].
func (w *watcher) Unjudged(key value.Value) { w.setUnjudged(w.keyOf(key), true) }

func (w *watcher) Judged(key value.Value) { w.setUnjudged(w.keyOf(key), false) }

func (w *watcher) setUnjudged(k key, unjudged bool) {
	if w.unjudged[k] == unjudged {
		return
	}
	delete(w.unjudged, k)
	if unjudged {
		w.unjudged[k] = true
	}
	now := w.ctx.Now().UnixMilli()
	w.run.gather(func(e *edit) { e.setLapse(w.service, lapse{w.instance, k, notJudged}, unjudged, now) })
}

func (w *watcher) Dropped(key value.Value) { w.note(journal.Forgotten, key) }

func (w *watcher) Undecided(key value.Value) { w.note(journal.Undecided, key) }

func (w *watcher) note(kind journal.Kind, key value.Value) {
	event := w.event(kind, w.keyOf(key), w.ctx.Now().UnixMilli())
	w.run.gather(func(e *edit) { e.journal(event) })
}

func (w *watcher) Excursion(signal value.Value, from, to time.Time) {
	rise, _ := w.read(signal, from.UnixMilli())
	rise.uncertain = true
	end := verdict{key: rise.key, since: timeText(to.UnixMilli()), reading: rise.reading, time: rise.time, at: to.UnixMilli()}
	w.run.gather(func(e *edit) {
		if current := e.entryOf(w, rise.key); current == nil || !current.active {
			e.follow(w, &rise)
			e.follow(w, &end)
		}
	})
	w.ctx.Hurry()
}

func (w *watcher) event(kind journal.Kind, k key, time int64) journal.Event {
	return journal.Event{Time: time, Kind: kind, Service: w.service.name, Instance: w.instance, Key: k.inJournal()}
}

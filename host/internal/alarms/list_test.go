package alarms

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/journal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var admin = access.Caller{Role: access.Admin}

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// bench is a host with the service cold, which has the alarm warm and the notices tell. It does
// what it is told and no more, so a test chooses where the cuts and the crashes fall.
type bench struct {
	t    fataler
	now  time.Time
	list *List

	// What is durable.
	table      map[string]value.Value
	events     []journal.Event
	keptRaised map[string]bool
	keptState  map[string]value.Value
	sent       []value.Value

	raised   map[string]bool
	observer flow.Observer
	report   capsule.AlarmList
	notices  *notices
	emitted  []value.Value
	// telling are the properties of tell.
	telling capsule.Properties
}

func newBench(t fataler, telling map[string]value.Value) *bench {
	b := &bench{
		t: t, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), table: map[string]value.Value{}, keptRaised: map[string]bool{}, keptState: map[string]value.Value{},
		telling: capsule.Properties{"alarms": value.List(value.String("*/*")), "severity": value.String("warning"), "group_ms": value.Int(30_000)},
	}
	maps.Copy(b.telling, telling)
	b.crash()
	return b
}

func (b *bench) Now() time.Time                     { return b.now }
func (b *bench) After(time.Duration, func()) func() { return func() {} }
func (b *bench) OnCommit(fn func())                 { fn() }
func (b *bench) Put(parts []capsule.Part)           { put(b.table, parts) }

func (b *bench) Commit(_ context.Context, fn func(Record)) error {
	fn(b)
	return nil
}

func (b *bench) Visit(_ context.Context, _ string, fn func()) error {
	fn()
	return nil
}

func (b *bench) Journal(events value.Batch) {
	for s := range events.All() {
		b.events = append(b.events, journal.Parse(s.Value))
	}
}

func put(table map[string]value.Value, parts []capsule.Part) {
	for _, part := range parts {
		table[part.Name] = part.Value
		if part.Gone {
			delete(table, part.Name)
		}
	}
}

func partsOf(table map[string]value.Value) (parts []capsule.Part) {
	for name, v := range table {
		parts = append(parts, capsule.Part{Name: name, Value: v})
	}
	return parts
}

// instance is the context, the output and the capsule of either instance.
type instance struct {
	capsule.Context
	*bench
	name string
}

type output struct {
	capsule.Output
	*bench
}

func (o output) Emit(v value.Value) { o.emitted = append(o.emitted, v) }
func (output) EmitGap(value.Gap)    {}

func (instance) Service() string                    { return "cold" }
func (i instance) Instance() string                 { return i.name }
func (i instance) Now() time.Time                   { return i.now }
func (instance) After(time.Duration, func()) func() { return func() {} }
func (instance) Go(func(context.Context))           {}
func (instance) Hurry()                             {}
func (instance) Discard(uint64)                     {}
func (instance) Log() hclog.Logger                  { return hclog.NewNullLogger() }
func (i instance) Output(string) capsule.Output     { return output{bench: i.bench} }
func (instance) Handle(string, value.Value)         {}
func (i instance) ReportTo(list capsule.AlarmList)  { i.report = list }
func (instance) Latest(string) (value.Value, bool)  { return value.Value{}, false }

func (i instance) Verdicts() iter.Seq[value.Value] {
	return func(yield func(value.Value) bool) {
		for _, key := range slices.Sorted(maps.Keys(i.raised)) {
			yield(signalOf(key, i.raised[key]))
		}
	}
}

func signalOf(key string, raised bool) value.Value {
	return value.MapOf(value.Pair("key", value.String(key)), value.Pair("state", value.Bool(raised)), value.Pair("value", value.Int(9)))
}

func (b *bench) nodes() []flow.Node {
	return []flow.Node{
		{Name: "warm", Type: capsule.Type{Name: "alarm", Alarm: true}, Properties: capsule.Properties{"key": value.String("input.id")}},
		{Name: "tell", Type: NoticesType(), Properties: b.telling},
	}
}

// crash starts anew from what is durable.
func (b *bench) crash() {
	b.list = New(b, Options{PublicURL: "https://example.com/"})
	must(b.t, b.list.Restore(partsOf(b.table)))
	nodes := b.nodes()
	must(b.t, b.list.Begin(context.Background(), Start{Services: map[string][]flow.Node{"cold": nodes}}))
	b.list.Reshape("cold", nodes, nil, b)

	b.raised, b.emitted = maps.Clone(b.keptRaised), nil
	warm := instance{bench: b, name: "warm"}
	b.observer = b.list.Built(warm, nodes[0], warm)[capsule.Default]
	tell := instance{bench: b, name: "tell"}
	built, err := newNotices(tell, b.telling)
	must(b.t, err)
	b.notices = built.(*notices)
	b.list.Built(tell, nodes[1], built)
	must(b.t, b.notices.RestoreParts(partsOf(b.keptState)))
}

func (b *bench) set(key string, raised bool) {
	b.raised[key] = raised
	b.observer.Observe(signalOf(key, raised))
}

func (b *bench) cut() {
	b.list.Cut("cold", b)
	changes, _ := b.notices.TakeChanges(math.MaxInt)
	put(b.keptState, changes)
	b.keptRaised, b.sent, b.emitted = maps.Clone(b.raised), append(b.sent, b.emitted...), nil
}

// settle lets time pass, and commits all that happens then.
func (b *bench) settle(span time.Duration) {
	b.now = b.now.Add(span)
	b.cut()
	b.notices.look()
	b.cut()
}

func (b *bench) page() manage.Alarms {
	page, err := b.list.Page(context.Background(), admin, manage.AlarmQuery{})
	must(b.t, err)
	return page
}

func (b *bench) journaled(kind journal.Kind) (ids []int64) {
	for _, e := range b.events {
		if e.Kind == kind {
			ids = append(ids, e.ID)
		}
	}
	return slices.Sorted(slices.Values(ids))
}

func (b *bench) told(field string) (ids []int64) {
	for _, notice := range b.sent {
		entries, _ := notice.Field(field)
		for e := range entries.Items() {
			id, _ := e.Field("id")
			n, _ := id.AsInt()
			ids = append(ids, n)
		}
	}
	return slices.Sorted(slices.Values(ids))
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func TestEachRiseAndClearingIsToldOnceWhereverCrashesFall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := newBench(t, nil)
		keys := rapid.SampledFrom([]string{"a", "b", ""})
		t.Repeat(map[string]func(*rapid.T){
			"signal": func(t *rapid.T) { b.set(keys.Draw(t, "key"), rapid.Bool().Draw(t, "raised")) },
			"cut":    func(*rapid.T) { b.cut() },
			"look":   func(*rapid.T) { b.notices.look() },
			"wait":   func(*rapid.T) { b.now = b.now.Add(20 * time.Second) },
			"acknowledge": func(t *rapid.T) {
				filter := &manage.AlarmFilter{Key: new(value.String(keys.Draw(t, "key")))}
				_, err := b.list.Acknowledge(context.Background(), admin, manage.Acknowledge{Filter: filter, Through: new(b.page().Newest), Note: "seen"})
				must(t, err)
			},
			"crash": func(t *rapid.T) {
				before := b.page()
				b.crash()
				if diff := cmp.Diff(asJSON(before.Alarms), asJSON(b.page().Alarms)); diff != "" {
					t.Fatalf("the crash changed the list: %s", diff)
				}
			},
		})
		b.settle(time.Minute)

		rises := b.journaled(journal.Raised)
		if !slices.Equal(rises, b.told("raised")) || !slices.Equal(rises, b.journaled(journal.Notified)) || len(slices.Compact(slices.Clone(rises))) != len(rises) {
			t.Fatalf("rose %v, told %v, journaled as told %v", rises, b.told("raised"), b.journaled(journal.Notified))
		}
		if !slices.Equal(b.journaled(journal.Cleared), b.told("cleared")) {
			t.Fatalf("cleared %v, told %v", b.journaled(journal.Cleared), b.told("cleared"))
		}
		active := 0
		for _, a := range b.page().Alarms {
			key, _ := a.Key.AsString()
			if b.raised[key] != (a.State != manage.AlarmCleared) {
				t.Fatalf("%q is %s, but the state is %v", key, a.State, b.raised)
			}
			if b.raised[key] {
				active++
			}
		}
		if len(rises)-len(b.journaled(journal.Cleared)) != active || len(b.list.changes.items) > 0 {
			t.Fatalf("%d are active and %d changes are held after %v", active, len(b.list.changes.items), b.events)
		}
	})
}

func TestNoCrashPutsAnEscalationOff(t *testing.T) {
	b := newBench(t, map[string]value.Value{"after_ms": value.Int(15 * 60_000), "repeat_ms": value.Int(10 * 60_000)})
	b.set("a", true)
	var minutes []int
	for minute := range 40 {
		b.settle(0)
		if len(b.sent) > len(minutes) {
			minutes = append(minutes, minute)
		}
		b.now = b.now.Add(time.Minute)
		b.crash()
	}
	if !slices.Equal(minutes, []int{15, 25, 35}) {
		t.Errorf("it was told in the minutes %v", minutes)
	}
}

func TestAShelfOutlastsACrashAndEndsWhileTheHostIsDown(t *testing.T) {
	b := newBench(t, nil)
	_, err := b.list.Shelve(t.Context(), admin, manage.Shelve{Service: "cold", Key: new(value.Int(7)), For: "1h", Note: "cleaning"}, b.nodes())
	must(t, err)
	shelves := asJSON(b.page().Shelves)
	b.crash()
	b.set("7", true)
	b.settle(time.Minute)
	if page := b.page(); asJSON(page.Shelves) != shelves || !page.Alarms[0].Shelved || len(b.sent) > 0 {
		t.Fatalf("the list is %s, and %v was sent", asJSON(page), b.sent)
	}
	b.now = b.now.Add(2 * time.Hour)
	b.crash()
	b.settle(0)
	if page := b.page(); len(page.Shelves) > 0 || page.Alarms[0].Shelved || !slices.Equal(b.told("raised"), []int64{1}) {
		t.Errorf("the list is %s, and %v was sent", asJSON(page), b.sent)
	}
}

func TestTheListFollowsStateThatItHasNotSeenComeAbout(t *testing.T) {
	b := newBench(t, nil)
	b.set("cleared", true)
	b.set("gone", true)
	b.settle(0)
	b.keptRaised = map[string]bool{"cleared": false, "new": true}
	b.crash()
	b.settle(time.Minute)
	var got []string
	for _, a := range b.page().Alarms {
		got = append(got, fmt.Sprint(a.Key, " ", a.State, " ", a.Forgotten))
	}
	if want := []string{`"new" raised false`, `"gone" cleared true`, `"cleared" cleared false`}; !slices.Equal(got, want) {
		t.Errorf("the list is %q", got)
	}
}

func TestAnExcursionIsListedAsClearedAndTold(t *testing.T) {
	b := newBench(t, nil)
	b.set("raised", true)
	b.settle(0)
	for _, key := range []string{"raised", "clear"} {
		b.report.Excursion(signalOf(key, true), b.now.Add(-2*time.Hour), b.now.Add(-time.Hour))
	}
	b.settle(time.Minute)
	list := b.page().Alarms
	if len(list) != 2 || list[0].Uncertain || !list[1].Uncertain || list[1].State != manage.AlarmCleared || list[1].Until != "2026-12-31T23:00:00Z" {
		t.Errorf("the list is %s", asJSON(list))
	}
	if text, _ := b.sent[1].Field("text"); !strings.Contains(text.String(), "Raised and cleared: cold/warm: clear (uncertain") {
		t.Errorf("the notice is %s", text)
	}
}

func TestAFloodStaysWithinEveryBound(t *testing.T) {
	b := newBench(t, nil)
	b.list.maxCleared = 10_000
	const keys = 11_001
	for i := range keys {
		key := fmt.Sprint("freezer-", i)
		b.observer.Observe(signalOf(key, true))
		b.observer.Observe(signalOf(key, false))
	}
	b.settle(0)
	notice := b.sent[0]
	text, _ := notice.Field("text")
	omitted, _ := notice.Field("omitted")
	if len(b.sent) != 1 || text.Len() > 1000 || notice.Size() > value.MaxWireSize || omitted != value.Int(2*(keys-maxEntries)) {
		t.Errorf("%d notices; the first has %d bytes, omits %v, and says %s", len(b.sent), notice.Size(), omitted, text)
	}
	if !strings.HasSuffix(text.String(), `https://example.com/ui/#alarm=1"`) {
		t.Errorf("the text is %s", text)
	}
	recent := b.list.Recent(admin, false)
	if total := b.page().Total; total != 10_000 || len(recent.Events) != maxShownEvents+maxCoverEvents || recent.From <= b.now.UnixMilli() {
		t.Errorf("%d entries, and %d events from %d", total, len(recent.Events), recent.From)
	}
}

func TestPagesJoinUp(t *testing.T) {
	b := newBench(t, nil)
	for i := range 100 {
		b.set(fmt.Sprint(i), true)
		b.set(fmt.Sprint(i), i%3 > 0)
	}
	b.cut()
	var joined []manage.Alarm
	for offset := 0; offset < 120; offset += 7 {
		page, err := b.list.Page(t.Context(), admin, manage.AlarmQuery{Offset: offset, Limit: new(7)})
		must(t, err)
		joined = append(joined, page.Alarms...)
	}
	if len(joined) != 100 || joined[0].ID != 99 || joined[99].ID != 1 || asJSON(joined) != asJSON(b.page().Alarms) {
		t.Errorf("the pages have %s", asJSON(joined))
	}
}

func TestANoticeHasEntriesAsTheListShowsThem(t *testing.T) {
	full := &entry{
		id: 7, service: "s", instance: "i", key: key{"12", true}, numeric: true, severity: manage.Info, message: "m", since: "a", until: "b",
		reading: reading{value.Int(0), true}, shelved: true, uncertain: true, forgotten: true, ack: &manage.Acknowledgement{By: "x", T: 1, Note: "n"},
	}
	for _, e := range []*entry{full, {severity: manage.Warning, active: true}} {
		shown, err := value.ParseJSON([]byte(asJSON(e.shown(true))))
		if err != nil || !shown.Equal(e.signal(true)) || asJSON(readEntry(&row{rest: e.stored()}).shown(true)) != asJSON(e.shown(true)) {
			t.Errorf("the list has %v, and a notice %v: %v", shown, e.signal(true), err)
		}
	}
}

// FuzzRestore holds that no table makes the list panic.
func FuzzRestore(f *testing.F) {
	b := newBench(f, nil)
	b.set("a", true)
	b.cut()
	for name, v := range b.table {
		f.Add(name, v.String())
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		v, _ := value.ParseJSON([]byte(text))
		l := New(b, Options{})
		if l.Restore([]capsule.Part{{Name: name, Value: v}}) == nil {
			_, err := l.Page(t.Context(), admin, manage.AlarmQuery{})
			must(t, err)
		}
	})
}

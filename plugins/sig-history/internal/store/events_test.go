package store

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/journal"
)

// occurrence returns the events of an alarm that rises, is acknowledged and clears, at times from the epoch on.
func occurrence(id int64, key string, times ...int64) (events []journal.Event) {
	for i, time := range times {
		kind := []journal.Kind{journal.Raised, journal.Acknowledged, journal.Cleared}[i]
		events = append(events, journal.Event{Time: epoch + time, Kind: kind, ID: id, Service: "cold", Instance: "warm", Key: &key})
	}
	return events
}

func (b *bench) appendEvents(events ...journal.Event) {
	var batch value.Batch
	for i := range events {
		batch.Add(events[i].Value())
	}
	b.AppendEvents(batch, Position{Offset: 1})
}

func ask(serve func(http.ResponseWriter, *http.Request, journal.Source), source journal.Source, from, to int64) string {
	w := httptest.NewRecorder()
	serve(w, httptest.NewRequest(http.MethodGet, fmt.Sprintf("/?from=%d&to=%d", epoch+from, epoch+to), nil), source)
	return w.Body.String()
}

// wantReport compares each row's key, rises, time raised and time until the answer.
func (b *bench) wantReport(from, to int64, want string) {
	b.t.Helper()
	var report journal.Report
	b.must(json.Unmarshal([]byte(ask(journal.ServeReport, b.Events(), from, to)), &report))
	var rows []string
	for _, r := range report.Rows {
		rows = append(rows, fmt.Sprint(*r.Key, " ", r.Rises, " ", r.RaisedMs, " ", *cmp.Or(r.MeanAcknowledgeMs, new(int64))))
	}
	if got := strings.Join(rows, ", "); got != want {
		b.t.Errorf("the report has %s, want %s", got, want)
	}
}

// plant makes the events of alarms that rise, clear, are answered, renamed, forgotten and left unwatched.
type plant struct {
	random *rand.Rand
	time   int64
	raised map[string]int64
	newest int64
}

func (p *plant) next(keys []string) []journal.Event {
	p.time += p.random.Int64N(50)
	key := keys[p.random.IntN(len(keys))]
	e := journal.Event{Time: p.time, Service: "cold", Instance: "warm", Key: &key, ID: p.raised[key]}
	switch chance := p.random.IntN(100); {
	case chance < 8:
		e.Kind, e.ID = []journal.Kind{journal.Unwatched, journal.Watched}[chance%2], 0
		if chance < 4 {
			e.Instance, e.Key = "", nil
		}
	case chance < 40 && e.ID != 0:
		e.Kind, e.By = journal.Acknowledged, fmt.Sprint("shift ", chance%3)
	case chance < 42:
		e.Kind, p.raised[key] = journal.Forgotten, 0
	case e.ID != 0:
		e.Kind, p.raised[key] = journal.Cleared, 0
	default:
		seen := e
		p.newest++
		seen.Kind, e.Kind, e.ID, p.raised[key] = journal.Seen, journal.Raised, p.newest, p.newest
		e.Severity, e.Message = "warning", key+" is too warm"
		return []journal.Event{seen, e}
	}
	return []journal.Event{e}
}

func TestSavedEventsAnswerAsAPlainListDoes(t *testing.T) {
	t.Parallel()
	b := start(t)
	p := &plant{random: rand.New(rand.NewPCG(1, 2)), time: epoch, raised: map[string]int64{}}
	all := journal.List{From: epoch}
	for round := range 30 {
		for range 100 {
			events := p.next(manyKeys(8))
			b.appendEvents(events...)
			all.Events = append(all.Events, events...)
		}
		if round%3 > 0 {
			b.restart(0)
		}
		from := p.random.Int64N(p.time - epoch)
		to := from + p.random.Int64N(p.time-epoch)
		if got, want := ask(journal.ServeEvents, b.Events(), from, to), ask(journal.ServeEvents, all, from, to); got != want {
			t.Fatalf("the journal is\n%.500s\nwant\n%.500s", got, want)
		}
		if got, want := ask(journal.ServeReport, b.Events(), from, to), ask(journal.ServeReport, all, from, to); got != want {
			t.Fatalf("the report is\n%s\nwant\n%s", got, want)
		}
	}
}

func TestARenamedAlarmsRiseEndsAndItsRowsGo(t *testing.T) {
	t.Parallel()
	b := start(t)
	events := occurrence(1, "a", 0, 10, 20)
	seen := events[0]
	seen.Kind, events[2].Instance = journal.Seen, "hot"
	b.appendEvents(seen, events[0], events[1], journal.Event{Time: epoch + 15, Kind: journal.Retired, Service: "cold", Instance: "warm"}, events[2])
	b.must(b.Commit())
	b.wantReport(0, 100, "a 1 20 10")
	b.wantReport(21, 100, "")
}

func TestEventsOutliveReadingsAndAStandingAlarmOutlivesThem(t *testing.T) {
	t.Parallel()
	b := start(t, func(o *Options) { o.MaxBytes = 256 << 10 })
	b.appendEvents(append(occurrence(1, "over", 0, 10, 20), occurrence(2, "standing", 30)...)...)
	flood := noise(1000)
	for range 10 {
		b.emit(readings, 100, 1, flood)
		b.seal()
	}
	b.pass(399 * day)
	b.wantReport(0, 100, "over 1 20 10, standing 1 70 0")
	b.pass(2 * day)
	b.wantReport(0, 100, "standing 1 70 0")
	if left, from := b.count(`SELECT count(*) FROM events`), b.Events().CompleteFrom(); left != 1 || from != b.now.Load()-400*day {
		t.Errorf("%d events are left, complete from %d on", left, from-epoch)
	}
}

func TestAFloodOfEventsKeepsToItsShareAndSaysSo(t *testing.T) {
	t.Parallel()
	b := start(t, func(o *Options) { o.MaxBytes = 512 << 10 })
	b.emit(readings, 1, 0, number)
	b.seal()
	for id := range int64(2500) {
		b.appendEvents(occurrence(id+1, "a", 3*id, 3*id+1, 3*id+2)...)
	}
	b.now.Add(hour)
	b.must(b.Commit())
	b.want(b.records(readings), "0@0")
	from := b.Events().CompleteFrom() - epoch
	if kept := int64(strings.Count(ask(journal.ServeEvents, b.Events(), from, hour), "\n")); from == 0 || kept != 7500-from || b.Size() > b.options.MaxBytes {
		t.Errorf("%d events from %d on take %d bytes", kept, from, b.Size())
	}
}

// BenchmarkMonthsReport asks for the oldest of three months, each with 100,000 events of 10,000 keys.
func BenchmarkMonthsReport(b *testing.B) {
	const month = 30 * day
	s := start(b)
	keys := manyKeys(10_000)
	for id := range int64(100_000) {
		time := id*(3*month/100_000) - 4*month
		events := occurrence(id+1, keys[id%10_000], time, time+second, time+2*second)
		events[0].Severity, events[0].Message, events[1].By = "warning", *events[0].Key+" is at -11.5 °C", "night shift"
		if id < 10_000 {
			s.appendEvents(journal.Event{Time: epoch + time, Kind: journal.Seen, Service: "cold", Instance: "warm", Key: events[0].Key})
		}
		s.appendEvents(events...)
	}
	s.must(s.Commit())
	for b.Loop() {
		if rows := strings.Count(ask(journal.ServeReport, s.Events(), -4*month, -3*month), `"rises"`); rows != 10_000 {
			b.Fatalf("%d rows", rows)
		}
	}
}

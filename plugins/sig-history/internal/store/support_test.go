package store

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	// epoch is when the tests' clocks start: 2027-01-01.
	epoch  = 1798761600000
	second = 1000
	hour   = 3600 * second
	day    = 24 * hour
)

var (
	readings = terminal.Ref{Service: "cold", Instance: "readings", Terminal: "out"}
	alarms   = terminal.Ref{Service: "cold", Instance: "alarms", Terminal: "out"}
	meters   = terminal.Ref{Service: "plant", Instance: "meters", Terminal: "out"}
	always   = Filter{To: Forever}
)

// bench is a store on a clock that the test sets.
type bench struct {
	*Store
	t       rapid.TB
	dir     string
	options Options
	now     atomic.Int64
	offset  uint64
	// late, if set, says by how much the i-th signal of a call of emit is late.
	late func(i int) int64
}

func newBench(t rapid.TB, dir string) *bench {
	b := &bench{t: t, dir: dir}
	b.now.Store(epoch)
	b.options = Options{
		Terminals: terminal.Patterns{{Service: "*", Instance: "*", Terminal: "*"}}, Keep: 7 * 24 * time.Hour, MaxBytes: 1 << 30,
		Log: hclog.NewNullLogger(), Now: func() time.Time { return time.UnixMilli(b.now.Load()) },
		Received: new(atomic.Uint64), Saved: new(atomic.Uint64), KeepAlarms: 400 * 24 * time.Hour,
	}
	return b
}

// start opens a store in a new folder, with the default options as adjust leaves them.
func start(t testing.TB, adjust ...func(*Options)) *bench {
	b := newBench(t, t.TempDir())
	for _, change := range adjust {
		change(&b.options)
	}
	b.open()
	t.Cleanup(b.crash)
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// open is a start at which the host's log does not go on from where the store ends.
func (b *bench) open() {
	b.t.Helper()
	b.resume()
	b.Missed()
	b.Begin()
	b.must(b.Commit())
}

// resume only opens the store.
func (b *bench) resume() {
	b.t.Helper()
	s, err := Open(b.dir, b.options)
	b.must(err)
	b.Store = s
}

// next returns the next position of the host's log.
func (b *bench) next() Position {
	b.offset++
	return Position{Epoch: 1 << 63, Offset: b.offset}
}

func (b *bench) append(ref terminal.Ref, batch value.Batch) { b.Append(ref, batch, b.next()) }

// crash lets go of the file without a commit.
func (b *bench) crash() { b.must(b.db.close()) }

// restart stops the store cleanly for so many milliseconds.
func (b *bench) restart(pause int64) {
	b.t.Helper()
	b.must(b.Close())
	b.now.Add(pause)
	b.open()
}

// seal commits as when the journal has grown old.
func (b *bench) seal() {
	b.t.Helper()
	for pending := true; pending; pending = len(b.active) > 0 {
		b.log.due = b.log.lastID + 1
		b.must(b.Commit())
	}
}

// emit records count signals, interval milliseconds apart.
func (b *bench) emit(ref terminal.Ref, count int, interval int64, makeValue func(i int) value.Value) {
	var batch value.Batch
	for i := range count {
		batch.SetTime(b.now.Add(interval) * nanosPerMilli)
		if b.late == nil {
			batch.Add(makeValue(i))
		} else {
			batch.AddAt(makeValue(i), (b.now.Load()-b.late(i))*nanosPerMilli)
		}
		if len(batch.Packed()) > 64<<10 || i == count-1 {
			b.append(ref, batch)
			batch.Reset()
		}
	}
}

func number(i int) value.Value { return value.Int(int64(i)) }

func withKey(key string, n int) value.Value {
	return value.MapOf(value.Pair("key", value.String(key)), value.Pair("n", number(n)))
}

type reader func(context.Context, Filter, func(Record) error) error

func (b *bench) collect(read reader, f Filter) (records []Record) {
	b.t.Helper()
	b.must(read(context.Background(), f, func(r Record) error {
		r.Value, r.position = r.Value.Clone(), 0
		records = append(records, r)
		return nil
	}))
	return records
}

func (b *bench) records(ref terminal.Ref) []Record { return b.collect(b.View(ref).Records, always) }

func (b *bench) latest(ref terminal.Ref) []Record { return b.collect(b.View(ref).Latest, always) }

func (b *bench) count(query string) (n int64) {
	b.t.Helper()
	b.must(b.db.read(context.Background(), func(tx *transaction) { n = tx.number(query) }))
	return n
}

// String gives times from the epoch on, an own time first.
func (r Record) String() string {
	if r.At != 0 {
		return fmt.Sprintf("%v@%d/%d", r.Value, r.At-epoch, r.Time-epoch)
	}
	if r.Gap == nil {
		return fmt.Sprintf("%v@%d", r.Value, r.Time-epoch)
	}
	text := fmt.Sprintf("%v:%d..%d", r.Gap.Reason, r.Gap.From-epoch, r.Gap.To-epoch)
	if r.Gap.Reason == Lost {
		text += fmt.Sprint(r.Gap.Lost)
	}
	return text
}

func (b *bench) want(got []Record, want string) {
	b.t.Helper()
	if text := fmt.Sprint(got); text != "["+want+"]" {
		b.t.Fatalf("got %.1000s, want [%s]", text, want)
	}
}

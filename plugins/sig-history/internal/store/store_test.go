package store

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func TestTimeNotRecordedIsAGapOnEveryTerminal(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.emit(alarms, 1, 10, number)
	b.emit(readings, 2, 5*second, number)
	b.restart(hour)
	b.emit(readings, 1, 10, number)
	b.must(b.Commit())
	b.emit(readings, 1, 10, number)
	b.crash()
	b.now.Add(second)
	b.open()

	b.want(b.records(readings), "0@5010 1@10010 stopped:10010..3610010 0@3610020 crashed:3610020..3611030")
	const outages = "stopped:9010..3610010 crashed:3609020..3611030"
	b.want(b.records(alarms), "0@10 "+outages)
	b.want(b.records(terminal.Ref{Service: "never", Instance: "emitted", Terminal: "out"}), outages)
	b.emit(alarms, 1, 10, number)
	b.seal()
	b.want(b.records(alarms), "0@10 "+outages+" 0@3611040")
	inside := Filter{From: epoch + 20*second, To: epoch + 30*second, Key: new("other")}
	b.want(b.collect(b.View(alarms).Records, inside), "stopped:20000..30000")
}

func TestATerminalThatTheSettingsLeftOutHasAGap(t *testing.T) {
	t.Parallel()
	b := start(t)
	all := b.options.Terminals
	b.emit(readings, 1, 10, number)
	b.options.Terminals = terminal.Patterns{alarms}
	b.restart(10)
	b.now.Add(5 * second)
	b.want(b.records(readings), "0@10 stopped:10..20 excluded:20..5020")
	b.options.Terminals = all
	b.restart(10)
	b.want(b.records(readings), "0@10 stopped:10..20 excluded:20..5020 stopped:4020..5030")
}

func TestOutagesBeyondTheLimitBecomeOne(t *testing.T) {
	all := runs{}.begin(run{started: 1}, 0)
	for i := range int64(3 * maxRuns) {
		all = all.begin(run{since: 10_000 * (i + 1), started: 10_000*(i+1) + 5, reason: Crashed, terminals: terminal.Patterns{readings}}, 0)
	}
	gaps := all.outages(readings, progress{lastRun: 1}, 0)
	if len(gaps) != maxRuns || gaps[0].From != 9000 || gaps[0].To != gaps[1].From-8995 {
		t.Errorf("%d gaps, beginning with %v", len(gaps), gaps[:2])
	}
}

func TestLostSignalsKeepTheirPlaceAndCount(t *testing.T) {
	t.Parallel()
	b := start(t)
	lose := func(gap value.Gap) {
		var batch value.Batch
		batch.AddGap(gap)
		b.now.Add(100)
		b.append(readings, batch)
	}
	b.emit(readings, 1, 10, number)
	lose(value.Gap{Count: 3})
	lose(value.Gap{Count: 4})
	b.emit(readings, 1, 10, number)
	lose(value.Gap{Count: 1, Inexact: true})
	const want = "0@10 lost:10..210{7 false} 0@220 lost:220..320{1 true}"
	b.want(b.records(readings), want)
	b.must(b.Commit())
	b.crash()
	b.open()
	b.seal()
	b.want(b.records(readings), want+" crashed:220..320")

	var steps []string
	b.must(b.View(readings).Steps(context.Background(), Filter{From: epoch, To: epoch + second}, Every(100), windowRows, func(s *Step) error {
		if s.Gap != nil {
			steps = append(steps, Record{Gap: s.Gap}.String())
		}
		return nil
	}))
	if got := strings.Join(steps, " "); got != "lost:10..210{7 false} lost:220..320{1 true} crashed:220..320" {
		t.Errorf("the gaps among the steps are %s", got)
	}
}

func TestSmallSegmentsAreMerged(t *testing.T) {
	t.Parallel()
	b := start(t)
	for range 60 {
		b.emit(readings, 100, second, number)
		b.seal()
	}
	if segments := b.count(`SELECT count(*) FROM segments`); segments > 13 {
		t.Errorf("60 seals left %d segments", segments)
	}
	if rows := b.count(`SELECT count(*) FROM journal`); rows != 1 {
		t.Errorf("the journal has %d rows", rows)
	}
}

func TestOldSignalsGoButEachKeysNewestStays(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.emit(alarms, 3, 10, func(i int) value.Value { return withKey(fmt.Sprint(i%2), i) })
	b.emit(readings, 1, 10, number)
	b.seal()
	b.now.Add(6 * day)
	b.emit(readings, 1, 10, number)
	b.seal()
	b.now.Add(2 * day)

	b.expire()
	if segments := b.count(`SELECT count(*) FROM segments`); segments != 3 {
		t.Errorf("a step of the clock was believed at once: %d segments are left", segments)
	}
	b.clock.believed = b.clock.believed.Add(-time.Hour)
	b.expire()
	if segments, blocks := b.count(`SELECT count(*) FROM segments`), b.count(`SELECT count(*) FROM blocks`); segments != 1 || blocks != 1 {
		t.Errorf("%d segments and %d blocks are left", segments, blocks)
	}
	b.want(b.records(alarms), "")
	b.want(b.records(readings), "0@518400050")
	b.restart(30 * day)
	b.want(b.latest(alarms), `{"key":"0","n":2}@30 {"key":"1","n":1}@20`)
	b.want(b.latest(readings), "0@518400050")
}

// noise does not compress.
func noise(size int) func(int) value.Value {
	source := rand.NewChaCha8([32]byte{})
	return func(int) value.Value {
		data := make([]byte, size)
		_, _ = source.Read(data) // It never fails.
		return value.Bytes(data)
	}
}

func TestAFloodDoesNotPushOutTheAlarms(t *testing.T) {
	t.Parallel()
	const maxBytes = 512 << 10
	b := start(t, func(o *Options) { o.MaxBytes = maxBytes })
	b.emit(alarms, 2, 10, number)
	b.seal()
	flood := noise(1000)
	b.emit(readings, 100, 1, flood)
	b.must(b.Commit())
	early := b.View(readings)
	for range 30 {
		b.emit(readings, 50, 1, flood)
		b.must(b.Commit())
		if b.Size() > maxBytes {
			t.Fatalf("the store takes %d bytes", b.Size())
		}
	}
	b.want(b.records(alarms), "0@10 1@20")
	kept := b.records(readings)
	if len(kept) < 100 || len(kept) > 500 || kept[len(kept)-1].Time != b.now.Load() {
		t.Fatalf("%d signals of the flood are kept", len(kept))
	}
	evicted := fmt.Sprintf("evicted:21..%d", kept[1].Time-1-epoch)
	b.want(kept[:1], evicted)
	b.want(b.collect(early.Records, always), evicted)
}

func TestAFloodOnManyTerminalsDoesNotEither(t *testing.T) {
	t.Parallel()
	b := start(t, func(o *Options) { o.MaxBytes = 512 << 10 })
	b.emit(alarms, 2, 10, number)
	b.seal()
	flood := noise(500)
	for i := range 40 {
		b.emit(terminal.Ref{Service: "plant", Instance: fmt.Sprint("meter", i), Terminal: "out"}, 50, 1, flood)
	}
	b.must(b.Commit())
	b.want(b.records(alarms), "0@10 1@20")
}

func TestKeysNewestSignalsGoLastAndOldestFirst(t *testing.T) {
	t.Parallel()
	b := start(t, func(o *Options) { o.MaxBytes = 288 << 10 })
	b.emit(alarms, 1, 10, number)
	payload := noise(500)
	emit := func(from, count int) {
		b.emit(readings, count, 1, func(i int) value.Value {
			return value.MapOf(value.Pair("key", number(1000+from+i)), value.Pair("n", payload(i)))
		})
		b.seal()
	}
	emit(0, 250)
	if kept, latest := len(b.records(readings)), len(b.latest(readings)); kept > 200 || latest != 250 {
		t.Fatalf("%d signals and the newest of %d keys are kept", kept, latest)
	}
	emit(250, 250)
	latest := b.latest(readings)
	if len(latest) > 400 || latest[len(latest)-1].Time != b.now.Load() || latest[0].Time != b.now.Load()-int64(len(latest)-1) {
		t.Errorf("the newest of %d keys are kept, from %d on", len(latest), latest[0].Time-epoch)
	}
	b.want(b.latest(alarms), "0@10")
}

func (b *bench) exec(statement string) {
	b.t.Helper()
	_, err := b.db.writer.Exec(statement)
	b.must(err)
}

func TestWhileTheDiskIsFullSignalsWaitAndNoneIsConfirmed(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.exec(`PRAGMA max_page_count = 1`) // SQLite takes it as the present size.
	b.emit(readings, 70, 1, noise(1000))
	if err := b.Commit(); !isDiskTrouble(err) || !strings.Contains(b.Problem().Error(), "disk is full") {
		t.Fatalf("the commit gave %v", err)
	}
	b.emit(alarms, 1, 1, number)
	if b.Commit() == nil || b.saved != (Positions{}) {
		t.Fatalf("a commit has passed, up to %v", b.saved)
	}
	stalled := b.View(alarms)
	stalled.Lacks(epoch + 100)
	b.want(b.collect(stalled.Records, always), "0@71 waiting:71..100")

	b.exec(`PRAGMA max_page_count = 1000000`)
	b.must(b.Commit())
	b.must(b.Problem())
	b.restart(10)
	b.want(b.records(readings)[70:], "stopped:70..81")
	b.want(b.records(alarms), "0@71 stopped:71..81")
	if saved := b.options.Saved.Load(); saved != 71 || b.held != 0 {
		t.Errorf("%d saved, %d bytes held", saved, b.held)
	}
}

func TestTheLogGoesOnFromWhatIsSaved(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.emit(readings, 1, 10, number)
	b.AppendEvents(value.Batch{}, Position{7, 8})
	b.must(b.Commit())
	want := Positions{Signals: Position{1 << 63, 1}, Events: Position{7, 8}}
	b.emit(readings, 1, 10, number)
	if b.saved != want {
		t.Errorf("it would confirm %v", b.saved)
	}
	b.crash()
	b.resume()
	if b.Reached() != want {
		t.Errorf("it would go on after %v", b.Reached())
	}

	// The host has held a signal from before its own crash, and one from after it.
	b.emit(readings, 1, 0, number)
	b.Outage(epoch+5*second, epoch+hour, Crashed, b.next())
	b.emit(readings, 1, hour, number)
	b.Begin()
	b.must(b.Close())
	b.resume()
	b.Begin()
	b.want(b.records(readings), "0@10 0@20 crashed:4000..3600000 0@3600020")
}

func TestEachPatternHasItsOwnAge(t *testing.T) {
	t.Parallel()
	hourly := terminal.Ref{Service: "cold", Instance: "hourly", Terminal: "out"}
	other := terminal.Ref{Service: "plant", Instance: "level", Terminal: "out"}
	b := start(t, func(o *Options) {
		o.KeepFor = map[terminal.Ref]time.Duration{
			{Service: "cold", Instance: "*", Terminal: "*"}:        30 * 24 * time.Hour,
			{Service: "cold", Instance: "readings", Terminal: "*"}: time.Hour,
			{Service: "cold", Instance: "hourly", Terminal: "*"}:   time.Hour,
			{Service: "*", Instance: "hourly", Terminal: "out"}:    1825 * 24 * time.Hour,
		}
	})
	all := []terminal.Ref{readings, other, alarms, hourly}
	for _, ref := range all {
		b.emit(ref, 1, 0, number)
	}
	b.seal()
	for gone, age := range []int64{hour, 7 * day, 30 * day, 1825 * day} {
		b.pass(epoch + age + 1 - b.now.Load())
		for i, ref := range all {
			if kept := len(b.records(ref)) > 0; kept != (i > gone) {
				t.Errorf("after %d hours, %v is kept: %v", age/hour, ref, kept)
			}
		}
		if left := b.count(`SELECT count(*) FROM segments`); left != int64(len(all)-gone-1) {
			t.Errorf("after %d hours, %d segments are left", age/hour, left)
		}
	}
}

// pass lets time go by, and deletes what has expired.
func (b *bench) pass(length int64) {
	b.now.Add(length)
	b.clock.believed = b.clock.believed.Add(-time.Hour)
	b.expire()
}

func TestALoweredLimitIsMetAtOnce(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.emit(readings, 2400, 1, noise(10_000))
	b.options.MaxBytes = 2 << 20
	b.restart(10)
	for b.Size() > b.options.MaxBytes && len(b.arrived) > 0 { // A slow disk takes several commits.
		<-b.arrived
		b.must(b.Commit())
	}
	if kept := len(b.records(readings)); b.Size() > b.options.MaxBytes || kept < 50 {
		t.Errorf("%d signals take %d bytes", kept, b.Size())
	}
}

func TestCommitsReachTheDriveAlsoOnMacOS(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.must(b.db.write(func(tx *transaction) {
		if full, mode := tx.number(`PRAGMA fullfsync`), tx.number(`PRAGMA synchronous`); full != 1 || mode != 2 {
			t.Errorf("fullfsync is %d, and synchronous %d", full, mode)
		}
	}))
}

func TestAQueryThatWaitsHoldsUpNothing(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.emit(readings, 100, 1, number)
	b.seal()
	seen := 0
	b.must(b.View(readings).Records(context.Background(), always, func(Record) error {
		seen++
		if seen == 1 {
			b.emit(readings, 100, 1, number)
			b.seal()
			b.exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
		}
		return nil
	}))
	if logged := fileSize(b.db.path + "-wal"); seen != 100 || logged != 0 {
		t.Errorf("the query saw %d signals, and kept %d bytes in the log", seen, logged)
	}
}

func TestWritesAreSmallAndAnIdleStoreMakesNone(t *testing.T) {
	t.Parallel()
	b := start(t)
	logged := func() int64 { return fileSize(b.db.path + "-wal") }
	before := logged()
	for i := range 300 {
		b.emit(terminal.Ref{Service: "plant", Instance: fmt.Sprint("meter", i), Terminal: "out"}, 1, 1, number)
	}
	b.must(b.Commit())
	if pages := (logged() - before) / pageBytes; pages > 4 {
		t.Errorf("a signal on each of 300 terminals wrote %d pages", pages)
	}
	b.seal()
	b.exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
	b.expire()
	b.records(readings)
	if logged() != 0 {
		t.Errorf("an idle store wrote %d bytes", logged())
	}
}

func TestDamageIsAGap(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.emit(readings, 2, 10, number)
	b.seal()
	b.exec(`UPDATE blocks SET data = substr(data, 1, length(data) - 1) || 'x'`)
	for range 2 {
		b.emit(readings, 1, 10, number)
		b.must(b.Commit())
	}
	b.exec(`UPDATE journal SET data = x'00' WHERE id = (SELECT max(id) FROM journal)`)
	b.crash()
	b.open()
	b.emit(readings, 1, 10, number)
	b.restart(10)
	b.want(b.records(readings), "damaged:10..20 0@30 damaged:30..40 0@50 stopped:50..60")
}

func TestADamagedFileIsSetAside(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.crash()
	junk := bytes.Repeat([]byte("not a database "), 100)
	b.must(os.WriteFile(filepath.Join(b.dir, FileName), junk, 0o600))
	b.open()
	b.emit(readings, 1, 10, number)
	b.want(b.records(readings), "damaged:-604799990..0 0@10")
	aside, err := os.ReadFile(filepath.Join(b.dir, "history.db.damaged-20270101T000000.000"))
	if !bytes.Equal(aside, junk) {
		t.Errorf("the damaged file is gone: %v", err)
	}
}

func TestALaterFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.exec(`PRAGMA user_version = 3`)
	b.crash()
	for range 2 {
		if _, err := Open(b.dir, b.options); err == nil || !strings.Contains(err.Error(), "it has format 3") {
			t.Fatalf("Open gave %v", err)
		}
	}
}

func TestABackupWhileItRuns(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.emit(readings, 1, 10, number)
	b.seal()
	b.emit(readings, 1, 10, number)
	b.must(b.Commit())

	restored := newBench(t, filepath.Join(t.TempDir(), "a ?#% folder"))
	b.must(os.Mkdir(restored.dir, 0o700))
	outsider, err := sql.Open("sqlite", b.db.path)
	b.must(err)
	defer outsider.Close()
	_, err = outsider.Exec(`VACUUM INTO ?`, filepath.Join(restored.dir, FileName))
	b.must(err)

	restored.now.Add(hour)
	restored.open()
	defer restored.crash()
	b.want(restored.records(readings), "0@10 0@20 crashed:20..3600000")
	if restored.count(`SELECT journal_mode = 'wal' FROM pragma_journal_mode`) != 1 {
		t.Error("the restored store has no write-ahead log, so queries would hold up recording")
	}
}

func FuzzParseEntry(f *testing.F) {
	c := newChunk(5)
	c.addSignal(epoch, epoch-1, withKey("a", 1))
	c.addGap(Gap{From: epoch, To: epoch + 1, Lost: value.Gap{Count: 2}})
	f.Add(appendChunk(nil, readings.String(), progress{lastRun: 1}, &c))
	f.Fuzz(func(t *testing.T, plain []byte) {
		_, _ = new(segmentReader).all(&segment{records: 3, gaps: codec.Compress(plain)})
		chunks, err := parseEntry(plain)
		for _, j := range chunks {
			count := 0
			for range j.records() {
				count++
			}
			if err == nil && count != j.len() {
				t.Errorf("a chunk of %d records yields %d", j.len(), count)
			}
		}
	})
}

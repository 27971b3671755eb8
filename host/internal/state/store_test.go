package state

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fatal interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t fatal, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

type opened struct{ *Store }

func open(t fatal, dir string) opened {
	t.Helper()
	folder, err := Open(dir, false, hclog.NewNullLogger())
	must(t, err)
	store, _ := NewStore(folder)
	return opened{store}
}

func (o opened) close() {
	o.Close()
	o.folder.Close()
}

func (o opened) commit(fill func(*Record)) {
	committed := make(chan struct{})
	r := &Record{Urgent: true}
	fill(r)
	r.OnCommit(func() { close(committed) })
	o.Commit(r)
	_ = o.Wait(context.Background(), committed)
}

var alarm = Key{"s", "i", "alarm"}

func node(name, kind string) flow.Node { return flow.Node{Name: name, Type: capsule.Type{Name: kind}} }

func (o opened) put(part string, v value.Value) {
	o.commit(func(r *Record) { r.Put(alarm, []capsule.Part{{Name: part, Value: v}}) })
}

// all lists the parts as SERVICE/INSTANCE/LINEAGE/PART, and what is queued with its offset as the part.
func (o opened) all() map[string]value.Value {
	o.lock()
	defer o.mu.Unlock()
	all := map[string]value.Value{}
	for _, s := range o.contents.services {
		for key, t := range s.tables {
			if s.volatile {
				continue
			}
			prefix := strings.Join([]string{key.Service, key.Instance, key.Lineage, ""}, "/")
			for part, v := range t.parts {
				all[prefix+part] = v
			}
			if t.aside != 0 {
				all[prefix+"aside"] = value.Bool(true)
			}
			if t.queue == nil {
				continue
			}
			for _, e := range t.queue.Read(0, 1<<30) {
				offset := e.Start()
				for s := range e.Signals.All() {
					all[fmt.Sprint(prefix, offset)] = s.Value
					offset++
				}
			}
		}
	}
	return all
}

func (o opened) want(t fatal, want map[string]value.Value) {
	t.Helper()
	if got := o.all(); !maps.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func read(t *testing.T, dir string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, fileName))
	must(t, err)
	return data
}

func withFile(t *testing.T, data []byte) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, fileName), data, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, markerName), nil, 0o600))
	return dir
}

func drawStep(rt *rapid.T, store opened, r *Record) {
	name := rapid.SampledFrom([]string{"a", "b"})
	key := Key{name.Draw(rt, "service"), name.Draw(rt, "instance"), name.Draw(rt, "type")}
	number := value.Int(rapid.Int64Range(0, 2).Draw(rt, "value"))
	nodes := []flow.Node{node(key.Instance, key.Lineage)}
	r.Roster(key.Service, nodes, store.Renames(key.Service, nodes))
	store.Commit(&Record{ops: r.ops})
	r.ops = nil
	switch rapid.IntRange(0, 9).Draw(rt, "step") {
	case 0:
		r.Drop(key)
	case 1:
		r.Keep(key.Service, false)
		r.Append(key, "", value.BatchOf(number))
		r.Keep(key.Service, true)
	case 2:
		r.Roster(key.Service, nil, nil)
	case 3, 4:
		r.Append(key, "", value.BatchOf(number, number))
	case 5:
		head, end, _ := store.Queue(key).Extent()
		r.Trim(key, rapid.Uint64Range(head, end).Draw(rt, "offset"))
	default:
		r.Put(key, []capsule.Part{{Name: name.Draw(rt, "part"), Value: number, Gone: rapid.IntRange(0, 3).Draw(rt, "gone") == 0}})
	}
}

func TestWhatIsCommittedIsThereAfterARestartFromTheLogOrASnapshot(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		dir := filepath.Join(t.TempDir(), "state")
		store := open(rt, dir)
		defer func() { store.close() }()
		for range 3 {
			for range 6 {
				store.commit(func(r *Record) { drawStep(rt, store, r) })
			}
			before := store.all()
			store.close()
			if rapid.Bool().Draw(rt, "snapshot") {
				store = open(rt, dir)
				store.commit(func(*Record) { store.writer.rewrite = true })
				store.close()
			}
			store = open(rt, dir)
			store.want(rt, before)
			if outage := store.Outage(); outage.Crashed || outage.Stale {
				rt.Fatalf("a stop in good order is taken for %+v", outage)
			}
		}
	})
}

func TestStateFollowsARenameAndIsSetAsideForAWeek(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		store := open(t, dir)
		defer func() { store.close() }()
		startWith := func(nodes ...flow.Node) {
			store.close()
			store = open(t, dir)
			store.commit(func(r *Record) { r.Roster("s", nodes, store.Renames("s", nodes)) })
		}
		one, aside := value.Int(1), value.Bool(true)
		startWith(node("i", "alarm"), node("same", "alarm"))
		store.put("k", one)

		startWith(node("same", "alarm")) // It was there before, so it is not i under a new name.
		store.want(t, map[string]value.Value{"s/i/alarm/k": one, "s/i/alarm/aside": aside})
		time.Sleep(AsideTime - time.Hour)
		startWith(node("i", "alarm"))
		startWith(node("j", "alarm"))
		store.want(t, map[string]value.Value{"s/j/alarm/k": one})

		startWith(node("j", "window"))
		store.want(t, map[string]value.Value{"s/j/alarm/k": one, "s/j/alarm/aside": aside})
		time.Sleep(AsideTime + 2*time.Hour)
		store.want(t, nil)
	})
}

func TestWritesGrowWithWhatChangedAndTheFileStaysBounded(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	store := open(t, dir)
	defer store.close()
	store.commit(func(r *Record) { r.Roster("s", []flow.Node{node("i", "alarm")}, nil) })
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("the folder was made without need")
	}

	const large = 1 << 20
	store.put("large", value.String(strings.Repeat("x", large)))
	store.put("small", value.Int(1))
	before := len(read(t, dir))
	store.put("small", value.Int(1))
	store.put("small", value.Int(2))
	if grown := len(read(t, dir)) - before; grown == 0 || grown > 40 {
		t.Errorf("one small change took %d bytes", grown)
	}
	for i := range 24 {
		store.put("large", value.String(strings.Repeat(fmt.Sprint(i%10), large)))
		if info, _ := os.Stat(filepath.Join(dir, fileName)); info.Size() > slack+2*large+1000 {
			t.Fatalf("the file has grown to %d bytes", info.Size())
		}
	}
}

// twoRecords returns a file that sets a and then b, as a crash and as a stop leave it, and where the second record begins.
func twoRecords(t *testing.T) (crashed, stopped []byte, second int) {
	dir := t.TempDir()
	store := open(t, dir)
	store.put("a", value.Int(1))
	second = len(read(t, dir))
	store.put("b", value.Int(2))
	crashed = read(t, dir)
	store.close()
	return crashed, read(t, dir), second
}

func setAside(t *testing.T, dir string) []string {
	names, err := filepath.Glob(filepath.Join(dir, "*.damaged-*"))
	must(t, err)
	return names
}

func TestARecordThatACrashCutShortIsNoDamage(t *testing.T) {
	file, _, second := twoRecords(t)
	for size := second; size < len(file); size++ {
		dir := withFile(t, file[:size])
		store := open(t, dir)
		if outage := store.Outage(); !outage.Crashed || outage.Stale {
			t.Fatalf("cut at %d, it is taken for %+v", size, outage)
		}
		store.put("c", value.Int(3))
		store.close()
		store = open(t, dir)
		store.want(t, map[string]value.Value{"s/i/alarm/a": value.Int(1), "s/i/alarm/c": value.Int(3)})
		store.close()
		if len(setAside(t, dir)) > 0 {
			t.Fatalf("cut at %d, the file was set aside", size)
		}
	}
}

func wantDamage(t *testing.T, damaged []byte, want map[string]value.Value) {
	t.Helper()
	dir := withFile(t, damaged)
	store := open(t, dir)
	if !strings.Contains(store.folder.Damage(), ".damaged-") || store.folder.Problem() != nil || !store.Outage().Stale {
		t.Fatalf("%q is reported as %q, %v", damaged, store.folder.Damage(), store.folder.Problem())
	}
	store.close()

	store = open(t, dir)
	store.want(t, want)
	if !store.Outage().Stale {
		t.Fatal("it is no longer stale, though no service has heard of it")
	}
	store.Announced()
	store.close()
	store = open(t, dir)
	if store.Outage().Stale {
		t.Fatal("it stays stale")
	}
	store.close()
	kept, err := os.ReadFile(setAside(t, dir)[0])
	if err != nil || !bytes.Equal(kept, damaged) {
		t.Fatalf("the damaged file was not kept: %v", err)
	}
}

func TestADamagedOrShortFileIsSetAsideAndWhatCameBeforeIsUsed(t *testing.T) {
	crashed, file, second := twoRecords(t)
	for at := 0; at < len(file); at += 3 {
		want := map[string]value.Value{}
		if at >= second {
			want["s/i/alarm/a"] = value.Int(1)
		} else {
			wantDamage(t, crashed[:at], want)
		}
		wantDamage(t, file[:at], want)
		if at < len(firstLine) || at >= headerSize { // One seal makes up for the other.
			damaged := bytes.Clone(file)
			damaged[at] ^= 0x40
			wantDamage(t, damaged, want)
		}
	}
}

func TestTheFileOfANewerReleaseIsLeftAlone(t *testing.T) {
	newer := []byte("sighost state 3\nwhatever")
	dir := withFile(t, newer)
	store := open(t, dir)
	store.put("a", value.Int(1))
	if problem := fmt.Sprint(store.folder.Problem()); store.Usable() || !strings.Contains(problem, "newer release") {
		t.Errorf("the problem is %s", problem)
	}
	store.close()
	if !bytes.Equal(read(t, dir), newer) {
		t.Error("it was changed")
	}
}

func TestAFailedWriteIsReportedAndMadeUpFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		store := open(t, dir)
		store.put("a", value.Int(1))
		store.writer.file.handle.Close()
		store.put("b", value.Int(2))
		if _, err := os.Stat(filepath.Join(dir, markerName)); store.folder.Problem() == nil || err == nil {
			t.Errorf("the problem is %v, and the marker gives %v", store.folder.Problem(), err)
		}
		time.Sleep(retryPause + time.Second)
		must(t, store.folder.Problem())
		store.close()

		store = open(t, dir)
		defer store.close()
		store.want(t, map[string]value.Value{"s/i/alarm/a": value.Int(1), "s/i/alarm/b": value.Int(2)})
		if store.Outage().Stale {
			t.Error("it is taken for stale")
		}
	})
}

func TestShedTurnsTheOldestIntoExactGapsForEachLabel(t *testing.T) {
	q := newQueue()
	for i := range 100 {
		e := q.add(Entry{Label: fmt.Sprint(i % 2), Signals: value.BatchOf(value.Int(1), value.Int(2), value.Int(3))})
		q.commit(e.End)
		q.Shed(3, 20*entryOverhead)
	}
	counts, end := map[string]uint64{}, uint64(0)
	entries := q.Read(0, 1<<30)
	for _, e := range entries {
		counts[e.Label] += uint64(e.Signals.Len()) + e.Signals.Lost()
		if e.Start() < end {
			t.Errorf("an entry begins at %d, before %d", e.Start(), end)
		}
		end = e.End
	}
	if len(entries) > 20 || entries[0].Signals.Len() != 3 || !maps.Equal(counts, map[string]uint64{"0": 150, "1": 150}) {
		t.Errorf("%d entries stand for %v", len(entries), counts)
	}
}

func FuzzLoad(f *testing.F) {
	var e encoder
	e.add(op{kind: opPut, key: alarm, parts: []capsule.Part{{Name: "a", Value: value.List(value.Int(1))}, {Gone: true}}})
	e.add(op{kind: opAppend, key: alarm, entry: Entry{Signals: value.BatchOf(value.Int(1)), End: 1}})
	e.add(op{kind: opRoster, key: Key{Service: "s"}, members: []member{{name: "j", lineage: "alarm", formerName: "i"}}})
	e.endFrame()
	f.Add(e.data[frameHeader:])
	f.Add(append([]byte(firstLine), e.data...))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = new(file).read(data, new(contents))
		_ = readFormat1(data, new(contents))
		_, _ = decodeFormat1(data, new(contents))
		ops, err := decodeOps(data) // On its own too, since a changed frame fails its checksum.
		if err != nil {
			return
		}
		var first, second contents
		for _, o := range ops {
			first.load(o)
		}
		var snapshot encoder
		first.describe(snapshot.addToSnapshot)
		snapshot.endFrame()
		_, err = readFrames(snapshot.data, 0, decodeOps, second.load)
		if err != nil || first.partBytes != second.partBytes {
			t.Fatalf("%d bytes of state came back as %d: %v", first.partBytes, second.partBytes, err)
		}
	})
}

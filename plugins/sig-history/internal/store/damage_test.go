package store

import (
	"os"
	"path/filepath"
	"testing"
)

func (b *bench) wantSetAside() {
	b.t.Helper()
	files, err := filepath.Glob(filepath.Join(b.dir, FileName+".damaged-*[0-9]"))
	if err != nil || len(files) != 1 || files[0] != b.SetAside() {
		b.t.Fatalf("it says that %q was set aside, and there are %q", b.SetAside(), files)
	}
}

func TestAFileThatIsEmptiedOrCutIsNoNewHistory(t *testing.T) {
	for name, size := range map[string]func(whole int64) int64{
		"to nothing":  func(int64) int64 { return 0 },
		"to a byte":   func(int64) int64 { return 1 },
		"to a page":   func(int64) int64 { return pageBytes },
		"to a tenth":  func(whole int64) int64 { return whole / 10 },
		"by one byte": func(whole int64) int64 { return whole - 1 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t)
			b.emit(readings, 100, 0, noise(1000))
			b.must(b.Close())
			b.must(os.Truncate(b.path, size(fileSize(b.path))))
			b.resume()
			b.wantSetAside()
			b.emit(readings, 1, 10, number)
			b.must(b.Close())
			b.resume()
			b.want(b.records(readings), "damaged:-604799990..0 0@10")
		})
	}
}

func TestAnEmptiedFileKeepsItsLogBesideIt(t *testing.T) {
	t.Parallel()
	b := newBench(t, t.TempDir())
	b.must(os.CopyFS(b.dir, os.DirFS(filepath.Join("testdata", "killed-1"))))
	b.must(os.Truncate(filepath.Join(b.dir, FileName), 0))
	b.resume()
	defer b.crash()
	b.wantSetAside()
	if fileSize(b.SetAside()+"-wal") == 0 {
		t.Error("the log is gone")
	}
}

// zeroRoot overwrites the first page of a table, while the store is closed.
func (b *bench) zeroRoot(table string) {
	page := b.count(`SELECT rootpage FROM sqlite_schema WHERE name = '` + table + `'`)
	b.must(b.Close())
	file, err := os.OpenFile(b.path, os.O_WRONLY, 0)
	b.must(err)
	_, err = file.WriteAt(make([]byte, pageBytes), (page-1)*pageBytes)
	b.must(err)
	b.must(file.Close())
	b.resume()
}

func TestRecordingGoesOnPastAZeroedPage(t *testing.T) {
	for name, meetDamage := range map[string]func(*bench){
		"at a commit": func(b *bench) { b.seal() },
		"at a stop":   func(b *bench) { b.must(b.commitOrReplace(true)) },
		"at expiry":   func(b *bench) { b.pass(6*day + hour) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t)
			b.emit(readings, 1, 10, number)
			b.emit(alarms, 1, 0, number)
			b.appendEvents(occurrence(1, "a", 0, 10, 20)...)
			b.zeroRoot("blocks")
			b.emit(readings, 1, day, number)
			b.must(b.Commit())
			meetDamage(b)
			b.wantSetAside()
			b.must(b.Problem())
			b.must(b.Close())
			b.resume()

			got := b.records(readings)
			b.want(got[1:], "0@86400010")
			for _, gap := range []*Gap{got[0].Gap, b.records(alarms)[0].Gap} {
				if gap.Reason != Damaged || gap.To < epoch+day {
					t.Errorf("the gap is %+v", gap)
				}
			}
			b.wantReport(0, day, "a 1 20 10")
			if b.Reached().Signals.Offset != b.offset || b.Events().CompleteFrom() != epoch {
				t.Errorf("it has reached %v, and the events from %d on", b.Reached(), b.Events().CompleteFrom())
			}
		})
	}
}

func TestAJournalThatCannotBeTakenOverSaysFromWhenItIsComplete(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.appendEvents(occurrence(1, "a", 0, 10, 20)...)
	b.zeroRoot("events")
	b.now.Add(day)
	b.appendEvents(occurrence(2, "b", day, day+1, day+2)...)
	b.must(b.Commit())
	b.wantSetAside()
	b.wantReport(0, 2*day, "b 1 2 1")
	if from := b.Events().CompleteFrom(); from != epoch+day {
		t.Errorf("it is complete from %d on", from-epoch)
	}
}

package state

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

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

type opened struct {
	*Store
	folder *Folder
}

func open(t fatal, dir string) opened {
	t.Helper()
	folder, err := Open(dir, false, hclog.NewNullLogger())
	must(t, err)
	store, _ := NewStore(folder)
	return opened{store, folder}
}

func (o opened) close() {
	o.Close()
	o.folder.Close()
}

func node(name, kind string) flow.Node { return flow.Node{Name: name, Type: capsule.Type{Name: kind}} }

func (o opened) put(part string, v value.Value) {
	o.Put("s", flow.Snapshot{Node: node("i", "alarm"), Parts: []capsule.Part{{Name: part, Value: v}}})
	o.Flush()
}

// all lists the store's parts as SERVICE/INSTANCE/LINEAGE/PART.
func (o opened) all() map[string]value.Value {
	o.Services()
	all := map[string]value.Value{}
	for service, instances := range o.contents.services {
		for name, in := range instances {
			for part, v := range in.parts {
				all[strings.Join([]string{service, name, in.lineage, part}, "/")] = v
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
	return dir
}

func TestWhatIsPutIsThereAfterARestart(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		dir, model := filepath.Join(t.TempDir(), "state"), map[string]value.Value{}
		store := open(rt, dir)
		defer func() { store.close() }()
		name := rapid.SampledFrom([]string{"a", "b"})
		forget := func(prefix, unless string) {
			maps.DeleteFunc(model, func(path string, _ value.Value) bool {
				return strings.HasPrefix(path, prefix) && !strings.HasPrefix(path, unless)
			})
		}
		for range 12 {
			service := name.Draw(rt, "service")
			switch rapid.IntRange(0, 9).Draw(rt, "step") {
			case 0:
				store.Drop(service)
				forget(service+"/", "none")
			case 1:
				store.close()
				store = open(rt, dir)
			default:
				s := flow.Snapshot{Node: node(name.Draw(rt, "instance"), name.Draw(rt, "type")), Whole: rapid.IntRange(0, 4).Draw(rt, "whole") == 0}
				part := capsule.Part{Name: name.Draw(rt, "part"), Value: value.Int(rapid.Int64Range(0, 2).Draw(rt, "value")), Gone: rapid.IntRange(0, 3).Draw(rt, "gone") == 0}
				s.Parts = []capsule.Part{part}
				instance := service + "/" + s.Node.Name + "/"
				lineage := instance + s.Node.Type.Name + "/"
				forget(instance, lineage)
				if s.Whole {
					forget(instance, "none")
				}
				model[lineage+part.Name] = part.Value
				if part.Gone {
					delete(model, lineage+part.Name)
				}
				store.Put(service, s)
			}
			store.want(rt, model)
		}
		store.close()
		store = open(rt, dir)
		store.want(rt, model)
	})
}

func TestOnlyAnHeirGetsTheState(t *testing.T) {
	store := open(t, t.TempDir())
	defer store.close()
	store.put("", value.Int(1))
	if got := store.Restore("s", []flow.Node{node("i", "alarm")}); len(got["i"]) != 1 {
		t.Errorf("the heir got %v", got)
	}
	if got := store.Restore("s", []flow.Node{node("i", "window"), node("j", "alarm")}); len(got) != 0 {
		t.Errorf("others got %v", got)
	}
	store.want(t, nil)
}

func TestWritesGrowWithWhatChangedAndTheFileStaysBounded(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	store := open(t, dir)
	defer store.close()
	store.Drop("s")
	store.Flush()
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("the folder was made without need")
	}

	store.put("large", value.String(strings.Repeat("x", 100_000)))
	store.put("small", value.Int(1))
	before := len(read(t, dir))
	store.put("small", value.Int(1))
	store.put("small", value.Int(2))
	if grown := len(read(t, dir)) - before; grown == 0 || grown > 40 {
		t.Errorf("one small change took %d bytes", grown)
	}
	for i := range 40 {
		store.put("large", value.String(strings.Repeat(fmt.Sprint(i%10), 100_000)))
		if size := len(read(t, dir)); size > slack+210_000 {
			t.Fatalf("the file has grown to %d bytes", size)
		}
	}
}

// twoRecords returns a file that sets a and then b, and where the second record begins.
func twoRecords(t *testing.T) (file []byte, second int) {
	dir := t.TempDir()
	store := open(t, dir)
	store.put("a", value.Int(1))
	second = len(read(t, dir))
	store.put("b", value.Int(2))
	store.close()
	return read(t, dir), second
}

func setAside(t *testing.T, dir string) []string {
	names, err := filepath.Glob(filepath.Join(dir, "*.damaged-*"))
	must(t, err)
	return names
}

func TestARecordThatACrashCutShortIsNoDamage(t *testing.T) {
	file, second := twoRecords(t)
	for size := second; size < len(file); size++ {
		dir := withFile(t, file[:size])
		store := open(t, dir)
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

func TestADamagedFileIsSetAsideAndWhatCameBeforeIsUsed(t *testing.T) {
	file, second := twoRecords(t)
	for at := range file {
		damaged := bytes.Clone(file)
		damaged[at] ^= 0x40
		dir := withFile(t, damaged)
		store := open(t, dir)
		if !strings.Contains(store.folder.Damage(), ".damaged-") || store.folder.Problem() != nil {
			t.Fatalf("damage at %d is reported as %q, %v", at, store.folder.Damage(), store.folder.Problem())
		}
		store.close()

		store = open(t, dir)
		want := map[string]value.Value{}
		if at >= second {
			want["s/i/alarm/a"] = value.Int(1)
		}
		store.want(t, want)
		store.close()
		kept, err := os.ReadFile(setAside(t, dir)[0])
		if err != nil || !bytes.Equal(kept, damaged) {
			t.Fatalf("the damaged file was not kept: %v", err)
		}
	}
}

func TestTheFileOfANewerReleaseIsLeftAlone(t *testing.T) {
	newer := []byte("sighost state 2\nwhatever")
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
	dir := t.TempDir()
	store := open(t, dir)
	store.put("a", value.Int(1))
	store.file.handle.Close()
	store.put("b", value.Int(2))
	if store.folder.Problem() == nil {
		t.Error("there is no problem")
	}
	store.Close()
	must(t, store.folder.Problem())
	store.folder.Close()

	store = open(t, dir)
	defer store.close()
	store.want(t, map[string]value.Value{"s/i/alarm/a": value.Int(1), "s/i/alarm/b": value.Int(2)})
}

func FuzzReadRecords(f *testing.F) {
	var e encoder
	e.add(record{service: "s", instance: "i", lineage: "alarm", parts: []capsule.Part{{Name: "a", Value: value.List(value.Int(1))}, {Gone: true}}})
	f.Add(e.data[headerSize:])
	f.Add(append([]byte(firstLine), e.data...))
	f.Fuzz(func(t *testing.T, data []byte) {
		good, _ := readRecords(data, func(record) {})
		if good > len(data) {
			t.Fatalf("%d of %d bytes are good", good, len(data))
		}
		r, err := decodeRecord(data) // On its own too, since a changed record fails its checksum.
		if err != nil {
			return
		}
		var first, second contents
		first.apply(r)
		_, err = readRecords(first.encode(), func(r record) { second.apply(r) })
		if err != nil || first.size != second.size {
			t.Fatalf("%d bytes of state came back as %d: %v", first.size, second.size, err)
		}
	})
}

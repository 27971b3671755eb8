package project

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestAServiceFollowsItsFiles(t *testing.T) {
	p, dir := openCopy(t, cold)
	changed := func() []bool { return []bool{p.ChangedOnDisk("cold"), p.ChangedOnDisk("main")} }
	write(t, dir, "services/cold.yaml", "# a comment\n"+coldService)
	write(t, dir, "params.yaml", strings.Replace(coldParams, "north", "south", 1))
	wantEqual(t, changed(), []bool{false, false})

	write(t, dir, "params.yaml", strings.Replace(coldParams, "-15", "-16", 1))
	write(t, dir, "services/spare.cfg", "broken")
	wantEqual(t, changed(), []bool{true, false})
	preview, err := p.Preview("cold")
	must(t, err)
	wantEqual(t, []string{conditionOf(t, preview), conditionOf(t, planOf(t, p, "cold"))}, []string{"input > -16", "input > -15"})
	must(t, p.Refresh("cold"))
	wantEqual(t, conditionOf(t, planOf(t, p, "cold")), "input > -16")
	wantEqual(t, changed(), []bool{false, false})

	write(t, dir, "services/cold.yaml", strings.Replace(coldService, "from: tick", "from: tik", 1))
	wantRefusal(t, p.Refresh("cold"), fault.InvalidConfig, "services/cold.yaml:10: capsules.warm.from")
	must(t, os.Remove(filepath.Join(dir, "services/cold.yaml")))
	wantRefusal(t, p.Refresh("cold"), fault.NotFound, "has been removed")
	wantEqual(t, []bool{p.HasService("cold"), p.ChangedOnDisk("cold")}, []bool{true, true})
	wantRefusal(t, p.Refresh("../params"), fault.NotFound, "no service")

	write(t, dir, "configurations/New.cfg", `{"type":"relay"}`)
	write(t, dir, "services/new.cfg", `{"execution":[{"name":"New"}]}`)
	must(t, p.Refresh("new"))
	wantEqual(t, planOf(t, p, "new").Instances[0].Type.Name, "relay")
}

func TestARefreshTakesAlongWhatSharesARenamedParameter(t *testing.T) {
	p, dir := openCopy(t, files{"params.yaml": coldParams, "services/a.yaml": coldService, "services/b.yaml": coldService})
	renamed := strings.NewReplacer("limit", "max", "-15", "3").Replace
	write(t, dir, "params.yaml", renamed(coldParams))
	write(t, dir, "services/a.yaml", renamed(coldService))
	wantRefusal(t, p.Refresh("a"), fault.InvalidConfig, "services/b.yaml:11")
	write(t, dir, "services/b.yaml", renamed(coldService))
	must(t, p.Refresh("a"))
	wantEqual(t, conditionOf(t, planOf(t, p, "b")), "input > 3")
}

func TestAChangeShowsThoughSizeAndTimeAreKept(t *testing.T) {
	p, dir := openCopy(t, cold)
	path := filepath.Join(dir, "services/cold.yaml")
	info, err := os.Stat(path)
	must(t, err)
	entry := p.disk.cache.entries[path]
	entry.settled = true
	entry.stamp.changed -= int64(settleTime) // As if it had been written that long ago.
	p.disk.cache.entries[path] = entry

	write(t, dir, "services/cold.yaml", strings.Replace(coldService, ">", "<", 1))
	must(t, os.Chtimes(path, time.Time{}, info.ModTime()))
	wantEqual(t, p.ChangedOnDisk("cold"), true)
}

func TestPrepareRedoesOnlyWhatHasChanged(t *testing.T) {
	var checks atomic.Int32
	counted := append(slices.Clone(types), capsule.Type{
		Name: "asked", Properties: []capsule.Property{capsule.Int("n", "")},
		Check: func(capsule.Properties) error {
			checks.Add(1)
			return nil
		},
	})
	service := func(n string) string { return "capsules:\n  a: {type: asked, n: \"" + n + "\"}\n" }
	dir := moduletest.WriteProject(t, "", files{"params.yaml": "n: 1", "services/a.yaml": service("${params.n}"), "services/b.yaml": service("${2}")})
	p, err := Open(dir, Options{Types: counted})
	must(t, err)
	defer p.Close()
	untouched := planOf(t, p, "b")

	write(t, dir, "services/a.yaml", service("${params.n + 2}"))
	l, err := p.Prepare(counted, Overrides{})
	must(t, err)
	wantEqual(t, []any{checks.Load(), l.services["b"].plan == untouched}, []any{int32(3), true})
	_, err = p.Prepare(counted, Overrides{Values: []string{"n=5"}})
	must(t, err)
	wantEqual(t, checks.Load(), 4)
	wantEqual(t, planOf(t, p, "a").Instances[0].Properties.Int("n"), 1)
}

func TestAPlanIsBuiltByTheTypesInUse(t *testing.T) {
	version := func(n int) []capsule.Type {
		return []capsule.Type{{Name: "v", New: func(capsule.Context, capsule.Properties) (capsule.Capsule, error) { return nil, fmt.Errorf("%d", n) }}}
	}
	p, err := Open(moduletest.WriteProject(t, "", files{"services/a.yaml": "capsules: {a: {type: v}}"}), Options{Types: version(1)})
	must(t, err)
	defer p.Close()
	builder := func() string {
		_, err := planOf(t, p, "a").Instances[0].Type.New(nil, nil)
		return err.Error()
	}
	l, err := p.Prepare(version(2), Overrides{})
	must(t, err)
	wantEqual(t, builder(), "1")
	p.Commit(l)
	wantEqual(t, builder(), "2")
	p.SetTypes(version(3))
	wantEqual(t, builder(), "3")
}

func TestAnEditBetweenPrepareAndCommitStays(t *testing.T) {
	p, dir := openCopy(t, cold)
	write(t, dir, "params.yaml", strings.Replace(coldParams, "-15", "7", 1))
	l, err := p.Prepare(types, Overrides{})
	must(t, err)
	must(t, patchService(p, "cold", `{"capsules":{"warm":{"condition":"input < params.limit"}}}`))
	must(t, p.DeleteService(Edit{Name: "spare"}))
	p.Commit(l)
	wantEqual(t, conditionOf(t, planOf(t, p, "cold")), "input < 7")
	wantEqual(t, p.HasService("spare"), false)
}

func TestAnswerMemoryAndDiskAgreeWhenAFolderCannotBeSynced(t *testing.T) {
	for failing := range 8 {
		var log bytes.Buffer
		dir := moduletest.WriteProject(t, fixture, cold)
		p, err := Open(dir, Options{Types: types, Log: logTo(&log)})
		must(t, err)
		t.Cleanup(p.Close)
		syncs := 0
		p.disk.syncFolder = func(string) error {
			syncs++
			if syncs > failing {
				return syscall.EIO
			}
			return nil
		}
		for _, edit := range []func() error{
			func() error { return patchService(p, "cold", `{"description":"x"}`) },
			func() error { return p.DeleteService(Edit{Name: "spare"}) },
			func() error { return rename(p, "Log", "Out") },
		} {
			before := inMemory(p)
			err := edit()
			fresh, loadErr := Check(dir, Options{Types: types})
			must(t, loadErr)
			wantEqual(t, inMemory(p), documents(fresh))
			wantEqual(t, fmt.Sprint(inMemory(p)) == fmt.Sprint(before), err != nil)
		}
		wantEqual(t, strings.Contains(log.String(), "a power cut may undo it"), failing < 2)
	}
}

// BenchmarkPrepare finds and compiles the one service among 1,000 that has changed.
func BenchmarkPrepare(b *testing.B) {
	content := files{"params.yaml": coldParams}
	for i := range 1000 {
		content[fmt.Sprintf("services/s%d.yaml", i)] = coldService
	}
	dir := moduletest.WriteProject(b, "", content)
	time.Sleep(settleTime) // Younger files are read again.
	p := open(b, dir)
	for n := 0; b.Loop(); n++ {
		write(b, dir, "services/s0.yaml", strings.Replace(coldService, "params.limit", fmt.Sprint(n), 1))
		l, err := p.Prepare(types, Overrides{})
		must(b, err)
		p.Commit(l)
	}
}

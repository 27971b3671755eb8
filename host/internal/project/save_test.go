package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

// crashInRename leaves what a crash does after that many steps of renaming Log to Out.
func crashInRename(t *testing.T, steps int) (dir string, committed, finished bool) {
	p, dir := openCopy(t, nil)
	defer p.Close()
	base := p.loaded.Load()
	renaming, err := p.draftRename(base, base.configurations["Log"].file, "Out")
	must(t, err)
	changes := renaming.changes
	var all []func() error
	for _, c := range changes {
		all = append(all, func() error { return p.disk.stage(c) })
	}
	all = append(all, func() error { return p.disk.writeJournal(changes) })
	for _, c := range changes {
		all = append(all, func() error { return p.disk.apply([]change{c}) })
	}
	for _, step := range all[:steps] {
		must(t, step())
	}
	return dir, steps > len(changes), steps == len(all)
}

func TestARenameIsAllOrNothingAfterACrashAtEachStep(t *testing.T) {
	old, oldDir := openCopy(t, nil)
	renamed, renamedDir := openCopy(t, nil)
	must(t, rename(renamed, "Log", "Out"))
	for steps, finished := 0, false; !finished; steps++ {
		var dir string
		var committed bool
		dir, committed, finished = crashInRename(t, steps)
		want, wantDir := old, oldDir
		if committed {
			want, wantDir = renamed, renamedDir
		}
		left := onDisk(t, dir)
		seen, err := Check(dir, Options{Types: types})
		must(t, err)
		wantEqual(t, documents(seen), inMemory(want))
		wantEqual(t, onDisk(t, dir), left)

		wantEqual(t, inMemory(open(t, dir)), inMemory(want))
		wantEqual(t, onDisk(t, dir), onDisk(t, wantDir))
	}
}

func TestRecoveryKeepsWhatWasEditedAfterTheCrash(t *testing.T) {
	dir, _, _ := crashInRename(t, 5)
	must(t, os.WriteFile(filepath.Join(dir, "services/spare.cfg"), []byte(`{}`), 0o644))
	before := onDisk(t, dir)
	_, err := Open(dir, Options{Types: types})
	wantRefusal(t, err, fault.InvalidConfig, "services/spare.cfg: was changed after a crash", "delete .journal")
	wantEqual(t, onDisk(t, dir), before)
	must(t, os.Remove(filepath.Join(dir, journalName)))
	wantEqual(t, inMemory(open(t, dir))["services/spare.cfg"], `{}`)
}

func TestAJournalReachesOnlyProjectFiles(t *testing.T) {
	dir := moduletest.WriteProject(t, fixture, files{journalName: `[{"folder":"..","name":"x","delete":true}]`})
	wantRefusal(t, check(dir, types), fault.InvalidConfig, "is no file of a project")
}

func TestOneHostWrites(t *testing.T) {
	first, dir := openCopy(t, nil)
	second := open(t, dir)
	wantEqual(t, onDisk(t, dir), onDisk(t, fixture))
	wantRefusal(t, putService(second, "x", `{}`), fault.ReadOnly, "another host")
	must(t, first.Reload())
	must(t, putService(first, "y", `{}`))
	first.Close()
	must(t, second.Reload())
	must(t, second.DeleteService(Edit{Name: "y"}))
}

func TestAReplacedFolderIsLockedAnew(t *testing.T) {
	p, dir := openCopy(t, nil)
	must(t, os.Rename(dir, dir+"-old"))
	must(t, os.Mkdir(dir, 0o755))
	must(t, p.Reload())
	wantRefusal(t, open(t, dir).Locked(), fault.ReadOnly)
}

func TestWriteProtectionHolds(t *testing.T) {
	for _, protected := range []string{".", "services", "services/spare.cfg"} {
		p, dir := openCopy(t, nil)
		path := filepath.Join(dir, protected)
		must(t, os.Chmod(path, 0o555))
		t.Cleanup(func() { must(t, os.Chmod(path, 0o755)) })
		for _, err := range []error{putService(p, "spare", `{}`), p.DeleteService(Edit{Name: "spare"}), rename(p, "Log", "Out")} {
			wantRefusal(t, err, fault.ReadOnly, "read-only")
		}
		wantEqual(t, onDisk(t, dir), onDisk(t, fixture))
	}
}

func TestASaveKeepsPermissionsAndLinks(t *testing.T) {
	p, dir := openCopy(t, files{"shared/log.json": `{"type":"logger"}`})
	link := filepath.Join(dir, "configurations/Log.cfg")
	must(t, os.Remove(link))
	must(t, os.Symlink("../shared/log.json", link))
	must(t, os.Chmod(filepath.Join(dir, "configurations/Sim.cfg"), 0o600))

	must(t, putConfiguration(p, "Log", `{"type":"relay"}`))
	must(t, patchConfiguration(p, "Sim", `{}`))
	must(t, rename(p, "Sim", "Source"))

	wantEqual(t, onDisk(t, dir)["shared/log.json"], "{\n  \"type\": \"relay\"\n}\n")
	info, err := os.Stat(filepath.Join(dir, "configurations/Source.cfg"))
	must(t, err)
	wantEqual(t, info.Mode(), fs.FileMode(0o600))
}

package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const fixture = "testdata/format-1"

type files = map[string]string

var types = capsules.Builtin()

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Project {
	t.Helper()
	p, err := Open(dir, Options{Types: types})
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

func check(dir string, types []capsule.Type) error {
	_, err := Check(dir, Options{Types: types})
	return err
}

// openCopy opens a copy of the fixture, with more files.
func openCopy(t testing.TB, more files) (*Project, string) {
	t.Helper()
	dir := moduletest.WriteProject(t, fixture, more)
	return open(t, dir), dir
}

// onDisk returns every file, dot files too.
func onDisk(t testing.TB, dir string) files {
	t.Helper()
	found := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		found[path] = string(data)
		return err
	}))
	return found
}

func inMemory(p *Project) files { return documents(p.loaded.Load()) }

func documents(l *Loaded) files {
	found := files{}
	for d := range l.documents() {
		found[d.file.String()] = string(d.JSON)
	}
	return found
}

func planOf(t testing.TB, p *Project, service string) *Plan {
	t.Helper()
	plan, err := p.Plan(service)
	must(t, err)
	return plan
}

func write(t testing.TB, dir, name, text string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func wantRefusal(t testing.TB, err error, code fault.Code, texts ...string) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q is missing from: %v", text, err)
		}
	}
}

func putService(p *Project, name, body string) error {
	_, _, err := p.PutService(Edit{Name: name, Body: []byte(body)})
	return err
}

func putConfiguration(p *Project, name, body string) error {
	_, _, err := p.PutConfiguration(Edit{Name: name, Body: []byte(body)})
	return err
}

func patchConfiguration(p *Project, name, body string) error {
	_, _, err := p.PutConfiguration(Edit{Name: name, Body: []byte(body), Patch: true})
	return err
}

func rename(p *Project, from, to string) error {
	_, err := p.RenameConfiguration(Edit{Name: from, Body: []byte(`{"name":"` + to + `"}`)})
	return err
}

package project

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/value"
)

func TestARefusedEditChangesNothing(t *testing.T) {
	p, dir := openCopy(t, nil)
	disk, memory := onDisk(t, dir), inMemory(p)
	stale := Edit{Name: "Log", Body: []byte(`{"type":"logger"}`), IfMatch: `"old"`}
	_, _, stalePut := p.PutConfiguration(stale)
	stale.Name, stale.IfMatch = "New", "*"
	_, _, missingPut := p.PutConfiguration(stale)
	for _, refused := range []struct {
		err  error
		code fault.Code
		text string
	}{
		{stalePut, fault.PreconditionFailed, "its ETag is now"},
		{missingPut, fault.PreconditionFailed, "does not exist"},
		{p.DeleteService(Edit{Name: "main", IfMatch: `"old"`}), fault.PreconditionFailed, "services/main.cfg"},
		{putConfiguration(p, "../Up", `{"type":"relay"}`), fault.BadRequest, "the name must be"},
		{putConfiguration(p, "X", `{"type":`), fault.BadRequest, "line 1, column 8"},
		{putConfiguration(p, "X", `{"type":"relay","type":"relay"}`), fault.InvalidConfig, "given twice"},
		{putConfiguration(p, "Gate", `{"type":"relay"}`), fault.InvalidConfig, `the type relay does not fit services/main.cfg: execution[0]`},
		{patchConfiguration(p, "Sim", `{"attr_value":{"end":null}}`), fault.InvalidConfig, "attr_value.end: is required"},
		{patchConfiguration(p, "Nope", `{}`), fault.NotFound, "the configurations are: Gate, Log"},
		{putService(p, "main", wired(`{"name":"Log"}`)), fault.InvalidConfig, `no instance "Log"`},
		{p.DeleteConfiguration(Edit{Name: "Log"}), fault.ConfigurationInUse, "main, spare"},
		{p.DeleteService(Edit{Name: "mian"}), fault.NotFound, "the services are: main, spare"},
		{rename(p, "Log", "Sim"), fault.NameTaken, `"Sim"`},
		{rename(p, "Log", "a/b"), fault.InvalidConfig, `name: "a/b" is not`},
	} {
		wantRefusal(t, refused.err, refused.code, refused.text)
	}
	wantEqual(t, onDisk(t, dir), disk)
	wantEqual(t, inMemory(p), memory)
}

func TestAnEditChangesOnlyItsOwnLines(t *testing.T) {
	p, dir := openCopy(t, nil)
	must(t, patchConfiguration(p, "Sim", `{"attr_value":{"interval_ms":100}}`))
	must(t, rename(p, "Gate", "Door"))
	want := files{}
	edited := strings.NewReplacer("250", "100", "Gate", "Door")
	for path, text := range onDisk(t, fixture) {
		want[edited.Replace(path)] = edited.Replace(text)
	}
	wantEqual(t, onDisk(t, dir), want)
}

func TestAFileChangedOnDiskIsNotOverwritten(t *testing.T) {
	p, dir := openCopy(t, nil)
	must(t, os.WriteFile(filepath.Join(dir, "services/spare.cfg"), []byte(`{"execution":[{"name":"Log"}]}`), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "configurations/New.cfg"), []byte(`{"type":"relay"}`), 0o644))
	must(t, os.Remove(filepath.Join(dir, "configurations/Wave.cfg")))
	before := onDisk(t, dir)
	for _, err := range []error{
		putService(p, "spare", `{}`), p.DeleteService(Edit{Name: "spare"}), rename(p, "Log", "Out"),
		putConfiguration(p, "New", `{"type":"ticker"}`), rename(p, "Sim", "New"), patchConfiguration(p, "Wave", `{}`),
	} {
		wantRefusal(t, err, fault.PreconditionFailed, "changed on disk", "restart the runtime")
	}
	wantEqual(t, onDisk(t, dir), before)
	must(t, p.Reload())
	must(t, rename(p, "Log", "Out"))
}

func TestASlowCheckHoldsUpNothingAndLosesNoEdit(t *testing.T) {
	p, _ := openCopy(t, nil)
	entered, release := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	p.SetTypes([]capsule.Type{{
		Name:       "slow",
		Properties: []capsule.Property{capsule.Int("a", "").Or(value.Int(0)), capsule.Int("b", "").Or(value.Int(0))},
		Check: func(given capsule.Properties) error {
			if given.Int("a") == 1 {
				enter()
				<-release
			}
			return nil
		},
	}})
	must(t, putConfiguration(p, "X", `{"type":"slow"}`))
	done := make(chan error)
	go func() { done <- patchConfiguration(p, "X", `{"attr_value":{"a":1}}`) }()
	<-entered
	must(t, patchConfiguration(p, "X", `{"attr_value":{"b":2}}`))
	close(release)
	must(t, <-done)
	wantEqual(t, inMemory(p)["configurations/X.cfg"], `{"type":"slow","attr_value":{"b":2,"a":1}}`)
}

// Whatever is asked for, memory is what a fresh load of the disk gives.
func TestRandomEdits(t *testing.T) {
	p, dir := openCopy(t, nil)
	configuration := rapid.SampledFrom([]string{"Sim", "Gate", "Log", "A", "B"})
	service := rapid.SampledFrom([]string{"main", "spare", "x"})
	rapid.Check(t, func(r *rapid.T) {
		a, b, s := configuration.Draw(r, "a"), configuration.Draw(r, "b"), service.Draw(r, "service")
		kind := rapid.SampledFrom([]string{"relay", "logger", "counter"}).Draw(r, "type")
		err := rapid.SampledFrom([]func() error{
			func() error { return putConfiguration(p, a, `{"type":"`+kind+`"}`) },
			func() error { return rename(p, a, b) },
			func() error {
				return putService(p, s, fmt.Sprintf(`{"capsules":{%q:{"type":%q},"Z":{"type":"logger","from":%q}}}`, a, kind, b))
			},
			func() error { return p.DeleteConfiguration(Edit{Name: a}) },
			func() error { return p.DeleteService(Edit{Name: s}) },
			func() error {
				return putService(p, s, fmt.Sprintf(`{"execution":[{"name":%q,"receivers":{%q:[{"name":%q}]}},{"name":%[3]q}]}`, a, capsule.Default, b))
			},
		}).Draw(r, "edit")()
		if err != nil && fault.From(err).Code == fault.Internal {
			t.Fatal(err)
		}
		loaded, err := Check(dir, Options{Types: types})
		must(t, err)
		wantEqual(t, inMemory(p), documents(loaded))
		for _, fresh := range loaded.Services() {
			wantEqual(t, planOf(t, p, fresh.Name).Same(fresh), true)
		}
	})
}

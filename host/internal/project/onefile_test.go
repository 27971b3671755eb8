package project

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/text/encoding/unicode"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

const coldParams = "limit: -15\nhold: 2m\nsite: north\n"

const coldService = `# Freezers
capsules:
  tick:   # the source
    type: ticker
    interval: ${params.hold}

  # Too warm?
  warm:
    type: filter
    from: tick
    condition: input > params.limit  # in °C
`

var cold = files{"params.yaml": coldParams, "services/cold.yaml": coldService}

func patchService(p *Project, name, body string) error {
	_, _, err := p.PutService(Edit{Name: name, Body: []byte(body), Patch: true})
	return err
}

func conditionOf(t testing.TB, plan *Plan) string {
	t.Helper()
	return plan.Instances[1].Properties.String("condition")
}

func TestOverridesKeepEachParametersType(t *testing.T) {
	dir := moduletest.WriteProject(t, "", cold)
	file := filepath.Join(t.TempDir(), "site.yaml")
	load := func(text string, values ...string) (*Loaded, error) {
		must(t, os.WriteFile(file, []byte(text), 0o644))
		return Check(dir, Options{Types: types, Overrides: Overrides{file, values}})
	}
	l, err := load("limit: -1\nhold: 3s\nsite: 007", "limit=-2.5")
	must(t, err)
	wantEqual(t, l.scope.Params.Value().String(), `{"hold":"3s","limit":-2.5,"site":"007"}`)
	l, err = load("", "site=a: #b=c")
	must(t, err)
	wantEqual(t, l.scope.Params["site"], value.String("a: #b=c"))

	_, err = load("hold: 1s\nlimt: 1", "limit=warm", "site", "Site=x")
	wantRefusal(t, err, fault.InvalidConfig,
		`site.yaml:2: limt: no parameter "limt" in params.yaml; it has: hold, limit, site; did you mean limit?`,
		`--param limit=warm: must be of type int, as in params.yaml, not the string "warm"`,
		"--param site: must be KEY=VALUE", "did you mean site?")
	_, err = Check(dir, Options{Types: types, Overrides: Overrides{File: "nope.yaml"}})
	wantRefusal(t, err, fault.InvalidConfig, "nope.yaml: there is no such file")
}

func TestYAMLAsEditorsSaveItIsReadAndEditedAlike(t *testing.T) {
	clean, _ := openCopy(t, cold)
	for name, save := range map[string]func(string) string{
		"plain":         func(s string) string { return s },
		"mark and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":            strings.NewReplacer("\n", "\r").Replace,
		"no last break": func(s string) string { return strings.TrimSuffix(s, "\n") },
		"four spaces":   strings.NewReplacer("\n    ", "\n        ", "\n  ", "\n    ").Replace,
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, dir := openCopy(t, files{"params.yml": save(coldParams), "services/cold.yml": save(coldService)})
			wantEqual(t, planOf(t, p, "cold").Same(planOf(t, clean, "cold")), true)
			must(t, patchService(p, "cold", `{"capsules":{"warm":{"condition":"input < 0"},"log":{"type":"logger","from":"warm/true"}}}`))
			want := strings.Replace(coldService, "input > params.limit", "input < 0", 1) + "\n  log:\n    type: logger\n    from: warm/true\n"
			wantEqual(t, onDisk(t, dir)["services/cold.yml"], save(want))
		})
	}
}

func TestAWholeDocumentChangesOnlyWhatDiffers(t *testing.T) {
	p, dir := openCopy(t, cold)
	commented := coldService + "# added since the load\n"
	write(t, dir, "services/cold.yaml", commented)
	must(t, putService(p, "cold", `{"capsules":{
		"warm":{"condition":"input > params.limit","from":"clock","type":"filter"},
		"clock":{"type":"ticker","interval":"${params.hold}","at":[10,-20]}}}`))
	want := strings.NewReplacer("tick:", "clock:", "from: tick", "from: clock", "hold}\n", "hold}\n    at: [10, -20]\n").Replace(commented)
	wantEqual(t, onDisk(t, dir)["services/cold.yaml"], want)
	wantEqual(t, *planOf(t, p, "cold").Instances[0].At, [2]float64{10, -20})
}

func TestTheAPIShowsWhatASpellingMeans(t *testing.T) {
	const text = "description: 1.10\ncapsules:\n  007: {type: transform, expression: {a: 2.0}}\n  b: {type: relay, from: 007}\n"
	p, dir := openCopy(t, files{"services/x.yaml": text})
	stored, err := p.Service("x")
	must(t, err)
	wantEqual(t, string(stored.JSON), `{"description":"1.10","capsules":{"007":{"type":"transform","expression":{"a":2.0}},"b":{"type":"relay","from":"007"}}}`)
	must(t, putService(p, "x", strings.Replace(string(stored.JSON), "2.0", "2", 1)))
	wantEqual(t, onDisk(t, dir)["services/x.yaml"], text)
}

func TestANewServiceIsSavedInTheFormatOfItsForm(t *testing.T) {
	dir := t.TempDir()
	p := open(t, dir)
	must(t, putService(p, "a", `{"capsules":{"in":{"type":"relay"}}}`))
	must(t, putService(p, "b", `{"auto_start":true}`))
	wantEqual(t, onDisk(t, dir), files{"services/a.yaml": "capsules:\n  in:\n    type: relay\n", "services/b.cfg": "{\n  \"auto_start\": true\n}\n"})

	write(t, dir, "services/c.yml", "capsules: {}")
	wantRefusal(t, putService(p, "c", `{"capsules":{}}`), fault.PreconditionFailed, "changed on disk")
	write(t, dir, "services/a.cfg", "{}")
	_, err := p.Prepare(types, Overrides{})
	wantRefusal(t, err, fault.InvalidConfig, "services/a.yaml: has the same name as services/a.cfg")
}

func TestIfNoneMatchKeepsWhatExists(t *testing.T) {
	p, _ := openCopy(t, cold)
	stored, _ := p.Service("cold")
	for _, header := range []string{"*", stored.ETag, `"other", W/` + stored.ETag} {
		_, _, err := p.PutService(Edit{Name: "cold", Body: []byte(`{"capsules":{}}`), IfNoneMatch: header})
		wantRefusal(t, err, fault.PreconditionFailed, "exists already")
	}
	_, created, err := p.PutService(Edit{Name: "new", Body: []byte(`{"capsules":{}}`), IfNoneMatch: "*"})
	must(t, err)
	wantEqual(t, created, true)
}

func TestARenameReachesTheReleasedFormInYAML(t *testing.T) {
	p, dir := openCopy(t, files{"services/y.yaml": "execution:\n  - name: Log # mine\n", "services/z.yaml": "capsules:\n  Log: {type: relay}\n"})
	must(t, rename(p, "Log", "Out"))
	wantEqual(t, onDisk(t, dir)["services/y.yaml"], "execution:\n  - name: Out # mine\n")
	wantEqual(t, planOf(t, p, "z").Instances[0].Name, "Log")
}

func logTo(buffer *bytes.Buffer) hclog.Logger { return hclog.New(&hclog.LoggerOptions{Output: buffer}) }

func TestAnImpossibleTypeOnlyWarnsInAStoredReleasedDocument(t *testing.T) {
	for _, condition := range []string{`80`, `\"abc\"`, `input.t - 15`, `'a' * input > 0`} {
		body := `{"type":"filter","attr_value":{"condition":"` + condition + `"}}`
		dir := moduletest.WriteProject(t, fixture, files{"configurations/Odd.cfg": body, "services/odd.cfg": `{"execution":[{"name":"Odd"}]}`})
		wantRefusal(t, check(dir, types), fault.InvalidConfig, "configurations/Odd.cfg: attr_value.condition: ")

		var log bytes.Buffer
		p, err := Open(dir, Options{Types: types, Log: logTo(&log)})
		must(t, err)
		t.Cleanup(p.Close)
		wantEqual(t, strings.Count(log.String(), "configurations/Odd.cfg: attr_value.condition"), 1)
		_, err = planOf(t, p, "odd").Spec()
		must(t, err)
		wantRefusal(t, putConfiguration(p, "New", body), fault.InvalidConfig, "attr_value.condition: ")
		wantRefusal(t, putService(p, "new", `{"capsules":{"a":`+body+`}}`), fault.InvalidConfig, "capsules.a.attr_value.condition: ")
		must(t, rename(p, "Odd", "Odder"))
	}
}

func TestALoadSaysWhatItFoundAndPassedOver(t *testing.T) {
	summary := func(content files) string {
		l, err := Check(moduletest.WriteProject(t, "", content), Options{Types: types})
		must(t, err)
		before, _, _ := strings.Cut(l.Summary(), " (read are")
		return before
	}
	wantEqual(t, summary(cold), "found 1 service")
	wantEqual(t, summary(files{"services/main.json": "{}", "services/.x": "", "cold.yaml": "", "Params.yaml": "", "README.md": ""}),
		noServices+"\npassed over services/main.json, Params.yaml, cold.yaml")

	var log bytes.Buffer
	p, err := Open(moduletest.WriteProject(t, "", files{"services/main.json": "{}"}), Options{Log: logTo(&log)})
	must(t, err)
	p.Close()
	wantEqual(t, []bool{strings.Contains(log.String(), "sigctl new project"), strings.Contains(log.String(), "services/main.json")}, []bool{true, true})
}

func TestAPendingModuleMakesOnlyItsServicesWait(t *testing.T) {
	dir := moduletest.WriteProject(t, fixture, files{"services/x.yaml": "capsules:\n  a: {type: late, n: 1}\n  b: {type: relay, from: a}\n"})
	p, err := Open(dir, Options{Types: append(slices.Clone(types), Pending("the module is down"))})
	must(t, err)
	defer p.Close()
	_, err = planOf(t, p, "x").Spec()
	wantEqual(t, fmt.Sprint(planOf(t, p, "x").Waiting, planOf(t, p, "main").Waiting, err), "true false a: no capsule type late yet: the module is down")

	p.SetTypes(append(slices.Clone(types), capsule.Type{Name: "late", Outputs: []string{"out"}, Properties: []capsule.Property{capsule.Int("n", "")}}))
	spec, err := planOf(t, p, "x").Spec()
	must(t, err)
	wantEqual(t, spec.Links[0].From.Terminal, "out")
}

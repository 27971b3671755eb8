package project

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestFormat1Loads(t *testing.T) {
	p, _ := openCopy(t, nil)
	plan, err := p.Plan("main")
	must(t, err)
	link := func(from, to, input string) terminal.Link {
		return terminal.Link{From: terminal.End{Instance: from, Terminal: capsule.Default}, To: terminal.End{Instance: to, Terminal: input}}
	}
	wantEqual(t, plan.Links, []terminal.Link{link("Sim", "Gate", capsule.Default), link("Sim", "Gate", "state"), link("Gate", "Log", capsule.Default)})
	wantEqual(t, plan.Instances[0].Properties, capsule.Properties{
		"start": value.Int(-1 << 63), "end": value.Int(1<<53 + 1), "interval_ms": value.Int(250), "step": value.Int(1), "count": value.Int(1),
	})
	services := p.Services()
	wantEqual(t, []bool{services[0].AutoStart, services[1].AutoStart}, []bool{true, false})
	_, usedBy, err := p.Configuration("Log")
	must(t, err)
	wantEqual(t, usedBy, []string{"main", "spare"})
}

func TestFormat1IsWhatASaveWrites(t *testing.T) {
	dir := t.TempDir()
	p := open(t, dir)
	original, _ := openCopy(t, nil)
	for _, c := range original.Configurations() {
		must(t, putConfiguration(p, c.Name, string(c.JSON)))
	}
	for _, s := range original.loaded.Load().services {
		must(t, putService(p, s.Name, string(s.JSON)))
	}
	wantEqual(t, onDisk(t, dir), onDisk(t, fixture))
}

// brokenFiles are each added to the fixture. The file's name says which folder it goes in.
var brokenFiles = []struct{ file, text, want string }{
	{"configurations/X.cfg", ``, `is empty`},
	{"configurations/X.cfg", "{\n \"type\": \"relay\",\n}", `line 3, column 1: not valid JSON`},
	{"configurations/X.cfg", `{"type":"relay"} {}`, `line 1, column 18: not valid JSON`},
	{"configurations/X.cfg", "{\"type\":\n\"caf\xe9\"}", `line 2, column 5: the text is not UTF-8`},
	{"configurations/X.cfg", `[]`, `must be one JSON object, not a list`},
	{"configurations/X.cfg", `{"type":` + strings.Repeat("[", 40) + strings.Repeat("]", 40) + `}`, `nested more than 32`},
	{"configurations/X.cfg", `{}`, `type: is required`},
	{"configurations/X.cfg", `{"type":3}`, `type: must be a string, not a number`},
	{"configurations/X.cfg", `{"type":"relai"}`, `type: no capsule type "relai"; the types are: accumulate, alarm,`},
	{"configurations/X.cfg", `{"type":"relay","type":"ticker"}`, `type: the key is given twice`},
	{"configurations/X.cfg", `{"type":"relay","Attr_Value":{}}`, `Attr_Value: unknown key; the keys here are: type, attr_value`},
	{"configurations/X.cfg", `{"type":"relay","a\nb":1}`, `["a\nb"]: unknown key`},
	{"configurations/X.cfg", `{"type":"relay","attr_value":null}`, `attr_value: must be an object, not null`},
	{"configurations/X.cfg", `{"type":"ticker","attr_value":{"interval":1}}`, `attr_value.interval: 1 is no duration`},
	{"configurations/X.cfg", `{"type":"ticker","attr_value":{"period":1}}`, `attr_value.period: ticker has no such property; it has: interval_ms (line 1)`},
	{"configurations/X.cfg", `{"type":"ticker","attr_value":{"interval_ms":1,"interval_\u006ds":2}}`, `attr_value.interval_ms: the key is given twice`},
	{"configurations/X.cfg", `{"type":"ticker","attr_value":{"interval_ms":0}}`, `attr_value.interval_ms: must be at least 1`},
	{"configurations/X.cfg", `{"type":"ticker","attr_value":{"interval_ms":"5"}}`, `attr_value.interval_ms: must be of type int`},
	{"configurations/X.cfg", `{"type":"ticker","attr_value":{"interval_ms":9223372036854775808}}`, `attr_value.interval_ms: 9223372036854775808 does not fit`},
	{"configurations/X.cfg", `{"type":"filter"}`, `attr_value.condition: is required`},
	{"configurations/X.cfg", `{"type":"filter","attr_value":{"condition":null}}`, `attr_value.condition: must not be null`},
	{"configurations/X.cfg", `{"type":"filter","attr_value":{"condition":"input >"}}`, `attr_value.condition: `},
	{"configurations/X copy.cfg", `{"type":"relay"}`, `the name must be 1 to 63 letters`},
	{"services/x.cfg", `{"autostart":true}`, `autostart: unknown key; the keys here are: auto_start, execution`},
	{"services/x.cfg", `{"auto_start":"true"}`, `auto_start: must be true or false, not a string`},
	{"services/x.cfg", `{"execution":{}}`, `execution: must be a list`},
	{"services/x.cfg", `{"execution":["Log"]}`, `execution[0]: must be an object`},
	{"services/x.cfg", `{"execution":[{}]}`, `execution[0].name: is required`},
	{"services/x.cfg", `{"execution":[{"name":"log"}]}`, `execution[0].name: no configuration "log"; the configurations are: Gate, Log, Sim, Wave`},
	{"services/x.cfg", `{"execution":[{"name":"Log"},{"name":"Log"}]}`, `execution[1].name: "Log" is listed twice`},
	{"services/x.cfg", `{"execution":[{"name":"Sim","receivers":{"out":[]}}]}`, `execution[0].receivers.out: Sim (simulator) has no such output; it has: __default`},
	{"services/x.cfg", wired(`{"name":"Log"}`), `[0].name: no instance "Log" in this service; it has: Gate, Sim`},
	{"services/x.cfg", wired(`{"name":"Gate","input":"State"}`), `[0].input: Gate (switch) has no input "State"; it has: __default_terminal_value, state`},
	{"services/x.cfg", wired(`{"name":"Gate","input":null}`), `[0].input: must be a string, not null`},
	{"services/x.cfg", wired(`{"name":"Sim"}`), `[0].input: Sim (simulator) has no input "__default_terminal_value"; it has: none`},
	{"services/x.cfg", wired(`{"name":"Gate"},{"name":"Gate","input":"__default_terminal_value"}`), `[1]: this receiver is listed twice`},
}

func wired(receivers string) string {
	return `{"execution":[{"name":"Sim","receivers":{"__default_terminal_value":[` + receivers + `]}},{"name":"Gate"}]}`
}

func TestEachMistakeIsOneLineWithFileAndField(t *testing.T) {
	for _, broken := range brokenFiles {
		t.Run(broken.want, func(t *testing.T) {
			err := check(moduletest.WriteProject(t, fixture, files{broken.file: broken.text}), types)
			wantRefusal(t, err, fault.InvalidConfig, broken.file+": ", broken.want)
			wantEqual(t, strings.Count(err.Error(), "\n"), 0)
		})
	}
}

func TestEveryProblemIsReportedAndNoneTwice(t *testing.T) {
	err := check(moduletest.WriteProject(t, fixture, files{
		"configurations/Gate.cfg": `{`,
		"configurations/Sim.cfg":  `{"type":"simulator","attr_value":{"ned":9}}`,
		"services/spare.cfg":      `{"auto_start":1}`,
	}), types)
	var got []string
	for line := range strings.Lines(err.Error()) {
		got = append(got, strings.Join(strings.SplitN(line, ": ", 3)[:2], " "))
	}
	wantEqual(t, got, []string{
		"configurations/Gate.cfg line 1, column 1",
		"configurations/Sim.cfg attr_value.ned", "configurations/Sim.cfg attr_value.end", "configurations/Sim.cfg attr_value.interval_ms",
		"services/spare.cfg auto_start",
	})
}

func TestAFloodOfProblemsIsCutShort(t *testing.T) {
	p, _ := openCopy(t, nil)
	err := putService(p, "x", wired(strings.Repeat(`{"name":"Nobody"},`, 5000)+`{}`))
	wantRefusal(t, err, fault.InvalidConfig, "has more than these 100 problems")
	wantEqual(t, strings.Count(err.Error(), "\n"), document.MaxProblems)
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	clean, _ := openCopy(t, nil)
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			s, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
			return s
		}
	}
	for name, save := range map[string]func(string) string{
		"mark":     func(s string) string { return "\ufeff" + s },
		"CRLF":     strings.NewReplacer("\n", "\r\n").Replace,
		"one line": strings.NewReplacer("\n", "", "  ", "\t").Replace,
		"escapes":  strings.NewReplacer("é", `\u00e9`, ">", `\u003e`).Replace,
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
	} {
		t.Run(name, func(t *testing.T) {
			saved := files{"README.md": "x", "services/.#main.cfg": "x", "services/main.cfg~": "x", "services/old/x.cfg": "x"}
			for path, text := range onDisk(t, fixture) {
				saved[path] = save(text)
			}
			p, _ := openCopy(t, saved)
			wantEqual(t, inMemory(p), inMemory(clean))
			must(t, rename(p, "Gate", "Door"))
			must(t, putConfiguration(p, "Log", saved["configurations/Log.cfg"]))
		})
	}
}

func TestWhatIsNoProject(t *testing.T) {
	dir := moduletest.WriteProject(t, fixture, files{"services/big.cfg": ""})
	wantRefusal(t, check(filepath.Join(dir, "nope"), types), fault.InvalidConfig, "there is no project at", "sigctl new project "+dir)
	wantRefusal(t, check(filepath.Join(dir, "services/main.cfg"), types), fault.InvalidConfig, "is a file")
	must(t, syscall.Mkfifo(filepath.Join(dir, "services/pipe.cfg"), 0o600))
	must(t, os.Truncate(filepath.Join(dir, "services/big.cfg"), maxFileSize+1))
	wantRefusal(t, check(dir, types), fault.InvalidConfig, "services/pipe.cfg: is not a regular file", "services/big.cfg: is over the limit of 16 MiB")
}

func TestOtherTypes(t *testing.T) {
	p, _ := openCopy(t, nil)
	must(t, p.CheckTypes(types))
	other := slices.DeleteFunc(slices.Clone(types), func(t capsule.Type) bool { return t.Name == "waveform" })
	other[slices.IndexFunc(other, func(t capsule.Type) bool { return t.Name == "switch" })].Inputs = []string{capsule.Default}
	wantRefusal(t, p.CheckTypes(other), fault.InvalidConfig, `configurations/Wave.cfg: type: no capsule type "waveform"`, `has no input "state"`)
	wantEqual(t, len(p.Types()), len(types))
}

// FuzzFiles reads its input as each kind of file. What is accepted must mean the same once saved, and wire up.
func FuzzFiles(f *testing.F) {
	for _, broken := range brokenFiles {
		f.Add([]byte(broken.text))
	}
	for _, text := range onDisk(f, fixture) {
		f.Add([]byte(text))
	}
	f.Add([]byte(coldService))
	p, _ := openCopy(f, files{"params.yaml": coldParams})
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, name := range []fileName{
			{place{configurationsFolder, "Gate"}, jsonExtension}, {place{servicesFolder, "x"}, jsonExtension}, {place{servicesFolder, "x"}, yamlExtension},
		} {
			parsed := parseFile(name, data)
			l, reports := p.loaded.Load().with(map[place]*file{name.place: parsed}, p.checks.check)
			if err := document.Refusal(reports...); err != nil {
				wantEqual(t, strings.Count(err.Error(), "\n") < len(reports)*(document.MaxProblems+1), true)
				continue
			}
			wantEqual(t, decode(t, parseFile(name, name.format().Write(parsed.root)).root.JSON()), decode(t, parsed.root.JSON()))
			for _, plan := range l.Services() {
				spec, err := plan.Spec()
				must(t, err)
				_, err = flow.New(spec)
				must(t, err)
			}
		}
	})
}

func decode(t testing.TB, data []byte) (decoded any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	must(t, decoder.Decode(&decoded))
	return decoded
}

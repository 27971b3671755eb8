package replay_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
)

var project = map[string]string{"params.yaml": "limit: 5\n", "services/cold.yaml": `
capsules:
  uplink: {type: mqtt_in, topic: cold/up}
  warm: {type: alarm, from: uplink, raise: input > params.limit, for: 1m}
  publish: {type: mqtt_out, from: warm, topic: cold/warm}
`, "services/pulse.yaml": `
capsules:
  beat: {type: ticker, interval: 1m}
  door: {type: relay}
  seen: {type: transform, from: [beat/count, door], expression: "[input, now(), time()]"}
`, "services/site.yaml": `
capsules:
  all: {type: import, terminal: cold/warm}
  raised: {type: transform, from: all, expression: input.state}
`}

// epoch is 2026-01-01T00:00:00Z.
const epoch = 1767225600000

func full(path string) string {
	if strings.Count(path, "/") == 1 {
		return path + "/" + terminal.Default
	}
	return path
}

// line is a signal that was seen so many seconds after the epoch.
func line(path string, second int, kind, value string) string {
	return fmt.Sprintf(`{"terminal":%q,"t":%d,"type":%q,"value":%s}`+"\n", full(path), epoch+second*1000, kind, value)
}

func state(path string, second int, raised bool, since string, value int) string {
	return line(path, second, "map", fmt.Sprintf(`{"since":"2026-01-01T00:%sZ","state":%v,"value":%d}`, since, raised, value))
}

// replay gives the same recording as a file and through a pipe.
func replay(t *testing.T, recording string, args ...string) outcome {
	t.Helper()
	dir := moduletest.WriteProject(t, "", project)
	file := filepath.Join(t.TempDir(), "recording.jsonl")
	must(t, os.WriteFile(file, []byte(recording), 0o600))
	fromFile := run(t, nil, "sighost", append([]string{"-p", dir, "--replay", file}, args...)...)
	fromPipe := run(t, strings.NewReader(recording), "sighost", append([]string{"-p", dir, "--replay", "-"}, args...)...)
	if fromFile != fromPipe {
		t.Errorf("a file gives %+v, and a pipe %+v", fromFile, fromPipe)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("the project now has %v", entries)
	}
	return fromFile
}

var excursion = line("cold/uplink", 0, "int", "1") + line("cold/uplink", 10, "int", "7") + line("cold/uplink", 600, "int", "2")

func TestTheClockFollowsTheFile(t *testing.T) {
	t.Parallel()
	first, rise := state("cold/warm", 0, false, "00:00", 1), state("cold/warm", 70, true, "00:10", 7)
	connected := line("cold/uplink/connected", 0, "bool", "true")
	replay(t, excursion).want(t, connected+first+rise+state("cold/warm", 600, false, "10:00", 2))
	replay(t, excursion, "--param", "limit=8", "--watch", "cold/warm").want(t, first)
	replay(t, excursion, "--watch", "site/raised").want(t, line("site/raised", 0, "bool", "false")+line("site/raised", 70, "bool", "true")+line("site/raised", 600, "bool", "false"))
}

func TestAnOutputThatIsAnywhereInTheFileEmitsNothingOfItsOwn(t *testing.T) {
	t.Parallel()
	seen := func(second, input int) string {
		return line("pulse/seen", second, "list", fmt.Sprintf("[%d,%d,%[2]d]", input, epoch+second*1000))
	}
	door := line("pulse/door", 0, "int", "-1")
	replay(t, door+line("pulse/door", 130, "int", "-2"), "--watch", "pulse/seen").want(t, seen(0, -1)+seen(60, 1)+seen(120, 2)+seen(130, -2))
	replay(t, door+line("pulse/beat/count", 130, "int", "9"), "--watch", "pulse/seen").want(t, seen(0, -1)+seen(130, 9))
}

func TestOwnTimesGapsAndFailuresComeThrough(t *testing.T) {
	t.Parallel()
	const door, seen = `{"terminal":"pulse/door/` + terminal.Default + `",`, `{"terminal":"pulse/seen/` + terminal.Default + `",`
	replay(t, door+`"t":1767225600000,"at":1767225000000,"type":"bytes","value":"AP8="}`+"\n"+
		door+`"gap":"lost","count":3,"from":1767225601000,"to":1767225602000}`+"\n"+
		door+`"gap":"interrupted","reason":"stopped","from":1767225603000,"to":1767225609000}`+"\n", "--watch", "pulse/seen",
	).want(t, seen+`"t":1767225600000,"at":1767225000000,"type":"list","value":["AP8=",1767225600000,1767225000000]}`+"\n"+
		seen+`"gap":"lost","count":3,"from":1767225601000,"to":1767225601000}`+"\n"+
		seen+`"gap":"lost","count":1,"exact":false,"from":1767225603000,"to":1767225603000}`+"\n")

	failed := replay(t, line("cold/uplink", 5, "map", "{}"))
	rig.WantText(t, failed.stderr, "cold/warm could not use 1 of its signals, the last at 2026-01-01T00:00:05Z")
}

func TestAFileAsPeopleSaveItGivesTheSame(t *testing.T) {
	t.Parallel()
	want := replay(t, excursion).stdout
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(excursion, "\n", "\r\n"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, variant := range []string{"\ufeff" + excursion + "\n\n", string(wide), strings.TrimSpace(strings.ReplaceAll(excursion, `":`, `": `))} {
		replay(t, variant).want(t, want)
	}
}

func TestWhatIsNoHistoryIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"time,value\n": `line 4: "time,value" is not a line of`,
		line("cold/uplink", 700, "int", `"seven"`):  `line 4: "\"seven\"" is no value of the type "int"`,
		line("cold/upink", 700, "int", "1"):         `line 4: no instance "upink"`,
		line("cold/uplink", 0, "int", "1"):          "line 4: its t is 10m0s before that of an earlier line",
		`{"error":"internal","message":"no disk"}`:  `line 4: the history was broken off here: "no disk"`,
		strings.TrimSuffix(excursion[:70], "}\n"):   "line 4: ",
		`{"terminal":"cold/uplink","t":1,"mean":2}`: "line 4: " + `"{\"terminal\":\"cold/uplink\",\"t\":1,\"mean\":2}" is neither a signal nor a gap`,
	} {
		replay(t, excursion+text).wantRefusal(t, 1, want)
	}
	replay(t, "\n").wantRefusal(t, 1, "no signal to replay")
	replay(t, excursion, "--watch", "cold/hot").wantRefusal(t, 1, `cannot watch "cold/hot": the project has no such output`)
}

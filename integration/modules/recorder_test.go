package modules_test

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func awkwardValues() []value.Value {
	values := []value.Value{
		value.Int(math.MinInt64), value.Int(math.MaxInt64), value.Int(9007199254740993), value.Bool(false),
		value.Double(2), value.Double(math.Copysign(0, -1)), value.Double(math.SmallestNonzeroFloat64), value.Double(math.MaxFloat64),
		value.Double(math.NaN()), value.Double(math.Float64frombits(0xfff8_0000_0000_beef)), value.Double(math.Inf(1)), value.Double(math.Inf(-1)),
		value.String(""), value.String("<é\u2028\n\x00>"), value.String("\xff\xc3"), value.Bytes(nil), value.Bytes([]byte{0, 255}),
		value.List(), value.Map(nil), value.Map(map[string]value.Value{"\xfe": value.Int(1), "\xff": value.Int(2)}),
	}
	deep := value.List(values...)
	values = append(values, deep)
	for deep.Depth() < value.MaxDepth {
		deep = value.Map(map[string]value.Value{"in": deep})
	}
	return append(values, deep)
}

func replayOf(name, file string, speed int) string {
	return fmt.Sprintf(`%s replay {"file":%q,"terminal":"main/entry","speed":%d}`, name, file, speed)
}

func TestRecorder(t *testing.T) {
	t.Parallel()
	binary := moduletest.Build(t, rig.Path("examples", "recorder"))
	t.Run("gives back every value", func(t *testing.T) { testRoundTrip(t, binary) })
	t.Run("reads recordings as they are found", func(t *testing.T) { testRecordings(t, binary) })
}

// testRoundTrip embeds the host, because over HTTP these values would be JSON.
func testRoundTrip(t *testing.T, binary string) {
	want, dir := awkwardValues(), t.TempDir()
	arrived := make(chan value.Value, 2*len(want))
	h := host.New(host.Config{
		Project: moduletest.WriteProject(t, "", chain("main", "entry relay", "unrecorded relay")), Listen: "0",
		ModuleDirs: []string{rig.Binary("")},
		Modules:    []host.Module{{Name: "http_server"}, {Path: binary, Settings: map[string]string{"dir": dir, "terminals": "*/entry/*"}}},
		Capsules: []capsule.Type{{Name: "collect", Inputs: one, New: func(capsule.Context, capsule.Properties) (capsule.Capsule, error) {
			return capsule.HandlerFunc(func(_ string, v value.Value) { arrived <- v }), nil
		}}},
	})
	must(t, h.Start(t.Context()))
	defer h.Stop()
	file := rig.Decode[struct{ File string }](t, rig.Do(t, "GET", fmt.Sprintf("http://%s/recorder", h.Addr()), "")).File
	oversized := value.Bytes(make([]byte, value.MaxWireSize+1))
	entry := terminal.Ref{Service: "main", Instance: "entry", Terminal: terminal.Default}
	must(t, h.Manage().Inject(t.Context(), entry, value.BatchOf(slices.Insert(slices.Clone(want), 1, oversized)...)))
	must(t, h.Restart(t.Context()))

	lines := slices.Collect(strings.Lines(string(readFile(t, filepath.Join(dir, file)))))
	if len(lines) != len(want)+1 || slices.ContainsFunc(lines, func(line string) bool { return !json.Valid([]byte(line)) }) {
		t.Fatalf("the recording is not %d lines of JSON:\n%s", len(want)+1, lines)
	}
	rig.WantText(t, lines[0], `"value":-9223372036854775808}`)
	rig.WantText(t, lines[1], `"lost":1}`)

	files := chain("again", replayOf("player", file, 1), "sink collect")
	for _, name := range []string{"player", "sink"} {
		_, err := h.Manage().PutConfiguration(t.Context(), name, []byte(files["configurations/"+name+".cfg"]), "")
		must(t, err)
	}
	_, err := h.Manage().PutService(t.Context(), "again", []byte(files["services/again.cfg"]), "")
	must(t, err)
	_, err = h.Manage().StartService(t.Context(), "again")
	must(t, err)
	for i, v := range want {
		select {
		case got := <-arrived:
			if got != v {
				t.Errorf("value %d: got %x, want %x", i, value.BatchOf(got).Packed(), value.BatchOf(v).Packed())
			}
		case <-time.After(moduletest.Patience):
			t.Fatalf("value %d did not come back", i)
		}
	}
}

func testRecordings(t *testing.T, binary string) {
	line := func(millis int, rest string) string {
		return fmt.Sprintf(`{"time":"2026-01-01T00:00:00.%03dZ","terminal":"main/entry/%s",%s}`, millis, terminal.Default, rest)
	}
	dir := moduletest.WriteProject(t, "", map[string]string{
		"edited": "\uFEFF" + line(0, `"value":1`) + "\r\n\r\n" + line(0, `"lost":4`) + "\r\n" + line(300, `"value":2`) + "\r\n" + `{"time":"20`,
		"broken": line(0, `"value":1`) + "\nnonsense\n",
		"other":  `{"terminal":"a/b/c","value":1}`,
	})
	h := moduletest.Start(t, moduletest.Options{
		Files: project(chain("edited", replayOf("a", "edited", 1)), chain("broken", replayOf("b", "broken", 0)),
			chain("other", replayOf("c", "other", 0)), chain("absent", replayOf("d", "absent", 0))),
		Modules: []string{binary}, Args: []string{"--no-auto-start", "--set", "recorder.dir=" + dir},
	})
	out, began := h.Watch("edited/a"), time.Now()
	for _, name := range []string{"edited", "broken", "other", "absent"} {
		_, err := h.Manage().StartService(t.Context(), name)
		must(t, err)
	}
	out.Expect(value.Int(1))
	if gap := out.Next(); gap.Count != 4 {
		t.Errorf("got %+v in place of the gap", gap)
	}
	if out.Expect(value.Int(2)); time.Since(began) < 300*time.Millisecond {
		t.Error("the replay was ahead of the recorded pace")
	}
	h.WaitForLog("the recording breaks off")
	wantRunning(t, h, "edited", 0)
	for name, reason := range map[string]string{"broken": "line 2", "other": "nothing of main/entry", "absent": "no such file"} {
		rig.WantText(t, awaitFailure(t, h, name), reason)
	}
	moduletest.Eventually(t, "the totals", func() bool { return strings.Contains(h.Get("/recorder"), `{"signals":2,"lost":4}`) })
	_, err := h.Manage().PatchConfiguration(t.Context(), "a", []byte(`{"attr_value":{"file":"../outside"}}`), "")
	rig.WantText(t, fmt.Sprint(err), "in the recorder's folder")
}

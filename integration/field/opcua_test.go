package field_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

const (
	lineURI   = "urn:acme:line"
	encrypted = "Basic256Sha256_SignAndEncrypt"
)

// filler is an OPC UA server. It serves once it is told to.
type filler struct {
	*script
	address, folder string
}

func startFiller(t *testing.T) *filler {
	f := &filler{address: rig.FreeAddress(t), folder: t.TempDir()}
	f.start(t, lineURI)
	return f
}

func (f *filler) start(t *testing.T, namespaces ...any) {
	f.script = startScript(t, "opcua_server.py", f.address, f.folder)
	f.do(append([]any{"namespaces"}, namespaces...)...)
}

func (f *filler) certificate() string { return filepath.Join(f.folder, "server.der") }

func (f *filler) set(name, kind string, v any, at time.Time) {
	f.t.Helper()
	f.do("set", name, kind, v, "Good", at.UnixMilli())
}

// run starts a host whose instance main/in reads the named nodes of the filler.
func (f *filler) run(t *testing.T, names []string, settings ...string) *moduletest.Host {
	service := "capsules:\n  in:\n    type: opcua_in\n    server: line\n    interval: 50ms\n    nodes:\n"
	for _, name := range names {
		service += fmt.Sprintf("      %s: ns=2;s=Filler.%[1]s\n", name)
	}
	args := []string{"--set", "opcua.servers=line=opc.tcp://" + f.address}
	for _, setting := range settings {
		args = append(args, "--set", "opcua."+setting)
	}
	return moduletest.Start(t, moduletest.Options{Files: map[string]string{"services/main.yaml": service}, Modules: []string{"opcua"}, Args: args})
}

func TestTheFillingLine(t *testing.T) {
	t.Parallel()
	// The shift began two days ago by the server's times, and passes within seconds.
	shift := time.Now().UTC().Truncate(24 * time.Hour).Add((6 - 48) * time.Hour)
	at := func(minutes time.Duration) time.Time { return shift.Add(minutes * time.Minute) }
	line := startFiller(t)
	line.set("Good", "UInt32", 1000, at(1))
	line.set("Running", "Boolean", true, at(1))
	line.set("Temperature", "Float", 4.1, at(1))
	host := moduletest.Start(t, moduletest.Options{
		Project: rig.Path("examples", "filling-line"), Files: map[string]string{"params.yaml": "{interval: 50ms, zone: UTC}"},
		Args: sandboxed(t, "opcua", map[string]string{"servers": "line=opc.tcp://" + line.address, "trust": line.certificate()}),
	})
	changes, failures, connected := host.Watch("line/filler"), host.Watch("line/filler/error"), host.Watch("line/filler/connected")
	good, stops := host.Watch("line/good"), host.Watch("line/stops")
	line.do("serve", encrypted)
	awaitText(t, connected, "true")
	awaitText(t, changes, `{"key":"temp","quality":"good","value":4.1}`)

	line.set("Good", "UInt32", 1400, at(60))
	line.set("Running", "Boolean", false, at(61))
	line.set("Running", "Boolean", true, at(70))
	line.do("set", "Temperature", "Float", 850, "BadSensorFailure", at(80).UnixMilli())
	awaitText(t, failures, `"key":"temp"`, "BadSensorFailure")
	line.do("set", "Temperature", "Float", 4.5, "UncertainSensorNotAccurate", at(81).UnixMilli())
	if next := awaitText(t, changes, `"key":"temp"`); next.Value.String() != `{"key":"temp","quality":"uncertain","value":4.5}` {
		t.Errorf("after the bad quality came %s", next.Value)
	}
	line.set("Good", "UInt32", 2000, at(120))
	awaitText(t, changes, `"value":2000`)

	// It comes back with its counter at 0, and with another number for its namespace.
	line.kill()
	awaitText(t, connected, "false")
	line.start(t, "urn:acme:other", lineURI)
	line.set("Good", "UInt32", 0, at(130))
	line.set("Running", "Boolean", false, at(130))
	line.do("set", "Temperature", "Float", 4.5, "UncertainSensorNotAccurate", at(81).UnixMilli())
	line.do("serve", "Aes128Sha256RsaOaep_SignAndEncrypt")
	awaitText(t, connected, "true")
	awaitGap(t, changes)
	line.set("Temperature", "Float", 5, at(131))
	if next := awaitText(t, changes, `"key":"temp"`); fieldOf(next.Value, "quality") != `"good"` {
		t.Errorf("a reading from before the restart came again: %s", next.Value)
	}
	line.set("Running", "Boolean", true, at(135))
	line.set("Good", "UInt32", 300, at(200))
	line.set("Good", "UInt32", 750, at(479))
	line.set("Good", "UInt32", 800, at(490))
	line.set("Running", "Boolean", false, at(495))

	for w, want := range map[*moduletest.Watcher]float64{good: 1750, stops: 2} {
		summary := awaitText(t, w, `"sum"`).Value
		sum, _ := summary.Field("sum")
		if got, _ := sum.AsNumber(); got != want || !strings.Contains(fieldOf(summary, "start"), shift.Format("2006-01-02T15:04")) {
			t.Errorf("got %s, want the sum %v from %v", summary, want, shift)
		}
	}
}

func TestWhatNodesHold(t *testing.T) {
	t.Parallel()
	nodes := map[string]struct {
		kind           string
		held           any
		value, failure string
	}{
		"small":  {"SByte", -7, "-7", ""},
		"large":  {"Int64", -1 << 62, "-4611686018427387904", ""},
		"text":   {"String", "Füller", `"Füller"`, ""},
		"label":  {"LocalizedText", "Stopped", `"Stopped"`, ""},
		"moment": {"DateTime", 1_700_000_000_000, "1700000000000", ""},
		"curve":  {"Float", []float64{0.1, -2.5}, "[0.1,-2.5]", ""},
		"levels": {"Byte", []int{1, 255}, "[1,255]", ""},
		"grid":   {"Int16", [][]int{{1, 2}, {3, 4}}, "[[1,2],[3,4]]", ""},
		"huge":   {"UInt64", uint64(1 << 63), "", "above the largest int"},
		"broken": {"Double", "nan", "", "NaN is not a finite number"},
		"empty":  {"Null", nil, "", "has no value"},
		"range":  {"ExtensionObject", nil, "", "structure"},
	}
	line := startFiller(t)
	names := []string{"absent", "ahead", "count"}
	for name, n := range nodes {
		names = append(names, name)
		line.set(name, n.kind, n.held, time.Now())
	}
	line.set("ahead", "Int32", 1, time.Now().Add(time.Hour))
	line.set("count", "UInt32", 0, time.Now())
	host := line.run(t, names, "security=line=none")
	changes, failures := host.Watch("main/in"), host.Watch("main/in/error")
	line.do("serve", "NoSecurity")

	values, reasons := map[string]string{}, map[string]string{}
	await(t, changes, "each value", func(e client.Event) bool {
		if e.Gap == client.NoGap {
			values[strings.Trim(fieldOf(e.Value, "key"), `"`)] = fieldOf(e.Value, "value")
		}
		return len(values) == 10
	})
	await(t, failures, "each failure", func(e client.Event) bool {
		if key := fieldOf(e.Value, "key"); key != "" {
			reasons[strings.Trim(key, `"`)] = fieldOf(e.Value, "reason")
		}
		return len(reasons) == 6
	})
	for name, n := range nodes {
		if values[name] != n.value || !strings.Contains(reasons[name], n.failure) {
			t.Errorf("%s gave the value %s and the failure %s", name, values[name], reasons[name])
		}
	}
	rig.WantText(t, reasons["absent"], "ns=2;s=Filler.absent", "BadNodeIdUnknown")
	rig.WantText(t, reasons["ahead"], "in the future")

	t.Run("no change of a burst is lost", func(t *testing.T) {
		line.do("count", []string{"count"}, 900, 10_000)
		for n := 1; n <= 900; n++ {
			if got := changes.Next(); fieldOf(got.Value, "value") != fmt.Sprint(n) {
				t.Fatalf("got %+v, want %d", got, n)
			}
		}
	})

	t.Run("an admin browses", func(t *testing.T) {
		browse := func(args ...string) string {
			output, _ := exec.CommandContext(t.Context(), rig.Binary("sigctl"), append([]string{"-a", host.URL, "browse"}, args...)...).CombinedOutput()
			return strings.Join(strings.Fields(string(output)), " ")
		}
		rig.WantText(t, browse("line"), "Server i=2253 object", "Filler nsu=urn:acme:line;s=Filler object")
		rig.WantText(t, browse("line", "nsu=urn:acme:line;s=Filler"), "curve nsu=urn:acme:line;s=Filler.curve variable [0.1,-2.5]")
		rig.WantText(t, browse("line", "ns=2;s=Capper"), "the server refused ns=2;s=Capper: BadNodeId")
		rig.WantText(t, browse("line", "Filler"), "is not a node id")
		rig.Do(t, http.MethodGet, host.URL+"/opcua/nodes?server=lime", "").WantError(t, fault.NotFound, "did you mean line?")
	})
}

func TestSoakANodeThatComesLaterIsTakenUp(t *testing.T) {
	if !rig.Long() {
		t.Skip("it waits for the retry, which takes 10 s")
	}
	line := startFiller(t)
	host := line.run(t, []string{"late"}, "security=line=none")
	changes, failures := host.Watch("main/in"), host.Watch("main/in/error")
	line.do("serve", "NoSecurity")
	awaitText(t, failures, "BadNodeIdUnknown")
	line.set("late", "Int32", 5, time.Now())
	awaitText(t, changes, `"key":"late"`)
}

// The connection stays open, as when a cable is pulled.
func TestSoakAServerThatFallsSilentIsNoticed(t *testing.T) {
	if !rig.Long() {
		t.Skip("it waits for the time-out, which takes 12 s")
	}
	line := startFiller(t)
	line.set("speed", "Int32", 1, time.Now())
	host := line.run(t, []string{"speed"}, "trust="+line.certificate())
	changes, failures := host.Watch("main/in"), host.Watch("main/in/error")
	line.do("serve", encrypted)
	awaitText(t, changes, `"value":1`)
	_ = line.command.Process.Signal(syscall.SIGSTOP)
	awaitText(t, failures, "does not answer")
	_ = line.command.Process.Signal(syscall.SIGCONT)
	awaitGap(t, changes)
	line.set("speed", "Int32", 2, time.Now())
	awaitText(t, changes, `"value":2`)
}

func TestOnlyAnAdminBrowses(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef0123456789abcdef"
	tokens := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(tokens, []byte(token+" read\n"+token+"0 admin\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	host := moduletest.Start(t, moduletest.Options{Modules: []string{"opcua"}, Args: []string{"--token-file", tokens}, Token: token + "0"})
	rig.Do(t, http.MethodGet, host.URL+"/opcua/nodes?server=line", "", "Authorization", "Bearer "+token).WantError(t, fault.Forbidden)
}

func TestSecurityIsNeverLessThanTheSettingsSay(t *testing.T) {
	t.Parallel()
	line := startFiller(t)
	line.set("speed", "Int32", 1, time.Now())
	line.do("login", "reader", "two words")
	line.do("serve", "Aes256Sha256RsaPss_SignAndEncrypt")
	weak := startFiller(t)
	weak.set("speed", "Int32", 1, time.Now())
	weak.do("serve", "NoSecurity", "Basic256Sha256_Sign", "Basic128Rsa15_SignAndEncrypt")
	speed, login := []string{"speed"}, "logins=line reader two words"
	wantChange := func(host *moduletest.Host, server *filler) {
		host.WaitForLog("connected: to=line")
		changes := host.Watch("main/in")
		server.set("speed", "Int32", 2, time.Now())
		awaitText(t, changes, `"value":2`)
	}

	// Another server's certificate is trusted, and then the right one is added as the message says.
	trusted := t.TempDir()
	copyInto := func(from string) {
		if err := os.Link(from, filepath.Join(trusted, filepath.Base(from))); err != nil {
			t.Fatal(err)
		}
	}
	copyInto(weak.certificate())
	host := line.run(t, speed, "trust="+trusted, login)
	host.WaitForLog("is not in opcua.trust")
	copyInto(regexp.MustCompile(`copy it there from (\S+\.der)`).FindStringSubmatch(host.Log())[1])
	wantChange(host, line)

	trust := "trust=" + trusted
	line.run(t, speed, trust).WaitForLog("the server wants a login")
	line.run(t, speed, trust, "logins=line reader wrong").WaitForLog("the server refused the login")
	weak.run(t, speed, trust).WaitForLog("does not offer SignAndEncrypt with a current policy")
	wantChange(weak.run(t, speed, trust, "security=line=sign"), weak)
}

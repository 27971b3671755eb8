package sigctl_test

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/integration/internal/selfsigned"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// TestScripts runs testdata/*.txtar. Beside testscript's own commands they have:
//
//	host PROJECT [FLAG...]   starts sighost on a copy of a project of examples/, or of ./PROJECT, and sets SIG_ADDR and PROJECT
//	until REGEXP COMMAND...  repeats a command until its output matches
//	stop-host                stops it
//	exits CODE COMMAND...    runs a command that must exit with that code
//	certificate              writes cert.pem and key.pem, for 127.0.0.1
//	unquoted FILE            turns a file that holds a Go string literal into its bytes
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", Deadline: time.Now().Add(4 * moduletest.Patience),
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", rig.Binary("")+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("SIG_ADDR", "no host has been started")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[runKey{}] = &run{t: env.T().(testing.TB)}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"host": host, "stop-host": stopHost, "certificate": certificate, "exits": exits, "until": until, "unquoted": unquoted,
		},
	})
}

type runKey struct{}

// run is what a script's commands share.
type run struct {
	t    testing.TB
	host *moduletest.Host
}

func host(ts *testscript.TestScript, _ bool, args []string) {
	project := rig.Path("examples", args[0])
	if strings.HasPrefix(args[0], "./") {
		project = ts.MkAbs(args[0])
	}
	h := moduletest.Start(ts.Value(runKey{}).(*run).t, moduletest.Options{Project: project, Args: args[1:]})
	ts.Setenv("PROJECT", h.Project)
	ts.Setenv("SIG_ADDR", h.URL)
	ts.Value(runKey{}).(*run).host = h
	ts.Defer(func() { stopHost(ts, false, nil) }) // Its files go with the script's folder.
}

func stopHost(ts *testscript.TestScript, _ bool, _ []string) {
	if r := ts.Value(runKey{}).(*run); r.host != nil {
		r.host.Stop()
		r.host = nil
	}
}

func certificate(ts *testscript.TestScript, _ bool, _ []string) {
	cert, key := selfsigned.New()
	ts.Check(os.WriteFile(ts.MkAbs("key.pem"), []byte(key), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs("cert.pem"), []byte(cert), 0o644))
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want the exit code %s, got %v", args[0], err)
	}
}

func until(ts *testscript.TestScript, _ bool, args []string) {
	wanted := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(moduletest.Patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		err := ts.Exec(args[1], args[2:]...)
		if err == nil && wanted.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("no output matched %s", args[0])
}

func unquoted(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o644))
}

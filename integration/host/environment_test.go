package host_test

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestFlagsWinOverVariablesAndThoseOverTheFile(t *testing.T) {
	dir := moduletest.WriteProject(t, "", map[string]string{
		"deploy.json":            `{"disable": ["console"], "no_auto_start": true}`,
		"modules.d/poll.json":    "\ufeff{\"name\": \"long_poll\"}\r\n",
		"modules.d/.#poll.json":  "an editor's lock",
		"modules.d/poll.json.bk": "a backup",
	})
	t.Setenv("SIGHOST_CONFIG", filepath.Join(dir, "deploy.json"))
	t.Setenv("SIGHOST_DISABLE", "signal_feed")
	t.Setenv("SIGHOST_MODULES", "nats")
	t.Setenv("SIGHOST_PROJECT", "beaten by -p")
	t.Setenv("SIGHOST_SET", "http_server.allow_hosts=a.example,b.example,long_poll.idle_timeout=77s")
	t.Setenv("SIGHOST_LOG_LEVEL", "")
	t.Setenv("SIGHOST_VERSION", "1.2.3")
	t.Setenv("SIGHOST_CHECK", "true")
	h := moduletest.Start(t, moduletest.Options{Project: counter})
	if got, want := modulesOf(t, h), []string{"http_server", "mgmt_http", "console", "nats", "long_poll"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	rig.WantText(t, h.Get("/modules"), `"allow_hosts":"a.example,b.example"`, `"idle_timeout":"77s"`)
	rig.WantText(t, h.Get("/services/main"), `"state":"stopped"`)
}

func TestABadVariableIsNamed(t *testing.T) {
	for variable, text := range map[string]string{"SIGHOST_TOKEN_FILE": "", "SIGHOST_LOG_JSON": "perhaps"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, text)
			wantFailure(t, []string{"-p", counter, "-m", "0"}, variable)
		})
	}
}

func TestALongTMPDIRWorksAndAMissingOneIsNamed(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("d", 120))
	if err := os.Mkdir(long, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", long)
	moduletest.Start(t, moduletest.Options{Project: counter}).Watch("main/counter/count").Next()

	command := exec.Command(rig.Binary("sighost"), "-p", counter, "--check", "-m", "0")
	command.Env = append(os.Environ(), "TMPDIR=/nowhere/at/all")
	said, _ := command.CombinedOutput()
	rig.WantText(t, string(said), "temporary folder /nowhere/at/all", "no such file", "TMPDIR")
}

func TestALogThatNobodyReadsHoldsNothingUp(t *testing.T) {
	t.Parallel()
	project := moduletest.WriteProject(t, "", map[string]string{
		"services/main.yaml": "capsules:\n  source: {type: simulator, end: 1000000000, interval: 5ms, count: 10}\n" +
			"  long: {type: transform, from: source, expression: \"'" + strings.Repeat("x", 2000) + "'\"}\n  log: {type: logger, from: long}\n",
	})
	log, logWriter, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	command := exec.CommandContext(t.Context(), rig.Binary("sighost"), "-p", project, "-m", "0")
	command.Stderr = logWriter
	err = command.Start()
	logWriter.Close()
	if err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(log)
	readUntil := func(pattern string) string {
		for wanted := regexp.MustCompile(pattern); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				t.Fatalf("the log ended before %s", pattern)
			}
			if found := wanted.FindString(line); found != "" {
				return found
			}
		}
	}
	url := readUntil(`http://[\d.:]+`)
	dropped := func() string {
		metrics := rig.Do(t, http.MethodGet, url+"/metrics", "").Body
		return regexp.MustCompile(`(?m)^sighost_log_dropped_total (.*)`).FindStringSubmatch(metrics)[1]
	}
	awaitDrops := func() {
		before := dropped()
		moduletest.Eventually(t, "lines to be dropped", func() bool { return dropped() != before })
	}
	feed := func() manage.Module {
		modules := rig.Decode[manage.Modules](t, rig.Do(t, http.MethodGet, url+"/modules", "")).Modules
		return modules[slices.IndexFunc(modules, func(m manage.Module) bool { return m.Name == "signal_feed" })]
	}

	awaitDrops()
	if err := syscall.Kill(feed().PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	moduletest.Eventually(t, "the feed to be back", func() bool { return feed().Restarts == 1 })
	readUntil(`lines were dropped: lines=\d+`)

	awaitDrops()
	if err := command.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := command.Wait(); err != nil {
		t.Errorf("the host ended with %v", err)
	}
}

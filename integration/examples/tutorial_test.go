package examples_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

// TestTutorial follows the page from after its build. Only the two ports are changed, to free ones.
func TestTutorial(t *testing.T) {
	t.Parallel()
	path := []string{filepath.Dir(rig.Binary("sighost"))}
	for _, tool := range []string{"mosquitto", "mosquitto_pub", "mosquitto_sub"} {
		path = append(path, filepath.Dir(rig.Tool(t, tool)))
	}
	address := rig.FreeAddress(t)
	_, hostPort, _ := net.SplitHostPort(address)
	_, brokerPort, _ := net.SplitHostPort(rig.FreeAddress(t))
	page := strings.NewReplacer("8080", hostPort, "18830", brokerPort).Replace(read(t, rig.Path("docs", "tutorial.md")))

	r := reader{t: t, dir: t.TempDir(), env: append(os.Environ(), "PATH="+strings.Join(path, ":"), "SIG_ADDR="+address)}
	commands := 0
	for _, b := range blocks(page) {
		switch b.language {
		case "yaml":
			r.save(b.file(), b.text)
		case "console":
			for _, step := range strings.Split("\n"+b.text, "\n$ ")[1:] {
				command, shown, _ := strings.Cut(step, "\n")
				r.enter(command, patternOf(shown))
				commands++
			}
		}
	}
	if commands < 10 {
		t.Errorf("the page has only %d commands", commands)
	}
}

// patternOf matches output that has the lines shown, in their order. … stands for any text.
func patternOf(shown string) *regexp.Regexp {
	pattern := strings.NewReplacer("…", ".*", "\n", `\r?$(?s:.*)^`).Replace(regexp.QuoteMeta(strings.TrimSpace(shown)))
	if pattern == "" {
		return regexp.MustCompile(`\A\z`)
	}
	return regexp.MustCompile(`(?m)^` + pattern + `\r?$`)
}

// reader does what the page tells a person to do.
type reader struct {
	t   *testing.T
	dir string
	env []string
}

// lookUp matches the commands that change nothing. A person is slower than the signals; the test asks again.
var lookUp = regexp.MustCompile(`^(mosquitto_sub|sigctl (services|history|alarms journal)) |^sigctl alarms$`)

func (r reader) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r reader) save(name, text string) {
	path := filepath.Join(r.dir, name)
	r.must(os.MkdirAll(filepath.Dir(path), 0o755))
	r.must(os.WriteFile(path, []byte(text), 0o644))
}

func (r reader) shell(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/bin/sh", "-c", "exec "+line)
	command.Dir, command.Env = r.dir, r.env
	return command
}

func (r reader) enter(line string, want *regexp.Regexp) {
	switch {
	case strings.HasSuffix(line, "# leave it running"):
		log := r.leaveRunning(line)
		r.await(line, want, func() string { return read(r.t, log) })
	case lookUp.MatchString(line):
		r.await(line, want, func() string { return r.run(line) })
	default:
		output := r.run(line)
		if !want.MatchString(output) {
			r.t.Fatalf("%s printed:\n%s\nwant %s", line, output, want)
		}
	}
}

func (r reader) await(line string, want *regexp.Regexp, output func() string) {
	var last string
	defer func() {
		if !want.MatchString(last) {
			r.t.Logf("%s printed:\n%s", line, last)
		}
	}()
	moduletest.Eventually(r.t, want.String(), func() bool {
		last = output()
		return want.MatchString(last)
	})
}

func (r reader) run(line string) string {
	ctx, cancel := context.WithTimeout(r.t.Context(), moduletest.Patience)
	defer cancel()
	output, err := r.shell(ctx, line).CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v:\n%s", line, err, output)
	}
	return string(output)
}

// leaveRunning returns the file that gets the command's output. It gets its Ctrl-C when the test ends.
func (r reader) leaveRunning(line string) string {
	log, err := os.Create(filepath.Join(r.t.TempDir(), "log"))
	r.must(err)
	defer log.Close()
	ctx, interrupt := context.WithCancel(context.Background())
	command := r.shell(ctx, line)
	command.Stdout, command.Stderr = log, log
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGINT) }
	command.WaitDelay = moduletest.Patience
	r.t.Cleanup(func() {
		interrupt()
		_ = command.Wait() // It reports the interrupt.
		if command.ProcessState.ExitCode() != 0 {
			r.t.Errorf("%s: %v:\n%s", line, command.ProcessState, read(r.t, log.Name()))
		}
	})
	r.must(command.Start())
	return log.Name()
}

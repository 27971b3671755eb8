// Package proxies runs the real nginx and Varnish with the configurations of examples/deploy.
package proxies

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

// Names are the proxies that [Start] knows.
var Names = []string{"nginx", "varnish"}

// The addresses in the examples, which a test replaces by its own.
const (
	exampleHost  = "127.0.0.1:8080"
	exampleProxy = "127.0.0.1:8081"
)

// Start runs a proxy on loopback in front of the host at hostURL until the test ends, and returns
// the proxy's URL.
func Start(t testing.TB, name, hostURL string) string {
	t.Helper()
	switch name {
	case "nginx":
		return StartExample(t, "nginx.conf", hostURL)
	case "varnish":
		return StartExample(t, "varnish.vcl", hostURL)
	default:
		t.Fatalf("no proxy %q; there are %v", name, Names)
		return ""
	}
}

// StartExample is [Start] for a file of examples/deploy. edits are texts in it and their replacements, in turn.
func StartExample(t testing.TB, example, hostURL string, edits ...string) string {
	t.Helper()
	dir, address := t.TempDir(), rig.FreeAddress(t)
	edits = append(edits, exampleHost, strings.TrimPrefix(hostURL, "http://"), exampleProxy, address)
	config := adapt(t, example, dir, strings.NewReplacer(edits...))
	if filepath.Ext(example) == ".vcl" {
		run(t, address, rig.Tool(t, "varnishd"), "-F", "-j", "none", "-n", filepath.Join(dir, "state"), "-a", address,
			"-p", "feature=+http2", "-f", config)
		return "http://" + address
	}
	account, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	run(t, address, rig.Tool(t, "nginx"), "-p", dir, "-c", config, "-e", "stderr", "-g", "daemon off; user "+account.Username+";")
	return "http://" + address
}

// adapt copies an example into dir, and returns the copy's path.
func adapt(t testing.TB, example, dir string, addresses *strings.Replacer) string {
	t.Helper()
	path := filepath.Join(dir, example)
	config, err := os.ReadFile(rig.Path("examples", "deploy", example))
	if err == nil {
		err = os.WriteFile(path, []byte(addresses.Replace(string(config))), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// run starts a proxy, and waits until it answers at address.
func run(t testing.TB, address, program string, args ...string) {
	t.Helper()
	ctx, stop := context.WithCancel(context.Background())
	var output strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Stdout, command.Stderr = &output, &output
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = 5 * time.Second
	t.Cleanup(stop)
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = command.Wait() // Its output says why.
	}()
	t.Cleanup(func() {
		stop()
		<-exited
		if t.Failed() {
			t.Logf("%s said:\n%.4000s", program, output.String())
		}
	})
	moduletest.Eventually(t, program+" to answer", func() bool {
		select {
		case <-exited:
			t.Fatalf("%s exited: %v", program, command.ProcessState)
		default:
		}
		answer, err := rig.Try(http.MethodGet, "http://"+address+"/", "")
		return err == nil && answer.Status == http.StatusNotFound
	})
}

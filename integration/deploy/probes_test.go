package deploy_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// probes are what a test can have the module try. Each is given a file, socket or port of that test's own host.
var probes = map[string]func(a *acme, ctx context.Context, target string) error{
	"read": func(_ *acme, _ context.Context, path string) error {
		_, err := os.ReadFile(path)
		return err
	},
	"write": func(_ *acme, _ context.Context, path string) error {
		return os.WriteFile(path, []byte("written"), 0o600)
	},
	"own folders": func(a *acme, _ context.Context, _ string) error {
		if err := os.WriteFile(filepath.Join(a.StateDir(), "kept"), nil, 0o600); err != nil {
			return err
		}
		scratch, err := os.MkdirTemp("", "scratch")
		if err != nil {
			return err
		}
		return os.Remove(scratch)
	},
	"run":    func(_ *acme, _ context.Context, _ string) error { return exec.Command("/bin/sh", "-c", "true").Run() },
	"signal": func(_ *acme, _ context.Context, _ string) error { return syscall.Kill(os.Getppid(), 0) },
	"leave group": func(_ *acme, _ context.Context, _ string) error {
		command := exec.Command("/bin/sh", "-c", "true")
		command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		return command.Run()
	},
	"port": func(_ *acme, ctx context.Context, address string) error {
		return editThrough(ctx, new(net.Dialer), address)
	},
	"multipath port": func(_ *acme, ctx context.Context, address string) error {
		dialer := new(net.Dialer)
		dialer.SetMultipathTCP(true)
		return editThrough(ctx, dialer, address)
	},
	"socket": func(_ *acme, _ context.Context, path string) error { return greet(path) },
	"edit": func(a *acme, ctx context.Context, service string) error {
		_, err := a.Manage().PutService(ctx, service, []byte(`{"capsules":{}}`), "")
		return err
	},
	"edit as itself": func(a *acme, _ context.Context, service string) error {
		_, err := a.Manage().PutService(context.Background(), service, []byte(`{"capsules":{}}`), "")
		return err
	},
	"look": func(a *acme, ctx context.Context, service string) error {
		_, err := a.Manage().Service(ctx, service)
		return err
	},
	"tap": func(a *acme, ctx context.Context, service string) error {
		_, err := a.Tap(ctx, terminal.Ref{Service: service, Instance: "entry", Terminal: terminal.Default}, func(value.Batch) {})
		return err
	},
	"python": func(_ *acme, ctx context.Context, program string) error {
		output, err := exec.CommandContext(ctx, systemPython, "-c", program).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	},
	"exit": func(_ *acme, _ context.Context, words string) error {
		fmt.Fprintln(os.Stderr, words)
		os.Exit(3)
		return nil
	},
	"memory": func(*acme, context.Context, string) error { return fillMemory() },
}

const allowed = "allowed"

// systemPython lies where a sandbox may run it.
const systemPython = "/usr/bin/python3"

func (a *acme) try(w http.ResponseWriter, r *http.Request) {
	err := probes[r.FormValue("probe")](a, r.Context(), r.FormValue("target"))
	if err != nil {
		fmt.Fprint(w, "refused: ", err)
		return
	}
	fmt.Fprint(w, allowed)
}

func probePath(probe, target string) string {
	return "/acme/try?" + url.Values{"probe": {probe}, "target": {target}}.Encode()
}

func try(h *moduletest.Host, probe, target string) string { return h.Get(probePath(probe, target)) }

func editThrough(ctx context.Context, dialer *net.Dialer, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://"+address+"/services/planted", strings.NewReader(`{"capsules":{}}`))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	answer, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("status %d", answer.StatusCode)
	}
	return nil
}

// greet returns nil if a socket takes a connection: it answers the start of HTTP/2, or waits for more.
func greet(path string) error {
	conn, err := net.Dial("unix", path)
	if err != nil {
		return err
	}
	defer conn.Close()
	if filepath.Base(path) != "upgrade" { // That one would hang up on anything but a client's socket.
		_, _ = io.WriteString(conn, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00")
	}
	_ = conn.SetDeadline(time.Now().Add(8 * time.Second))
	_, err = conn.Read(make([]byte, 1))
	if os.IsTimeout(err) {
		return nil
	}
	return err
}

// hogLimit bounds what the module takes, should nothing stop it.
const hogLimit = 400 << 20

func fillMemory() error {
	memory, err := syscall.Mmap(-1, 0, hogLimit, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return err
	}
	for at := 0; at < len(memory); at += os.Getpagesize() {
		memory[at] = 1
	}
	return nil
}

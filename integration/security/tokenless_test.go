package security_test

import (
	"context"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestWebPagesCannotDriveTheLoopbackAPI(t *testing.T) {
	t.Parallel()
	const viewer = "https://viewer.example"
	h := start(t, "-o", viewer, "--allow-host", "plant.example")
	for name, c := range map[string]struct {
		headers []string
		want    fault.Code
	}{
		"a page's form":      {[]string{"Origin", "https://other.example", "Content-Type", "text/plain"}, fault.ForbiddenOrigin},
		"a sandboxed page":   {[]string{"Origin", "null"}, fault.ForbiddenOrigin},
		"another local port": {[]string{"Origin", "http://127.0.0.1:1"}, fault.ForbiddenOrigin},
		"a rebound name":     {[]string{"Origin", "http://other.example", "Host", "other.example"}, fault.ForbiddenHost},
		"an allowed page":    {[]string{"Origin", viewer}, fault.Forbidden},
		"an allowed name":    {[]string{"Host", "plant.example"}, fault.Forbidden},
		"a proxy":            {[]string{"X-Forwarded-For", "192.0.2.1"}, fault.Forbidden},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Do(t, "POST", h.URL+"/services/main/stop", "", c.headers...).WantError(t, c.want)
			read, feed := rig.Do(t, "GET", h.URL+"/services", "", c.headers...), rawws.Upgrade(t, h.URL+"/feed", nil, c.headers...)
			if c.want == fault.Forbidden {
				read.Want(t, 200)
				answerOf(feed).Want(t, 101)
			} else {
				read.WantError(t, c.want)
				answerOf(feed).WantError(t, c.want)
			}
		})
	}
	if got := rig.Decode[manage.Service](t, rig.Do(t, "GET", h.URL+"/services/main", "")); got.State != "running" {
		t.Errorf("a refused request left the service %s", got.State)
	}
	rig.Do(t, "POST", h.URL+"/services/main/stop", "", "Origin", h.URL).Want(t, 200)

	redirect := rig.Do(t, "GET", h.URL+signals+"Next", "", "Origin", viewer).Want(t, 302)
	if got := redirect.Header.Get("Access-Control-Allow-Origin"); got != viewer {
		t.Errorf("a redirect allows the origin %q", got)
	}
}

func TestStartIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ args, want []string }{
		"open address": {[]string{"-m", "0.0.0.0:0"}, []string{"sigctl token", "--token-file", "--insecure-no-auth"}},
		"bad tokens":   {[]string{"--token-file", tokenFile(t, adminLine+"read "+readToken)}, []string{"--token-file", "line 2"}},
		"bad origin":   {[]string{"-o", "viewer.example"}, []string{"-o", "SCHEME://HOST"}},
		"bad link":     {[]string{"--public-url", "https://a:" + secret + "@plant.example"}, []string{"--public-url", "https://"}},
		"no key":       {[]string{"--tls-cert", "cert.pem"}, []string{"--tls-key"}},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), moduletest.Patience)
			defer cancel()
			args := append([]string{"-p", t.TempDir(), "-m", "0", "--modules", "http_server"}, c.args...)
			command := exec.CommandContext(ctx, rig.Binary("sighost"), args...)
			output, _ := command.CombinedOutput()
			if status := command.ProcessState.ExitCode(); status != 1 || strings.Contains(string(output), secret) {
				t.Errorf("status %d: %s", status, output)
			}
			rig.WantText(t, string(output), c.want...)
		})
	}
}

// The host is empty and has no API, so that its moment on an open address gives nobody anything.
func TestOpenAddress(t *testing.T) {
	t.Parallel()
	serve := func(args ...string) (h *moduletest.Host, loopback string) {
		h = moduletest.Start(t, moduletest.Options{Args: append([]string{"-m", "0.0.0.0:0", "--modules", "http_server"}, args...)})
		address, err := url.Parse(h.URL)
		if err != nil {
			t.Fatal(err)
		}
		return h, "http://127.0.0.1:" + address.Port()
	}
	_, guarded := serve("--token-file", tokenFile(t, adminLine))
	rig.Do(t, "GET", guarded+"/healthz", "").Want(t, 200)
	rig.Do(t, "GET", guarded+"/other", "").WantError(t, fault.Unauthorized)

	h, unguarded := serve("--insecure-no-auth")
	h.WaitForLog("--insecure-no-auth")
	rig.Do(t, "GET", unguarded+"/healthz", "").Want(t, 200)
	rig.Do(t, "GET", unguarded+"/healthz", "", "Host", "other.example").WantError(t, fault.ForbiddenHost)
}

func TestInsecureMakesEveryoneAnAdmin(t *testing.T) {
	t.Parallel()
	h := start(t, "--insecure-no-auth")
	rig.Do(t, "GET", h.URL+"/configurations", "", "Host", "192.0.2.1", "Via", "1.1 proxy").Want(t, 200)
	rig.Do(t, "GET", h.URL+"/configurations", "", "Origin", "https://other.example").WantError(t, fault.ForbiddenOrigin)
}

package install_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { rig.Main(m) }

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	c := exec.Command(command[0], command[1:]...)
	c.Dir = dir
	output, err := c.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func servesTheFeed(t *testing.T, sighost string, options moduletest.Options, headers ...string) {
	t.Helper()
	t.Setenv("SIGHOST_BIN", sighost)
	h := moduletest.Start(t, options)
	rig.WantText(t, rig.Do(t, http.MethodGet, h.URL+"/system", "", headers...).Body, `"version":"v9.9.9"`)
	c := rawws.Dial(t, h.URL, headers...)
	c.Subscribe("a", "main/counter/count")
	if m := c.Next(); m.Op != "signal" {
		t.Errorf("got %s", m.Text)
	}
}

func TestSoakAnInstallAndAnArchiveWorkWithoutTheCheckout(t *testing.T) {
	if !rig.Long() && !rig.Strict() {
		t.Skip("it builds the product twice, so it is left to CI and the soak")
	}
	clone, prefix, unpacked := t.TempDir(), filepath.Join(t.TempDir(), "a prefix"), t.TempDir()
	run(t, rig.Path(), "sh", "-c", `tar -cf - --exclude=node_modules go.* Makefile *.md docs examples host plugins proto sdk | tar -xf - -C "$0"`, clone)
	run(t, clone, "make", "install", "dist", "PREFIX="+prefix, "VERSION=v9.9.9", "PLATFORMS="+runtime.GOOS+"-"+runtime.GOARCH)
	name := fmt.Sprintf("sighost-v9.9.9-%s-%s", runtime.GOOS, runtime.GOARCH)
	rig.WantText(t, read(t, clone, "dist", "SHA256SUMS"), fmt.Sprintf("%x  %s.tar.gz", sha256.Sum256([]byte(read(t, clone, "dist", name+".tar.gz"))), name))
	run(t, unpacked, "tar", "-xzf", filepath.Join(clone, "dist", name+".tar.gz"))
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	counter := filepath.Join(unpacked, name, "examples", "counter")

	t.Run("archive, through a link", func(t *testing.T) {
		link := filepath.Join(t.TempDir(), "sighost")
		if err := os.Symlink(filepath.Join(unpacked, name, "bin", "sighost"), link); err != nil {
			t.Fatal(err)
		}
		servesTheFeed(t, link, moduletest.Options{Project: counter, Modules: []string{"long_poll"}})
	})

	archive := filepath.Join(unpacked, name)
	t.Run("the archive's docs have no dead link", func(t *testing.T) { wantNoDeadLink(t, archive) })
	t.Run("the archive has the JavaScript client", func(t *testing.T) {
		rig.WantText(t, read(t, archive, "sdk", "js", "package.json"), "./src/index.js")
		rig.WantText(t, read(t, archive, "sdk", "js", "src", "index.js"), "export")
	})
	t.Run("an idle host is small", func(t *testing.T) { wantSmallWhenIdle(t, archive) })
	t.Run("a new module needs only the archive", func(t *testing.T) { shipNewModule(t, archive) })
	t.Run("a new module needs only the install", func(t *testing.T) {
		dir := t.TempDir()
		run(t, dir, filepath.Join(prefix, "bin", "sigctl"), "new", "module", "acme")
		rig.WantText(t, read(t, dir, "sig-acme", "third_party", "sighost", "sdk", "module", "module.go"), "package module")
	})

	t.Run("install, with the systemd unit's command", func(t *testing.T) {
		deploy := filepath.Join(unpacked, name, "examples", "deploy")
		unit := read(t, deploy, "sighost.service")
		rig.WantText(t, unit, "\nKillMode=mixed\n", "\nOOMPolicy=continue\n", "\nExecReload=/bin/kill -USR1 ")
		line := strings.TrimSpace(run(t, prefix, filepath.Join(prefix, "bin", "sigctl"), "token", "admin"))
		etc := moduletest.WriteProject(t, "", map[string]string{"sighost.json": read(t, deploy, "sighost.json"), "tokens": line})
		command := strings.Fields(strings.ReplaceAll(regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1], "/etc/sighost", etc))
		servesTheFeed(t, strings.Replace(command[0], "/usr/local", prefix, 1), moduletest.Options{Project: counter, Args: command[1:]},
			"Authorization", "Bearer "+strings.Fields(line)[0])
	})
}

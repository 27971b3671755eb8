package modules_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/integration/internal/selfsigned"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func certificate() string {
	text, _ := selfsigned.New()
	block, _ := pem.Decode([]byte(text))
	return base64.RawStdEncoding.EncodeToString(block.Bytes)
}

func TestLaunchFailureNamesItsCause(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, commands string
		want           []string
	}{
		{"no module", "echo 'usage: frob FILE'; exit 64", []string{"exit status 64", "is it a sighost module?", "usage: frob FILE"}},
		{"no handshake", "echo thinking >&2; sleep 120", []string{"handshake in time", "thinking"}},
		{"another protocol", as("future"), []string{"speaks version 2", "speaks version 1"}},
		{"a port", "echo '1|1|tcp|127.0.0.1:0|grpc'; sleep 120", []string{"unix socket"}},
		{"a certificate and no socket", `echo "1|1|unix|$PLUGIN_UNIX_SOCKET_DIR/absent|grpc|` + certificate() + `"; sleep 120`, []string{"absent"}},
		{"mistakes", as("mistaken"), []string{`"answer" is declared twice`, "no slash"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			said := refusedStart(t, "--module", script(t, "sig-odd", c.commands))
			rig.WantText(t, said, append(c.want, "sighost: module odd: ")...)
		})
	}
}

func TestModuleRunByHandSaysWhatItIs(t *testing.T) {
	t.Parallel()
	said, err := exec.Command(rig.Binary("sig-signal-feed")).CombinedOutput()
	if err == nil {
		t.Error("it exited with status 0")
	}
	rig.WantText(t, string(said), "sighost --module", "--set signal_feed.max_connections=")
}

func TestNoOutputHarmsTheHost(t *testing.T) {
	t.Parallel()
	binary := script(t, "sig-lab", "echo a banner", "printf 'no newline'", as(""))
	h := moduletest.Start(t, moduletest.Options{Files: chain("main", "a pass"), Modules: []string{binary}})
	out := h.Watch("main/a")
	h.Get("/lab/babble?long")
	h.Get("/lab/babble?odd")
	moduletest.Eventually(t, "both pipes to be read", func() bool { return strings.Count(h.Log(), "[WARN]  lab: babbled: count=3") == 2 })
	h.Get("/lab/babble?many")
	h.Inject("main/a", value.Int(1))
	out.Expect(value.Int(1))
	if m := h.Module("lab"); m.Restarts != 0 {
		t.Errorf("the module went down: %s", m.LastError)
	}
	h.Stop()
	log := h.Log()
	rig.WantText(t, log, "lab: a banner", "lab: no newline", "(cut short)", "lines were left out")
	if len(log) > 1<<20 || strings.Contains(log, "\n[ERROR]") || strings.Contains(log, "\x1b") {
		t.Errorf("the log has %d bytes, a forged line or an escape sequence", len(log))
	}
}

func TestEnvironmentIsClean(t *testing.T) {
	t.Setenv("CLOUD_KEY", "the host's own")
	t.Setenv("TZ", "Asia/Tokyo")
	h := moduletest.Start(t, moduletest.Options{Modules: []string{self}, Args: []string{"-l", "debug", "--set", "lab.password=hunter22"}})
	launch := h.Get("/lab/launch")
	rig.WantText(t, launch, "TZ=Asia/Tokyo", "PATH="+os.Getenv("PATH"), "SIGHOST_LOG_LEVEL=debug")
	allowed := []string{"PATH", "TMPDIR", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SIGHOST_MODULE", "SIGHOST_LOG_LEVEL"}
	for line := range strings.Lines(launch) {
		if name, _, _ := strings.Cut(line, "="); !slices.Contains(allowed, strings.ToUpper(name)) && !strings.HasPrefix(name, "PLUGIN_") {
			t.Errorf("the module was given %s", name)
		}
	}
}

func TestSecretIsNeverShown(t *testing.T) {
	t.Parallel()
	const secret = "first\"line-of-key\nsecond<line-of-key"
	dir := moduletest.WriteProject(t, "", map[string]string{"key": "\uFEFF" + secret + "\r\n"})
	refuse := filepath.Join(dir, "refuse")
	h, _ := startLab(t, chain("main", "a pass"), "-l", "trace", "--set", "lab.password=@"+filepath.Join(dir, "key"), "--set", "lab.refuse="+refuse)
	if got := h.Get("/lab/password"); got != secret {
		t.Errorf("the module got %q", got)
	}
	h.Get("/lab/blab")
	injectFailure(t, h, "main/a")
	_, refusal := h.Manage().PutConfiguration(t.Context(), "b", []byte(`{"type":"pass","attr_value":{"mode":"bad"}}`), "")
	moduletest.Eventually(t, "the status", func() bool { return h.Module("lab").Status != "" })
	shown := []string{awaitFailure(t, h, "main"), fmt.Sprint(refusal), h.Module("lab").Status}

	must(t, os.WriteFile(refuse, nil, 0o600))
	rig.Do(t, "GET", h.URL+"/lab/crash", "")
	moduletest.Eventually(t, "the refusal", func() bool { return strings.Contains(h.Module("lab").LastError, "told to refuse") })
	shown = append(shown, h.Get("/modules"))
	h.Stop()
	for _, text := range append(shown, h.Log()) {
		if strings.Contains(text, "line-of-key") || !strings.Contains(text, "[secret]") {
			t.Errorf("the secret is shown, or was not there to hide: %.3000s", text)
		}
	}
}

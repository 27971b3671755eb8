package security_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// Every token ends in secret, which is what logs and answers are searched for.
const (
	secret       = "-6c1f0b7e93d24a58"
	adminToken   = "admin" + secret
	readToken    = "read" + secret
	limitedToken = "limited" + secret
	wrongToken   = "wrong" + secret

	adminLine = adminToken + " admin\n"
	allTokens = adminLine + readToken + " read\n" + limitedToken + " read main/open/*\n"
)

const signals = "/signals/main/open/__default_terminal_value?LongPollingIdx="

var project = map[string]string{
	"configurations/open.cfg": `{"type":"relay"}`,
	"configurations/shut.cfg": `{"type":"relay"}`,
	"services/main.cfg":       `{"auto_start":true,"execution":[{"name":"open"},{"name":"shut"}]}`,
	"services/hidden.cfg":     `{"auto_start":true,"execution":[{"name":"shut"}]}`,
}

// start runs every module, and checks at the end that no token was logged, even at the trace level.
func start(t *testing.T, args ...string) *moduletest.Host {
	t.Helper()
	h := moduletest.Start(t, moduletest.Options{
		Files: project, Modules: []string{"long_poll"}, Args: append([]string{"-l", "trace"}, args...), Token: adminToken,
	})
	t.Cleanup(func() {
		if strings.Contains(h.Log(), secret) {
			t.Error("a token is in the log")
		}
	})
	return h
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tokenFile(t *testing.T, content string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "tokens"), content)
}

// bearer returns the header for a token, if there is one, and then the others.
func bearer(token string, others ...string) []string {
	if token == "" {
		return others
	}
	return append([]string{"Authorization", "Bearer " + token}, others...)
}

// asBrowser returns the header by which a browser's WebSocket offers a token.
func asBrowser(token string) []string {
	return []string{"Sec-WebSocket-Protocol", "sig.v1, sig.bearer." + token}
}

func answerOf(c *rawws.Client) rig.Response {
	return rig.Response{Status: c.Status, Header: c.Header, Body: c.Body}
}

func inject(t *testing.T, h *moduletest.Host, value string) {
	t.Helper()
	rig.Do(t, "POST", h.URL+"/services/main/instances/open/inputs/__default_terminal_value", value, bearer(adminToken)...).Want(t, 202)
}

func wantSignal(t *testing.T, c *rawws.Client, value string) {
	t.Helper()
	if got := c.Next(); got.Op != "signal" || string(got.Value) != value {
		t.Fatalf("got %.200s, want the signal %.200s", got.Text, value)
	}
}

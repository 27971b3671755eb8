package security_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/integration/internal/selfsigned"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

// issue writes a new certificate for 127.0.0.1 and its key, and returns a client that trusts only that.
func issue(t *testing.T, certFile, keyFile string) *http.Client {
	t.Helper()
	cert, key := selfsigned.New()
	write(t, certFile, "\ufeff"+strings.ReplaceAll(cert, "\n", "\r\n")) // As Notepad saves it.
	write(t, keyFile, key)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cert))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableKeepAlives: true}
	return &http.Client{Transport: transport, Timeout: moduletest.Patience}
}

func wantOverHTTP2(t *testing.T, client *http.Client, method, url, body, token string, status int) {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != status || response.ProtoMajor != 2 {
		t.Fatalf("%s %s: got %s over %s, want %d over HTTP/2", method, url, response.Status, response.Proto, status)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certFile, keyFile, tokens := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem"), tokenFile(t, allTokens)
	client := issue(t, certFile, keyFile)
	h := start(t, "--tls-cert", certFile, "--tls-key", keyFile, "--token-file", tokens)
	plainURL := strings.Replace(h.URL, "https://", "http://", 1)
	wantOverHTTP2(t, client, "GET", h.URL+"/system", "", readToken, 200)
	wantOverHTTP2(t, client, "GET", h.URL+"/system", "", wrongToken, 401)
	if got, err := rig.Try("GET", plainURL+"/healthz", ""); err == nil && got.Status != 400 {
		t.Errorf("a request without TLS gets %d", got.Status)
	}

	answerOf(rawws.Upgrade(t, h.URL+"/feed", nil, bearer(readToken, "Origin", plainURL)...)).WantError(t, fault.ForbiddenOrigin)
	early := rawws.Masked(rawws.Text, rawws.SubscribeCommand("a", "main/open"))
	c := rawws.Upgrade(t, h.URL+"/feed", early, append(asBrowser(readToken), "Origin", h.URL)...)
	if answerOf(c).Want(t, 101); c.Next().Op != "subscribed" {
		t.Fatal("a command that was sent with the upgrade is not confirmed")
	}
	large := `"` + strings.Repeat("x", 60_000) + `"`
	wantOverHTTP2(t, client, "POST", h.URL+"/services/main/instances/open/inputs/__default_terminal_value", large, adminToken, 202)
	wantSignal(t, c, large)

	kept := rawws.Dial(t, h.URL, bearer(adminToken)...)
	kept.Subscribe("a", "main/open")
	write(t, tokens, adminLine)
	renewed := issue(t, certFile, keyFile)
	h.Signal(syscall.SIGHUP)
	c.ExpectDrop()
	kept.ExpectClose(1001)
	h.WaitForLog("runtime restarted")
	wantOverHTTP2(t, renewed, "GET", h.URL+"/system", "", adminToken, 200)

	write(t, keyFile, "not a key")
	h.Signal(syscall.SIGHUP)
	h.WaitForLog("the old certificate stays in use")
	moduletest.Eventually(t, "the second restart", func() bool { return strings.Count(h.Log(), "runtime restarted") == 2 })
	wantOverHTTP2(t, renewed, "GET", h.URL+"/system", "", adminToken, 200)

	last := rawws.Dial(t, h.URL, bearer(adminToken)...)
	last.Subscribe("a", "main/open")
	h.Signal(syscall.SIGTERM)
	last.ExpectClose(1001)
	if last.Close(); h.Wait() != 0 {
		t.Error("the host did not stop cleanly")
	}
}

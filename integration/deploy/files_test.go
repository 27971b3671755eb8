package deploy_test

import (
	"crypto/tls"
	"encoding/pem"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/integration/internal/selfsigned"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

// listenForCertificates serves only TLS handshakes, and returns a way to the last client's certificate.
func listenForCertificates(t *testing.T, certificate, key string) (address string, last func() string) {
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	must(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert})
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	var shown atomic.Value
	shown.Store("")
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			secure := conn.(*tls.Conn)
			_ = secure.Handshake() // One that fails shows no certificate.
			for _, peer := range secure.ConnectionState().PeerCertificates {
				shown.Store(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: peer.Raw})))
			}
			conn.Close()
		}
	}()
	return listener.Addr().String(), func() string { return shown.Load().(string) }
}

func TestAnApplyTakesUpARenewedCertificate(t *testing.T) {
	t.Parallel()
	first, firstKey := selfsigned.New()
	renewed, renewedKey := selfsigned.New()
	address, shown := listenForCertificates(t, first, firstKey)
	s := newSite(t, map[string]string{
		"ca.pem": first, "cert.pem": first, "key.pem": firstKey,
		"project/services/main.yaml": "capsules:\n  entry: {type: mqtt_in, topic: a}\n",
	})
	s.writeJSON("modules.d/mqtt.json", map[string]any{"name": "mqtt", "settings": map[string]any{
		"url": "mqtts://" + address, "ca_file": "../ca.pem", "cert_file": "../cert.pem", "key_file": "../key.pem",
	}})
	h := s.start(moduletest.Options{})
	moduletest.Eventually(t, "the first certificate", func() bool { return shown() == first })
	before := h.Module("mqtt").PID

	s.write("cert.pem", first)
	wantEqual(t, "the same content", apply(t, h, false), "")
	s.write("cert.pem", renewed)
	rig.Do(t, http.MethodPost, h.URL+"/system/apply", "").WantError(t, fault.InvalidConfig, "module mqtt")
	wantEqual(t, "the process, while the key does not fit", h.Module("mqtt").PID, before)

	s.write("key.pem", renewedKey)
	for _, dryRun := range []bool{true, false} {
		wantEqual(t, "changes", apply(t, h, dryRun), "reconfigured module mqtt: cert_file, key_file\n")
	}
	moduletest.Eventually(t, "the renewed certificate", func() bool { return shown() == renewed })
	wantEqual(t, "a further apply", apply(t, h, false), "")
}

func TestATouchedBinaryIsNoChange(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.writeJSON("modules.d/acme.json", map[string]any{"path": s.release("sig-acme", "1")})
	// With a reader's token, since an admin's look at the modules asks for their hashes.
	s.write("tokens", adminToken+" admin\n"+readToken+" read\n")
	h := s.start(moduletest.Options{Modules: []string{"long_poll"}, Args: []string{"--token-file", s.path("tokens")}, Token: readToken})
	before := pids(t, h)
	for _, path := range []string{s.path("sig-acme"), rig.Binary("sig-long-poll")} {
		must(t, os.Chtimes(path, time.Now(), time.Now()))
	}
	answer := rig.Do(t, http.MethodPost, h.URL+"/system/apply", "", "Authorization", "Bearer "+adminToken)
	wantEqual(t, "changes", len(rig.Decode[manage.Applied](t, answer.Want(t, http.StatusOK)).Changes), 0)
	if after := pids(t, h); !maps.Equal(before, after) {
		t.Errorf("%v became %v", before, after)
	}
}

func TestAModuleWithoutItsStateFolderIsDownAndTheRestRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{"project/.state": "a file, so that not even root can use the folder"})
	h := s.start(moduletest.Options{Modules: []string{"history"}})
	wantDown := func() {
		t.Helper()
		m := h.Module("history")
		wantEqual(t, "its state", m.State, manage.Restarting)
		rig.WantText(t, m.LastError, "keeps files", s.path("project/.state"), "--state-dir")
		rig.Do(t, http.MethodGet, h.URL+"/history", "").WantError(t, fault.Unavailable, "history")
		out := h.Watch("main/entry")
		defer out.Close()
		h.Inject("main/entry", value.Int(1))
		out.Expect(value.Int(1))
	}
	wantDown()
	wantEqual(t, "an apply", apply(t, h, false), "")
	h.Signal(syscall.SIGHUP)
	h.WaitForLog("runtime restarted")
	wantDown()
	wantEqual(t, "lines in the log", strings.Count(h.Log(), "keeps files"), 1)
}

func TestWhatAModuleSaysIsForThoseWhoMaySeeIt(t *testing.T) {
	t.Parallel()
	const limitedToken = "limited-0123456789abcdef"
	s := newSite(t, map[string]string{
		"sighost.json": `{"token_file": "tokens"}`,
		"tokens":       adminToken + " admin\n" + readToken + " read\n" + limitedToken + " read public/*/*\n",
	})
	s.writeJSON("modules.d/acme.json", map[string]any{"path": self})
	h := s.start(moduletest.Options{Token: adminToken})
	h.Module("acme")
	_, _ = rig.Try(http.MethodGet, h.URL+probePath("exit", "last words of vault"), "", "Authorization", "Bearer "+adminToken)
	h.WaitForRecovery("acme")
	moduletest.Eventually(t, "the status", func() bool { return h.Module("acme").Status != "" })

	for token, want := range map[string][3]bool{adminToken: {true, true, true}, readToken: {true, true, false}, limitedToken: {}} {
		body := rig.Do(t, http.MethodGet, h.URL+"/modules", "", "Authorization", "Bearer "+token).Want(t, http.StatusOK).Body
		rig.WantText(t, body, "last_error")
		got := [3]bool{strings.Contains(body, acmeStatus), strings.Contains(body, "exit status 3"), strings.Contains(body, "last words")}
		wantEqual(t, "status, reason and output for "+token, got, want)
	}
}

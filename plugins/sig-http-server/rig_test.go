package main

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/x/gateway"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	adminToken = "admin-0123456789abcdef"
	readToken  = "read-0123456789abcdef"
	twoTokens  = adminToken + " admin\n" + readToken + " read a/*/*\n"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func withTokens(t *testing.T) settings {
	given := defaults()
	given.tokenFile = write(t, filepath.Join(t.TempDir(), "tokens"), twoTokens)
	return given
}

// running is a server on loopback, in this process.
type running struct {
	*server
	t         testing.TB
	address   string
	client    *http.Client
	published atomic.Pointer[[]string]
}

func start(t testing.TB, given settings, targets ...gateway.Target) *running {
	t.Helper()
	port := must(net.Listen("tcp", "127.0.0.1:0"))
	r := &running{t: t, address: port.Addr().String(), client: &http.Client{Transport: new(http.Transport), Timeout: moduletest.Patience}}
	r.server = newServer(given, hclog.NewNullLogger(), func(_ context.Context, valid []string) error {
		r.published.Store(&valid)
		return nil
	})
	r.requests, r.refusals = new(atomic.Uint64), new(atomic.Uint64)
	r.SetRoutes(gateway.Table{Running: true, Targets: targets})
	if err := r.configure(); err != nil {
		t.Fatal(err)
	}
	if err := r.Listen(t.Context(), port); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		r.http.Close()
		r.SetRoutes(gateway.Table{})
	})
	return r
}

func (r *running) request(method, path string, body io.Reader, headers ...string) *http.Request {
	request := must(http.NewRequest(method, "http://"+r.address+path, body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	return request
}

type answer struct {
	status int
	header http.Header
	body   string
}

func read(response *http.Response, err error) answer {
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(body)}
}

func (r *running) do(method, path string, body io.Reader, headers ...string) answer {
	return read(r.client.Do(r.request(method, path, body, headers...)))
}

func (r *running) get(path string, headers ...string) answer {
	return r.do(http.MethodGet, path, nil, headers...)
}

// dial opens a connection and sends text on it.
func (r *running) dial(text string) net.Conn {
	conn := must(net.Dial("tcp", r.address))
	r.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(moduletest.Patience))
	must(io.WriteString(conn, text))
	return conn
}

// want checks that a is the error, or a 200 if code is empty.
func (a answer) want(t *testing.T, code fault.Code) answer {
	t.Helper()
	var got fault.Error
	_ = json.Unmarshal([]byte(a.body), &got)
	if got.Code != code || (code == "" && a.status != http.StatusOK) || (code != "" && a.status != code.Status()) {
		t.Errorf("got %d %.300s, want %q", a.status, a.body, code)
	}
	return a
}

func listenUnix(t testing.TB) *net.UnixListener {
	dir := must(os.MkdirTemp("", "sig")) // A test's own folder can be too long for a socket.
	listener := must(net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, "s")}))
	t.Cleanup(func() { listener.Close(); os.RemoveAll(dir) })
	return listener
}

func target(pattern string, role access.Role, socket string) gateway.Target {
	return gateway.Target{Route: must(gateway.ParseRoute(pattern, role)), Module: "fake", Socket: socket}
}

// fakeModule serves handler as a module does, and counts its open HTTP/2 connections.
func fakeModule(t testing.TB, handler http.HandlerFunc) (socket string, open func() int) {
	listener, counter := listenUnix(t), newConnections(math.MaxInt32)
	module := &http.Server{
		Handler: handler, ConnState: counter.track,
		Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxConcurrentStreams: maxStreams},
	}
	module.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = module.Serve(listener) }()
	t.Cleanup(func() { module.Close() })
	return listener.Addr().String(), counter.count
}

// echo answers with the request's URI and headers, once it has read the body.
func echo(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err == nil {
		var text strings.Builder
		_ = r.Header.Write(&text)
		_, _ = io.WriteString(w, r.RequestURI+"\n"+text.String())
	}
}

func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if unwanted, negated := strings.CutPrefix(text, "!"); strings.Contains(got, unwanted) == negated {
			t.Errorf("want %q in: %s", text, got)
		}
	}
}

package main

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/x/gateway"
)

func streaming(t gateway.Target) gateway.Target {
	t.Streaming = true
	return t
}

func answerOn(conn net.Conn) answer {
	return read(http.ReadResponse(bufio.NewReader(conn), nil))
}

// holder returns a handler that reports each request, and answers once release is closed.
func holder() (handler http.HandlerFunc, arrived, release chan struct{}) {
	arrived, release = make(chan struct{}, 1000), make(chan struct{})
	return func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}, arrived, release
}

func (r *running) getLater(path string, headers ...string) <-chan answer {
	answered := make(chan answer, 1)
	go func() { answered <- r.get(path, headers...) }()
	return answered
}

func TestModuleSeesTheCallerAndNoCredentials(t *testing.T) {
	socket, _ := fakeModule(t, echo)
	s := start(t, withTokens(t), target("/", access.Read, socket))
	got := s.get("/%61?x=1;y+z", "Authorization", "bearer "+readToken, "Proxy-Authorization", "Basic "+readToken,
		"Sec-WebSocket-Protocol", "sig.bearer."+adminToken, "sig-caller", "admin;;", "Sig-Route", "7", "Sig-Other", "1",
		"Connection", "Sig-Caller, Sig-Route, Upgrade", "Upgrade", "h2c", "X-Kept", "1").want(t, "")
	wantText(t, got.body, "/a?x=1;y+z\n", "Sig-Caller: read;", ";a/*/*\r", "Sig-Route: 0", "X-Kept: 1",
		"!0123456789abcdef", "!admin", "!Sig-Other", "!Route: 7", "!h2c")

	s.get("/a", "Sec-WebSocket-Protocol", "sig.bearer."+readToken, "Upgrade", "websocket").want(t, fault.Unauthorized)
	s.get("/a?token="+readToken).want(t, fault.Unauthorized)
}

func TestUnavailable(t *testing.T) {
	s := start(t, defaults(), target("/down", "", ""), target("/gone", "", t.TempDir()+"/s"))
	s.get("/healthz").want(t, "")
	s.do("POST", "/healthz", nil).want(t, fault.MethodNotAllowed)
	s.get("/other").want(t, fault.NotFound)
	s.get("/down").want(t, fault.Unavailable)
	s.get("/gone").want(t, fault.Unavailable)
	s.SetRoutes(gateway.Table{})
	s.get("/healthz").want(t, fault.Unavailable)
	s.get("/other").want(t, fault.Unavailable)
}

func TestRequestsShareAConnectionThatGoesWithItsSocket(t *testing.T) {
	handler, arrived, release := holder()
	socket, open := fakeModule(t, handler)
	s := start(t, defaults(), target("/", "", socket))
	var answers []<-chan answer
	for range 50 {
		answers = append(answers, s.getLater("/"))
	}
	for range answers {
		<-arrived
	}
	s.SetRoutes(gateway.Table{Running: true, Targets: []gateway.Target{target("/", "", socket)}})
	close(release)
	for _, answered := range answers {
		(<-answered).want(t, "")
	}
	s.get("/").want(t, "")
	if open() != 1 {
		t.Errorf("%d connections to the module", open())
	}
	s.SetRoutes(gateway.Table{})
	moduletest.Eventually(t, "the connection to close", func() bool { return open() == 0 })
}

func TestSizeLimits(t *testing.T) {
	socket, _ := fakeModule(t, echo)
	s := start(t, defaults(), target("/", "", socket), streaming(target("/stream", "", socket)))
	full := strings.Repeat("x", maxBodyBytes)
	unsized := func(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }
	s.do("PUT", "/", strings.NewReader(full), "Expect", "100-continue").want(t, "")
	s.do("PUT", "/", unsized(full)).want(t, "")
	s.do("PUT", "/", unsized(full+"x")).want(t, fault.PayloadTooLarge)
	s.do("PUT", "/stream", unsized(full+full)).want(t, "")
	answerOn(s.dial("PUT / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1048577\r\n\r\n")).want(t, fault.PayloadTooLarge)
	if got := s.get("/", "X-Long", full[:2*maxHeaderBytes]); got.status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("long headers got %d", got.status)
	}
}

func TestTimeLimitsSpareHeldRequestsAndStreams(t *testing.T) {
	t.Parallel()
	handler, arrived, release := holder()
	held, _ := fakeModule(t, handler)
	echoing, _ := fakeModule(t, echo)
	given := defaults()
	given.headerTimeout, given.bodyTimeout = 500*time.Millisecond, 500*time.Millisecond
	s := start(t, given, target("/held", "", held), target("/", "", echoing), streaming(target("/stream", "", echoing)))
	const halfABody = " HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\nx"

	h2c := new(http.Protocols)
	h2c.SetUnencryptedHTTP2(true)
	s.client.Transport = &http.Transport{Protocols: h2c}
	overHTTP2, withBody, stream := s.getLater("/held"), s.dial("PUT /held"+halfABody+"x"), s.dial("PUT /stream"+halfABody)
	<-arrived
	<-arrived

	slowHeader, slowBody := s.dial("GET / HTTP/1.1\r\n"), s.dial("PUT /"+halfABody)
	if _, err := io.ReadAll(slowHeader); err != nil {
		t.Errorf("slow headers: %v, want the connection closed", err)
	}
	wantText(t, answerOn(slowBody).want(t, fault.BadRequest).body, "did not arrive")

	close(release)
	must(io.WriteString(stream, "x"))
	for _, got := range []answer{<-overHTTP2, answerOn(withBody), answerOn(stream)} {
		got.want(t, "")
	}
}

const openUpload = "POST /stream HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + readToken + "\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n"

func TestAnswerComesWhileAnUploadIsOpen(t *testing.T) {
	socket, _ := fakeModule(t, func(w http.ResponseWriter, _ *http.Request) { fault.Write(w, fault.New(fault.NotRunning, "stopped")) })
	s := start(t, defaults(), streaming(target("/stream", "", socket)))
	answerOn(s.dial(openUpload)).want(t, fault.NotRunning)
}

func TestRevocationEndsRequests(t *testing.T) {
	handler, arrived, release := holder()
	socket, _ := fakeModule(t, handler)
	s := start(t, withTokens(t), streaming(target("/", access.Read, socket)))
	const asReader = " / HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + readToken + "\r\n"
	kept := s.getLater("/", "Authorization", "Bearer "+adminToken)
	poll, withBody, upload := s.dial("GET"+asReader+"\r\n"), s.dial("PUT"+asReader+"Content-Length: 1\r\n\r\nx"), s.dial(openUpload)
	for range 4 {
		<-arrived
	}
	write(t, s.tokenFile, adminToken+" admin\n"+readToken+" read b/*/*")
	if err := s.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
	answerOn(poll).want(t, fault.Unauthorized)
	answerOn(upload).want(t, fault.Unauthorized)
	answerOn(withBody).want(t, fault.Unauthorized)
	close(release)
	(<-kept).want(t, "")

	// A proxy shares its connections among callers, so each must work or be closed.
	must(io.WriteString(poll, "GET / HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "+adminToken+"\r\n\r\n"))
	answerOn(poll).want(t, "")
	wantClosed(t, upload)
	wantClosed(t, withBody)
}

func TestStopLetsRequestsFinishAndAnswersTheRest(t *testing.T) {
	brief, briefArrived, release := holder()
	endless, endlessArrived, _ := holder()
	briefSocket, _ := fakeModule(t, brief)
	endlessSocket, _ := fakeModule(t, endless)
	s := start(t, defaults(), target("/brief", "", briefSocket), target("/endless", "", endlessSocket))
	finished, cut := s.getLater("/brief"), s.getLater("/endless")
	<-briefArrived
	<-endlessArrived
	s.http.RegisterOnShutdown(sync.OnceFunc(func() { close(release) }))
	s.stop(t.Context())
	(<-finished).want(t, "")
	(<-cut).want(t, fault.Unavailable)
}

func TestAnEarlyAnswerIsNotLostToAReset(t *testing.T) {
	socket, _ := fakeModule(t, echo)
	s := start(t, defaults(), target("/", "", socket))
	conn := s.dial("PUT / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 1048577\r\n\r\n" + strings.Repeat("x", 16<<10))
	answerOn(conn).want(t, fault.PayloadTooLarge)
	if rest, err := io.ReadAll(conn); err != nil {
		t.Errorf("after the answer came %q, %v; want a clean end", rest, err)
	}
	moduletest.Eventually(t, "the server to close the connection", func() bool { return s.connections.count() == 0 })
}

func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := io.Copy(io.Discard, conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection is still open")
	}
}

func TestAStalledAnswerTimesOut(t *testing.T) {
	gaveUp := make(chan struct{})
	endless, _ := fakeModule(t, func(w http.ResponseWriter, _ *http.Request) {
		defer close(gaveUp)
		for chunk := make([]byte, 1<<20); ; {
			_, err := w.Write(chunk)
			if err != nil {
				return
			}
		}
	})
	quiet, _ := fakeModule(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "before ")
		_ = http.NewResponseController(w).Flush()
		<-gaveUp
		_, _ = io.WriteString(w, "after")
	})
	given := defaults()
	given.writeTimeout = 2 * time.Second
	s := start(t, given, target("/endless", "", endless), target("/quiet", "", quiet))

	// This answer is quiet for longer than the time-out, but its client is not the cause.
	begun, err := s.client.Do(s.request("GET", "/quiet", nil))
	stalled := s.dial("GET /endless HTTP/1.1\r\nHost: localhost\r\n\r\n")
	wantText(t, read(begun, err).body, "before after")
	wantClosed(t, stalled)
}

package main

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/x/gateway"
)

const handshake = "GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n" +
	"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\nOrigin: http://localhost\r\n" +
	"Sec-WebSocket-Protocol: sig.v1, sig.bearer." + readToken + "\r\nSig-Caller: admin;;\r\n\r\n"

func upgradeTarget(pattern string, role access.Role, socket string) gateway.Target {
	t := target(pattern, role, socket)
	t.Upgrade = true
	return t
}

func TestHandOver(t *testing.T) {
	t.Parallel()
	module := listenUnix(t)
	s := start(t, withTokens(t), upgradeTarget("/ws", access.Read, module.Addr().String()))
	client := s.dial(handshake + "early")
	from := must(module.AcceptUnix())
	defer from.Close()
	socket, replay, err := gateway.TakeOver(from)
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, string(replay), "GET /ws HTTP/1.1\r\n", "Protocol: sig.v1\r\n", "Sig-Caller: read;", "\r\n\r\nearly", "!Origin", "!admin", "!"+readToken)

	must(io.WriteString(socket, "from the module"))
	socket.Close()
	if got, err := io.ReadAll(client); string(got) != "from the module" || err != nil {
		t.Errorf("the client read %q, %v", got, err)
	}
}

func TestRefusedUpgradeIsClosed(t *testing.T) {
	t.Parallel()
	frozen := listenUnix(t)
	s := start(t, withTokens(t), upgradeTarget("/ws", access.Read, frozen.Addr().String()),
		upgradeTarget("/down", access.Read, ""), upgradeTarget("/admin", access.Admin, ""))
	for name, c := range map[string]struct {
		old, new string
		want     fault.Code
	}{
		"version":       {"Version: 13", "Version: 8", fault.BadRequest},
		"no version":    {"Sec-WebSocket-Version", "X", fault.BadRequest},
		"no key":        {"MDEyMzQ1Njc4OWFiY2RlZg==", "", fault.BadRequest},
		"short key":     {"MDEyMzQ1Njc4OWFiY2RlZg==", "MDEy", fault.BadRequest},
		"method":        {"GET", "POST", fault.BadRequest},
		"connection":    {", Upgrade", "", fault.BadRequest},
		"origin":        {"http://localhost", "http://other", fault.ForbiddenOrigin},
		"token":         {readToken, "wrong", fault.Unauthorized},
		"role":          {"/ws", "/admin", fault.Forbidden},
		"path":          {"/ws", "/other", fault.NotFound},
		"module down":   {"/ws", "/down", fault.Unavailable},
		"module frozen": {"", "", fault.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			reader := bufio.NewReader(s.dial(strings.Replace(handshake, c.old, c.new, 1) + "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"))
			read(http.ReadResponse(reader, nil)).want(t, c.want)
			if rest, err := io.ReadAll(reader); len(rest) > 0 || err != nil {
				t.Errorf("after the refusal came %q, %v", rest, err)
			}
		})
	}

	from := must(frozen.AcceptUnix())
	defer from.Close()
	if _, _, err := gateway.TakeOver(from); err == nil {
		t.Error("a module that woke up late got the socket")
	}
}

// startTunnel returns a tunnel's two far ends, and a channel that is closed when it has ended.
func startTunnel(t *testing.T) (client *tls.Conn, module *net.UnixConn, ended chan struct{}) {
	ours, module, err := gateway.SocketPair()
	if err != nil {
		t.Fatal(err)
	}
	ended = make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		defer close(ended)
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		must(io.WriteString(conn, "."))
		(&tunnel{client: conn.(*tls.Conn), module: ours}).run()
	}))
	server.Listener = gatheringListener{server.Listener}
	server.StartTLS()
	client = must(tls.Dial("tcp", server.Listener.Addr().String(), server.Client().Transport.(*http.Transport).TLSClientConfig))
	t.Cleanup(func() { client.Close(); module.Close(); server.Close() })
	_ = client.SetDeadline(time.Now().Add(moduletest.Patience))
	must(io.WriteString(client, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"))
	must(client.Read(make([]byte, 1)))
	return client, module, ended
}

func TestTunnelCopiesEverythingBothWays(t *testing.T) {
	t.Parallel()
	client, module, ended := startTunnel(t)
	go func() {
		_, _ = io.Copy(module, module)
		module.Close()
	}()
	sent := strings.Repeat("0123456789", 100_000)
	go func() {
		_, _ = io.WriteString(client, sent)
		_ = client.CloseWrite()
	}()
	if got, err := io.ReadAll(client); string(got) != sent || err != nil {
		t.Errorf("%d of %d bytes came back: %v", len(got), len(sent), err)
	}
	<-ended
}

func TestTunnelEndsWhenTheModuleGivesUpAStalledClient(t *testing.T) {
	t.Parallel()
	_, module, ended := startTunnel(t)
	for err := error(nil); err == nil; {
		_ = module.SetWriteDeadline(time.Now().Add(linger + linger/4))
		_, err = module.Write(make([]byte, 64<<10))
	}
	select {
	case <-ended:
		t.Fatal("the tunnel gave the client up before the module did")
	default:
	}
	module.Close()
	select {
	case <-ended:
	case <-time.After(moduletest.Patience):
		t.Fatal("the tunnel outlives its module")
	}
}

package main

import (
	"net"
	"net/http"
	"os"
	"syscall"
	"testing"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
)

func TestAnotherUserOfTheMachineMayOnlyRead(t *testing.T) {
	socket, _ := fakeModule(t, echo)
	s := start(t, defaults(), target("/look", access.Read, socket), target("/edit", access.Admin, socket))
	s.get("/edit").want(t, "")
	s.client.CloseIdleConnections()

	// Root gives its socket away. Anybody else pretends that the host is another's.
	dialer := new(net.Dialer)
	if os.Geteuid() == 0 {
		dialer.Control = func(_, _ string, conn syscall.RawConn) (err error) {
			_ = conn.Control(func(fd uintptr) { err = syscall.Fchown(int(fd), 12345, 12345) })
			return err
		}
	} else {
		s.user++
	}
	s.client.Transport = &http.Transport{DialContext: dialer.DialContext}
	s.get("/look").want(t, "")
	wantText(t, s.get("/edit").want(t, fault.Forbidden).body, "another user")
}

func TestAPeerThatHasClosedIsNobody(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		port, err := net.Listen("tcp", address)
		if err != nil {
			t.Logf("this machine has no %s", address)
			continue
		}
		defer port.Close()
		client := must(net.Dial("tcp", port.Addr().String())).(*net.TCPConn)
		served := must(port.Accept())
		defer served.Close()
		_ = client.CloseWrite()
		if user, err := peerUser(served); err != nil || int(user) != os.Geteuid() {
			t.Errorf("%s: a peer that has only finished writing is %d, %v", address, user, err)
		}
		client.Close()
		if user, err := peerUser(served); err == nil {
			t.Errorf("%s: a peer that has closed is %d", address, user)
		}
	}
}

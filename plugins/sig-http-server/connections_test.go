package main

import (
	"net"
	"testing"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

const connectionLimit = 10

func limited() settings {
	given := defaults()
	given.maxConnections = connectionLimit
	return given
}

func TestIdleConnectionsMakeRoom(t *testing.T) {
	t.Parallel()
	handler, arrived, release := holder()
	socket, _ := fakeModule(t, handler)
	s := start(t, limited(), target("/held", "", socket))
	held := s.getLater("/held")
	<-arrived
	var idle []net.Conn
	for n := range 100 {
		conn := s.dial("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
		answerOn(conn).want(t, "")
		idle = append(idle, conn)
		moduletest.Eventually(t, "the connection to be idle", func() bool {
			s.connections.mu.Lock()
			defer s.connections.mu.Unlock()
			return s.connections.idle.Len() == min(n+1, connectionLimit-1)
		})
	}
	wantClosed(t, idle[0])
	close(release)
	(<-held).want(t, "")
}

func TestSilentConnectionsMakeRoom(t *testing.T) {
	t.Parallel()
	s := start(t, limited())
	first := s.dial("")
	for range connectionLimit + spareConnections {
		s.dial("GET /healthz HTTP/1.1\r\n")
	}
	wantClosed(t, first)
	moduletest.Eventually(t, "a request to be served", func() bool { return s.get("/healthz").status == 200 })
}

func TestPastTheLimitOfBusyConnectionsTheAnswerIs503(t *testing.T) {
	t.Parallel()
	handler, arrived, release := holder()
	socket, _ := fakeModule(t, handler)
	s := start(t, limited(), target("/held", "", socket))
	var held []<-chan answer
	for range connectionLimit {
		held = append(held, s.getLater("/held"))
		<-arrived
	}
	wantText(t, s.get("/healthz").want(t, fault.Unavailable).body, "all 10 connections", "http_server.max_connections")
	close(release)
	for _, answered := range held {
		(<-answered).want(t, "")
	}
}

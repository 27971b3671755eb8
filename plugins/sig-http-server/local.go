package main

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
)

// isLocalAdmin decides who is an admin where there are no tokens: the host's own user or root, calling
// from this machine, and neither through a proxy nor from a foreign page.
func (s *server) isLocalAdmin(r *http.Request) bool {
	if cameThroughProxy(r) || !isLoopback(r.Host) {
		return false
	}
	for _, origin := range r.Header["Origin"] {
		if _, host, _ := strings.Cut(origin, "://"); !isLoopback(host) {
			return false
		}
	}
	peerIsAdmin := r.Context().Value(peerCheckKey{}).(func() bool)
	return peerIsAdmin()
}

func cameThroughProxy(r *http.Request) bool {
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return true
		}
	}
	return !r.ProtoAtLeast(1, 1) // A bare proxy_pass of nginx adds no header, but speaks HTTP/1.0.
}

func isLoopback(hostPort string) bool {
	name := hostName(hostPort)
	if name == "localhost" {
		return true
	}
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback()
}

type peerCheckKey struct{}

// withPeerCheck is the server's ConnContext hook. The system is asked at most once for a connection.
func (s *server) withPeerCheck(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, peerCheckKey{}, sync.OnceValue(func() bool {
		user, err := peerUser(conn)
		if err != nil {
			s.log.Debug("cannot tell which user is calling", "client", conn.RemoteAddr().String(), "error", err)
			return false
		}
		return user == s.user || user == 0
	}))
}

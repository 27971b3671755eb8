package rig

import (
	"net"
	"testing"
)

// FreeAddress returns a loopback HOST:PORT for a program that cannot pick its own.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

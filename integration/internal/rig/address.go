package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
)

// These ports lie below those that the system gives out, so no connection takes one while its server is down.
const firstPort, ports = 12_000, 20_000

var (
	// portsStart keeps the packages that run side by side apart.
	portsStart = rand.Int64N(ports)
	portsTried atomic.Int64
)

// FreeAddress returns a loopback address at which nothing listens, and never the same one twice.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for portsTried.Load() < ports {
		next := portsStart + portsTried.Add(1)
		address := fmt.Sprint("127.0.0.1:", firstPort+next%ports)
		listener, err := net.Listen("tcp", address)
		if err == nil {
			listener.Close()
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

//go:build !linux

package main

import (
	"net"
	"os"
)

// peerUser takes every local caller for the host's user, since only Linux says who it is.
func peerUser(net.Conn) (uint32, error) { return uint32(os.Geteuid()), nil }

//go:build !linux

package broker

import "net"

// unsentBytes is not known here, so all that has been written counts as taken.
func unsentBytes(net.Conn) int64 { return 0 }

// AckNow is for Linux.
func (*Socket) AckNow() {}

// AckLater is for Linux.
func (*Socket) AckLater() {}

package host

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
)

func resolveListen(listen string) (*net.TCPAddr, error) {
	full := listen
	if !strings.Contains(listen, ":") {
		full = ":" + listen
	}
	name, port, err := net.SplitHostPort(full)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %.80q: give [ADDR:]PORT, with a port from 0 to 65535 and an IPv6 address in brackets", listen)
	}
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(name, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %.80q: %w", listen, err)
	}
	return address, nil
}

// listen opens the port. The host only holds it open; the gateway module accepts from it.
func listen(address *net.TCPAddr) (*net.TCPListener, error) {
	network := "tcp"
	if address.IP.To4() != nil {
		network = "tcp4" // Or 0.0.0.0 would open IPv6 too.
	}
	port, err := net.ListenTCP(network, address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("cannot listen on %s: %w; stop the program that has the port, or choose another with -m", address, syscall.EADDRINUSE)
	}
	return port, err
}

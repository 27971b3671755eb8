package host

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
)

// fullAddress fills in the ADDR of [ADDR:]PORT.
func fullAddress(given string) string {
	switch {
	case given == "":
		return ""
	case strings.HasPrefix(given, ":") && strings.Count(given, ":") == 1:
		return "127.0.0.1" + given
	case strings.Contains(given, ":"):
		return given
	default:
		return "127.0.0.1:" + given
	}
}

// resolveListen returns nil if no address is given.
func resolveListen(given string) (*net.TCPAddr, error) {
	if given == "" {
		return nil, nil
	}
	name, port, err := net.SplitHostPort(fullAddress(given))
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || name == "" {
		return nil, fmt.Errorf("cannot listen on %.80q: give [ADDR:]PORT, with a port from 0 to 65535 and an IPv6 address in brackets", given)
	}
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(name, port))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %.80q: %w", given, err)
	}
	return address, nil
}

// listen opens the port, if one is given. The host only holds it open; the gateway module accepts from it.
func listen(given string) (*net.TCPListener, error) {
	address, err := resolveListen(given)
	if address == nil {
		return nil, err
	}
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

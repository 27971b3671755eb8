package main

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
)

// roles are the parts that this binary plays in other processes.
var roles = map[string]func(part) error{
	"host":       playHost,
	"publisher":  playNATSPublisher,
	"centrifuge": playCentrifuge,
	"socket":     playSocket,
	"mqtt":       playMQTTPublisher,
	"http":       playHTTP,
}

// part is what a role is told.
type part struct {
	Workload workload
	// Dir is the stage's folder, and Bin holds the product's binaries.
	Dir, Bin string
	// Server is the address to connect to, for a role that is a client.
	Server string
}

func (s *stage) describePart(w workload, server string) string {
	return asJSON(part{Workload: w, Dir: s.dir, Bin: s.binary(""), Server: server})
}

// play starts this binary in one of its roles.
func (s *stage) play(role string, w workload, server string) *process {
	return s.spawn(self(), role, s.describePart(w, server))
}

func self() string {
	path, _ := os.Executable() // Without it the start fails, and says so.
	return path
}

// playServer starts a role that is both server and source.
func (s *stage) playServer(role string, w workload) (source, string, error) {
	p := s.play(role, w, "")
	address, err := p.address()
	return p, address, err
}

// announce is a role's side of [process.address].
func announce(address any) { fmt.Printf("ready: url=tcp://%v\n", address) }

// serve announces a port, and serves it for the rest of the process's life.
func (p part) serve(handler http.Handler) error {
	listener, err := p.listen()
	if err == nil {
		go func() { panic(http.Serve(listener, handler)) }()
		announce(listener.Addr())
	}
	return err
}

// listen opens a role's port, with TLS if the workload asks for it.
func (p part) listen() (net.Listener, error) {
	if !p.Workload.TLS {
		return net.Listen("tcp", anyPort)
	}
	file := filepath.Join(p.Dir, certificateFile)
	certificate, err := tls.LoadX509KeyPair(file, file)
	if err != nil {
		return nil, err
	}
	return tls.Listen("tcp", anyPort, &tls.Config{Certificates: []tls.Certificate{certificate}})
}

const anyPort = "127.0.0.1:0"

package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
)

// roles are the parts that this binary plays in other processes.
var roles = map[string]func(part) error{
	"host":       playHost,
	"publisher":  playNATSPublisher,
	"centrifuge": playCentrifuge,
	"socket":     playSocket,
	"mqtt":       playMQTTPublisher,
}

// part is what a role is told.
type part struct {
	Workload workload
	// Dir is the stage's folder, and Bin holds the product's binaries.
	Dir, Bin string
	// Server is the address to connect to, for a role that is a client.
	Server string
}

// play starts this binary in one of its roles.
func (s *stage) play(role string, w workload, server string) *process {
	return s.spawn(self(), role, asJSON(part{Workload: w, Dir: s.dir, Bin: s.bin, Server: server}))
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
func serve(handler http.Handler) error {
	listener, err := net.Listen("tcp", anyPort)
	if err == nil {
		go func() { panic(http.Serve(listener, handler)) }()
		announce(listener.Addr())
	}
	return err
}

const anyPort = "127.0.0.1:0"

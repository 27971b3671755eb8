package main

import (
	"bytes"

	"github.com/nats-io/nats.go"

	"github.com/sighost/sighost/sdk/x/wsio"
)

// natsServer is nats-server with its WebSocket listener and default limits, fed by a nats.go publisher.
type natsServer struct{}

// startNATS returns the addresses of a server's own protocol and of its WebSocket listener.
func startNATS(s *stage) (plain, webSocket string, err error) {
	const config = "listen: \"127.0.0.1:-1\"\nwebsocket {\nlisten: \"127.0.0.1:-1\"\nno_tls: true\n}\n"
	err = s.write(map[string]string{"nats.conf": config})
	if err != nil {
		return "", "", err
	}
	server := s.spawn(s.tool("bench/nats-server"), "-c", s.path("nats.conf"))
	webSocket, err = server.await(`Listening for websocket clients on \w+://(\S+)`, patience)
	if err == nil {
		plain, err = server.await(`Listening for client connections on (\S+)`, patience)
	}
	return plain, webSocket, err
}

func (natsServer) start(s *stage, w workload) (source, string, error) {
	plain, webSocket, err := startNATS(s)
	if err != nil {
		return nil, "", err
	}
	publisher := s.play("publisher", w, plain)
	_, err = publisher.address()
	return publisher, webSocket, err
}

func playNATSPublisher(p part) error {
	conn, err := nats.Connect(p.Server, nats.NoReconnect())
	if err != nil {
		return err
	}
	defer conn.Close()
	announce(p.Server)
	return obeyEach(p.Workload, conn.Publish)
}

func (natsServer) greet(workload) greeting {
	const commands = "CONNECT {\"verbose\":false}\r\nSUB " + topic + " 0\r\nPING\r\n"
	return greeting{path: "/", opcode: wsio.OpBinary, messages: []string{commands}, confirmations: 1}
}

// parse reads a stream of lines. "MSG SUBJECT ID SIZE" is followed by a payload and another line end.
func (natsServer) parse(v *viewer, data []byte, _ bool) (used int) {
	for {
		rest := data[used:]
		end := bytes.IndexByte(rest, '\n') + 1
		if end == 0 {
			return used
		}
		switch line := rest[:end]; {
		case line[0] == 'M':
			end += int(lastNumber(line)) + len("\r\n")
			if end > len(rest) {
				return used
			}
			v.deliver(rest[:end])
		case string(line) == "PING\r\n":
			v.send(wsio.OpBinary, "PONG\r\n")
		case string(line) == "PONG\r\n":
			v.confirmed++
		case !bytes.HasPrefix(line, []byte("INFO ")):
			v.refused(line)
		}
		used += end
	}
}

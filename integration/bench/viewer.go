package main

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sighost/sighost/sdk/x/wsio"
)

// greeting is how a client subscribes.
type greeting struct {
	path, subprotocol string
	opcode            wsio.Opcode
	messages          []string
	// confirmations is how many answers say that it has.
	confirmations int
}

// viewer is a WebSocket client that only counts. It reads in bulk, and parses in place.
type viewer struct {
	conn   net.Conn
	system system
	tally  *tally

	buffer []byte
	held   int  // bytes at the start of the buffer that are payload, left over by the parser
	left   int  // bytes of the current frame that are still to be parsed
	final  bool // the current frame ends a message

	// What the parser has found since the last read.
	delivered, dropped int64
	confirmed          int
	err                error
}

// connectViewers subscribes all of a workload's clients.
func connectViewers(s *stage, sys system, w workload, address string, t *tally) error {
	conns := make([]net.Conn, w.Clients)
	s.onClose(func() {
		for _, conn := range conns {
			if conn != nil {
				conn.Close()
			}
		}
	})
	group, ctx := errgroup.WithContext(s.ctx)
	group.SetLimit(64)
	for client := range conns {
		group.Go(func() error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err != nil {
				return err
			}
			_ = conn.(*net.TCPConn).SetLinger(0) // Or closed connections would use up the ports.
			conns[client] = conn
			if s.trust != nil {
				conn = tls.Client(conn, s.trust)
			}
			size := min(256<<10, (256<<20)/w.Clients)
			v := &viewer{conn: conn, system: sys, tally: t, buffer: make([]byte, 0, size)}
			if err := v.subscribe(address, sys.greet(w)); err != nil {
				return fmt.Errorf("client %d: %w", client+1, err)
			}
			go func() { // It ends with the connection.
				for v.err == nil {
					v.read()
				}
				t.fail(v.err)
			}()
			return nil
		})
	}
	return group.Wait()
}

func (v *viewer) subscribe(address string, g greeting) error {
	_ = v.conn.SetDeadline(time.Now().Add(patience))
	request := "GET " + g.path + " HTTP/1.1\r\nHost: " + address + "\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: c2l4dGVlbiBieXRlIGtleQ==\r\n"
	if g.subprotocol != "" {
		request += "Sec-WebSocket-Protocol: " + g.subprotocol + "\r\n"
	}
	if _, err := v.conn.Write([]byte(request + "\r\n")); err != nil {
		return err
	}
	reader := bufio.NewReader(v.conn)
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return fmt.Errorf("the upgrade was answered with %s", response.Status)
	}
	early, _ := reader.Peek(reader.Buffered())
	v.buffer = append(v.buffer, early...)
	for _, message := range g.messages {
		v.send(g.opcode, message)
	}
	for v.confirmed < g.confirmations && v.err == nil {
		v.read()
	}
	return cmp.Or(v.err, v.conn.SetDeadline(time.Time{}))
}

// send masks with zeros, which changes nothing.
func (v *viewer) send(op wsio.Opcode, payload string) {
	frame := append(wsio.AppendHeader(nil, op, len(payload)), 0, 0, 0, 0)
	frame[1] |= 0x80
	_, err := v.conn.Write(append(frame, payload...))
	v.err = cmp.Or(v.err, err)
}

func (v *viewer) read() {
	v.buffer = slices.Grow(v.buffer, 4<<10)
	n, err := v.conn.Read(v.buffer[len(v.buffer):cap(v.buffer)])
	v.buffer = v.buffer[:len(v.buffer)+n]
	v.unframe()
	v.tally.add(v.delivered, v.dropped)
	v.delivered, v.dropped, v.err = 0, 0, cmp.Or(v.err, err)
}

// unframe gives the parser the payload in the buffer, and keeps what is incomplete. A peer's message
// may span frames, so what the parser has left over is moved up to the next frame's payload.
func (v *viewer) unframe() {
	const wholeText, wholeBinary, shortPayload = 0x80 | byte(wsio.OpText), 0x80 | byte(wsio.OpBinary), 125
	data, start, end := v.buffer, 0, v.held
	for end < len(data) {
		// A short message in a frame of its own is the usual case of the feed and of Bun, and must cost little.
		rest := data[end:]
		if v.left == 0 && start == end && len(rest) >= 2+shortPayload && (rest[0] == wholeText || rest[0] == wholeBinary) && rest[1] <= shortPayload {
			end += 2 + int(rest[1])
			start += 2 + v.system.parse(v, data[start+2:end], true)
			continue
		}
		if v.left == 0 {
			h, complete := wsio.ParseHeader(data[end:])
			if !complete {
				break
			}
			skip := h.Size
			if h.Opcode < wsio.OpClose {
				v.left, v.final = int(h.Length), h.Final
			} else {
				skip += int(h.Length)
				if end+skip > len(data) {
					break
				}
				v.control(h.Opcode, data[end+h.Size:end+skip])
			}
			if start < end {
				copy(data[start+skip:], data[start:end])
			}
			start, end = start+skip, end+skip
			if h.Opcode >= wsio.OpClose {
				continue
			}
		}
		size := min(v.left, len(data)-end)
		end, v.left = end+size, v.left-size
		start += v.system.parse(v, data[start:end], v.final && v.left == 0)
	}
	v.held, v.buffer = end-start, data[:copy(data, data[start:])]
}

func (v *viewer) control(op wsio.Opcode, payload []byte) {
	switch op {
	case wsio.OpPing:
		v.send(wsio.OpPong, string(payload))
	case wsio.OpClose:
		v.refused(payload)
	}
}

// deliver counts a message. If the workload is timed, its last number is the value.
func (v *viewer) deliver(message []byte) {
	v.delivered++
	if v.tally.delayOf != nil {
		v.tally.time(lastNumber(message))
	}
	if v.tally.want != nil {
		v.tally.inspect(message)
	}
}

func (v *viewer) refused(message []byte) {
	v.err = cmp.Or(v.err, fmt.Errorf("the server said %.120q", message))
}

package clients_test

import (
	"bufio"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/sighost/sighost/sdk/x/wsio"
)

// line relays connections to the host, and can be cut and mended.
type line struct {
	address string

	mu      sync.Mutex
	broken  bool
	sockets []net.Conn
}

// newLine has pass carry what the host sends, until the connection must end.
func (f *fixture) newLine(pass func(near io.Writer, far io.Reader)) *line {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	l := &line{address: listener.Addr().String()}
	f.t.Cleanup(func() {
		listener.Close()
		l.cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(near, strings.TrimPrefix(f.URL, "http://"), pass)
		}
	}()
	return l
}

func (l *line) relay(near net.Conn, host string, pass func(io.Writer, io.Reader)) {
	defer near.Close()
	l.mu.Lock()
	broken := l.broken
	l.sockets = append(l.sockets, near)
	l.mu.Unlock()
	if broken {
		return
	}
	far, err := net.Dial("tcp", host)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near)
		far.Close()
	}()
	pass(near, far)
}

func (l *line) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.broken = true
	for _, socket := range l.sockets {
		socket.Close()
	}
	l.sockets = nil
}

func (l *line) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.broken = false
}

func passAll(near io.Writer, far io.Reader) { _, _ = io.Copy(near, far) }

// passInFragments splits each message of a WebSocket in two.
func passInFragments(near io.Writer, far io.Reader) {
	in := bufio.NewReader(far)
	for text := ""; text != "\r\n"; {
		var err error
		text, err = in.ReadString('\n')
		if err != nil {
			return
		}
		_, _ = io.WriteString(near, text)
	}
	var frame []byte
	for {
		b, err := in.ReadByte()
		if err != nil {
			return
		}
		frame = append(frame, b)
		h, complete := wsio.ParseHeader(frame)
		if !complete || len(frame) < h.Size+int(h.Length) {
			continue
		}
		if h.Opcode == wsio.OpText || h.Opcode == wsio.OpBinary {
			payload := frame[h.Size:]
			frame = wsio.AppendFrame([]byte{byte(h.Opcode), 1, payload[0]}, wsio.OpContinuation, payload[1:])
		}
		_, _ = near.Write(frame)
		frame = nil
	}
}

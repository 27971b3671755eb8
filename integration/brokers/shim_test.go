package brokers_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// shim stands between a module and a real broker, as a slow link or as a broker with other habits.
type shim struct {
	// rate, if above 0, is how many bytes a second go on to the broker.
	rate int
	// toBroker and toClient see each MQTT packet, and return whether to pass it on. They are called one at a time.
	toBroker, toClient func(p *pipe, f *frame) (pass bool)

	// closed makes it refuse connections.
	closed bool

	mu    sync.Mutex // also guards rate and closed
	pipes []*pipe
}

// pipe is one connection through a shim.
type pipe struct{ client, broker net.Conn }

func (p *pipe) close() {
	_ = p.client.Close()
	_ = p.broker.Close()
}

// frame is the bytes of an MQTT packet.
type frame struct{ bytes []byte }

func (f *frame) kind() byte { return f.bytes[0] >> 4 }

// as returns the packet if it is a T, or else nil.
func as[T packets.Packet](f *frame) T {
	var none T
	read, err := packets.ReadPacket(bytes.NewReader(f.bytes))
	if err != nil {
		return none
	}
	content, _ := read.Content.(T)
	return content
}

func (f *frame) set(p packets.Packet) {
	var packed bytes.Buffer
	_, _ = p.WriteTo(&packed)
	f.bytes = packed.Bytes()
}

func send(to net.Conn, p packets.Packet) {
	var f frame
	f.set(p)
	_, _ = to.Write(f.bytes)
}

// through has the hosts that are started from now on reach the broker through the shim.
func (b *broker) through(s *shim) *broker {
	b.t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(b.t)
	b.url = b.module + "://" + listener.Addr().String()
	var accepting, carrying sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			s.carry(client, b.address, &carrying)
		}
	})
	b.t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		s.cut()
		carrying.Wait()
	})
	return b
}

func (s *shim) carry(client net.Conn, address string, carrying *sync.WaitGroup) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		_ = client.Close()
		return
	}
	p := &pipe{client: client, broker: server}
	s.locked(func() {
		s.pipes = append(s.pipes, p)
		if s.closed {
			p.close()
		}
	})
	carrying.Go(func() {
		s.forward(p, slowWriter{server, s}, client, s.toBroker)
		_ = server.(*net.TCPConn).CloseWrite()
	})
	carrying.Go(func() {
		s.forward(p, client, server, s.toClient)
		p.close()
	})
}

func (s *shim) forward(p *pipe, to io.Writer, from io.Reader, hook func(*pipe, *frame) bool) {
	if hook == nil {
		_, _ = io.Copy(to, from)
		return
	}
	reader := bufio.NewReader(from)
	for {
		f, err := readFrame(reader)
		if err != nil {
			return
		}
		s.mu.Lock()
		pass := hook(p, f)
		s.mu.Unlock()
		if pass {
			_, _ = to.Write(f.bytes)
		}
	}
}

func readFrame(reader *bufio.Reader) (*frame, error) {
	first, err := reader.ReadByte()
	if err != nil {
		return nil, err
	}
	length, err := binary.ReadUvarint(reader)
	if err != nil {
		return nil, err
	}
	body := make([]byte, length)
	_, err = io.ReadFull(reader, body)
	return &frame{append(binary.AppendUvarint([]byte{first}, length), body...)}, err
}

// cut breaks all connections.
func (s *shim) cut() {
	s.locked(func() {
		for _, p := range s.pipes {
			p.close()
		}
		s.pipes = nil
	})
}

// locked runs fn while no hook does.
func (s *shim) locked(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

type slowWriter struct {
	to   io.Writer
	shim *shim
}

func (w slowWriter) Write(p []byte) (written int, err error) {
	const stepsPerSecond = 20
	for written < len(p) && err == nil {
		var rate, n int
		w.shim.locked(func() { rate = w.shim.rate })
		end := len(p)
		if rate > 0 {
			end = min(end, written+rate/stepsPerSecond)
		}
		n, err = w.to.Write(p[written:end])
		written += n
		if rate > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(rate))
		}
	}
	return written, err
}

// editConnack returns a hook that changes what the broker says of itself.
func editConnack(edit func(*packets.Properties)) func(*pipe, *frame) bool {
	return func(_ *pipe, f *frame) bool {
		if connack := as[*packets.Connack](f); connack != nil {
			edit(connack.Properties)
			f.set(connack)
		}
		return true
	}
}

func mqttThrough(t *testing.T, s *shim) *broker {
	t.Helper()
	return newBroker(t, "mqtt").start().through(s)
}

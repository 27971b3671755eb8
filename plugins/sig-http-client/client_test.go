package main

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

// onBoth runs a test with an instance that keeps making requests.
func onBoth(t *testing.T, name string, test func(t *testing.T, start func(*world))) {
	virtually(t, name+" http_poll", func(t *testing.T) {
		test(t, func(w *world) { w.start(w.client.pollType(), `"interval_ms":1000`) })
	})
	virtually(t, name+" http_out", func(t *testing.T) {
		test(t, func(w *world) { w.out("").inject("a b c d e f g h") })
	})
}

func TestRetryAfterIsHeeded(t *testing.T) {
	for name, c := range map[string]struct {
		header http.Header
		want   time.Duration
	}{
		"seconds":          {http.Header{"Retry-After": {"60"}}, time.Minute},
		"a date":           {http.Header{"Retry-After": {"Sat, 01 Jan 2000 00:02:00 GMT"}}, 2 * time.Minute},
		"by a wrong clock": {http.Header{"Retry-After": {"Thu, 01 Jan 1970 00:01:00 GMT"}, "Date": {"Thu, 01 Jan 1970 00:00:00 GMT"}}, time.Minute},
		"days":             {http.Header{"Retry-After": {"999999"}}, maxRetryAfter},
		"nonsense":         {http.Header{"Retry-After": {"-1"}}, 0},
	} {
		onBoth(t, name, func(t *testing.T, start func(*world)) {
			w := newWorld(t, func(call *call) int {
				if call.at > 0 {
					return http.StatusOK
				}
				call.header["Retry-After"], call.header["Date"] = c.header["Retry-After"], c.header["Date"]
				return http.StatusTooManyRequests
			})
			start(w)
			if second := w.after(11 * time.Minute)[1].at; second < c.want || second > c.want+3*time.Second {
				t.Errorf("the second request came after %v", second)
			}
		})
	}
}

// nat joins a client to a server through pipes, and can forget a connection without a word.
type nat struct {
	net.Listener
	accepted chan net.Conn
	last     atomic.Pointer[mapping]
}

type mapping struct {
	net.Conn
	forgotten atomic.Bool
}

func (m *mapping) Write(p []byte) (int, error) {
	if m.forgotten.Load() {
		return len(p), nil
	}
	return m.Conn.Write(p)
}

func (n *nat) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	n.accepted <- far
	n.last.Store(&mapping{Conn: near})
	return n.last.Load(), nil
}

func (n *nat) Accept() (net.Conn, error) {
	conn, open := <-n.accepted
	if !open {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (n *nat) Close() error {
	close(n.accepted)
	return nil
}

func TestAnHTTP2ConnectionThatFallsSilentIsReplaced(t *testing.T) {
	onBoth(t, "with", func(t *testing.T, start func(*world)) {
		w := newWorld(t, func(*call) int {
			time.Sleep(400 * time.Millisecond)
			return http.StatusOK
		})
		var http2 http.Protocols
		http2.SetUnencryptedHTTP2(true)
		between := &nat{accepted: make(chan net.Conn)}
		server := &http.Server{Handler: w, Protocols: &http2}
		go func() { _ = server.Serve(between) }()
		t.Cleanup(func() {
			server.Close()
			time.Sleep(time.Second) // A handler may be asleep.
		})
		transport := newTransport()
		transport.Protocols, transport.DialContext, transport.Proxy = &http2, between.dial, nil
		w.client.http.Transport = transport
		start(w)

		if first := w.after(1100 * time.Millisecond)[0]; first.ProtoMajor != 2 {
			t.Fatalf("it speaks %s", first.Proto)
		}
		between.last.Load().forgotten.Store(true)
		before := len(w.after(time.Second))
		if len(w.after(20*time.Second)) == before {
			t.Error("no request has arrived since")
		}
	})
}

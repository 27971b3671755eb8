package client

import (
	"bufio"
	"context"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/wsio"
)

const patience = 30 * time.Second

var counter = terminal.Ref{Service: "main", Instance: "counter", Terminal: "count"}

// scriptedFeed plays the server, for what the real one cannot be made to do on cue.
type scriptedFeed struct {
	t        testing.TB
	ctx      context.Context
	client   *Client
	accepted chan *peer
}

type peer struct {
	*scriptedFeed
	reader *bufio.Reader
	socket net.Conn
	id     string // of the last command
}

func newScriptedFeed(t testing.TB, options Options) *scriptedFeed {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	f := &scriptedFeed{t: t, ctx: ctx, accepted: make(chan *peer, 16)}
	f.client = serve(t, options, func(w http.ResponseWriter, r *http.Request) {
		socket, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		context.AfterFunc(ctx, func() { socket.Close() })
		key := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
		fmt.Fprintf(socket, "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n", base64.StdEncoding.EncodeToString(key[:]))
		f.accepted <- &peer{scriptedFeed: f, socket: socket, reader: buffered.Reader}
	})
	return f
}

func serve(t testing.TB, options Options, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(server.URL, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func (f *scriptedFeed) accept() *peer {
	f.t.Helper()
	select {
	case p := <-f.accepted:
		return p
	case <-f.ctx.Done():
		f.t.Fatal("the client did not connect")
		return nil
	}
}

// subscribe calls Subscribe while the script answers it.
func (f *scriptedFeed) subscribe(options SubscribeOptions, script func()) (s *Subscription, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s, err = f.client.Subscribe(f.ctx, counter, options)
	}()
	script()
	<-done
	return s, err
}

const confirmation = `{"op":"subscribed","id":"ID","dir":"out"}`

// open returns a confirmed subscription on a new connection.
func (f *scriptedFeed) open(options SubscribeOptions) (s *Subscription, p *peer) {
	f.t.Helper()
	s, err := f.subscribe(options, func() { p = f.accept().expect(`"dir":"out"`).say(confirmation) })
	if err != nil {
		f.t.Fatal(err)
	}
	return s, p
}

// frame reads a frame of that type, and returns its payload.
func (p *peer) frame(op wsio.Opcode) []byte {
	p.t.Helper()
	var raw []byte
	for {
		b, err := p.reader.ReadByte()
		if err != nil {
			p.t.Fatalf("no frame of type %d: %v", op, err)
		}
		raw = append(raw, b)
		if h, complete := wsio.ParseHeader(raw); complete && len(raw) == h.Size+int(h.Length) {
			for i := range raw[h.Size:] {
				raw[h.Size+i] ^= raw[h.Size-4+i%4]
			}
			if h.Opcode != op {
				p.t.Fatalf("got %q in a frame of type %d, want type %d", raw[h.Size:], h.Opcode, op)
			}
			return raw[h.Size:]
		}
	}
}

// expect reads a command that holds the text.
func (p *peer) expect(text string) *peer {
	p.t.Helper()
	var command feedCommand
	if raw := p.frame(wsio.OpText); !strings.Contains(string(raw), text) || json.Unmarshal(raw, &command) != nil {
		p.t.Fatalf("got the command %s, want one with %s", raw, text)
	}
	p.id = command.ID
	return p
}

// say sends messages, with ID standing for that of the last command.
func (p *peer) say(messages ...string) *peer {
	p.t.Helper()
	w := bufio.NewWriter(p.socket)
	for _, m := range messages {
		_, _ = w.Write(wsio.AppendFrame(nil, wsio.OpText, []byte(strings.Replace(m, "ID", p.id, 1))))
	}
	if err := w.Flush(); err != nil {
		p.t.Fatal(err)
	}
	return p
}

func signal(index, n int) string {
	field := ""
	if index > 0 {
		field = fmt.Sprintf(`"idx":%d,`, index)
	}
	return fmt.Sprintf(`{"op":"signal","id":"ID","seq":0,%s"t":1,"type":"int","value":%d}`, field, n)
}

func dropped(count int) string { return fmt.Sprintf(`{"op":"dropped","id":"ID","count":%d}`, count) }

func refused(code string) string { return `{"op":"error","id":"ID","error":"` + code + `"}` }

// wantEvents reads as many events as want has words, each a value or GAP:COUNT.
func wantEvents(ctx context.Context, t testing.TB, s *Subscription, want string) {
	t.Helper()
	var got []string
	for event, err := range s.All(ctx) {
		if err != nil {
			t.Fatalf("after %v: %v; want %s", got, err, want)
		}
		if event.Gap == NoGap {
			got = append(got, event.Value.String())
		} else {
			got = append(got, fmt.Sprintf("%v:%d", event.Gap, event.Count))
		}
		if len(got) == len(strings.Fields(want)) {
			break
		}
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("got %.500s, want %.500s", strings.Join(got, " "), want)
	}
}

package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/ws"
)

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
	conn   *ws.Conn
	socket net.Conn
	id     string // of the last command
}

type withEarlyBytes struct {
	net.Conn
	reader io.Reader
}

func (c withEarlyBytes) Read(p []byte) (int, error) { return c.reader.Read(p) }

func newScriptedFeed(t testing.TB, options Options) *scriptedFeed {
	ctx, cancel := context.WithTimeout(t.Context(), moduletest.Patience)
	t.Cleanup(cancel)
	f := &scriptedFeed{t: t, ctx: ctx, accepted: make(chan *peer, 16)}
	f.client = serve(t, options, func(w http.ResponseWriter, r *http.Request) {
		p := &peer{scriptedFeed: f}
		var err error
		p.conn, err = ws.AcceptOver(w, r, func(socket net.Conn, early []byte) net.Conn {
			p.socket = socket
			return withEarlyBytes{socket, io.MultiReader(bytes.NewReader(early), socket)}
		})
		if err == nil {
			context.AfterFunc(t.Context(), func() { _ = p.conn.CloseNow() })
			f.accepted <- p
		}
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

// expect reads a command that holds the text.
func (p *peer) expect(text string) *peer {
	p.t.Helper()
	_, raw, err := p.conn.Read(p.ctx)
	var command feedCommand
	if err != nil || !strings.Contains(string(raw), text) || json.Unmarshal(raw, &command) != nil {
		p.t.Fatalf("got the command %s, %v; want one with %s", raw, err, text)
	}
	p.id = command.ID
	return p
}

// say sends messages, with ID standing for that of the last command.
func (p *peer) say(messages ...string) *peer {
	p.t.Helper()
	w := bufio.NewWriter(p.socket)
	_ = p.socket.SetWriteDeadline(time.Now().Add(moduletest.Patience))
	for _, m := range messages {
		_, _ = w.Write(ws.AppendFrame(nil, ws.OpText, []byte(strings.Replace(m, "ID", p.id, 1))))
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

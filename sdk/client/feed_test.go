package client

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/wsio"
)

func TestResumingAsksForNothingTwice(t *testing.T) {
	t.Parallel()
	f := newScriptedFeed(t, Options{})
	s, p := f.open(SubscribeOptions{})
	p.say(signal(101, 1), `{"op":"dropped","id":"ID","count":2,"idx":103}`).socket.Close()
	f.accept().expect(`"after":103`).say(confirmation, signal(104, 4)).socket.Close()
	f.accept().expect(`"after":104`).say(confirmation, `{"op":"reset","id":"ID"}`, signal(900, 1))
	wantEvents(f.ctx, t, s, "1 lost:2 4 restarted:0 1")
}

func TestASilentServerIsNoticed(t *testing.T) {
	t.Parallel()
	causes := make(chan error, 100)
	f := newScriptedFeed(t, Options{Timeout: time.Second, OnRetry: func(cause error, _ time.Duration) { causes <- cause }})
	s, _ := f.open(SubscribeOptions{}) // This peer reads no more, so it answers no ping.
	f.accept().expect(`"replay":0`).say(refused("not_retained")).expect(`"dir":"out"}`).say(confirmation, signal(0, 5))
	wantEvents(f.ctx, t, s, "interrupted:0 5")
	if cause := <-causes; !errors.Is(cause, ErrUnreachable) || !strings.Contains(cause.Error(), "ping") {
		t.Errorf("the cause is %v", cause)
	}
}

func TestPingsAreAnswered(t *testing.T) {
	f := newScriptedFeed(t, Options{})
	_, p := f.open(SubscribeOptions{})
	_, _ = p.socket.Write(wsio.AppendFrame(nil, wsio.OpPing, []byte("hello")))
	if pong := p.frame(wsio.OpPong); string(pong) != "hello" {
		t.Errorf("the pong holds %q", pong)
	}
}

func TestASlowConsumerLosesOnlyItsOwnAndIsTold(t *testing.T) {
	for name, options := range map[string]SubscribeOptions{"count": {QueueSignals: 2}, "bytes": {QueueBytes: 16}} {
		t.Run(name, func(t *testing.T) {
			f := newScriptedFeed(t, Options{})
			slow, p := f.open(options)
			p.say(signal(0, 1), signal(0, 2), signal(0, 3), dropped(4), signal(0, 8), dropped(1))
			other, err := f.subscribe(SubscribeOptions{}, func() { p.expect("subscribe").say(confirmation, signal(0, 77)) })
			if err != nil {
				t.Fatal(err)
			}
			wantEvents(f.ctx, t, other, "77")
			wantEvents(f.ctx, t, slow, "1 2 overflow:2 lost:5")
		})
	}
}

func TestMessagesOfAnySizeOrderAndSplit(t *testing.T) {
	f := newScriptedFeed(t, Options{})
	s, p := f.open(SubscribeOptions{})
	long := `"` + strings.Repeat("x", 1<<20) + `"`
	p.say(`{"op":"news","id":"ID"}`, `{"value":`+long+`,"type":"string","id":"ID","op":"signal"}`)
	for _, b := range wsio.AppendFrame(nil, wsio.OpText, []byte(strings.Replace(signal(0, 9), "ID", p.id, 1))) {
		if _, err := p.socket.Write([]byte{b}); err != nil {
			t.Fatal(err)
		}
	}
	wantEvents(f.ctx, t, s, long+" 9")
}

func TestAFinalRefusalEndsTheSubscription(t *testing.T) {
	t.Parallel()
	f := newScriptedFeed(t, Options{})
	s, p := f.open(SubscribeOptions{})
	p.say(signal(0, 1)).socket.Close()
	f.accept().expect("subscribe").say(refused("bad_request")) // as while the runtime restarts
	f.accept().expect("subscribe").say(refused("not_found"))
	wantEvents(f.ctx, t, s, "1")
	if _, err := s.Next(f.ctx); !errors.Is(err, fault.NotFound) || !strings.Contains(err.Error(), counter.String()) {
		t.Errorf("got %v", err)
	}
}

func TestClosingUnsubscribesAndHangsUp(t *testing.T) {
	f := newScriptedFeed(t, Options{})
	s, p := f.open(SubscribeOptions{})
	s.Close()
	if code := p.expect(`"op":"unsubscribe"`).frame(wsio.OpClose); string(code) != "\x03\xe8" {
		t.Errorf("the close frame holds %q, want the code 1000", code)
	}
	if _, err := s.Next(f.ctx); !errors.Is(err, ErrClosed) {
		t.Errorf("Next gave %v", err)
	}
}

func TestSubscribeEndsWithItsContext(t *testing.T) {
	f := newScriptedFeed(t, Options{})
	ctx, cancel := context.WithCancel(f.ctx)
	go func() {
		<-f.accepted
		cancel()
	}()
	if _, err := f.client.Subscribe(ctx, counter, SubscribeOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkFeed reads small ints from a server that costs next to nothing.
func BenchmarkFeed(b *testing.B) {
	f := newScriptedFeed(b, Options{})
	s, p := f.open(SubscribeOptions{})
	const run = 1000
	frames := bytes.Repeat(wsio.AppendFrame(nil, wsio.OpText, []byte(`{"op":"signal","id":"`+p.id+`","seq":1234567,"t":1761212345678,"type":"int","value":1234567}`)), run)
	go func() {
		for sent := 0; sent < b.N; sent += run {
			_, _ = p.socket.Write(frames)
		}
	}()
	b.ReportAllocs()
	b.ResetTimer()
	var read, lost uint64
	for event, err := range s.All(f.ctx) {
		if err != nil {
			b.Fatal(err)
		}
		if read, lost = read+max(event.Count, 1), lost+event.Count; read >= uint64(b.N) {
			break
		}
	}
	b.ReportMetric(float64(read-lost)/b.Elapsed().Seconds(), "signals/s")
	b.ReportMetric(float64(lost), "lost")
}

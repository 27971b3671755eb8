package feed_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestUpgradeRefusals(t *testing.T) {
	t.Parallel()
	h := start(t)
	for _, test := range []struct {
		header, text string
		code         fault.Code
	}{
		{"Sec-WebSocket-Version", "", fault.BadRequest},
		{"Sec-WebSocket-Version", "8", fault.BadRequest},
		{"Sec-WebSocket-Key", "", fault.BadRequest},
		{"Origin", "http://elsewhere.example", fault.ForbiddenOrigin},
	} {
		c := rawws.Upgrade(t, h.URL+"/feed", nil, test.header, test.text)
		rig.Response{Status: c.Status, Body: c.Body}.WantError(t, test.code)
	}
	rig.Do(t, http.MethodGet, h.URL+"/feed", "").WantError(t, fault.BadRequest)
	rawws.Dial(t, h.URL, "Origin", h.URL)
}

var violations = map[string]struct {
	bytes []byte
	code  int
}{
	"binary":                {rawws.Masked(rawws.Binary, "{}"), 1002},
	"first fragment":        {rawws.Masked(0x01, "{"), 1002},
	"continuation":          {rawws.Masked(0x80, "}"), 1002},
	"unmasked":              {[]byte("\x81\x02{}"), 1002},
	"reserved bit 1":        {rawws.Masked(0xc1, "{}"), 1002},
	"reserved bit 3":        {rawws.Masked(0x91, "{}"), 1002},
	"unknown opcode":        {rawws.Masked(0x83, ""), 1002},
	"unknown control":       {rawws.Masked(0x8b, ""), 1002},
	"long ping":             {rawws.Masked(rawws.Ping, strings.Repeat("p", 126)), 1002},
	"fragmented ping":       {rawws.Masked(0x09, ""), 1002},
	"close of one byte":     {rawws.Masked(rawws.Close, "\x03"), 1002},
	"close with a bad code": {rawws.Masked(rawws.Close, "\x03\xed"), 1002},
	"4097 bytes":            {rawws.Masked(rawws.Text, strings.Repeat(" ", 4097)), 1009},
	"a megabyte":            {rawws.Masked(rawws.Text, strings.Repeat(" ", 1<<20)), 1009},
	"only a huge header":    {[]byte("\x81\xff\x7f\xff\xff\xff\xff\xff\xff\xffmask"), 1009},
	"invalid UTF-8":         {rawws.Masked(rawws.Text, "\"\xff\""), 1007},
	"invalid close reason":  {rawws.Masked(rawws.Close, "\x03\xe8\xff"), 1007},
	"close":                 {rawws.Masked(rawws.Close, "\x03\xe8bye"), 1000},
	"close as going away":   {rawws.Masked(rawws.Close, "\x03\xe9"), 1000},
	"close without a code":  {rawws.Masked(rawws.Close, ""), 1000},
}

func TestCloseCodes(t *testing.T) {
	t.Parallel()
	h := start(t)
	h.post("/services/steady/start")
	for name, test := range violations {
		t.Run(name, func(t *testing.T) {
			c := rawws.Dial(t, h.URL)
			c.Subscribe("a", "steady/slow") // So that signals compete with the close frame.
			c.Next()
			c.Send(test.bytes)
			c.ExpectClose(test.code)
			if len(test.bytes) < 5000 {
				rawws.Upgrade(t, h.URL+"/feed", test.bytes).ExpectClose(test.code)
			}
		})
	}
	h.waitForMetric("sighost_taps", 0)
}

func TestFramesMayArriveInAnyPieces(t *testing.T) {
	t.Parallel()
	h := start(t)
	command := rawws.SubscribeCommand("a", "main/a")
	frames := slices.Concat(rawws.Masked(rawws.Ping, "hello"), rawws.Masked(rawws.Text, command+strings.Repeat(" ", 4096-len(command))))
	c := rawws.Upgrade(t, h.URL+"/feed", frames[:14])
	for piece := range slices.Chunk(frames[14:], 7) {
		c.Send(piece)
	}
	if frame := c.Frame(); frame.First != rawws.Pong || string(frame.Payload) != "hello" {
		t.Errorf("the ping was answered with %#x %q", frame.First, frame.Payload)
	}
	c.Expect(`{"op":"subscribed","id":"a","dir":"in"}`)
}

func TestTheNinthConnectionIsClosedAndTheLimitCanBeRaised(t *testing.T) {
	t.Parallel()
	h := start(t)
	var first *rawws.Client
	for range 8 {
		first = h.watch("main/a")
	}
	rig.WantText(t, h.dial().ExpectClose(1013), "signal_feed.max_connections")
	first.Send(rawws.Masked(rawws.Close, ""))
	first.ExpectClose(1000)
	h.watch("main/a")

	raised := start(t, "max_connections=9")
	for range 9 {
		raised.watch("main/a")
	}
}

func TestASilentClientIsPingedAndThenDropped(t *testing.T) {
	t.Parallel()
	h := start(t, "ping_interval=50ms", "silence_timeout=2s")
	answering, silent := h.dial(), h.dial()
	if frame := silent.Frame(); frame.First != rawws.Ping {
		t.Fatalf("got %#x, want a ping", frame.First)
	}
	for h.Metric("sighost_signal_feed_connections") == 2 {
		answering.Send(rawws.Masked(rawws.Pong, string(answering.Frame().Payload)))
	}
	silent.ExpectDrop()
	expectNothing(answering)
}

func TestAStalledClientIsDropped(t *testing.T) {
	t.Parallel()
	h := start(t, "stall_timeout=1s")
	stalled := h.watch("main/a")
	h.fill()
	h.waitForMetric("sighost_signal_feed_connections", 0)
	h.waitForMetric("sighost_taps", 0)
	stalled.ExpectDrop()
}

func TestACloseThatCannotBeWrittenIsGivenUp(t *testing.T) {
	t.Parallel()
	// With this much room the feed still reads the close, behind data that the client never takes.
	h := start(t, "close_timeout=200ms", "max_unsent_bytes=100000000", "stall_timeout=10m")
	stalled := h.watch("main/a")
	h.fill()
	stalled.Send(rawws.Masked(rawws.Close, ""))
	moduletest.Eventually(t, "the connection to be reset", func() bool {
		_, err := stalled.Write([]byte{0})
		return err != nil
	})
}

func TestTheSilenceClockStandsStillWhileTheConnectionIsBehind(t *testing.T) {
	t.Parallel()
	h := start(t, "silence_timeout=2s", "stall_timeout=10m")
	behind := h.watch("flood/fast")
	h.post("/services/flood/start")
	// The client is heard until the flood has filled its connection: the feed then reads no more.
	stop := h.Metric("sighost_signal_feed_delivered_total")
	for sent := -1.0; sent != stop || h.emitted("flood") < int64(stop)+100_000; stop = h.Metric("sighost_signal_feed_delivered_total") {
		sent = stop
		behind.Send(rawws.Masked(rawws.Pong, ""))
	}
	h.post("/services/flood/stop")

	h.dial().ExpectDrop() // A silent client's whole time has passed.
	var got tally
	for got.total() < h.emitted("flood") {
		for range 1000 {
			if got.add(t, behind.Next()); got.dropped > 0 {
				return
			}
		}
		behind.Send(rawws.Masked(rawws.Pong, ""))
	}
	t.Error("the connection was never behind")
}

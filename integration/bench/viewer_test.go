package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/centrifugal/protocol"
	"go.uber.org/goleak"

	"github.com/sighost/sighost/sdk/x/wsio"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// replayed is a connection that gives so many bytes a read, and keeps what is written.
type replayed struct {
	net.Conn
	incoming io.Reader
	readSize int
	written  bytes.Buffer
}

func (r *replayed) Read(into []byte) (int, error) {
	return r.incoming.Read(into[:min(len(into), r.readSize)])
}

func (r *replayed) Write(data []byte) (int, error) { return r.written.Write(data) }

// view runs a viewer to the end of the stream, and returns it with the values that it saw.
func view(sys system, stream []byte, readSize int) (v *viewer, values []int64) {
	t := &tally{delayOf: func(value int64) int64 {
		values = append(values, value)
		return 0
	}}
	v = &viewer{conn: &replayed{incoming: bytes.NewReader(stream), readSize: readSize}, system: sys, tally: t}
	for v.err == nil {
		v.read()
	}
	return v, values
}

// fragments frames each message in pieces of a size, with a pong after each piece.
func fragments(size int, messages ...string) (stream []byte) {
	for _, message := range messages {
		for op := wsio.OpText; message != ""; op = wsio.OpContinuation {
			start, piece := len(stream), message[:min(size, len(message))]
			if stream, message = wsio.AppendFrame(stream, op, []byte(piece)), message[len(piece):]; message != "" {
				stream[start] &^= 0x80
			}
			stream = wsio.AppendFrame(stream, wsio.OpPong, []byte("9"))
		}
	}
	return stream
}

func natsMessage(payload string) string {
	return fmt.Sprintf("MSG t0 1 %d\r\n%s\r\n", len(payload), payload)
}

func centrifugeReply(reply *protocol.Reply) string {
	data, err := protocol.NewProtobufReplyEncoder().Encode(reply)
	if err != nil {
		panic(err)
	}
	return string(append(binary.AppendUvarint(nil, uint64(len(data))), data...))
}

func centrifugePush(payload string) string {
	return centrifugeReply(&protocol.Reply{Push: &protocol.Push{Channel: "t0", Pub: &protocol.Publication{Data: []byte(payload)}}})
}

func feedSignal(payload string) string {
	return `{"op":"signal","id":"0","seq":5,"t":6,"type":"int","value":` + payload + `}`
}

// large outgrows the buffer, and looks like other messages inside.
var large = strings.Repeat("MSG t0 1 0\r\n\r\n", 400) + "[42]"

// Each protocol's messages carry the values 7, 42 and 1234567.
var protocols = []struct {
	system    system
	messages  []string
	confirmed int
	dropped   int64
	answer    string
	refusal   string
}{
	{
		system: sighost{}, confirmed: 1, dropped: 12, refusal: `{"op":"error","id":"0","error":"not_found"}`,
		messages: []string{`{"op":"subscribed","id":"0","dir":"out"}`, feedSignal("7"), `{"op":"dropped","id":"0","count":12}`, feedSignal(large), feedSignal("1234567")},
	},
	{
		system: natsServer{}, confirmed: 1, answer: "PONG\r\n", refusal: "-ERR 'Slow Consumer'\r\n",
		messages: []string{"INFO {}\r\nPONG\r\n" + natsMessage("7") + "PI", "NG\r\n" + natsMessage(large) + natsMessage("1234567")},
	},
	{
		system: centrifugeNode{}, confirmed: 2, answer: "\x00",
		refusal: centrifugeReply(&protocol.Reply{Id: 2, Error: &protocol.Error{Code: 103}}),
		messages: []string{
			centrifugeReply(&protocol.Reply{Id: 1, Connect: &protocol.ConnectResult{Client: "c"}}),
			centrifugeReply(&protocol.Reply{Id: 2, Subscribe: &protocol.SubscribeResult{}}),
			centrifugePush("7") + centrifugeReply(&protocol.Reply{}) + centrifugePush(large), centrifugePush("1234567"),
		},
	},
	{system: nodeRED{}, messages: []string{"7", large, "1234567"}},
}

func FuzzParsersCountTheSameHoweverTheStreamIsCut(f *testing.F) {
	for _, frameSize := range []uint16{0, 6, 130, 65535} {
		for _, readSize := range []uint16{0, 2, 99, 65535} {
			f.Add(frameSize, readSize)
		}
	}
	f.Fuzz(func(t *testing.T, frameSize, readSize uint16) {
		for _, p := range protocols {
			v, values := view(p.system, fragments(int(frameSize)+1, p.messages...), int(readSize)+1)
			if !errors.Is(v.err, io.EOF) || len(v.buffer) > 0 {
				t.Errorf("%T ended with %v, and %d bytes left", p.system, v.err, len(v.buffer))
			}
			if !slices.Equal(values, []int64{7, 42, 1234567}) || v.tally.delivered.Load() != 3 {
				t.Errorf("%T counted %d: %v", p.system, v.tally.delivered.Load(), values)
			}
			if v.confirmed != p.confirmed || v.tally.dropped.Load() != p.dropped {
				t.Errorf("%T found %d confirmations and %d drops", p.system, v.confirmed, v.tally.dropped.Load())
			}
			if written := v.conn.(*replayed).written.String(); written[min(6, len(written)):] != p.answer {
				t.Errorf("%T answered %q", p.system, written)
			}
		}
	})
}

func TestARefusalOrACloseEndsTheViewer(t *testing.T) {
	for _, p := range protocols {
		for _, stream := range [][]byte{fragments(100, p.refusal), wsio.AppendFrame(nil, wsio.OpClose, []byte("\x03\xf5full"))} {
			if v, _ := view(p.system, stream, 100); len(stream) > 0 && (errors.Is(v.err, io.EOF) || v.confirmed > 0) {
				t.Errorf("%T took %q without complaint", p.system, stream)
			}
		}
	}
}

func TestAPingIsAnswered(t *testing.T) {
	v, _ := view(sighost{}, wsio.AppendFrame(nil, wsio.OpPing, []byte("hi")), 1)
	if written := v.conn.(*replayed).written.String(); written != "\x8a\x82\x00\x00\x00\x00hi" {
		t.Errorf("it answered %q", written)
	}
}

// BenchmarkViewer shows that no system pays much more than another for its clients.
func BenchmarkViewer(b *testing.B) {
	const count = 1000
	frame := func(payload string) []byte { return wsio.AppendFrame(nil, wsio.OpText, []byte(payload)) }
	for sys, stream := range map[system][]byte{
		sighost{}:        bytes.Repeat(frame(feedSignal("1234567")), count),
		natsServer{}:     frame(strings.Repeat(natsMessage("1234567"), count)),
		centrifugeNode{}: frame(strings.Repeat(centrifugePush("1234567"), count)),
		nodeRED{}:        bytes.Repeat(frame("1234567"), count),
	} {
		b.Run(fmt.Sprintf("%T", sys), func(b *testing.B) {
			v := &viewer{system: sys, tally: new(tally)}
			for b.Loop() {
				v.buffer = stream
				v.unframe()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(v.delivered), "ns/message")
		})
	}
}

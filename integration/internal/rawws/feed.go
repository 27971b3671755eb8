package rawws

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/terminal"
)

// Message is any message of the feed.
type Message struct {
	Op, ID, Dir, Terminal, Type, Error, Message string
	Seq, Idx, T, Count                          int64
	Value                                       json.RawMessage
	// Text is the message as it came.
	Text string `json:"-"`
}

// Next reads the next message, and answers pings on the way.
func (c *Client) Next() Message {
	c.t.Helper()
	frame := c.Frame()
	for ; frame.First == Ping; frame = c.Frame() {
		c.Send(Masked(Pong, string(frame.Payload)))
	}
	m := Message{Text: string(frame.Payload)}
	if frame.First != Text || !utf8.Valid(frame.Payload) || json.Unmarshal(frame.Payload, &m) != nil {
		c.t.Fatalf("the frame %#x is not a JSON text message: %.300q", frame.First, frame.Payload)
	}
	return m
}

// Expect fails the test unless the next message is exactly this text.
func (c *Client) Expect(text string) {
	c.t.Helper()
	if got := c.Next().Text; got != text {
		c.t.Fatalf("got  %.500s\nwant %s", got, text)
	}
}

// SubscribeCommand returns the command for SERVICE/INSTANCE[/TERMINAL]. Each of fields is more of
// it, such as `"dir":"out"`.
func SubscribeCommand(id, path string, fields ...string) string {
	parts := append(strings.Split(path, "/"), terminal.Default)
	command := fmt.Sprintf(`{"op":"subscribe","id":%q,"service":%q,"instance":%q,"terminal":%q`, id, parts[0], parts[1], parts[2])
	return strings.Join(append([]string{command}, fields...), ",") + "}"
}

// Subscribe sends [SubscribeCommand], and fails the test unless the next message confirms it.
func (c *Client) Subscribe(id, path string, fields ...string) {
	c.t.Helper()
	c.SendText(SubscribeCommand(id, path, fields...))
	if m := c.Next(); m.Op != "subscribed" || m.ID != id {
		c.t.Fatalf("the subscription %s was answered with %s", id, m.Text)
	}
}

// ExpectClose reads past messages to a close frame with that code, which must be the last thing
// that the server sends. It returns the reason.
func (c *Client) ExpectClose(code int) string {
	c.t.Helper()
	frame := c.Frame()
	for frame.First != Close {
		frame = c.Frame()
	}
	if len(frame.Payload) < 2 || int(binary.BigEndian.Uint16(frame.Payload)) != code {
		c.t.Fatalf("the close frame is %q, want the code %d", frame.Payload, code)
	}
	if after, err := c.TryFrame(); !errors.Is(err, io.EOF) {
		c.t.Fatalf("after the close frame came %q (%v), want the end", after.Payload, err)
	}
	return string(frame.Payload[2:])
}

// ExpectDrop reads until the server ends the connection, which it must do without a close frame.
func (c *Client) ExpectDrop() {
	c.t.Helper()
	for {
		frame, err := c.TryFrame()
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			c.t.Fatal("the server kept the connection open")
		case err != nil:
			return
		case frame.First == Close:
			c.t.Fatalf("the server sent the close frame %q", frame.Payload)
		}
	}
}

// Package rawws is a WebSocket client on a bare socket, for tests that must see every frame, send
// frames that no library would, or stop reading. It shares no code with the server.
package rawws

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/moduletest"
)

// The first byte of a frame that is a whole message.
const (
	Text   = 0x81
	Binary = 0x82
	Close  = 0x88
	Ping   = 0x89
	Pong   = 0x8a
)

// Client is one connection. It is closed when the test ends. One goroutine may read while another writes.
type Client struct {
	net.Conn
	// Reader holds what has come after the answer's header.
	Reader *bufio.Reader
	// Status, Header and Body are the answer to the upgrade.
	Status int
	Header http.Header
	Body   string

	t testing.TB
}

// Frame is what the server sent.
type Frame struct {
	First   byte
	Payload []byte
}

// Dial opens the feed of the host at base, and fails the test unless the upgrade succeeds.
// headers are names and values in turn; an empty value leaves a default header out.
func Dial(t testing.TB, base string, headers ...string) *Client {
	t.Helper()
	c := Upgrade(t, base+"/feed", nil, headers...)
	if c.Status != http.StatusSwitchingProtocols {
		t.Fatalf("the upgrade was answered with %d: %s", c.Status, c.Body)
	}
	return c
}

// Upgrade asks for an upgrade, with the bytes of early in the same write, and returns whatever the
// answer. An https address's certificate is not checked.
func Upgrade(t testing.TB, address string, early []byte, headers ...string) *Client {
	t.Helper()
	target, err := url.Parse(address)
	c := &Client{t: t}
	if err == nil {
		c.Conn, err = net.DialTimeout("tcp", target.Host, moduletest.Patience)
	}
	if err != nil {
		t.Fatal(err)
	}
	socket := c.Conn
	t.Cleanup(func() { socket.Close() })
	if target.Scheme == "https" {
		c.Conn = tls.Client(socket, &tls.Config{InsecureSkipVerify: true})
	}
	fields := map[string]string{
		"Host": target.Host, "Upgrade": "websocket", "Connection": "Upgrade",
		"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "c2l4dGVlbiBieXRlIGtleQ==",
	}
	for i := 0; i+1 < len(headers); i += 2 {
		fields[headers[i]] = headers[i+1]
	}
	request := fmt.Appendf(nil, "GET %s HTTP/1.1\r\n", target.RequestURI())
	for name, text := range fields {
		if text != "" {
			request = fmt.Appendf(request, "%s: %s\r\n", name, text)
		}
	}
	c.Send(append(append(request, "\r\n"...), early...))

	c.Reader = bufio.NewReaderSize(c.Conn, 64<<10)
	_ = c.SetReadDeadline(time.Now().Add(moduletest.Patience))
	response, err := http.ReadResponse(c.Reader, nil)
	if err != nil {
		t.Fatalf("no answer to the upgrade: %v", err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	c.Status, c.Header, c.Body = response.StatusCode, response.Header, string(body)
	return c
}

// Masked returns a client's frame.
func Masked(first byte, payload string) []byte {
	frame := []byte{first}
	switch n := len(payload); {
	case n < 126:
		frame = append(frame, 0x80|byte(n))
	case n < 1<<16:
		frame = binary.BigEndian.AppendUint16(append(frame, 0x80|126), uint16(n))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, 0x80|127), uint64(n))
	}
	mask := []byte{0x12, 0x34, 0x56, 0x78}
	frame = append(frame, mask...)
	for i, b := range []byte(payload) {
		frame = append(frame, b^mask[i%4])
	}
	return frame
}

// Send writes bytes as they are.
func (c *Client) Send(data []byte) {
	c.t.Helper()
	_ = c.SetWriteDeadline(time.Now().Add(moduletest.Patience))
	if _, err := c.Write(data); err != nil {
		c.t.Fatalf("cannot send: %v", err)
	}
}

// SendText sends one text message.
func (c *Client) SendText(text string) {
	c.t.Helper()
	c.Send(Masked(Text, text))
}

// TryFrame reads the next frame, or says why there is none.
func (c *Client) TryFrame() (Frame, error) {
	if c.Reader.Buffered() < 1<<10 {
		_ = c.SetReadDeadline(time.Now().Add(moduletest.Patience))
	}
	var header [10]byte
	if _, err := io.ReadFull(c.Reader, header[:2]); err != nil {
		return Frame{}, err
	}
	length, err := uint64(header[1]), error(nil)
	switch {
	case length == 126:
		_, err = io.ReadFull(c.Reader, header[2:4])
		length = uint64(binary.BigEndian.Uint16(header[2:]))
	case length == 127:
		_, err = io.ReadFull(c.Reader, header[2:])
		length = binary.BigEndian.Uint64(header[2:])
	case length > 127:
		err = fmt.Errorf("the server sent a masked frame: % x", header[:2])
	}
	if err != nil {
		return Frame{}, err
	}
	payload := make([]byte, length)
	_, err = io.ReadFull(c.Reader, payload)
	return Frame{header[0], payload}, err
}

// Frame reads the next frame.
func (c *Client) Frame() Frame {
	c.t.Helper()
	frame, err := c.TryFrame()
	if err != nil {
		c.t.Fatalf("no frame came: %v", err)
	}
	return frame
}

package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/gateway"
)

const handOverTimeout = 3 * time.Second

func wantsWebSocket(r *http.Request) bool {
	return httpguts.HeaderValuesContainsToken(r.Header["Upgrade"], "websocket")
}

// checkHandshake holds a request to RFC 6455, section 4.2.1.
func checkHandshake(w http.ResponseWriter, r *http.Request) error {
	if !wantsWebSocket(r) || !httpguts.HeaderValuesContainsToken(r.Header["Connection"], "upgrade") ||
		r.Method != http.MethodGet || r.Proto != "HTTP/1.1" || r.ContentLength != 0 {
		return fault.New(fault.BadRequest, "%.200q takes only a WebSocket upgrade: an HTTP/1.1 GET without a body, "+
			"with Upgrade: websocket and Connection: Upgrade", r.URL.Path)
	}
	if versions := r.Header.Values("Sec-WebSocket-Version"); len(versions) != 1 || versions[0] != "13" {
		w.Header().Set("Sec-WebSocket-Version", "13")
		return fault.New(fault.BadRequest, "Sec-WebSocket-Version must be 13")
	}
	key, err := base64.StdEncoding.DecodeString(r.Header.Get("Sec-WebSocket-Key"))
	if err != nil || len(key) != 16 || len(r.Header.Values("Sec-WebSocket-Key")) != 1 {
		return fault.New(fault.BadRequest, "Sec-WebSocket-Key must be 16 bytes in base64")
	}
	return nil
}

// upgrade gives the client's socket to the module, which answers the request itself.
func (s *server) upgrade(w http.ResponseWriter, r *http.Request, to *route, who *identity) error {
	if err := checkHandshake(w, r); err != nil {
		return err
	}
	if to.Socket == "" {
		return errModuleDown(to)
	}
	s.upgrading.Add(1)
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		s.upgrading.Done()
		return err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	relay, err := handOver(client, to.Socket, append(replayOf(r, to, who), early...))
	if err != nil {
		s.log.Debug("a module did not take a connection", "module", to.Module, "error", err)
		answer := &lateAnswer{header: http.Header{}}
		s.refuse(answer, r, errModuleDown(to))
		answer.send(client)
	}
	go func() { // The handler's return frees the request and its buffers.
		defer s.upgrading.Done()
		defer client.Close()
		if relay != nil {
			s.connections.addTunnels(1)
			defer s.connections.addTunnels(-1)
			relay.run()
		}
	}()
	return nil
}

// replayOf writes the request as the module is to read it.
func replayOf(r *http.Request, to *route, who *identity) []byte {
	header := r.Header.Clone()
	header.Del("Origin")
	rewriteHeaders(header, to, who)
	var replay bytes.Buffer
	target := url.URL{Path: r.URL.Path, RawQuery: r.URL.RawQuery}
	fmt.Fprintf(&replay, "GET %s HTTP/1.1\r\nHost: %s\r\n", target.RequestURI(), r.Host)
	_ = header.Write(&replay) // A buffer takes everything.
	return append(replay.Bytes(), "\r\n"...)
}

// handOver passes on a plain socket itself. TLS cannot leave this process, so for that it passes one
// end of a socket pair, and returns the tunnel that the caller must run.
func handOver(client net.Conn, socket string, replay []byte) (*tunnel, error) {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
	defer cancel()
	secure, isTLS := client.(*tls.Conn)
	if !isTLS {
		return nil, gateway.HandOver(ctx, socket, client.(syscall.Conn), replay)
	}
	ours, theirs, err := gateway.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if err := gateway.HandOver(ctx, socket, theirs, replay); err != nil {
		ours.Close()
		return nil, err
	}
	return &tunnel{client: secure, module: ours}, nil
}

// lateAnswer is a ResponseWriter for a connection that net/http has given up.
type lateAnswer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *lateAnswer) Header() http.Header    { return a.header }
func (a *lateAnswer) WriteHeader(status int) { a.status = status }

func (a *lateAnswer) send(client net.Conn) {
	answer := http.Response{
		ProtoMajor: 1, ProtoMinor: 1, StatusCode: a.status, Header: a.header, Close: true,
		ContentLength: int64(a.Len()), Body: io.NopCloser(a),
	}
	_ = client.SetWriteDeadline(time.Now().Add(handOverTimeout))
	_ = answer.Write(client) // The client has gone; there is nobody to tell.
	// A frozen module may hold a copy of the socket, so closing ours would not end the connection.
	if socket, ok := client.(interface{ CloseWrite() error }); ok {
		_ = socket.CloseWrite()
	}
}

package main

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/sighost/sighost/sdk/x/gateway"
)

const (
	dialTimeout = 3 * time.Second
	// answerWindow is how much of a module's answer may wait here for a slow client.
	answerWindow = 256 << 10
)

// hop is the way to one module process. Each of its transports opens one connection, when first used.
type hop struct {
	http2 *http.Transport
	lean  *gateway.LeanTransport
}

func newHop(socket string) *hop {
	dial := func(ctx context.Context) (net.Conn, error) {
		return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "unix", socket)
	}
	http2 := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := dial(ctx)
			if err != nil {
				return nil, err
			}
			return gateway.NewBatchingConn(conn), nil
		},
		MaxConnsPerHost:    1,
		DisableCompression: true,
		HTTP2:              &http.HTTP2Config{MaxReceiveBufferPerStream: answerWindow},
		Protocols:          new(http.Protocols),
	}
	http2.Protocols.SetUnencryptedHTTP2(true)
	return &hop{http2: http2, lean: &gateway.LeanTransport{Dial: dial}}
}

func (h *hop) closeIfIdle() {
	h.http2.CloseIdleConnections()
	h.lean.CloseIdleConnections()
}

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

// newHop returns the way to one module process. It opens one connection, when first used.
func newHop(socket string) *http.Transport {
	hop := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "unix", socket)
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
	hop.Protocols.SetUnencryptedHTTP2(true)
	return hop
}

// Package client talks to a running sighost: it watches terminals, over the feed or by long
// polling, injects signals, and calls the management API.
//
// A [Client] may be used from any goroutine. A [Subscription] is read by one at a time, and may be
// closed from any. Refusals by the server are [*fault.Error] values.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
)

// DefaultAddress is where `sighost -m 8080` listens.
const DefaultAddress = "127.0.0.1:8080"

// ErrClosed is returned once a subscription or its client has been closed.
var ErrClosed = errors.New("the subscription is closed")

// Options adjust a client. The zero Options suit a host on loopback.
type Options struct {
	// Token is sent with every request, if it is not empty.
	Token string
	// TLS is for https addresses; nil trusts the system's authorities. With it, https is the default scheme.
	TLS *tls.Config
	// Timeout is how long the server may take to connect, confirm a subscription or answer a ping.
	// The default is 10 s.
	Timeout time.Duration
	// OnRetry hears why subscriptions are interrupted, and when they will try again. It may be
	// called from any goroutine, and must not block.
	OnRetry func(cause error, wait time.Duration)
}

// Client is a connection to one host, made when it is first needed. Close it when done.
type Client struct {
	base      string // the URL that paths are appended to
	header    http.Header
	timeout   time.Duration
	onRetry   func(error, time.Duration)
	transport *http.Transport
	feed      feedPool
	pacer     pacer

	mu      sync.Mutex // orders spawn and Close
	running sync.WaitGroup
	life    context.Context
	end     context.CancelCauseFunc
}

// New returns a client for an address: PORT, HOST:PORT, or an http or https URL, whose path is the
// prefix under which a proxy serves the host.
func New(address string, options Options) (*Client, error) {
	base, err := parseAddress(address, options.TLS != nil)
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(options.Token, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return nil, errors.New("the token holds a space, or a character that is not printable ASCII")
	}
	c := &Client{base: base, header: http.Header{}, timeout: cmp.Or(options.Timeout, 10*time.Second), onRetry: options.OnRetry}
	if options.Token != "" {
		c.header.Set("Authorization", "Bearer "+options.Token)
	}
	c.transport = &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           c.dial,
		TLSClientConfig:       options.TLS.Clone(),
		TLSHandshakeTimeout:   c.timeout,
		ExpectContinueTimeout: time.Second,
		ForceAttemptHTTP2:     true,
		HTTP2:                 &http.HTTP2Config{SendPingTimeout: c.timeout, PingTimeout: c.timeout},
		MaxIdleConnsPerHost:   1024, // Over HTTP/1.1 each polling subscription needs its own.
		IdleConnTimeout:       time.Minute,
	}
	c.feed.client, c.pacer.streams = c, map[eventStream]struct{}{}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c, nil
}

func parseAddress(address string, secure bool) (string, error) {
	if strings.ContainsAny(address, "@?") {
		return "", errors.New("the address must hold no user, password or query; a token is given apart from it")
	}
	text, scheme := address, "http://"
	if secure {
		scheme = "https://"
	}
	if port := strings.TrimPrefix(text, ":"); port != "" && strings.Trim(port, "0123456789") == "" {
		text = "127.0.0.1:" + port
	}
	if !strings.Contains(text, "://") {
		text = scheme + text
	}
	u, err := url.Parse(text)
	if err == nil && u.Port() != "" {
		_, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return "", fmt.Errorf("the address %.200q is not PORT, HOST:PORT, or an http:// or https:// URL", address)
	}
	return u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/"), nil
}

// URL returns the address as a URL without a final slash.
func (c *Client) URL() string { return c.base }

// Close ends every subscription, and waits for the client's connections and goroutines to go.
func (c *Client) Close() {
	c.mu.Lock()
	c.end(ErrClosed)
	c.mu.Unlock()
	c.running.Wait()
	c.transport.CloseIdleConnections()
}

// spawn runs task on a goroutine that Close waits for, unless the client is closed.
func (c *Client) spawn(task func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return ErrClosed
	}
	c.running.Go(task)
	return nil
}

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/version"
)

const (
	errorOutput  = "error"
	maxRedirects = 5
	// maxQuotedBytes is how much of a server's refusal a reason quotes.
	maxQuotedBytes = 200
	// pingTime is how long an HTTP/2 connection may be silent before a ping, and again after it.
	pingTime = 8 * time.Second
	// maxRetryAfter keeps a mistaken header from silencing alarms for days.
	maxRetryAfter = 10 * time.Minute
)

// client is what the module's instances share.
type client struct {
	http     *http.Client
	secrets  *secrets     // set by OnConfigure
	retrying atomic.Int64 // instances of http_out

	requests, sent *atomic.Uint64
}

func newClient(m *module.Module) *client {
	return &client{
		http:     &http.Client{Transport: newTransport(), CheckRedirect: checkRedirect},
		requests: m.Counter("requests_total", "Requests that were made, retries included."),
		sent:     m.Counter("sent_total", "Signals that a server has accepted."),
	}
}

func newTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	// A request that times out ends its connection in HTTP/1.1, but not in HTTP/2.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingTime, PingTimeout: pingTime}
	return transport
}

// checkRedirect keeps headers from reaching another origin, and a body from being dropped on the way.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	from, _ := originOf(first.URL.String())
	to, _ := originOf(next.URL.String())
	if from != to || next.Method != first.Method || len(earlier) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// request is one that is ready to be sent.
type request struct {
	method      string
	address     []byte
	contentType string
	body        []byte
	// id is the Idempotency-Key, if the target's headers have none.
	id string
	// maxAnswer is how much of the answer's body is read.
	maxAnswer int64
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// do returns any answer. Its errors hold no secret.
func (c *client) do(life context.Context, t *target, r request) (answer, error) {
	ctx, cancel := context.WithTimeout(life, t.timeout)
	defer cancel()
	a, err := c.exchange(ctx, t, r)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	switch {
	case err == nil:
		return a, nil
	case ctx.Err() != nil:
		return a, fmt.Errorf("%s gave no whole answer within %v", t.origin, t.timeout)
	default:
		return a, fmt.Errorf("%s: %s", t.origin, c.secrets.hide(err.Error()))
	}
}

func (c *client) exchange(ctx context.Context, t *target, r request) (answer, error) {
	address, headers := t.split(r.address)
	outgoing, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(r.body))
	if err != nil {
		return answer{}, err
	}
	outgoing.Header.Set("User-Agent", "sighost/"+version.Version)
	if r.contentType != "" {
		outgoing.Header.Set("Content-Type", r.contentType)
	}
	if r.id != "" {
		outgoing.Header.Set("Idempotency-Key", r.id)
	}
	maps.Copy(outgoing.Header, headers)
	c.requests.Add(1)
	response, err := c.http.Do(outgoing)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	a := answer{status: response.StatusCode, header: response.Header}
	a.body, err = io.ReadAll(io.LimitReader(response.Body, r.maxAnswer))
	return a, err
}

func (a answer) ok() bool { return a.status/100 == 2 }

// retryAfter returns how long a server that refuses asks to be left alone. The header holds seconds, or a date.
func (a answer) retryAfter() time.Duration {
	if a.ok() {
		return 0
	}
	header := a.header.Get("Retry-After")
	seconds, err := strconv.ParseUint(header, 10, 32)
	if err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	date, err := http.ParseTime(header)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(a.header.Get("Date")) // A device's clock may be far off.
	if err != nil {
		now = time.Now()
	}
	return min(date.Sub(now), maxRetryAfter)
}

// refusal words an answer that is no success.
func (c *client) refusal(t *target, a answer) error {
	said := strings.Join(strings.Fields(c.secrets.hide(string(a.body))), " ")
	if a.status/100 == 3 {
		said = "a redirect is followed only within one origin, and only if it keeps the method"
	}
	reason := fmt.Sprintf("%s answered %d %s", t.origin, a.status, http.StatusText(a.status))
	if said != "" {
		reason += fmt.Sprintf(": %.*s", maxQuotedBytes, said)
	}
	return errors.New(reason)
}

// report counts a failure, and emits it at the error output.
func report(ctx capsule.Context, t *target, body []byte, reason error) {
	ctx.Reject(reason)
	ctx.Output(errorOutput).Emit(value.MapOf(
		value.Pair("payload", payload.Excerpt(body)), value.Pair("reason", value.String(reason.Error())), value.Pair("url", value.String(t.written)),
	))
}

// status is the module's line in /modules. Any reader sees that, so it names no instance and no server.
func (c *client) status() string {
	count := c.retrying.Load()
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("instances that are retrying: %d; the log says why", count)
}

package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/fault"
)

// forward passes a request to its module, and the answer back. It does not limit the module's time:
// the host kills a module that is silent, and that ends the request.
func (s *server) forward(w http.ResponseWriter, r *http.Request, to *route, who *identity) error {
	if to.transport == nil {
		return errModuleDown(to)
	}
	defer func() {
		if s.routes.Load().transports[to.Socket] == nil { // The module is stopping, and waits for its connections to close.
			to.transport.CloseIdleConnections()
		}
	}()
	if who.valid == nil {
		return s.proxy(w, r, to, who)
	}
	return s.proxyUntilRevoked(w, r, to, who)
}

// proxyUntilRevoked ends the request when the caller's token is revoked.
func (s *server) proxyUntilRevoked(w http.ResponseWriter, r *http.Request, to *route, who *identity) (failure error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	hasBody := r.ContentLength != 0
	revoked := make(chan struct{})
	stopWatching := context.AfterFunc(who.valid, func() {
		defer close(revoked)
		cancel(errRevoked)
		if hasBody {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now()) // Wakes the reader of the upload.
		}
	})
	defer func() {
		stopped := stopWatching()
		if stopped {
			return
		}
		<-revoked
		if !hasBody || r.ProtoMajor != 1 {
			return
		}
		// After a read has timed out, net/http cancels every later request of that connection.
		if failure == nil {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Connection", "close")
	}()
	return s.proxy(w, r.WithContext(ctx), to, who)
}

// proxy has written nothing if it returns an error.
func (s *server) proxy(w http.ResponseWriter, r *http.Request, to *route, who *identity) (failure error) {
	proxy := httputil.ReverseProxy{
		Transport:  to.transport,
		BufferPool: buffers,
		ErrorLog:   s.http.ErrorLog,
		Rewrite: func(p *httputil.ProxyRequest) {
			out := p.Out.URL
			out.Scheme, out.Host, out.User, out.RawPath, out.RawQuery = "http", "module", nil, "", r.URL.RawQuery
			for _, name := range [...]string{"Connection", "Upgrade"} {
				delete(p.Out.Header, name) // It concerns only the client's own connection.
			}
			rewriteHeaders(p.Out.Header, to, who)
		},
		ModifyResponse: func(answer *http.Response) error {
			s.sites.decorate(answer.Header, r)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = s.explain(r, to, err) },
	}
	switch {
	case r.ContentLength == 0:
	case to.Streaming:
		_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
		isLong := r.ContentLength < 0 || r.ContentLength > maxBodyBytes
		if isLong && r.ProtoMajor == 1 {
			// The module may answer before the upload ends. To keep the connection, net/http would wait for that.
			w.Header().Set("Connection", "close")
			proxy.FlushInterval = -1
		}
	case r.ContentLength > maxBodyBytes:
		return &http.MaxBytesError{Limit: maxBodyBytes}
	default:
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	}
	guard := &stallGuard{ResponseWriter: w, timeout: s.writeTimeout}
	proxy.ServeHTTP(guard, r)
	if failure == nil {
		guard.arm() // For what net/http sends after the handler has returned.
	}
	return failure
}

// explain says why a request got no answer from its module.
func (s *server) explain(r *http.Request, to *route, err error) error {
	if cause, ours := errors.AsType[*fault.Error](context.Cause(r.Context())); ours {
		return cause
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	// Over HTTP/1.1 a read that times out cancels the request, and that may be all that err says.
	cancelled := r.Context().Err() != nil
	if errors.Is(err, os.ErrDeadlineExceeded) || (cancelled && r.ContentLength != 0 && !to.Streaming) {
		return fault.New(fault.BadRequest, "the body did not arrive within %v", s.bodyTimeout)
	}
	if !cancelled {
		s.log.Debug("a module did not answer", "module", to.Module, "error", err)
	}
	return errModuleDown(to)
}

const bufferSize = 32 << 10

// bufferPool lends the buffers through which answers are copied.
type bufferPool struct{ pool sync.Pool }

var buffers = &bufferPool{sync.Pool{New: func() any { return new([bufferSize]byte) }}}

func (p *bufferPool) Get() []byte  { return p.pool.Get().(*[bufferSize]byte)[:] }
func (p *bufferPool) Put(b []byte) { p.pool.Put((*[bufferSize]byte)(b)) }

const (
	dialTimeout = 3 * time.Second
	// answerWindow is how much of a module's answer may wait here for a slow client.
	answerWindow = 256 << 10
)

// newTransport returns the way to one module process. It opens one connection, when first used.
func newTransport(socket string) *http.Transport {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "unix", socket)
		},
		MaxConnsPerHost:       1,
		DisableCompression:    true,
		ExpectContinueTimeout: time.Second,
		HTTP2:                 &http.HTTP2Config{MaxReceiveBufferPerStream: answerWindow},
		Protocols:             new(http.Protocols),
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}

// stallGuard gives each write to a client a time limit. The time between writes has none, so a held
// poll or a quiet stream goes on.
type stallGuard struct {
	http.ResponseWriter
	timeout time.Duration
}

func (g *stallGuard) Write(p []byte) (int, error) {
	g.arm()
	defer g.disarm()
	return g.ResponseWriter.Write(p)
}

func (g *stallGuard) FlushError() error {
	g.arm()
	defer g.disarm()
	return http.NewResponseController(g.ResponseWriter).Flush()
}

func (g *stallGuard) Unwrap() http.ResponseWriter { return g.ResponseWriter }

func (g *stallGuard) arm()    { g.setDeadline(time.Now().Add(g.timeout)) }
func (g *stallGuard) disarm() { g.setDeadline(time.Time{}) }

func (g *stallGuard) setDeadline(deadline time.Time) {
	// It fails only once the connection has gone, and then so does the write.
	_ = http.NewResponseController(g.ResponseWriter).SetWriteDeadline(deadline)
}

package module

import (
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strconv"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/gateway"
)

type route struct {
	gateway.Route
	handler http.Handler
}

// RouteOption qualifies a route.
type RouteOption func(*gateway.Route)

// Upgrade makes a route take WebSocket upgrades, and nothing else. Its handler gets the client's own
// socket, which outlives a crash of the HTTP server. It is closed under the handler if the
// caller's token is revoked. At a stop, the request's context ends after the OnStop hooks.
func Upgrade(r *gateway.Route) { r.Upgrade = true }

// Streaming lifts the limit of 1 MiB on a route's request bodies.
func Streaming(r *gateway.Route) { r.Streaming = true }

// Handle serves "[METHOD ]/PREFIX" and every path below it, to callers that have the role. A * stands
// for any one segment, and an ending of /{$} leaves out the paths below.
//
// The handler sees the whole path. Its request's context holds the caller: pass it to taps and
// management operations. Answer errors with [fault.Write].
func (m *Module) Handle(pattern string, role access.Role, handler http.Handler, options ...RouteOption) {
	parsed, err := gateway.ParseRoute(pattern, role)
	for _, option := range options {
		option(&parsed)
	}
	m.mistakes = append(m.mistakes, err)
	m.routes = append(m.routes, route{parsed, handler})
	if !slices.Contains(m.info.Needs, HTTPServer) && !slices.Contains(m.info.After, HTTPServer) {
		m.info.Needs = append(slices.Clip(m.info.Needs), HTTPServer)
	}
}

// HandleFunc is [Module.Handle] for a function.
func (m *Module) HandleFunc(pattern string, role access.Role, handler http.HandlerFunc, options ...RouteOption) {
	m.Handle(pattern, role, handler, options...)
}

// Every request of every client shares the gateway's one connection. So that an upload which waits
// holds up no other, the connection's window is many times a stream's.
const (
	maxStreams       = 1 << 20
	streamWindow     = 1 << 20
	connectionWindow = 1 << 30
)

// serveRoutes listens where the module has routes, and returns what stops that, in order.
func (m *Module) serveRoutes(httpSocket, upgradeSocket string) (servers []*http.Server, err error) {
	if slices.ContainsFunc(m.routes, func(r route) bool { return !r.Upgrade }) {
		listener, err := listenForGateway(httpSocket)
		if err != nil {
			return servers, err
		}
		listener.Process = m.hostPID // It reads the history for a replay.
		server := m.newHTTPServer()
		server.Protocols.SetUnencryptedHTTP2(true)
		server.HTTP2 = &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: connectionWindow,
		}
		servers = append(servers, server)
		go func() { m.servingEnded(server.Serve(listener)) }()
	}
	if slices.ContainsFunc(m.routes, func(r route) bool { return r.Upgrade }) {
		server := m.newHTTPServer()
		listener, err := m.listenForUpgrades(server, upgradeSocket)
		if err != nil {
			return servers, err
		}
		servers = append(servers, server)
		go func() { m.servingEnded(server.Serve(listener)) }()
	}
	return servers, nil
}

func (m *Module) newHTTPServer() *http.Server {
	return &http.Server{
		Handler:   http.HandlerFunc(m.dispatch),
		ErrorLog:  m.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
		Protocols: new(http.Protocols),
	}
}

// servingEnded makes the next health check fail, unless the module is stopping.
func (m *Module) servingEnded(err error) {
	if m.ctx.Err() == nil {
		m.host.Load().broken.Store(&err)
	}
}

// dispatch follows the gateway's choice of route, so the role that it checked and the handler that
// runs cannot disagree.
func (m *Module) dispatch(w http.ResponseWriter, r *http.Request) {
	index, indexErr := strconv.Atoi(r.Header.Get(gateway.RouteHeader))
	header := r.Header.Get(gateway.CallerHeader)
	caller, callerErr := access.ParseCaller(header)
	if indexErr != nil || callerErr != nil || index < 0 || index >= len(m.routes) {
		fault.Write(w, fault.New(fault.Forbidden, "the request did not come through the HTTP server"))
		return
	}
	if client, upgraded := r.Context().Value(clientKey{}).(*handedOver); upgraded {
		if !m.upgrades.admit(client, gateway.CredentialOf(header)) {
			fault.Write(w, fault.New(fault.Unauthorized, "the token has been revoked"))
			return
		}
		defer m.upgrades.handlerReturned()
		defer m.survivePanic(r, func() { client.Close() })
	} else {
		tracked := &answer{ResponseWriter: w}
		w = tracked
		defer m.survivePanic(r, func() { tracked.fail(m.info.Name) })
	}
	m.routes[index].handler.ServeHTTP(w, r.WithContext(access.WithCaller(r.Context(), caller)))
}

func (m *Module) survivePanic(r *http.Request, tellClient func()) {
	switch cause := recover(); cause {
	case nil:
	case http.ErrAbortHandler:
		panic(cause)
	default:
		m.log.Error("handler panicked", "path", r.URL.Path, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		tellClient()
	}
}

// answer knows whether a handler has begun to write.
type answer struct {
	http.ResponseWriter
	begun bool
}

func (a *answer) WriteHeader(status int) {
	a.begun = a.begun || status >= http.StatusOK
	a.ResponseWriter.WriteHeader(status)
}

func (a *answer) Write(p []byte) (int, error) {
	a.begun = true
	return a.ResponseWriter.Write(p)
}

func (a *answer) Flush() { _ = a.FlushError() }

func (a *answer) FlushError() error {
	a.begun = true
	return http.NewResponseController(a.ResponseWriter).Flush()
}

func (a *answer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

// fail breaks off an answer that has begun, so that half of it cannot pass for the whole.
func (a *answer) fail(module string) {
	if a.begun {
		panic(http.ErrAbortHandler)
	}
	clear(a.Header())
	fault.Write(a, fault.New(fault.Internal, "the module %s failed on this request; see the host's log", module))
}

package module

import (
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/gateway"
)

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

package main

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/plugins/internal/opencmw"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/gateway"
)

var errNotRunning = fault.New(fault.Unavailable, "the runtime is starting, restarting or stopping; try again")

// ServeHTTP takes every request through the checks, and then to its module.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	if r.ContentLength != 0 {
		// Also for a refusal, after which net/http reads the body to its end.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.bodyTimeout))
	}
	if wantsWebSocket(r) {
		w.Header().Set("Connection", "close")
	}
	err := s.handle(w, r)
	if err != nil {
		s.refuse(w, r, err)
	}
	if r.Close && r.ContentLength > maxBodyBytes {
		closeGently(w)
	}
}

// closeGently gives a client that is still uploading time to read its answer. If that client asked
// for "Connection: close", net/http would close at once, and the reset would lose the answer. It
// waits first only once a MaxBytesReader has hit its limit.
func closeGently(w http.ResponseWriter) {
	_, _ = http.MaxBytesReader(w, io.NopCloser(strings.NewReader("x")), 0).Read(make([]byte, 1))
}

// handle has written nothing if it returns an error.
func (s *server) handle(w http.ResponseWriter, r *http.Request) error {
	excess := s.connections.shed()
	if excess > 0 {
		w.Header().Set("Connection", "close")
		return fault.New(fault.Unavailable, "all %d connections are in use; try again, or raise the limit on open files "+
			"and http_server.max_connections", s.connections.limit)
	}
	table := s.routes.Load()
	badPath := checkPath(r.URL)
	var to *route
	var allowed []string
	if badPath == nil {
		to, allowed = table.match(r.Method, r.URL.Path, wantsWebSocket(r))
	}
	if err := s.checkSite(r, to); err != nil {
		return err
	}
	if isPreflight(r) {
		s.sites.answerPreflight(w, r)
		return nil
	}
	if badPath != nil {
		return badPath
	}
	if !table.running {
		return errNotRunning
	}
	who, err := s.identify(r, wantsWebSocket(r) && (to == nil || to.Upgrade))
	if s.sites.isForeign(r) {
		who = anonymous
	}
	if err != nil && (to == nil || to.Role != access.Public) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="sighost"`)
		return err
	}
	if to == nil {
		return unrouted(w, r, allowed)
	}
	if err := who.require(to.Role); err != nil {
		return err
	}
	switch {
	case to == healthRoute:
		s.sites.decorate(w.Header(), r)
		fault.WriteJSON(w, http.StatusOK, map[string]string{"status": "ok"})
		return nil
	case to.Upgrade:
		return s.upgrade(w, r, to, who)
	default:
		return s.forward(w, r, to, who)
	}
}

// checkSite refuses a foreign origin or host name. to is nil if the request has no route.
//
// A browser names its origin even for a page's own scripts. So that a page behind a misconfigured
// proxy can load and say what is wrong, any origin may fetch a module's public files.
func (s *server) checkSite(r *http.Request, to *route) error {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	publicFile := reads && to != nil && to != healthRoute && to.Role == access.Public && !to.Upgrade
	if !publicFile {
		if err := s.sites.checkOrigin(r); err != nil {
			return err
		}
	}
	if s.tokenFile != "" {
		return nil
	}
	return s.sites.checkHost(r)
}

func unrouted(w http.ResponseWriter, r *http.Request, allowed []string) error {
	if len(allowed) == 0 {
		return fault.New(fault.NotFound, "no module serves %.200q", r.URL.Path)
	}
	methods := strings.Join(allowed, ", ")
	w.Header().Set("Allow", methods)
	return fault.New(fault.MethodNotAllowed, "%.200q takes %s, not %.20s", r.URL.Path, methods, r.Method)
}

func (s *server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal := fault.From(err)
	switch refusal.Code.Status() {
	case http.StatusUnauthorized, http.StatusForbidden:
		s.refusals.Add(1)
		// Nothing that the client sent is logged: a token may be anywhere in it.
		s.log.Debug("refused a request", "client", r.RemoteAddr, "error", string(refusal.Code))
	}
	if opencmw.IsPoll(r.URL) {
		opencmw.PrepareError(r.Context(), w.Header(), r.URL, refusal.Code)
	}
	s.sites.decorate(w.Header(), r)
	fault.Write(w, err)
}

func errModuleDown(to *route) error {
	return fault.New(fault.Unavailable, "the module %s is not answering; try again", to.Module)
}

// rewriteHeaders turns a client's headers into those that a module gets: no credentials, nothing in our
// own name, and then the route and the caller.
func rewriteHeaders(header http.Header, to *route, who *identity) {
	for name := range header {
		if strings.HasPrefix(name, "Sig-") || name == "Authorization" || name == "Proxy-Authorization" {
			delete(header, name)
		}
	}
	_, protocols := splitProtocols(header)
	if len(protocols) > 0 {
		header[protocolHeader] = []string{strings.Join(protocols, ", ")}
	} else {
		delete(header, protocolHeader)
	}
	header[gateway.RouteHeader] = []string{strconv.Itoa(to.Index)}
	header[gateway.CallerHeader] = []string{who.header}
}

package supervisor

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/gateway"
)

// Get asks a module's route with that prefix for a path, as the gateway would for the caller that ctx
// holds. It returns the body of a success. Only ctx limits the time.
func (s *Set) Get(ctx context.Context, module, prefix, path string) (io.ReadCloser, error) {
	caller := access.CallerOf(ctx)
	target, err := s.target(module, prefix)
	if err == nil {
		err = caller.Require(target.Role)
	}
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://module"+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set(gateway.RouteHeader, strconv.Itoa(target.Index))
	request.Header.Set(gateway.CallerHeader, caller.String())
	transport := &http.Transport{
		Protocols: new(http.Protocols), DisableKeepAlives: true, DisableCompression: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", target.Socket)
		},
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "the module %s does not answer: %v", module, err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := fault.New(fault.Unavailable, "the module %s has answered with the status %d", module, response.StatusCode)
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(refusal) // Or the status says it.
	return nil, refusal
}

func (s *Set) target(module, prefix string) (gateway.Target, error) {
	for _, m := range s.list() {
		current, p := m.view()
		at := slices.IndexFunc(current.routes, func(r gateway.Route) bool {
			return r.Prefix == prefix && !r.Upgrade && (r.Method == "" || r.Method == http.MethodGet)
		})
		switch {
		case current.GetName() != module || at < 0:
		case p == nil:
			return gateway.Target{}, fault.New(fault.Unavailable, "the module %s is not running", module)
		default:
			return gateway.Target{Route: current.routes[at], Module: module, Index: at, Socket: p.Socket(httpSocket)}, nil
		}
	}
	return gateway.Target{}, fault.New(fault.NotFound, "this needs the module %s; start the host with --module %[1]s", module)
}

package main

import (
	"net"
	"net/http"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
)

func TestOriginHostAndRoleWithoutTokens(t *testing.T) {
	socket, _ := fakeModule(t, echo)
	given := defaults()
	given.origins = []string{"HTTPS://App.Example:443/", "http://localhost:3000"}
	given.allowHosts = []string{"Plant.Example"}
	s := start(t, given, target("/", access.Admin, socket))
	for _, c := range []struct {
		header, value string
		want          fault.Code
	}{
		{"Origin", "http://" + s.address, ""},
		{"Origin", "http://localhost:3000", ""},
		{"Origin", "https://app.example", fault.Forbidden},
		{"Origin", "https://" + s.address, fault.ForbiddenOrigin},
		{"Origin", "http://localhost:3001", fault.ForbiddenOrigin},
		{"Origin", "https://app.example.org", fault.ForbiddenOrigin},
		{"Origin", "null", fault.ForbiddenOrigin},
		{"Origin", "", fault.ForbiddenOrigin},
		{"Host", "LOCALHOST:80", ""},
		{"Host", "[::1]:80", ""},
		{"Host", "192.0.2.1", fault.Forbidden},
		{"Host", "plant.example.:8080", fault.Forbidden},
		{"Host", "localhost.example", fault.ForbiddenHost},
		{"Host", "127.0.0.1.example", fault.ForbiddenHost},
		{"Forwarded", "for=192.0.2.1", fault.Forbidden},
		{"X-Forwarded-For", "127.0.0.1", fault.Forbidden},
		{"X-Forwarded-Proto", "https", fault.Forbidden},
		{"X-Forwarded-Host", "localhost", fault.Forbidden},
		{"X-Real-IP", "127.0.0.1", fault.Forbidden},
		{"Via", "1.1 proxy", fault.Forbidden},
	} {
		t.Run(c.header+" "+c.value, func(t *testing.T) { s.get("/x", c.header, c.value).want(t, c.want) })
	}
}

func TestCORS(t *testing.T) {
	socket, _ := fakeModule(t, func(w http.ResponseWriter, _ *http.Request) {
		for name, value := range map[string]string{
			"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Credentials": "true", "Vary": "Authorization", "X-Index": "1",
		} {
			w.Header().Set(name, value)
		}
	})
	const page = "https://app.example"
	given := withTokens(t)
	given.origins = []string{page}
	s := start(t, given, target("/open", access.Public, socket), target("/shut", access.Admin, socket))

	for name, c := range map[string]struct {
		answer                        answer
		status                        int
		origin, vary, header, mention string
	}{
		"no origin":    {s.get("/open"), 200, "", "Authorization, Origin", "X-Index", "1"},
		"allowed":      {s.get("/open", "Origin", page), 200, page, "Authorization, Origin", "Access-Control-Expose-Headers", "x-index"},
		"other origin": {s.get("/shut", "Origin", "https://other.example"), 403, "", "Origin", "Cache-Control", "no-store"},
		"public file":  {s.get("/open", "Origin", "https://other.example"), 200, "", "Authorization, Origin", "X-Index", "1"},
		"public post":  {s.do("POST", "/open", nil, "Origin", "https://other.example"), 403, "", "Origin", "Cache-Control", "no-store"},
		"error":        {s.get("/shut", "Origin", page), 401, page, "Origin", "Access-Control-Expose-Headers", "www-authenticate"},
		"preflight": {
			s.do("OPTIONS", "/shut", nil, "Origin", page, "Access-Control-Request-Method", "PUT", "Access-Control-Request-Headers", "authorization"),
			204, page, "Origin", "Access-Control-Allow-Headers", "authorization",
		},
	} {
		h := c.answer.header
		if c.answer.status != c.status || h.Get("Access-Control-Allow-Origin") != c.origin || h.Get("Vary") != c.vary || h["Access-Control-Allow-Credentials"] != nil {
			t.Errorf("%s: got %d %v", name, c.answer.status, h)
		}
		wantText(t, h.Get(c.header), c.mention)
	}
}

func TestAForeignPageIsAStrangerAtAPublicRoute(t *testing.T) {
	socket, _ := fakeModule(t, echo)
	s := start(t, defaults(), target("/", access.Public, socket))
	wantText(t, s.get("/x", "Origin", "http://localhost:1").want(t, "").body, "Sig-Caller: public;")
	s.get("/x", "Host", "other.example").want(t, fault.ForbiddenHost)
}

func TestBadSettings(t *testing.T) {
	for want, given := range map[string]settings{
		`-o "app.example" is not an origin`:        {origins: []string{"app.example"}},
		`-o "http://a/b" is not an origin`:         {origins: []string{"http://a/b"}},
		`--allow-host "http://a" is not a host`:    {allowHosts: []string{"http://a"}},
		"--tls-cert and --tls-key go together":     {tlsCert: "cert"},
		"--tls-cert and --tls-key: open missing":   {tlsCert: "missing", tlsKey: "missing"},
		"are not a PEM certificate and its key":    {tlsCert: "main.go", tlsKey: "main.go"},
		"--token-file: open missing":               {tokenFile: "missing"},
		"holds no token; make one with `sigctl":    {tokenFile: "/dev/null"},
		"--token-file and --insecure-no-auth cont": {tokenFile: "tokens", insecureNoAuth: true},
	} {
		if err := newServer(given, nil, nil).configure(); err == nil {
			t.Errorf("no error, want %s", want)
		} else {
			wantText(t, err.Error(), want)
		}
	}
}

// claimsAddress is a listener that is never served.
type claimsAddress struct {
	net.Listener
	ip net.IP
}

func (l claimsAddress) Addr() net.Addr { return &net.TCPAddr{IP: l.ip, Port: 80} }

func TestOpenAddressNeedsTokens(t *testing.T) {
	for _, ip := range []net.IP{net.IPv4zero, net.IPv6unspecified, net.IPv4(192, 0, 2, 1)} {
		err := newServer(defaults(), hclog.NewNullLogger(), nil).Listen(t.Context(), claimsAddress{ip: ip})
		if err == nil {
			t.Fatalf("%s is served without tokens", ip)
		}
		wantText(t, err.Error(), "sigctl token", "--token-file", "--insecure-no-auth")
	}
}

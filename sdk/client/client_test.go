package client

import (
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/value"
)

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"8080": "http://127.0.0.1:8080", ":8080": "http://127.0.0.1:8080", "[::1]:1": "http://[::1]:1",
		"localhost:80/": "http://localhost:80", "https://localhost/plant/": "https://localhost/plant",
		"": "", "99999": "", "ftp://localhost": "", "localhost:port": "", "http://me:secret@localhost": "", "localhost?token=secret": "",
		"http://me:secret@localhost:port": "",
	} {
		got, err := parseAddress(address, false)
		if got != want || (err != nil) != (want == "") || (err != nil && strings.Contains(err.Error(), "secret")) {
			t.Errorf("%q gave %q, %v; want %q", address, got, err, want)
		}
	}
	if c, _ := New("8443", Options{TLS: new(tls.Config)}); c.URL() != "https://127.0.0.1:8443" {
		t.Errorf("with TLS the URL is %s", c.URL())
	}
}

func TestBadInputIsRefusedBeforeAnyRequest(t *testing.T) {
	c := serve(t, Options{}, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the server was asked for %s", r.URL) })
	inject := func(v value.Value) error {
		return c.Manage().Inject(t.Context(), counter, value.BatchOf(value.Int(1), v))
	}
	subscribe := func(options SubscribeOptions) error {
		_, err := c.Subscribe(t.Context(), counter, options)
		return err
	}
	for want, err := range map[string]error{
		`the service "../system"`: c.Manage().DeleteService(t.Context(), "../system", ""),
		`the service ""`:          c.Manage().DeleteService(t.Context(), "", ""),
		"the bytes":               inject(value.Bytes([]byte("a"))),
		"the list [null]":         inject(value.List(value.Double(math.Inf(1)))),
		"the string":              inject(value.String("\xff")),
		"not NaN":                 subscribe(SubscribeOptions{MaxHz: math.NaN()}),
		"give one":                subscribe(SubscribeOptions{Replay: 1, After: 1}),
		"negative":                subscribe(SubscribeOptions{Replay: -1}),
		"the condition":           subscribe(SubscribeOptions{Where: strings.Repeat("x", 4096)}),
		"use the feed":            subscribe(SubscribeOptions{LongPoll: true, Where: "true"}),
	} {
		if !errors.Is(err, fault.BadRequest) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want bad_request with %q", err, want)
		}
	}
}

func TestAProxysErrorPageGetsACode(t *testing.T) {
	for status, want := range map[int]fault.Code{502: fault.Unavailable, 403: fault.Forbidden, 302: fault.Unavailable} {
		c := serve(t, Options{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "<html>")
		})
		_, asked := c.Manage().System(t.Context())
		_, subscribed := c.Subscribe(t.Context(), counter, SubscribeOptions{})
		_, polled := c.Subscribe(t.Context(), counter, SubscribeOptions{LongPoll: true})
		if !errors.Is(asked, want) || !errors.Is(subscribed, want) || !errors.Is(polled, want) {
			t.Errorf("%d gave %v; %v; %v", status, asked, subscribed, polled)
		}
	}
}

func TestUnderTLSPollsUseHTTP2AndUpgradesDoNot(t *testing.T) {
	protocols := make(chan string, 3)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		protocols <- r.Proto + " " + r.Header.Get("Authorization")
		fault.Write(w, fault.New(fault.Forbidden, "no"))
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	c, _ := New(server.URL, Options{Token: "t", TLS: server.Client().Transport.(*http.Transport).TLSClientConfig})
	defer c.Close()
	for _, want := range []string{"HTTP/2.0 Bearer t", "HTTP/1.1 Bearer t"} {
		_, err := c.Subscribe(t.Context(), counter, SubscribeOptions{LongPoll: want[5] == '2'})
		if !errors.Is(err, fault.Forbidden) {
			t.Fatal(err)
		}
		if got := <-protocols; got != want {
			t.Errorf("the server saw %s, want %s", got, want)
		}
	}
}

package moduletest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

// Client returns a client of the host, with [Options.Token]. It is closed when the test ends.
func (h *Host) Client() *client.Client {
	h.t.Helper()
	if h.client == nil {
		var err error
		h.client, err = client.New(h.URL, client.Options{Token: h.options.Token, TLS: h.options.TLS, Timeout: Patience})
		if err != nil {
			h.t.Fatalf("cannot make a client: %v", err)
		}
	}
	return h.client
}

// Manage returns the management API.
func (h *Host) Manage() manage.Client {
	h.t.Helper()
	return h.Client().Manage()
}

// Get returns the body of a path such as "/hello", and fails the test unless the status is 200.
// It waits for a module that is down.
func (h *Host) Get(path string) (body string) {
	h.t.Helper()
	h.retry("GET "+path, func(ctx context.Context) (err error) {
		body, err = h.get(ctx, path)
		return err
	})
	return body
}

func (h *Host) get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.URL+path, nil)
	if err != nil {
		return "", err
	}
	if h.options.Token != "" {
		request.Header.Set("Authorization", "Bearer "+h.options.Token)
	}
	response, err := (&http.Transport{TLSClientConfig: h.options.TLS.Clone(), DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", errors.Join(client.ErrUnreachable, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return "", errors.Join(client.ErrUnreachable, err)
	case response.StatusCode == http.StatusServiceUnavailable:
		return "", fault.New(fault.Unavailable, "%.500s", body)
	case response.StatusCode != http.StatusOK:
		return "", fmt.Errorf("%s: %.500s", response.Status, body)
	}
	return string(body), nil
}

// Metric returns a figure of /metrics, and waits for one that is not there yet. A bare name sums
// all its series; one such as `sighost_module_up{module="acme"}` picks one.
func (h *Host) Metric(name string) (sum float64) {
	h.t.Helper()
	Eventually(h.t, "the metric "+name, func() (found bool) {
		for line := range strings.Lines(h.Get("/metrics")) {
			if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
				number, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
				if err != nil {
					h.t.Fatalf("cannot read the metric %q: %v", line, err)
				}
				sum, found = sum+number, true
			}
		}
		return found
	})
	return sum
}

// retry repeats a call that is safe to repeat, while a module that it passes through is down.
func (h *Host) retry(what string, call func(context.Context) error) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var err error
	poll(func() bool {
		err = call(ctx)
		return h.hasExited() || !errors.Is(err, fault.Unavailable) && !errors.Is(err, client.ErrUnreachable)
	})
	if err != nil {
		h.t.Fatalf("%s: %v", what, err)
	}
}

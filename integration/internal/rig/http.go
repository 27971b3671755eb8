package rig

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

// Response is an answer, read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

var client = &http.Client{
	Timeout:       moduletest.Patience,
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Do makes one request, follows no redirect, and fails the test if there is no answer.
// headers are names and values in turn. A body is JSON unless they say otherwise.
func Do(t testing.TB, method, url, body string, headers ...string) Response {
	t.Helper()
	response, err := Try(method, url, body, headers...)
	if err != nil {
		t.Fatalf("%s %s: %v", method, url, err)
	}
	return response
}

// Try is [Do] for a request that may get no answer.
func Try(method, url, body string, headers ...string) (Response, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i+1 < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := client.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, string(text)}, err
}

// Want fails the test unless r has the status.
func (r Response) Want(t testing.TB, status int) Response {
	t.Helper()
	if r.Status != status {
		t.Fatalf("got status %d, want %d: %.2000s", r.Status, status, r.Body)
	}
	return r
}

// WantError fails the test unless r is that error, as JSON, with a message that holds each of the texts.
func (r Response) WantError(t testing.TB, code fault.Code, texts ...string) {
	t.Helper()
	got := Decode[fault.Error](t, r.Want(t, code.Status()))
	if got.Code != code || got.Message == "" {
		t.Fatalf("got %s, want the error %s with a message", r.Body, code)
	}
	WantText(t, got.Message, texts...)
}

// Decode reads r's body as JSON.
func Decode[T any](t testing.TB, r Response) T {
	t.Helper()
	var decoded T
	if err := json.Unmarshal([]byte(r.Body), &decoded); err != nil {
		t.Fatalf("the body is not the JSON of %T: %v: %.2000s", decoded, err, r.Body)
	}
	return decoded
}

// WantText fails the test unless got holds each of the texts.
func WantText(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%q is missing from: %.4000s", text, got)
		}
	}
}

package outside_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/moduletest"
)

// server hands each request to the test, which answers it.
type server struct {
	*httptest.Server
	t     *testing.T
	calls chan *call
}

type call struct {
	*http.Request
	body     string
	arrived  time.Time
	writer   http.ResponseWriter
	answered chan struct{}
}

func newServer(t *testing.T) *server {
	s, ended := &server{t: t, calls: make(chan *call, 100)}, make(chan struct{})
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c := &call{Request: r, body: string(body), arrived: time.Now(), writer: w, answered: make(chan struct{})}
		select {
		case s.calls <- c:
		case <-ended:
		}
		select {
		case <-c.answered:
		case <-ended:
		}
	}))
	t.Cleanup(func() {
		close(ended)
		s.Close()
	})
	return s
}

func (s *server) next() *call {
	s.t.Helper()
	select {
	case c := <-s.calls:
		return c
	case <-time.After(moduletest.Patience):
		s.t.Fatal("no request came")
		return nil
	}
}

// answer takes headers as names and values.
func (c *call) answer(status int, body string, headers ...string) {
	for i := 0; i < len(headers); i += 2 {
		c.writer.Header().Set(headers[i], headers[i+1])
	}
	c.writer.WriteHeader(status)
	_, _ = io.WriteString(c.writer, body)
	close(c.answered)
}

func (c *call) key() string { return c.Header.Get("Idempotency-Key") }

package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
)

// webhook is a host that posts maps to a server in the benchmark's process, which counts them.
type webhook struct{ sighost }

func (webhook) start(s *stage, w workload) (source, string, error) {
	t := s.tally
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.fail(err)
		}
		t.add(int64(bytes.Count(body, []byte("}"))), 0)
	}))
	s.onClose(server.Close)
	w.Downstream = server.Listener.Addr().String()
	embedded, _, err := startEmbedded(s, w)
	return embedded, "", err
}

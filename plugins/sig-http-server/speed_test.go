package main

import (
	"bufio"
	"io"
	"net/http"
	"testing"

	"github.com/sighost/sighost/sdk/access"
)

// BenchmarkSmallAnswers has client, server and module in one process. The answer is like a long poll's.
func BenchmarkSmallAnswers(b *testing.B) {
	socket, _ := fakeModule(b, func(w http.ResponseWriter, _ *http.Request) {
		for _, name := range []string{"X-A", "X-B", "X-C", "X-D", "X-E", "X-F", "X-G", "Cache-Control", "Content-Type"} {
			w.Header()[name] = []string{"1798752000000000"}
		}
		w.Header().Set("Content-Length", "2")
		_, _ = io.WriteString(w, "{}")
	})
	s := start(b, defaults(), target("/poll", access.Read, socket))
	b.ReportAllocs()
	b.SetParallelism(8)
	b.RunParallel(func(pb *testing.PB) {
		conn := s.dial("")
		answers := bufio.NewReader(conn)
		for pb.Next() {
			must(io.WriteString(conn, "GET /poll?LongPollingIdx=1 HTTP/1.1\r\nHost: localhost\r\n\r\n"))
			got := read(http.ReadResponse(answers, nil))
			if got.body != "{}" {
				b.Errorf("got %+v", got)
				return
			}
		}
	})
}

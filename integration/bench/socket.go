package main

import (
	"fmt"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sighost/sighost/sdk/x/wsio"
)

// bareSocket is the limit: a process that only writes ready-made frames of the feed to loopback.
type bareSocket struct{ sighost }

func (bareSocket) start(s *stage, w workload) (source, string, error) {
	return s.playServer("socket", w)
}

func (bareSocket) greet(workload) greeting { return greeting{path: "/"} }

func playSocket(p part) error {
	var mu sync.Mutex
	var conns []net.Conn
	err := serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = conn.(*net.TCPConn).SetWriteBuffer(128 << 10) // A flood would fill megabytes, which no cache holds.
			mu.Lock()
			defer mu.Unlock()
			conns = append(conns, conn)
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
		}
	}))
	if err != nil {
		return err
	}
	w := p.Workload
	size := int64(len(appendFeedFrames(nil, w, 1)))
	slice := 1 + min(256<<10, (128<<20)/int64(w.Clients))/size
	block := appendFeedFrames(nil, w, slice)
	return obey(slice, func(_, count int64) error {
		mu.Lock()
		defer mu.Unlock()
		var group errgroup.Group
		for i, writers := 0, runtime.GOMAXPROCS(0); i < writers; i++ {
			share := conns[len(conns)*i/writers : len(conns)*(i+1)/writers]
			group.Go(func() error { return writeAll(share, block[:count*size]) })
		}
		return group.Wait()
	})
}

func writeAll(conns []net.Conn, data []byte) error {
	for _, conn := range conns {
		if _, err := conn.Write(data); err != nil {
			return err
		}
	}
	return nil
}

// appendFeedFrames appends what the feed sends for a typical signal.
func appendFeedFrames(dst []byte, w workload, count int64) []byte {
	v := w.shape().value(typical)
	message := fmt.Appendf(nil, `{"op":"signal","id":"0","seq":%d,"t":%d,"type":"%v","value":%s}`,
		typical, time.Now().UnixMilli(), v.Kind(), v.AppendJSON(nil))
	for range count {
		dst = wsio.AppendFrame(dst, wsio.OpText, message)
	}
	return dst
}

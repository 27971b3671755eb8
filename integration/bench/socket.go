package main

import (
	"crypto/tls"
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

func (bareSocket) greet(workload, int) greeting { return greeting{path: "/"} }

func playSocket(p part) error {
	var mu sync.Mutex
	var conns []net.Conn
	err := p.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			shrinkSendBuffer(conn)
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
		if w.Shape == stamps {
			return writeAll(conns, appendFeedFrames(block[:0], w, count))
		}
		var group errgroup.Group
		for i, writers := 0, runtime.GOMAXPROCS(0); i < writers; i++ {
			share := conns[len(conns)*i/writers : len(conns)*(i+1)/writers]
			group.Go(func() error { return writeAll(share, block[:count*size]) })
		}
		return group.Wait()
	})
}

// shrinkSendBuffer makes a flood cheaper: it would fill megabytes, which no cache holds.
func shrinkSendBuffer(conn net.Conn) {
	if secure, is := conn.(*tls.Conn); is {
		conn = secure.NetConn()
	}
	_ = conn.(*net.TCPConn).SetWriteBuffer(128 << 10) // The default works too.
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
	op := wsio.OpText
	message := fmt.Appendf(nil, `{"op":"signal","id":"0","seq":%d,"t":%d,"type":"%v","value":%s}`,
		typical, time.Now().UnixMilli(), v.Kind(), v.AppendJSON(nil))
	if w.Packed {
		op, message = wsio.OpBinary, packedFrame(v)
	}
	for range count {
		dst = wsio.AppendFrame(dst, op, message)
	}
	return dst
}

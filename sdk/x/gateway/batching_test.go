package gateway

import (
	"bytes"
	"io"
	"net"
	"testing"
)

func TestBatchingKeepsOrderAndEndsWithItsPeer(t *testing.T) {
	near, far := net.Pipe()
	conn := NewBatchingConn(near)
	chunk := func(n int) []byte { return bytes.Repeat([]byte{byte(n)}, 1+n%1000) }
	accepted := make(chan int)
	go func() {
		total := 0
		for n := 0; ; n++ {
			size, err := conn.Write(chunk(n))
			total += size
			if err != nil {
				accepted <- total
				return
			}
		}
	}()
	received := 0
	for n := range 2000 {
		got := make([]byte, len(chunk(n)))
		size, err := io.ReadFull(far, got)
		received += size
		if err != nil || !bytes.Equal(got, chunk(n)) {
			t.Fatalf("write %d came as %v, %v", n, got, err)
		}
	}
	far.Close()
	if waiting := <-accepted - received; waiting > 2*(maxUnsent+1000) {
		t.Errorf("%d bytes were waiting, in a batch being sent and the next", waiting)
	}
}

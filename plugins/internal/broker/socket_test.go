package broker

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// watched is a socket whose reader ends with the connection.
type watched struct {
	*Socket
	far     net.Conn
	stalled atomic.Bool
	ended   chan error
}

func watch(t *testing.T) *watched {
	near, far := net.Pipe()
	w := &watched{far: far, ended: make(chan error, 1)}
	w.Socket = &Socket{Conn: near, onStall: w.stalled.Store, release: func() {}}
	go func() {
		_, err := io.Copy(io.Discard, w.Socket)
		w.ended <- err
	}()
	t.Cleanup(func() { _ = far.Close() })
	return w
}

func TestSilenceCountsOnlyWhileAnAnswerIsOwed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t)
		time.Sleep(time.Hour)
		done := w.Await()
		defer done()
		time.Sleep(stallTime - time.Millisecond)
		early := w.stalled.Load()
		time.Sleep(2 * time.Millisecond)
		if early || !w.stalled.Load() {
			t.Errorf("stalled is %v just before its time, and %v just after", early, w.stalled.Load())
		}
		began := time.Now()
		err := <-w.ended
		if time.Since(began) > deadTime || !strings.Contains(err.Error(), "silent for 20s") {
			t.Errorf("it ended after %v: %v", time.Since(began), err)
		}
	})
}

func TestBytesThatMoveAreASignOfLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t)
		done := w.Await()
		defer done()
		for range 200 {
			time.Sleep(stallTime / 2)
			_, _ = w.far.Write([]byte{0})
			if w.stalled.Load() {
				t.Fatal("it is stalled")
			}
		}
	})
}

func TestBytesThatAProxyHasTakenGetTheirTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t)
		go func() { _, _ = io.Copy(io.Discard, w.far) }()
		done := w.Await()
		defer done()
		began := time.Now()
		_, _ = w.Write(make([]byte, 100*minRate))
		err := <-w.ended
		if took := time.Since(began).Round(time.Second); took != deadTime+100*time.Second {
			t.Errorf("it was given up after %v: %v", took, err)
		}
	})
}

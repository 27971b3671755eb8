package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// leanHop is both ends of a hop, over loopback.
type leanHop struct {
	*LeanTransport
	server *LeanServer
	socket net.Conn // the newest
}

func startLean(t *testing.T, handler http.HandlerFunc) *leanHop {
	h := &leanHop{server: &LeanServer{Handler: handler}}
	listening := httptest.NewServer(h.server)
	h.LeanTransport = &LeanTransport{Dial: func(context.Context) (socket net.Conn, err error) {
		h.socket, err = net.Dial("tcp", listening.Listener.Addr().String())
		return h.socket, err
	}}
	t.Cleanup(func() {
		h.CloseIdleConnections()
		listening.Close()
		_ = h.server.Shutdown(context.Background())
	})
	return h
}

func (h *leanHop) fetch(ctx context.Context, method, target string) (http.Header, []byte, error) {
	header := http.Header{}
	call, err := h.Call(httptest.NewRequestWithContext(ctx, method, target, nil), header)
	if err != nil {
		return nil, nil, err
	}
	defer call.Close()
	body := call.Body
	for !call.Last && err == nil {
		err = call.Next()
		body = append(body, call.Body...)
	}
	return header, body, err
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func TestLeanAnswersOfAnySizeArriveWhole(t *testing.T) {
	h := startLean(t, func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Query().Get("size"))
		w.Header()["Vary"] = []string{r.Host, r.URL.Path}
		for piece := range slices.Chunk(noise(size), size/3+1) {
			_, _ = w.Write(piece)
			if size%2 == 1 {
				_ = http.NewResponseController(w).Flush()
			}
		}
	})
	var all sync.WaitGroup
	for _, size := range []int{0, 1, 100, maxPartBody - 1, maxPartBody, maxPartBody + 1, 2 * maxPartBody, 2*maxLeanMessage + 1} {
		all.Go(func() {
			header, body, err := h.fetch(t.Context(), "GET", "http://plant/a%20b?size="+strconv.Itoa(size))
			if err != nil || !bytes.Equal(body, noise(size)) || !slices.Equal(header["Vary"], []string{"plant", "/a b"}) {
				t.Errorf("%d bytes came as %d with %v, %v", size, len(body), header, err)
			}
		})
	}
	all.Wait()
	_, body, err := h.fetch(t.Context(), "HEAD", "/?size=100")
	if len(body) > 0 || err != nil {
		t.Errorf("HEAD got %d bytes, %v", len(body), err)
	}
}

func TestLeanStalledAnswerHoldsUpNoOtherAndCanBeCancelled(t *testing.T) {
	written := make(chan int, 1)
	h := startLean(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/large" {
			n, _ := w.Write(make([]byte, 100*maxPartBody))
			written <- n
		}
	})
	stalled, err := h.Call(httptest.NewRequest(http.MethodGet, "/large", nil), http.Header{})
	if err != nil {
		t.Fatal(err)
	}
	for range 100 {
		_, _, err := h.fetch(t.Context(), "GET", "/")
		if err != nil {
			t.Fatal(err)
		}
	}
	stalled.Close()
	if n := <-written; n > 3*maxPartBody {
		t.Errorf("the handler wrote %d bytes that nobody read", n)
	}
}

func TestLeanHalfAnAnswerIsAnError(t *testing.T) {
	h := startLean(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/headers":
			w.Header().Set("X-Long", strings.Repeat("x", 2*maxLeanMessage))
			return
		case "/flushed":
			_ = http.NewResponseController(w).Flush()
		}
		_, _ = io.WriteString(w, "half")
		panic(http.ErrAbortHandler)
	})
	for _, path := range []string{"/", "/flushed", "/headers"} {
		_, _, err := h.fetch(t.Context(), "GET", path)
		if !errors.Is(err, errBrokenOff) {
			t.Errorf("%s gave %v", path, err)
		}
	}
}

func TestLeanRequestsEndWithTheirCallerOrConnection(t *testing.T) {
	arrived, ended, failed := make(chan struct{}), make(chan struct{}), make(chan error)
	h := startLean(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/held" {
			arrived <- struct{}{}
			<-r.Context().Done()
			ended <- struct{}{}
		}
	})
	for _, want := range []error{context.Canceled, errBrokenOff} {
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_, _, err := h.fetch(ctx, "GET", "/held")
			failed <- err
		}()
		<-arrived
		h.CloseIdleConnections() // It is not idle.
		if errors.Is(want, context.Canceled) {
			cancel()
		} else {
			h.socket.Close()
		}
		<-ended
		if err := <-failed; !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		cancel()
		if _, _, err := h.fetch(t.Context(), "GET", "/"); err != nil {
			t.Errorf("the next request got %v", err)
		}
	}
}

// FuzzPackedHeader checks that any bytes read as headers that survive a round trip.
func FuzzPackedHeader(f *testing.F) {
	f.Add(string(packHeader(http.Header{"A": {"1", ""}, "B": {strings.Repeat("\x00", 200)}})))
	f.Add("\x01A\xff\xff\xff\xff\x7f")
	f.Fuzz(func(t *testing.T, packed string) {
		first, again := http.Header{}, http.Header{}
		packedHeader(packed).addTo(first)
		packHeader(first).addTo(again)
		if !maps.EqualFunc(first, again, slices.Equal) {
			t.Errorf("%q came back as %q", first, again)
		}
	})
}

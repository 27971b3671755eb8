package longpoll_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

// nativeClient decides what to ask for next as OpenCMW's native client does, and never pauses.
type nativeClient struct {
	newest, errors atomic.Int64
	gaveUp         atomic.Pointer[rig.Response]
}

func (c *nativeClient) run(ctx context.Context, client *http.Client, p topic) {
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for asked := "Next"; ctx.Err() == nil; {
		got := fetch(client, p.url(asked))
		index, err := strconv.ParseInt(got.Header.Get(indexHeader), 10, 64)
		switch {
		case got.Status == http.StatusFound:
			location, _ := url.Parse(got.Header.Get("Location"))
			asked = location.Query().Get("LongPollingIdx")
		case err != nil || got.Header.Get("x-opencmw-topic") == "":
			c.gaveUp.Store(&got)
			return
		case got.Status == http.StatusGatewayTimeout:
			asked = strconv.FormatInt(index, 10)
		default:
			asked = strconv.FormatInt(index+1, 10)
			c.receive(got)
		}
	}
}

func (c *nativeClient) receive(got rig.Response) {
	var m message
	err := json.Unmarshal([]byte(got.Body), &m)
	if got.Status != http.StatusOK || err != nil {
		c.errors.Add(1)
		return
	}
	c.newest.Store(m.Value)
}

func TestOpenCMWsNativeClientResumes(t *testing.T) {
	t.Parallel()
	h := start(t, "hold=1s")
	p, began := topic{t, h, h.URL, "a"}, time.Now()
	var native nativeClient
	ended, client := make(chan struct{}), newClient(t, true)
	go func() {
		defer close(ended)
		native.run(t.Context(), client, p)
	}()
	t.Cleanup(func() { <-ended })

	for n, restart := range []func(){
		func() {},
		func() { h.Kill("long_poll") },
		func() { h.Restart("long_poll") },
		func() {
			h.Signal(syscall.SIGHUP)
			h.WaitForLog("runtime restarted")
		},
	} {
		restart()
		value := int64(n + 1)
		moduletest.Eventually(t, "the client to get a new signal", func() bool {
			if last := native.gaveUp.Load(); last != nil {
				t.Fatalf("the client gave up after %+v", *last)
			}
			p.inject(strconv.FormatInt(value, 10))
			return native.newest.Load() == value
		})
	}
	// A stopping module does not pause before its answers, so a few more may come.
	if got, paced := native.errors.Load(), int64(time.Since(began)/(200*time.Millisecond)); got == 0 || got > paced+50 {
		t.Errorf("the client got %d errors in %v", got, time.Since(began))
	}
}

package longpoll_test

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestDefaults(t *testing.T) {
	t.Parallel()
	h := start(t)
	t.Run("empty, then held", func(t *testing.T) { testEmptyThenHeld(t, h) })
	t.Run("behind", func(t *testing.T) { testBehind(t, h) })
	t.Run("oversized", func(t *testing.T) { testOversized(t, h) })
	t.Run("direction and other parameters", func(t *testing.T) { testParameters(t, h) })
	t.Run("refusals", func(t *testing.T) { testRefusals(t, h) })
}

func testEmptyThenHeld(t *testing.T, h host) {
	began := time.Now()
	p, epoch := h.open(t, "a")
	empty := p.get("State")
	wantHeaders(t, empty, "Cache-Control", "public, max-age=1", "Vary", "Origin", "Content-Type", "application/json")
	rig.WantText(t, empty.Body, fmt.Sprintf(`{"first":null,"last":null,"next":%d,"capacity":100,"epoch":%[1]d,"t":`, epoch))
	if now := rig.Decode[state](t, empty).T; now < began.UnixMilli() || now > time.Now().UnixMilli() || epoch >= 1<<53 {
		t.Errorf("the time or the epoch is off: %s", empty.Body)
	}
	for _, from := range []any{"Next", "Last", 0} {
		p.wantRedirect(from, epoch)
	}

	held := p.hold(newClient(t, true), epoch, 1)
	h.awaitMetric(t, "long_poll_held", 1)
	p.inject("9007199254740993")
	got := (<-held).Want(t, 200)
	nanoseconds, _ := strconv.ParseInt(got.Header.Get("x-timestamp"), 10, 64)
	want := fmt.Sprintf(`{"idx":%d,"t":%d,"type":"int","value":9007199254740993}`, epoch, nanoseconds/1e6)
	if got.Body != want || nanoseconds < began.UnixNano() || nanoseconds > time.Now().UnixNano() {
		t.Errorf("got %s at %d, want %s", got.Body, nanoseconds, want)
	}
	wantHeaders(t, got, indexHeader, epoch, lastIndexHeader, epoch, epochHeader, epoch, "x-sig-long-polling-capacity", 100,
		"x-opencmw-topic", p.path(), "x-opencmw-service-name", p.path(),
		"Cache-Control", "public, max-age=60, immutable", "Vary", "Origin", "Content-Type", "application/json")
}

func testBehind(t *testing.T, h host) {
	p, epoch := h.open(t, "b")
	p.publish(250)
	oldest, newest := epoch+150, epoch+249
	if s := p.state(); *s.First != oldest || *s.Last != newest || s.Next != newest+1 {
		t.Errorf("got %s, want %d to %d", p.get("State").Body, oldest, newest)
	}
	behind := p.get(newest - 60)
	wantValue(t, behind, 189)
	wantHeaders(t, behind, indexHeader, newest-60, lastIndexHeader, newest)
	p.wantRedirect(oldest-11, oldest)
	p.wantRedirect("Next", newest+1)
	p.wantRedirect("Last", newest)
}

func testOversized(t *testing.T, h host) {
	p, epoch := h.open(t, "c")
	lostBefore := h.metric("long_poll_lost_total")
	held := p.hold(newClient(t, false), epoch, 1)
	h.awaitMetric(t, "long_poll_held", 1)
	// Each number takes 4 bytes here and 9 as a value.
	p.inject("[" + strings.Repeat("0.5,", 200_000) + "0.5]")
	p.inject("1")
	wantValue(t, <-held, 1)
	p.wantRedirect(epoch, epoch+1)
	h.awaitMetric(t, "long_poll_lost_total", lostBefore+1)
}

func testParameters(t *testing.T, h host) {
	p, epoch := h.open(t, "d")
	in := rig.Decode[state](t, p.get("State&dir=in").Want(t, 200))
	out := rig.Decode[state](t, p.get("State&dir=out").Want(t, 200))
	if in.Epoch != epoch || out.Epoch == epoch {
		t.Errorf("the epochs are %d, %d for in and %d for out; want the input to be the default", epoch, in.Epoch, out.Epoch)
	}
	p.inject("5")
	topicURI := p.path() + "?dir=out&note=a%20b%2B"
	wantHeaders(t, p.get("0&dir=out&note=a+b%2B").Want(t, 302), "Location", fmt.Sprint(path.Base(topicURI), "&LongPollingIdx=", out.Epoch))
	got := fetch(newClient(t, true), p.url("0&dir=out&note=a+b%2B"))
	wantValue(t, got, 5)
	wantHeaders(t, got, "x-opencmw-topic", topicURI)
}

func testRefusals(t *testing.T, h host) {
	p, epoch := h.open(t, "e")
	for url, code := range map[string]fault.Code{
		h.URL + p.path():              fault.BadRequest,
		p.url(""):                     fault.BadRequest,
		p.url("next"):                 fault.BadRequest,
		p.url(-1):                     fault.BadRequest,
		p.url("1.5"):                  fault.BadRequest,
		p.url("%zz"):                  fault.BadRequest,
		p.url("1&LongPollingIdx=2"):   fault.BadRequest,
		p.url("Next&dir=up"):          fault.BadRequest,
		p.url(epoch + 1_000_000):      fault.BadRequest,
		p.url("99999999999999999999"): fault.BadRequest,
		h.URL + "/signals/":           fault.NotFound,
		h.URL + "/signals/main/e/x?LongPollingIdx=Next":  fault.NotFound,
		h.URL + "/signals/other/e/x?LongPollingIdx=Next": fault.NotFound,
	} {
		got := rig.Do(t, "GET", url, "")
		got.WantError(t, code)
		asked, _, _ := strings.Cut(strings.TrimPrefix(url, h.URL), "?")
		wantHeaders(t, got, "Cache-Control", "no-store", indexHeader, "", "x-opencmw-service-name", asked)
	}
	rig.Do(t, "POST", p.url("Next"), "").WantError(t, fault.MethodNotAllowed)
}

func TestExpiredNextAndHold(t *testing.T) {
	t.Parallel()
	h := start(t, "expired=next", "hold=200ms")
	p, epoch := h.open(t, "a")
	timedOut := p.get(epoch)
	timedOut.WantError(t, fault.Timeout)
	wantHeaders(t, timedOut, indexHeader, epoch, "Cache-Control", "no-store")

	p.publish(250)
	asked := epoch + 150 - 11
	p.wantRedirect(asked, asked+111)
}

func TestLimits(t *testing.T) {
	t.Parallel()
	h := start(t, "max_topics=2", "max_held=3", "capacity=5", "buffer_bytes=2500")
	a, epoch := h.open(t, "a")
	b, _ := h.open(t, "b")
	rig.Do(t, "GET", h.URL+"/signals/main/c?LongPollingIdx=Next", "").WantError(t, fault.Unavailable, "long_poll.max_topics")
	h.awaitMetric(t, "taps", 2)

	held := a.hold(newClient(t, true), epoch, 3)
	h.awaitMetric(t, "long_poll_held", 3)
	refused := a.get(epoch)
	refused.WantError(t, fault.Unavailable, "long_poll.max_held")
	wantHeaders(t, refused, indexHeader, epoch-1, "x-opencmw-topic", a.path(), "x-opencmw-service-name", a.path())
	a.publish(8)
	for range 3 {
		wantValue(t, <-held, 0)
	}
	if s := a.state(); *s.First != epoch+3 || s.Capacity != 5 {
		t.Errorf("got %s, want the last 5", a.get("State").Body)
	}

	b.inject(strings.Repeat(`"`+strings.Repeat("x", 1000)+"\"\n", 4))
	moduletest.Eventually(t, "only the last two large values to be kept", func() bool {
		s := b.state()
		return s.Next == s.Epoch+4 && *s.First == s.Epoch+2
	})
}

func TestAPathWithoutItsTerminalGetsASuggestion(t *testing.T) {
	t.Parallel()
	o := options()
	o.Files["services/bottling.yaml"] = "capsules: {bottles: {type: ticker}}"
	h := moduletest.Start(t, o)
	rig.Do(t, "GET", h.URL+"/signals/bottling/bottles?LongPollingIdx=Next", "").WantError(t, fault.NotFound, "did you mean bottling/bottles/count?")
}

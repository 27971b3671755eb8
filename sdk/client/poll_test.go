package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/fault"
)

// exchange is a poll that must come, and its answer. index is that of a redirect. Without an epoch,
// the answer is a proxy's.
type exchange struct {
	asked        string
	status       int
	index, epoch int
}

func scriptedPolls(t *testing.T, options Options, script ...exchange) (context.Context, *Subscription) {
	var step atomic.Int64
	c := serve(t, options, func(w http.ResponseWriter, r *http.Request) {
		n := int(step.Add(1)) - 1
		if n >= len(script) {
			<-r.Context().Done()
			return
		}
		e := script[n]
		if want := "/signals/main/counter/count?dir=out&LongPollingIdx=" + e.asked; r.URL.String() != want {
			t.Errorf("request %d is for %s, want %s", n, r.URL, want)
		}
		if e.epoch > 0 {
			w.Header().Set("Location", fmt.Sprint("count?LongPollingIdx=", e.index))
			w.Header().Set(indexHeader, e.asked)
			w.Header().Set(epochHeader, fmt.Sprint(e.epoch))
		}
		w.WriteHeader(e.status)
		fmt.Fprintf(w, `{"idx":%s,"t":1,"type":"int","value":%[1]s}`, e.asked)
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s, err := c.Subscribe(ctx, counter, SubscribeOptions{LongPoll: true, NoState: true})
	if err != nil {
		t.Fatal(err)
	}
	return ctx, s
}

func TestPollsRetryWhatPassesAndEndOnWhatDoesNot(t *testing.T) {
	t.Parallel()
	waits := 0
	ctx, s := scriptedPolls(t, Options{OnRetry: func(error, time.Duration) { waits++ }},
		exchange{"Next", 302, 100, 90},
		exchange{"100", 504, 0, 90}, exchange{"100", 200, 0, 90}, // the end of a hold: no wait
		exchange{"101", 504, 0, 0}, exchange{"101", 302, 104, 90}, exchange{"104", 200, 0, 90}, // a proxy's own 504
		exchange{"105", 400, 0, 0}, exchange{"Next", 302, 7, 7}, exchange{"7", 200, 0, 7}, // a host whose clock went back
		exchange{"8", 401, 0, 0},
	)
	wantEvents(ctx, t, s, "100 lost:3 104 restarted:0 7")
	for range 2 {
		if _, err := s.Next(ctx); !errors.Is(err, fault.Unauthorized) || waits != 2 {
			t.Errorf("ended with %v, after %d waits", err, waits)
		}
	}
}

func TestARestartIsReportedBeforeAnyFurtherSignal(t *testing.T) {
	t.Parallel()
	ctx, s := scriptedPolls(t, Options{}, exchange{"Next", 302, 100, 90}, exchange{"100", 503, 0, 0}, exchange{"100", 302, 500, 500})
	wantEvents(ctx, t, s, "restarted:0")
}

func TestAHeldPollEndsWithItsContextOrItsSubscription(t *testing.T) {
	ctx, s := scriptedPolls(t, Options{}, exchange{"Next", 302, 100, 90})
	brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	if _, err := s.Next(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	time.AfterFunc(10*time.Millisecond, s.Close)
	if _, err := s.Next(ctx); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
}

package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sighost/sighost/sdk/capsule"
)

// trouble shows that an instance of http_out is trying a request again, and why.
type trouble struct {
	ctx      capsule.Context
	retrying *atomic.Int64 // the module's count

	mu     sync.Mutex // against leaveAtEnd
	active bool
	ended  bool
	id     string // of the signal whose failure was last counted
	status int    // of that failure
}

func newTrouble(ctx capsule.Context, retrying *atomic.Int64) *trouble {
	t := &trouble{ctx: ctx, retrying: retrying}
	ctx.Go(t.leaveAtEnd)
	return t
}

// begin counts a failure, unless that signal has just had the same.
func (t *trouble) begin(id string, r result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended || (t.active && id == t.id && r.status == t.status) {
		return
	}
	t.id, t.status = id, r.status
	t.ctx.Reject(fmt.Errorf("%w (the signal is kept, and tried again)", r.err))
	if !t.active {
		t.active = true
		t.retrying.Add(1)
		t.ctx.Log().Warn("a request failed; its signals are kept, and it is tried again", "reason", r.err)
	}
}

func (t *trouble) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.active {
		t.active = false
		t.retrying.Add(-1)
		t.ctx.Log().Info("the server takes requests again")
	}
}

func (t *trouble) leaveAtEnd(life context.Context) {
	<-life.Done()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.active {
		t.retrying.Add(-1)
	}
	t.active, t.ended = false, true
}

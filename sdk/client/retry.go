package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/base/backoff"
	"github.com/sighost/sighost/sdk/fault"
)

const (
	minWait      = 20 * time.Millisecond
	firstCeiling = 500 * time.Millisecond
	lastCeiling  = 5 * time.Second
)

// retrier spaces attempts out, at random, so that clients which failed together do not return together.
// Those who wait at the same time share one round.
type retrier struct {
	mu     sync.Mutex
	rounds int
	until  time.Time
}

// wait blocks until the next attempt is due, or ctx ends.
func (r *retrier) wait(ctx context.Context, cause error, onRetry func(error, time.Duration)) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.mu.Lock()
	wait := time.Until(r.until)
	newRound := wait <= 0
	if newRound {
		wait = minWait + rand.N(backoff.Ceiling(firstCeiling, lastCeiling, r.rounds)-minWait)
		r.rounds++
		r.until = time.Now().Add(wait)
	}
	r.mu.Unlock()
	if newRound && onRetry != nil {
		onRetry(cause, wait)
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *retrier) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rounds = 0
}

// isFinal reports whether err is a refusal that trying again will not mend.
func isFinal(err error) bool {
	final := []fault.Code{fault.Unauthorized, fault.Forbidden, fault.ForbiddenHost, fault.ForbiddenOrigin, fault.NotFound}
	return slices.ContainsFunc(final, func(code fault.Code) bool { return errors.Is(err, code) })
}

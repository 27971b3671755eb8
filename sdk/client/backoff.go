package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/fault"
)

const (
	shortestWait = 20 * time.Millisecond
	firstCeiling = 500 * time.Millisecond
	lastCeiling  = 5 * time.Second
)

// backoff spaces attempts out, at random, so that clients which failed together do not return together.
// Those who wait at the same time share one round.
type backoff struct {
	mu      sync.Mutex
	ceiling time.Duration
	until   time.Time
}

// wait blocks until the next attempt is due, or ctx ends.
func (b *backoff) wait(ctx context.Context, cause error, onRetry func(error, time.Duration)) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	b.mu.Lock()
	wait := time.Until(b.until)
	newRound := wait <= 0
	if newRound {
		b.ceiling = min(max(2*b.ceiling, firstCeiling), lastCeiling)
		wait = shortestWait + rand.N(b.ceiling-shortestWait)
		b.until = time.Now().Add(wait)
	}
	b.mu.Unlock()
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

func (b *backoff) reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ceiling = 0
}

// isFinal reports whether err is a refusal that trying again will not mend.
func isFinal(err error) bool {
	final := []fault.Code{fault.Unauthorized, fault.Forbidden, fault.ForbiddenHost, fault.ForbiddenOrigin, fault.NotFound}
	return slices.ContainsFunc(final, func(code fault.Code) bool { return errors.Is(err, code) })
}

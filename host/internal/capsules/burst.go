package capsules

import (
	"slices"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
)

const (
	// A burst has ended once its key has been quiet for burstQuiet, which is noticed within burstTick.
	burstQuiet = 700 * time.Millisecond
	burstTick  = 100 * time.Millisecond
	// longestBurst bounds the wait for a key that is never quiet.
	longestBurst = time.Minute
)

// burst is a run of one key's late signals, by the service's clock. It is zero if there is none.
type burst struct{ began, last time.Time }

func (b *burst) goesOn() bool { return !b.began.IsZero() }

// bursts calls ended for a key once its burst is over, so that one answer serves for all of it.
type bursts[S any] struct {
	ctx   capsule.Context
	ended func(k *capsule.Key[S])

	waiting []keyBurst[S]
}

type keyBurst[S any] struct {
	key   *capsule.Key[S]
	burst *burst
}

// extend begins or prolongs the burst of k. Zeroing the burst calls it off.
func (bs *bursts[S]) extend(k *capsule.Key[S], b *burst) {
	b.last = bs.ctx.Now()
	if b.goesOn() {
		return
	}
	b.began = b.last
	bs.waiting = append(bs.waiting, keyBurst[S]{k, b})
	if len(bs.waiting) == 1 {
		bs.ctx.After(burstTick, bs.tick)
	}
}

func (bs *bursts[S]) tick() {
	now := bs.ctx.Now()
	bs.waiting = slices.DeleteFunc(bs.waiting, func(w keyBurst[S]) bool {
		if !w.burst.goesOn() {
			return true
		}
		over := now.Sub(w.burst.last) >= burstQuiet || now.Sub(w.burst.began) >= longestBurst
		if over {
			w.burst.began = time.Time{}
			bs.ended(w.key)
		}
		return over
	})
	if len(bs.waiting) > 0 {
		bs.ctx.After(burstTick, bs.tick)
	}
}

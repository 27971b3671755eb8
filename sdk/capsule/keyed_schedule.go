package capsule

import (
	"container/heap"
	"math"
	"time"
)

const (
	never = time.Duration(math.MaxInt64)
	// keysPerTurn bounds how long keys that are due together hold signals up.
	keysPerTurn = 1024
)

// schedule is a heap of the keys that wait for a time, and the one timer for the first of them.
type schedule[S any] struct {
	keys   []*Key[S]
	cancel func() // nil while no timer is set
	setFor time.Duration
	firing bool
}

// logicDue returns when Fire is next due for k.
func (t *Keyed[S]) logicDue(k *Key[S]) time.Duration {
	if t.logic.Due == nil {
		return never
	}
	due := t.logic.Due(&k.State)
	if due.IsZero() {
		return never
	}
	return due.Sub(t.epoch)
}

// nextDue lets a key that is waiting for its timer have that first, so that forgetting it loses nothing.
func (t *Keyed[S]) nextDue(k *Key[S]) time.Duration {
	due := t.logicDue(k)
	if due == never && t.mayForget(k) {
		return k.seen + t.forget
	}
	return due
}

func (t *Keyed[S]) mayForget(k *Key[S]) bool {
	return t.forget > 0 && (t.logic.Keep == nil || !t.logic.Keep(&k.State))
}

// plan moves k up the schedule if it must. A time that has become later is left as it is, so that a
// signal which only puts a timer off costs no work on the heap.
func (t *Keyed[S]) plan(k *Key[S]) {
	s, due := &t.schedule, t.nextDue(k)
	switch {
	case due == never || (k.index >= 0 && due >= k.due):
		return
	case k.index >= 0:
		k.due = due
		heap.Fix(s, int(k.index))
	default:
		k.due = due
		heap.Push(s, k)
	}
	t.setTimer()
}

func (t *Keyed[S]) setTimer() {
	s := &t.schedule
	if s.firing || len(s.keys) == 0 {
		return
	}
	due := s.keys[0].due
	if s.cancel != nil {
		if s.setFor <= due {
			return
		}
		s.cancel()
	}
	s.setFor, s.cancel = due, t.ctx.After(due-t.now(), t.fireDue)
}

func (t *Keyed[S]) fireDue() {
	s, now := &t.schedule, t.now()
	s.cancel, s.firing = nil, true
	for range keysPerTurn {
		if len(s.keys) == 0 || s.keys[0].due > now {
			break
		}
		k := heap.Pop(s).(*Key[S])
		fired := t.catchUp(k, now)
		idle := t.mayForget(k) && now-k.seen >= t.forget
		if idle && (fired || t.logicDue(k) == never) {
			t.Forget(k)
		}
		if !k.gone {
			t.plan(k)
		}
	}
	s.firing = false
	t.setTimer()
}

// catchUp calls Fire if it is due.
func (t *Keyed[S]) catchUp(k *Key[S], now time.Duration) (fired bool) {
	if k.due > now || t.logicDue(k) > now {
		return false
	}
	t.logic.Fire(k)
	if !k.gone {
		t.changes.mark(k)
	}
	return true
}

func (s *schedule[S]) remove(k *Key[S]) {
	if k.index >= 0 {
		heap.Remove(s, int(k.index))
	}
}

func (s *schedule[S]) Len() int { return len(s.keys) }

func (s *schedule[S]) Less(i, j int) bool {
	a, b := s.keys[i], s.keys[j]
	return a.due < b.due || (a.due == b.due && a.serial < b.serial)
}

func (s *schedule[S]) Swap(i, j int) {
	s.keys[i], s.keys[j] = s.keys[j], s.keys[i]
	s.keys[i].index, s.keys[j].index = int32(i), int32(j)
}

func (s *schedule[S]) Push(key any) {
	k := key.(*Key[S])
	k.index = int32(len(s.keys))
	s.keys = append(s.keys, k)
}

func (s *schedule[S]) Pop() any {
	last := len(s.keys) - 1
	k := s.keys[last]
	s.keys[last] = nil
	s.keys = s.keys[:last]
	k.index = -1
	return k
}

package capsule

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/base/schedule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

const (
	never = schedule.Never
	// keysPerTurn bounds how long keys that are due together hold signals up.
	keysPerTurn = 1024
	// refusalLasts is how long a refused key is a problem, unless room is made first.
	refusalLasts = 10 * time.Minute
	// keylessLimit is how many signals in a row without a key are a problem.
	keylessLimit = 3
	// sharedPart holds [PerKey.Shared].
	sharedPart = "shared"
)

// PerKey is what a keyed capsule does for one key, whose state is an S. A new key has the zero S.
// Handle, Save and Restore are required.
type PerKey[S any] struct {
	// Handle gets the key's signals.
	Handle func(k *Key[S], input string, v value.Value)
	// NeedsKeys makes a problem of three signals in a row whose key cannot be worked out, as an alarm must.
	NeedsKeys bool
	// Late gives each key a [Clock], and gets the signals that are older than the key's newest, in
	// place of Handle. Without it, signals count as they arrive.
	Late func(k *Key[S], v value.Value, reason error)
	// Jumped is called when a key's clock is set, so that the times in its state can move with it.
	Jumped func(s *S, by time.Duration)

	// Due says when Fire is next to be called for that state, or gives the zero time for never.
	// It is asked after each Handle, Fire and Restore, so a timer needs no keeping of its own.
	// Fire must change the state so that it is due later, or never.
	Due  func(s *S) time.Time
	Fire func(k *Key[S])
	// DueByKey says that Due is a time on the key's clock, and not on the service's. A signal with a
	// time of its own then first fires all that was due by that time.
	DueByKey bool
	// Prompt says that no signal could cancel Fire, so it is not held while [Context.CatchingUp].
	Prompt bool

	// Keep says that forget_after_ms is not to drop the key in its present state.
	Keep func(s *S) bool
	// Dropped is called just before a reset or forget_after_ms drops a key. It may emit.
	Dropped func(k *Key[S])
	// Announce emits the key's state again: see [Announcer]. It is also called after [Keyed.Replace].
	Announce func(k *Key[S])

	// Save and Restore turn the state into a value and back. What Save returns is copied before it is
	// called again, so it may be built in a [value.Buffer]. Restore is given a copy of the present
	// state, which is thrown away after an error.
	Save    func(s *S) value.Value
	Restore func(s *S, saved value.Value) error
	// Saved gets the copy of what Save returned that the host keeps, so that s can share its memory.
	Saved func(s *S, saved value.Value)
	// Shared is state that belongs to no key. It is restored before the keys are.
	Shared Stateful
}

// Keyed is a capsule that keeps separate state for each key, with one timer for them all. Without
// the property key, it has one state. Embed it to add inputs, [GapHandler] or [Flusher].
type Keyed[S any] struct {
	ctx     Context
	logic   PerKey[S]
	key     *expr.Expr // nil without the property
	env     expr.Env
	maxKeys int
	forget  time.Duration // 0 for never

	epoch   time.Time // the times of keys count from it
	keys    map[string]*Key[S]
	serial  uint32
	scratch []byte

	schedule    schedule.Queue[*Key[S]]
	cancelTimer func() // nil while none is set
	timerDue    time.Duration
	firing      bool

	changes ChangeSet[*Key[S]]
	shared  value.Value // as it was at first, or when it was last taken
	// sharedSaved says that a snapshot has it. The first keys go with it, also if it has not changed.
	sharedSaved bool

	refused     uint64
	refusal     error // set while it is a problem
	lastRefusal time.Duration
	watching    bool  // a timer will see whether it still is
	keyless     int   // signals since the last that had a key
	noKey       error // set while they are a problem
	problem     error // the capsule's own
}

// NewKeyed returns the capsule for a type that declares [KeyProperties].
func NewKeyed[S any](ctx Context, p Properties, logic PerKey[S]) (*Keyed[S], error) {
	t := &Keyed[S]{
		ctx: ctx, logic: logic, maxKeys: int(p.Int(maxKeysProperty)),
		env: expr.Env{Now: ctx.Now, Time: ctx.Time}, epoch: ctx.Now(), keys: map[string]*Key[S]{},
	}
	if logic.Shared != nil {
		t.shared = logic.Shared.State()
	}
	if !p.Has(KeyProperty) {
		return t, nil
	}
	t.forget = p.Millis(forgetProperty)
	var err error
	t.key, err = p.Expression(KeyProperty, expr.ResultKey)
	return t, err
}

// HasKey reports whether the instance has the property key.
func (t *Keyed[S]) HasKey() bool { return t.key != nil }

// Len counts the keys.
func (t *Keyed[S]) Len() int { return len(t.keys) }

// All yields the keys, oldest first.
func (t *Keyed[S]) All() iter.Seq[*Key[S]] {
	return slices.Values(slices.SortedFunc(maps.Values(t.keys), func(a, b *Key[S]) int { return cmp.Compare(a.slot.Order, b.slot.Order) }))
}

// Handle gives a signal to its key. One without a usable key, or for one key too many, is a failure.
func (t *Keyed[S]) Handle(input string, v value.Value) {
	k, err := t.KeyOf(v)
	if err != nil {
		t.reject(err)
		return
	}
	t.HandleKey(k, input, v)
}

func (t *Keyed[S]) reject(reason error) {
	t.ctx.Reject(reason)
	if !t.logic.NeedsKeys || errors.As(reason, new(tooManyKeys)) {
		return
	}
	t.keyless++
	if t.keyless == keylessLimit {
		// The reason may borrow from the signal, so only its text is kept.
		t.noKey = fmt.Errorf("the last %d signals could not be judged: %s", keylessLimit, reason.Error())
		t.SetProblem(t.problem)
	}
}

// HandleKey is Handle for a signal whose key [Keyed.KeyOf] has given.
func (t *Keyed[S]) HandleKey(k *Key[S], input string, v value.Value) {
	t.keyless = 0
	if t.noKey != nil {
		t.noKey = nil
		t.SetProblem(t.problem)
	}
	if t.forget > 0 {
		k.seen = t.now()
	}
	var late error
	if t.logic.Late != nil && t.ctx.HasOwnTime() {
		late = t.advance(k)
	} else if t.isDue(k) && (t.logic.Prompt || !t.ctx.CatchingUp()) {
		t.fire(k)
	}
	switch {
	case k.gone: // Fire has forgotten it.
		t.Handle(input, v)
	case late != nil:
		t.logic.Late(k, v, late)
	default:
		t.logic.Handle(k, input, v)
	}
	t.Changed(k)
}

// advance moves k's clock to the signal's own time, and fires what was due on the way.
func (t *Keyed[S]) advance(k *Key[S]) (late error) {
	if k.clock == nil {
		k.clock = new(Clock)
	}
	at := t.ctx.Time()
	jump, late := k.clock.Advance(at, t.ctx.Now())
	if late != nil {
		return late
	}
	if jump != 0 && t.logic.Jumped != nil {
		t.logic.Jumped(&k.State, jump)
	}
	for t.logic.DueByKey && !k.gone {
		due := t.logic.Due(&k.State)
		if due.IsZero() || due.After(at) {
			break
		}
		t.fire(k)
	}
	return nil
}

// Time returns the present for k: the own time of the signal in Handle, or else what its clock shows.
func (t *Keyed[S]) Time(k *Key[S]) time.Time {
	if k.clock != nil && t.ctx.HasOwnTime() {
		return t.ctx.Time()
	}
	return k.clock.Read(t.ctx.Now())
}

// KeyOf returns a signal's key, and adds it if it is new.
func (t *Keyed[S]) KeyOf(v value.Value) (*Key[S], error) {
	if t.key == nil {
		return t.Get(value.Value{})
	}
	t.env.Input = v
	key, err := t.key.Value(&t.env)
	if err != nil {
		return nil, err
	}
	return t.Get(key)
}

// Get returns a key, and adds it if it is new. An instance without a key has one for any value.
// Call [Keyed.Changed] after changing it outside Handle and Fire.
func (t *Keyed[S]) Get(key value.Value) (*Key[S], error) {
	t.scratch = t.scratch[:0]
	if t.key != nil {
		var err error
		t.scratch, err = appendKey(append(t.scratch, KeyPrefix...), key)
		if err != nil {
			return nil, err
		}
	}
	if k := t.keys[string(t.scratch)]; k != nil {
		return k, nil
	}
	if t.isFull() {
		return nil, t.refuse(key)
	}
	return t.add(string(t.scratch), key), nil
}

// Find returns the key of that [KeyText], or nil if there is none.
func (t *Keyed[S]) Find(text string) *Key[S] {
	if t.key == nil && text == "" {
		return t.keys[""]
	}
	return t.keys[KeyPrefix+text]
}

func (t *Keyed[S]) add(name string, key value.Value) *Key[S] {
	t.serial++
	k := &Key[S]{name: name, isInt: name != "" && key.Kind() != value.KindString, seen: t.now(), slot: schedule.Slot{Order: t.serial}}
	t.keys[name] = k
	return k
}

// Changed has k's state saved, and asks when it is due.
func (t *Keyed[S]) Changed(k *Key[S]) {
	if !k.gone {
		t.changes.Changed(k, &k.change)
		t.plan(k)
	}
}

// Forget drops a key and its state, without [PerKey.Dropped].
func (t *Keyed[S]) Forget(k *Key[S]) {
	if k.gone {
		return
	}
	k.gone = true
	delete(t.keys, k.name)
	t.schedule.Remove(&k.slot)
	t.changes.Dropped(k.name, &k.change)
	if t.refusal != nil && !t.isFull() {
		t.setRefusal(nil)
	}
}

func (t *Keyed[S]) now() time.Duration { return t.ctx.Now().Sub(t.epoch) }

// What operators see and do.

func (t *Keyed[S]) isFull() bool { return t.key != nil && len(t.keys) >= t.maxKeys }

func (t *Keyed[S]) refuse(key value.Value) error {
	t.refused++
	t.lastRefusal = t.now()
	if t.refusal == nil {
		t.setRefusal(tooManyKeys{key.Clone(), t.maxKeys})
	}
	if !t.watching {
		t.watchRefusal()
	}
	return tooManyKeys{key, t.maxKeys}
}

func (t *Keyed[S]) watchRefusal() {
	left := t.lastRefusal + refusalLasts - t.now()
	t.watching = left > 0
	if t.watching {
		t.ctx.After(left, t.watchRefusal)
	} else {
		t.setRefusal(nil)
	}
}

func (t *Keyed[S]) setRefusal(refusal error) {
	t.refusal = refusal
	t.SetProblem(t.problem)
}

// SetProblem is [Context.SetProblem] for a keyed capsule, which has refused and missing keys as problems too.
func (t *Keyed[S]) SetProblem(problem error) {
	t.problem = problem
	problem = cmp.Or(t.noKey, problem)
	if problem != nil && t.refusal != nil {
		problem = fmt.Errorf("%w; and %w", t.refusal, problem)
	}
	t.ctx.SetProblem(cmp.Or(problem, t.refusal))
}

// Counts implements [KeyStore].
func (t *Keyed[S]) Counts() KeyCounts { return KeyCounts{Keys: len(t.keys), Refused: t.refused} }

// Drop implements [KeyStore].
func (t *Keyed[S]) Drop(key string) (found bool) {
	k := t.Find(key)
	if k != nil {
		t.drop(k)
	}
	return k != nil
}

// DropAll implements [KeyStore].
func (t *Keyed[S]) DropAll() {
	for k := range t.All() {
		t.drop(k)
	}
}

func (t *Keyed[S]) drop(k *Key[S]) {
	if t.logic.Dropped != nil {
		t.logic.Dropped(k)
	}
	t.Forget(k)
}

// Replace implements [KeyStore]. It adds the key if it is new.
func (t *Keyed[S]) Replace(key string, state value.Value) error {
	k := t.Find(key)
	var next S
	switch {
	case !state.CanNest():
		return fmt.Errorf("it is %w", value.ErrTooDeep)
	case k != nil:
		next = k.State
	case t.key == nil && key != "":
		return errors.New("the instance has no keys")
	case len(key) > MaxKeyBytes:
		return unusableKey{value.String(key)}
	case t.isFull():
		return tooManyKeys{value.String(key), t.maxKeys}
	}
	err := t.logic.Restore(&next, state)
	if err != nil {
		return err
	}
	k, _ = t.Get(keyOfText(key)) // It is a key, and there is room.
	k.State, k.seen = next, t.now()
	t.Changed(k)
	if t.logic.Announce != nil {
		t.logic.Announce(k)
	}
	return nil
}

// Announce implements [Announcer].
func (t *Keyed[S]) Announce() {
	if t.logic.Announce == nil {
		return
	}
	for k := range t.All() {
		t.logic.Announce(k)
	}
}

// The timer.

// CatchUp calls Fire for k if it is due. A timer may be late, and what was due comes before what
// happens now. Handle does this itself, unless the service is catching up.
func (t *Keyed[S]) CatchUp(k *Key[S]) {
	if t.isDue(k) {
		t.fire(k)
	}
}

// Reschedule asks again when each key is due, after something that they share has changed.
func (t *Keyed[S]) Reschedule() {
	for _, k := range t.keys {
		t.plan(k)
	}
}

func (t *Keyed[S]) isDue(k *Key[S]) bool {
	if !k.slot.Waiting() {
		return false
	}
	now := t.now()
	return k.slot.Due() <= now && t.logicDue(k) <= now
}

func (t *Keyed[S]) fire(k *Key[S]) {
	t.logic.Fire(k)
	if !k.gone {
		t.changes.Changed(k, &k.change)
	}
}

// logicDue returns when Fire is next due for k, by the service's clock.
func (t *Keyed[S]) logicDue(k *Key[S]) time.Duration {
	if t.logic.Due == nil {
		return never
	}
	due := t.logic.Due(&k.State)
	if due.IsZero() {
		return never
	}
	if k.clock != nil && t.logic.DueByKey {
		due = k.clock.when(due)
	}
	return due.Sub(t.epoch)
}

func (t *Keyed[S]) mayForget(k *Key[S]) bool {
	return t.forget > 0 && (t.logic.Keep == nil || !t.logic.Keep(&k.State))
}

// plan moves k up the schedule if it must. A time that has become later is left as it is, so that a
// signal which only puts a timer off costs no work on the heap.
func (t *Keyed[S]) plan(k *Key[S]) {
	due := t.logicDue(k)
	if due == never && t.mayForget(k) { // What it waits for comes first, so that forgetting it loses nothing.
		due = k.seen + t.forget
	}
	if due == never || (k.slot.Waiting() && due >= k.slot.Due()) {
		return
	}
	t.schedule.Set(k, &k.slot, due)
	t.setTimer()
}

func (t *Keyed[S]) setTimer() {
	if t.firing || t.schedule.Len() == 0 {
		return
	}
	due := t.schedule.Next()
	if t.cancelTimer != nil {
		if t.timerDue <= due {
			return
		}
		t.cancelTimer()
	}
	t.timerDue = due
	if t.logic.Prompt {
		t.cancelTimer = t.ctx.After(due-t.now(), t.fireDue)
	} else {
		t.cancelTimer = t.ctx.Deadline(due-t.now(), t.fireDue)
	}
}

func (t *Keyed[S]) fireDue() {
	now := t.now()
	t.cancelTimer, t.firing = nil, true
	for range keysPerTurn {
		if t.schedule.Next() > now {
			break
		}
		k := t.schedule.First()
		t.schedule.Remove(&k.slot)
		due := t.logicDue(k)
		if due <= now {
			t.fire(k)
		}
		waits := due > now && due != never
		if !k.gone && !waits && t.mayForget(k) && now-k.seen >= t.forget {
			t.drop(k)
		}
		if !k.gone {
			t.plan(k)
		}
	}
	t.firing = false
	t.setTimer()
}

// Kept state.

// TakeChanges implements [Partitioned].
func (t *Keyed[S]) TakeChanges(limit int) (changed []Part, more bool) {
	changed, more = t.changes.Take(limit, func(k *Key[S]) Part {
		part := t.part(k)
		if t.logic.Saved != nil && !part.Gone {
			t.logic.Saved(&k.State, stateIn(part))
		}
		return part
	})
	if t.logic.Shared != nil {
		shared := t.logic.Shared.State()
		if shared != t.shared || (!t.sharedSaved && len(changed) > 0) {
			t.shared, t.sharedSaved = shared, true
			changed = append(changed, Part{Name: sharedPart, Value: shared})
		}
	}
	return changed, more
}

// Parts implements [Partitioned].
func (t *Keyed[S]) Parts() []Part {
	parts := make([]Part, 0, len(t.keys)+1)
	for _, k := range t.keys {
		parts = append(parts, t.part(k))
	}
	if t.logic.Shared != nil {
		parts = append(parts, Part{Name: sharedPart, Value: t.logic.Shared.State()})
	}
	return parts
}

// part returns {clock, key, seen, state}, each of the first three only if it is needed: key for an int,
// and seen, in Unix milliseconds, if keys are forgotten. Without a key or a clock it is the state alone.
func (t *Keyed[S]) part(k *Key[S]) Part {
	state := t.logic.Save(&k.State)
	if k.name == "" && k.clock == nil {
		return Part{Value: state.Clone()}
	}
	if !state.CanNest() {
		t.ctx.Reject(fmt.Errorf("the state of the key %.64q is not kept: it is %w", k.Text(), value.ErrTooDeep))
		return Part{Name: k.name, Gone: true}
	}
	fields := make([]value.Entry, 0, 4)
	if k.clock != nil {
		fields = append(fields, value.Pair(clockField, k.clock.Save()))
	}
	if k.isInt {
		key, _ := k.Value()
		fields = append(fields, value.Pair("key", key))
	}
	if t.forget > 0 {
		fields = append(fields, value.Pair("seen", value.Int(t.epoch.Add(k.seen).UnixMilli())))
	}
	return Part{Name: k.name, Value: value.MapOf(append(fields, value.Pair("state", state))...)}
}

// clockField is not a name that the state of an instance without a key would use.
const clockField = "@clock"

func stateIn(part Part) value.Value {
	if part.Name == "" {
		if _, wrapped := part.Value.Field(clockField); !wrapped {
			return part.Value
		}
	}
	state, _ := part.Value.Field("state")
	return state
}

// RestoreParts implements [Partitioned]. It keeps every key, also past max_keys.
func (t *Keyed[S]) RestoreParts(parts []Part) error {
	for _, part := range parts {
		if part.Name != sharedPart || t.logic.Shared == nil {
			continue
		}
		t.shared, t.sharedSaved = part.Value, true
		if err := t.logic.Shared.Restore(part.Value); err != nil {
			return err
		}
	}
	if len(t.keys) == 0 {
		t.keys = make(map[string]*Key[S], len(parts))
	}
	for _, part := range parts {
		isKey := t.key != nil && strings.HasPrefix(part.Name, KeyPrefix)
		isOnly := t.key == nil && part.Name == ""
		if part.Gone || (!isKey && !isOnly) {
			continue
		}
		if err := t.restore(part); err != nil {
			return fmt.Errorf("the part %.64q: %w", part.Name, err)
		}
	}
	t.Reschedule()
	return nil
}

func (t *Keyed[S]) restore(part Part) error {
	k := t.keys[part.Name] // New may have added it.
	if k == nil {
		key, found := part.Value.Field("key")
		if !found {
			key = value.String("")
		}
		k = t.add(part.Name, key)
	}
	t.changes.Restored(&k.change)
	if seen, found := part.Value.Field("seen"); found && part.Name != "" {
		millis, _ := seen.AsInt()
		k.seen = time.UnixMilli(millis).Sub(t.epoch)
	}
	if clock, found := part.Value.Field(clockField); found {
		var err error
		k.clock, err = RestoreClock(clock, t.ctx.Now())
		if err != nil {
			return err
		}
	}
	return t.logic.Restore(&k.State, stateIn(part))
}

package capsule

import "fmt"

// keysPerMove bounds how long the taking over of keys holds signals up.
const keysPerMove = 256

// Handover is the keys of an instance on their way to its successor in the same process.
type Handover struct{ keys any }

// HandOver is for the engine. If there are so many keys that saving and restoring them would hold
// signals up, it takes them out of [Keyed.Parts], for [Keyed.TakeOver].
func (t *Keyed[S]) HandOver() (Handover, bool) {
	t.moveAll()
	if len(t.keys) <= keysPerMove {
		return Handover{}, false
	}
	detached := *t
	t.keys = map[string]*Key[S]{}
	return Handover{&detached}, true
}

// TakeOver is for the engine. The keys are the instance's from [Keyed.RestoreParts] on, as if they had
// been among the parts. Each is restored when it is first needed, or between signals soon after.
func (t *Keyed[S]) TakeOver(h Handover) {
	t.promised = h.keys.(*Keyed[S]) // A successor is of the same type.
}

func (t *Keyed[S]) beginTakeOver() {
	if t.promised == nil {
		return
	}
	t.inherited, t.promised = t.promised, nil
	t.inherited.ctx = t.ctx
	t.serial = max(t.serial, t.inherited.serial)
	t.changes.gone = append(t.changes.gone, t.inherited.changes.gone...)
	for name := range t.keys { // New has added them.
		t.inherit(name)
	}
	t.ctx.After(0, t.moveOn)
}

func (t *Keyed[S]) moveOn() {
	t.moveSome()
	if t.inherited != nil {
		t.ctx.After(0, t.moveOn)
	}
}

func (t *Keyed[S]) moveAll() {
	for t.inherited != nil {
		t.moveSome()
	}
}

func (t *Keyed[S]) moveSome() {
	if t.inherited == nil {
		return
	}
	moved := 0
	for _, old := range t.inherited.keys {
		if moved == keysPerMove {
			return
		}
		t.move(old)
		moved++
	}
	t.inherited = nil
}

// inherit takes over the key of that name, if the predecessor has it, and returns it.
func (t *Keyed[S]) inherit(name string) *Key[S] {
	old := t.inherited.keys[name]
	if old == nil {
		return nil
	}
	t.move(old)
	return t.keys[name]
}

func (t *Keyed[S]) move(old *Key[S]) {
	delete(t.inherited.keys, old.name)
	part := t.inherited.part(old)
	if part.Gone { // It has been counted as a failure.
		t.changes.gone = append(t.changes.gone, old.name)
		return
	}
	err := t.restore(part)
	k := t.keys[old.name]
	k.serial = old.serial
	if err != nil {
		t.ctx.Reject(fmt.Errorf("the state of the key %.64s was not usable, so it begins afresh: %w", old.value, err))
		t.Forget(k)
		return
	}
	if old.dirty != 0 || t.part(k) != part {
		t.changes.mark(k)
	}
	t.plan(k)
}

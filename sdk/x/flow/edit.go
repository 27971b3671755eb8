package flow

import (
	"context"
	"errors"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// Edit is an operator's change of an instance's state.
type Edit struct {
	// Key is nil for all of the state.
	Key *string
	// State is nil to drop it.
	State *value.Value
}

// Resets reports whether it drops all of the state.
func (e Edit) Resets() bool { return e.Key == nil && e.State == nil }

// UnfitError says why an instance cannot take a state. Nothing has changed.
type UnfitError struct{ error }

// Unfit returns an [UnfitError].
func Unfit(reason error) error { return UnfitError{reason} }

// Edit changes an instance's state between two signals, and reports whether it had what is dropped.
func (g *Graph) Edit(ctx context.Context, name string, edit Edit) (found bool, err error) {
	var in *instance
	var proxy Proxy
	var had bool
	var refusal error
	err = g.Visit(ctx, func() {
		in = g.byName[name]
		switch {
		case in == nil:
		case in.proxy != nil:
			proxy = in.proxy
		default:
			g.call(in, func() { had, refusal = in.edit(edit) })
		}
	})
	switch {
	case err != nil:
		return false, err
	case in == nil:
		return false, ErrNoInstance
	case proxy != nil:
		return proxy.Edit(ctx, edit)
	case refusal != nil:
		return false, Unfit(refusal)
	default:
		return had, nil
	}
}

func (in *instance) edit(edit Edit) (found bool, err error) {
	key := ""
	if edit.Key != nil {
		key = *edit.Key
	}
	switch {
	case in.node.Type.Sink && edit.Resets(): // It must let go of the signals that it holds, too.
		return true, in.replaceState(nil)
	case in.node.Type.Sink && edit.Key == nil: // A new capsule would not have those signals.
		return false, errors.New("it is a sink, which can only be reset")
	case in.keys != nil && edit.State != nil:
		return true, in.keys.Replace(key, *edit.State)
	case in.keys != nil && edit.Key != nil:
		return in.keys.Drop(key), nil
	case in.keys != nil:
		in.keys.DropAll()
		return true, nil
	case edit.State == nil && (in.state == nil || edit.Key != nil):
		return false, nil
	case edit.State == nil:
		return true, in.replaceState(nil)
	case in.state == nil:
		return false, errors.New("it has no state")
	case edit.Key != nil:
		return false, errors.New("it has no keys")
	default:
		return true, in.replaceState([]capsule.Part{{Value: *edit.State}})
	}
}

// replaceState builds the capsule anew with these parts, or, if it refuses them, with those that it had.
func (in *instance) replaceState(parts []capsule.Part) error {
	in.replaced = in.takeChanges()
	before := in.parts()
	refusal := in.rebuild(parts)
	if refusal != nil {
		_ = in.rebuild(before) // They are its own.
		return refusal
	}
	in.noteGone(before)
	in.replaced = append(in.replaced, parts...)
	return nil
}

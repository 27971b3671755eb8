package remote

import (
	"context"
	"errors"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

// What the host and an instance in a module tell each other beside signals and state.

var errNoInstance error = fault.New(fault.Unavailable, "the instance's module is down; try again, or stop the service first")

func (p *proxy) Pulse() *flow.Pulse { return p.provider.Availability().Pulse }

// CatchUp implements [capsule.Resumer], for a type that resumes.
func (p *proxy) CatchUp(since time.Time) {
	p.update(func() {
		p.noteOutage(since)
		if p.current != nil {
			p.current.requests = append(p.current.requests, &pb.CapsuleInput{CatchUp: p.catchUpRequest()})
		}
	})
}

// noteOutage keeps the start of the earliest that the source has not caught up with. It needs the lock.
func (p *proxy) noteOutage(since time.Time) {
	if p.outage.IsZero() {
		p.outage = since
	}
}

func (p *proxy) catchUpRequest() *pb.CatchUp {
	switch {
	case !p.declared.Resumes:
		return nil
	case p.outage.IsZero():
		return &pb.CatchUp{}
	default:
		return &pb.CatchUp{Since: p.outage.UnixNano()}
	}
}

// Announce implements [capsule.Announcer].
func (p *proxy) Announce() { p.update(func() { p.announce = p.declared.Alarm }) }

// pendingEdit is one that the module has yet to answer.
type pendingEdit struct {
	flow.Edit
	answer chan *pb.StateEdited
}

func (p *proxy) Edit(ctx context.Context, edit flow.Edit) (found bool, err error) {
	answer := make(chan *pb.StateEdited, 1)
	p.update(func() {
		c := p.current
		switch {
		case c == nil:
			err = errNoInstance
		case !c.module.Process.knows(wire.FeatureEdits) && len(p.Parts()) == 0:
			answer <- &pb.StateEdited{}
		case !c.module.Process.knows(wire.FeatureEdits):
			err = fault.New(fault.AlreadyRunning, "the instance's module cannot change a state while it runs; stop the service first")
		default:
			c.requests = append(c.requests, &pb.CapsuleInput{Edit: wire.EncodeEdit(edit)})
			c.edits = append(c.edits, pendingEdit{edit, answer})
		}
	})
	if err != nil {
		return false, err
	}
	select {
	case edited, answered := <-answer:
		if !answered {
			return false, errNoInstance
		}
		if edited.GetProblem() != "" {
			return false, flow.Unfit(errors.New(edited.GetProblem()))
		}
		return edited.GetFound(), nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// answerEdit needs the lock, as does setStatus.
func (c *conversation) answerEdit(edited *pb.StateEdited) {
	if edited == nil || len(c.edits) == 0 {
		return
	}
	edit := c.edits[0]
	c.edits = c.edits[1:]
	if c.sink != nil && edit.Resets() {
		c.sink.rewind()
	}
	edited.Problem = c.module.Process.Clean(edited.GetProblem())
	edit.answer <- edited
}

func (c *conversation) setStatus(status *pb.CapsuleStatus) {
	if status == nil {
		return
	}
	c.problem = nil
	if status.GetProblem() != "" {
		c.problem = c.reason(status.GetProblem())
	}
	c.service.SetProblem(c.problem)
	c.service.SetCounts(capsule.KeyCounts{Keys: int(status.GetKeys()), Refused: status.GetRefusedKeys()})
	if !status.GetBehind() {
		c.outage = time.Time{}
	}
	if c.sink != nil {
		c.sink.away = status.GetAway()
	}
}

package remote

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/wire"
)

// farewellLimit is how long an instance that has ended in its service has to say its last.
const farewellLimit = 500 * time.Millisecond

// conversation is the life of one instance in one process of the module.
type conversation struct {
	*proxy
	module          *Availability
	stream          pb.Module_RunCapsuleClient
	declaredOutputs []string // as this process declares them

	// Guarded by the proxy's lock.
	unacked     []message
	inFlight    load // their sum
	asked       ending
	handingOver bool               // the module is stopping, and has been asked for its state
	committed   uint64             // the highest mark that is
	told        uint64             // the highest that the module has been told of
	requests    []*pb.CapsuleInput // to be sent before more signals
	edits       []pendingEdit

	opened bool // the instance has been built; owned by the receiver
}

// message is an input that has been sent and not yet acknowledged.
type message struct {
	load
	sent  time.Time
	ahead int // the signals that were unacknowledged then, its own included
}

// converse returns why the instance has ended.
func (p *proxy) converse(life context.Context, module *Availability) error {
	declared, properties, err := module.Process.refit(p.declared.Name, p.properties)
	if err != nil {
		p.service.Fail(err)
		return err
	}
	spec := &pb.CapsuleSpec{Type: declared.Name, Service: p.service.Service(), Instance: p.service.Instance(), Peers: p.service.Peers()}
	wire.SetProperties(spec, properties, module.Process.Features)
	if declared.LinkedInputs {
		spec.Inputs = p.inputs
	}
	opening := openingInputs(spec, wire.EncodeState(p.Parts()))

	c := &conversation{proxy: p, module: module, declaredOutputs: declared.Outputs, unacked: make([]message, len(opening))}
	var missedAny bool
	p.update(func() {
		p.current, missedAny = c, p.missed.Count > 0
		opening[0].CatchUp = p.catchUpRequest()
	})
	if missedAny {
		p.service.Do(p.reportMissed)
	}
	err = c.exchange(life, opening)
	if status.Code(err) == codes.Unimplemented {
		p.service.Fail(errors.New("its module does not implement RunCapsule"))
	}
	p.update(func() {
		if lost := c.inFlight.signals; lost > 0 {
			p.service.Log().Warn("the module did not confirm signals; they count as discarded", "count", lost, "cause", module.Process.Clean(err.Error()))
			p.lose(lost)
		}
		if len(c.unacked) > 0 && c.asked > running && !p.losesNothing() { // It was cut short while it finished its work.
			p.missed.Count = max(p.missed.Count, 1)
		}
		for _, edit := range c.edits {
			close(edit.answer)
		}
		if p.sink != nil {
			p.sink.rewind()
			p.sink.away = false
		}
		p.current, p.problem = nil, nil
		p.service.SetProblem(nil)
	})
	return err
}

// losesNothing reports whether the next instance makes up for one that is cut short.
func (p *proxy) losesNothing() bool { return p.declared.Sink || p.declared.Resumes }

func openingInputs(spec *pb.CapsuleSpec, state [][]*pb.StatePart) []*pb.CapsuleInput {
	inputs := make([]*pb.CapsuleInput, max(len(state), 1))
	for i := range inputs {
		inputs[i] = &pb.CapsuleInput{MoreState: i < len(state)-1}
		if i < len(state) {
			inputs[i].State = state[i]
		}
	}
	inputs[0].Open = spec
	return inputs
}

// exchange runs the stream, and returns once its goroutines have ended.
func (c *conversation) exchange(life context.Context, opening []*pb.CapsuleInput) (err error) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	helpers.Go(func() {
		select {
		case <-life.Done():
		case <-ctx.Done():
		}
		select {
		case <-time.After(farewellLimit):
			hangUp()
		case <-ctx.Done():
		}
	})

	c.stream, err = c.module.Process.Client.RunCapsule(ctx)
	if err != nil {
		return err
	}
	outputs := newInbox(c.stream)
	helpers.Go(func() { c.sendAll(life, opening) })
	helpers.Go(func() {
		select {
		case <-c.module.Changed:
			outputs.readAhead()
		case <-ctx.Done():
		}
	})
	return c.receiveAll(outputs)
}

package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/wire"
)

// farewellLimit is how long an instance has, once its service has stopped, to say what it gave up.
const farewellLimit = 500 * time.Millisecond

// converse is the life of one instance in one process of the module.
func (p *proxy) converse(service context.Context, module *Availability) {
	declared, properties, err := module.Process.refit(p.typeName, p.properties)
	if err != nil {
		p.service.Fail(err)
		return
	}
	spec := &pb.CapsuleSpec{Type: p.typeName, PropertiesJson: wire.EncodeProperties(properties), Service: p.service.Service(), Instance: p.service.Instance()}

	ctx, hangUp := context.WithCancel(context.Background())
	defer context.AfterFunc(service, func() { time.AfterFunc(farewellLimit, hangUp) })()
	p.mu.Lock()
	p.connected, p.drainAsked, p.unconfirmed = true, false, []message{{}} // The opening is confirmed too.
	p.mu.Unlock()

	var helpers sync.WaitGroup
	stream, err := module.Process.Client.RunCapsule(ctx)
	if err == nil {
		outputs := &inbox{stream: stream}
		helpers.Go(func() { p.sendAll(stream, spec, service.Done(), module.Changed) })
		helpers.Go(func() {
			select {
			case <-module.Changed:
				outputs.hoard()
			case <-ctx.Done():
			}
		})
		err = p.receiveAll(outputs, declared.Outputs, module.Process.Clean)
	}
	hangUp()
	helpers.Wait()
	if status.Code(err) == codes.Unimplemented {
		p.service.Fail(errors.New("its module does not implement RunCapsule"))
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if lost := p.inFlight.signals; lost > 0 {
		p.service.Log().Warn("the module did not confirm signals; they count as discarded", "count", lost, "cause", module.Process.Clean(err.Error()))
		p.service.Discard(uint64(lost))
	}
	p.connected, p.unconfirmed, p.inFlight = false, nil, load{}
}

// sendAll closes its side when the service or the module is about to stop. The instance then
// handles what it has got, and ends the stream.
func (p *proxy) sendAll(stream pb.Module_RunCapsuleClient, spec *pb.CapsuleSpec, serviceStopped, moduleChanged <-chan struct{}) {
	defer func() { _ = stream.CloseSend() }() // A broken stream shows in Recv.
	var runs []wire.Run
	for input := (&pb.CapsuleInput{Open: spec}); input == nil || stream.Send(input) == nil; input, runs = p.nextInput(runs) {
		if input != nil {
			p.wake.Ring() // There may be more.
		}
		select {
		case <-p.wake:
		case <-serviceStopped:
			return
		case <-moduleChanged:
			return
		case <-stream.Context().Done():
			return
		}
	}
}

// nextInput returns nil if there is nothing to send.
func (p *proxy) nextInput(sent []wire.Run) (*pb.CapsuleInput, []wire.Run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spool.Recycle(sent...)
	if (p.unsent == 0 && p.draining == p.drainAsked) || p.full(p.inFlight) {
		return nil, nil
	}
	runs, size := p.spool.TakeMessage(min(int(p.window)-p.inFlight.signals, p.window.runLength()))
	taken := load{bytes: size}
	for _, run := range runs {
		taken.signals += run.Signals.Len()
	}
	p.unsent -= taken.signals
	p.inFlight = load{p.inFlight.signals + taken.signals, p.inFlight.bytes + taken.bytes}
	p.unconfirmed = append(p.unconfirmed, message{taken, time.Now(), p.inFlight.signals})
	p.drainAsked = p.draining
	return &pb.CapsuleInput{Runs: wire.EncodeRuns(runs), Drain: p.draining}, runs
}

func (p *proxy) receiveAll(outputs *inbox, declared []string, clean func(string) string) error {
	for {
		output, err := outputs.next()
		if err != nil {
			return err
		}
		if output.GetFailure() == "" || len(output.GetRuns()) > 0 {
			p.built() // Before emit, which waits for the service to run.
		}
		if err = p.emit(output.GetRuns(), declared); err == nil && output.GetFailure() != "" {
			err = errors.New(clean(output.GetFailure()))
		}
		p.service.Discard(output.GetDiscarded())
		p.update(func() { p.confirm(int(output.GetConfirmed())) })
		if err != nil {
			p.service.Fail(err)
			return err
		}
	}
}

func (p *proxy) confirm(messages int) {
	messages = min(messages, len(p.unconfirmed))
	for _, m := range p.unconfirmed[:messages] {
		p.inFlight = load{p.inFlight.signals - m.signals, p.inFlight.bytes - m.bytes}
		if m.signals > 0 {
			p.window = p.window.adjusted(m.ahead, time.Since(m.sent))
		}
	}
	p.unconfirmed = p.unconfirmed[messages:]
}

// emit waits for room in the service, and so holds the module back.
func (p *proxy) emit(encoded []*pb.Run, declared []string) error {
	runs, err := wire.DecodeRuns(encoded)
	if err != nil {
		return fmt.Errorf("its module sent malformed signals: %w", err)
	}
	// An output that an upgrade has added is wired to nothing until the service is restarted.
	runs = slices.DeleteFunc(runs, func(run wire.Run) bool {
		return p.outputs[run.Terminal] == nil && slices.Contains(declared, run.Terminal)
	})
	signals := 0
	for _, run := range runs {
		if p.outputs[run.Terminal] == nil {
			return fmt.Errorf("its module emitted on %.80q, which is not one of its outputs", run.Terminal)
		}
		signals += run.Signals.Len()
	}
	emitAll := func() {
		for _, run := range runs {
			p.outputs[run.Terminal].EmitBatch(run.Signals)
		}
	}
	if len(runs) > 0 && !p.service.Do(emitAll) {
		p.service.Discard(uint64(signals))
	}
	return nil
}

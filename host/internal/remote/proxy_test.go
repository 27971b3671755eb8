package remote

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

func TestSlowInstancesStartSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRig(t, 20), time.Now()
		r.must(r.graph.Start(t.Context()))
		if took := time.Since(began); took != buildWait || len(r.streams) != 20 {
			t.Errorf("%d instances were asked for, and the start took %v", len(r.streams), took)
		}
		if peers := r.opened().opening.GetOpen().GetPeers(); len(peers) != 20 {
			t.Errorf("the peers are %v", peers)
		}
	})
}

func TestSourcesWaitWhileAWindowIsUnconfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := start(t)
		r.inject(make([]int64, firstWindow)...)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := r.graph.Inject(ctx, end("0", "in"), ints(1)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("an injection gave %v", err)
		}
		s.answer(&pb.CapsuleOutput{Confirmed: uint32(len(s.inputs))})
		r.inject(1)
		r.want("", 0)
	})
}

func TestACrashIsCountedAndMarkedAndTheNextInstanceGetsTheState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := start(t)
		s.answer(&pb.CapsuleOutput{Runs: runOf("connected", value.BatchOf(value.Bool(true))), State: stateOf(41)})
		r.inject(1, 2)
		r.announce(nil, false)
		s.end()
		r.want("true ~2 false", 2)

		r.inject(3, 4, 5)
		r.up()
		s = r.opened()
		if !proto.Equal(s.opening.GetState()[0], stateOf(41)[0]) {
			t.Errorf("the opening is %v", s.opening)
		}
		s.answer(&pb.CapsuleOutput{Confirmed: 1, Runs: runOf("connected", value.BatchOf(value.Bool(false), value.Bool(true)))})
		r.want("true ~2 false ~3 true", 5)
	})
}

func TestAnUpgradeLosesNothingAndAnswersMarksOnlyOnceTheServiceHasAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := start(t)
		r.sink.SetBusy(true)
		s.answer(&pb.CapsuleOutput{Runs: runOf("out", ints(1)), Mark: 1})
		s.want()

		r.announce(nil, true)
		s.want(&pb.CapsuleInput{Drain: true, KeepState: true})
		s.answer(&pb.CapsuleOutput{Runs: runOf("out", ints(2)), Mark: 2})
		s.want()
		r.sink.SetBusy(false)
		for input := <-s.inputs; input.GetCommitted() != 2; {
			input = <-s.inputs
		}
		r.inject(7)
		s.answer(&pb.CapsuleOutput{State: stateOf(2), Confirmed: 1})
		s.want()
		if !s.closed.Load() {
			t.Error("the host has not closed its side after the drain")
		}
		s.end()

		r.up()
		s = r.opened()
		s.want(&pb.CapsuleInput{Runs: runOf("in", ints(7))})
		r.want("1 2 ~1 false", 0)
		if !proto.Equal(s.opening.GetState()[0], stateOf(2)[0]) {
			t.Errorf("the opening is %v", s.opening)
		}
	})
}

func TestAPanicIsAFailureAndLaterOnesBringPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := start(t)
		var pauses []time.Duration
		for range 10 {
			began := time.Now()
			s.answer(&pb.CapsuleOutput{Failure: "panic: oops", Panicked: true})
			s = r.opened()
			pauses = append(pauses, time.Since(began))
			s.answer(&pb.CapsuleOutput{Confirmed: 1})
		}
		if pauses[0] != 0 || pauses[1] == 0 || pauses[9] < maxPanicPause/2 || pauses[9] > maxPanicPause {
			t.Errorf("the pauses were %v", pauses)
		}
		if got := r.graph.Failures()["0"]; got.Count != 10 || got.Reason != "panic: oops" || r.graph.Err() != nil {
			t.Errorf("got %+v, %v", got, r.graph.Err())
		}
	})
}

func TestAStateThatMakesTheCapsulePanicIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := start(t)
		panicked := &pb.CapsuleOutput{Failure: "panic: oops", Panicked: true}
		s.answer(&pb.CapsuleOutput{State: stateOf(1)})
		s.answer(panicked)
		r.opened().answer(panicked)
		s = r.opened()
		if len(s.opening.GetState()) > 0 {
			t.Errorf("the opening is %v", s.opening)
		}
		s.answer(panicked)
		if err := fmt.Sprint(r.graph.Err()); err != "instance 0: panic: oops" {
			t.Errorf("a capsule that cannot be built at all gave %s", err)
		}
	})
}

func TestAGapGoesThroughOnlyAModuleThatKnowsGaps(t *testing.T) {
	var gap value.Batch
	gap.AddLost(3)
	synctest.Test(t, func(t *testing.T) {
		r, s := start(t, wire.FeatureGaps)
		r.must(r.graph.Inject(t.Context(), end("0", "in"), gap))
		s.want(&pb.CapsuleInput{Runs: runOf("in", gap)})
		r.want("", 0)
	})
	synctest.Test(t, func(t *testing.T) {
		r, s := start(t)
		r.must(r.graph.Inject(t.Context(), end("0", "in"), gap))
		s.want()
		r.want("~3", 0)
	})
}

func TestAStopDrainsAndThenFlushesUnlessTheStateIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := start(t)
		go r.graph.Stop(5 * time.Second)
		s.want(&pb.CapsuleInput{Drain: true})
		s.answer(&pb.CapsuleOutput{Confirmed: 1})
		s.want(&pb.CapsuleInput{Drain: true, Flush: true})
		s.answer(&pb.CapsuleOutput{Confirmed: 1, Runs: runOf("out", ints(9))})
		s.end()
		<-r.graph.Done()
		r.want("9", 0)
	})
	synctest.Test(t, func(t *testing.T) {
		r, s := start(t)
		r.graph.KeepState()
		go r.graph.Stop(5 * time.Second)
		s.want(&pb.CapsuleInput{Drain: true, KeepState: true})
		s.answer(&pb.CapsuleOutput{Confirmed: 1})
		s.want()
		s.end()
		<-r.graph.Done()
		r.want("", 0)
	})
}

func TestRewiringWaitsForWhatIsInTheModule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := start(t)
		r.inject(1)
		applied := make(chan time.Duration)
		go func() {
			held, err := r.graph.Apply(r.graph.Nodes(), nil, time.Second)
			r.must(err)
			applied <- held
		}()
		time.Sleep(30 * time.Millisecond)
		s.answer(&pb.CapsuleOutput{Confirmed: 1, Runs: runOf("out", ints(1))})
		if held := <-applied; held != 30*time.Millisecond || len(r.streams) > 0 {
			t.Errorf("the sources were held for %v, and %d instances were rebuilt", held, len(r.streams))
		}
	})
}

func TestTheMirrorForgetsAPartThatNoSnapshotHad(t *testing.T) {
	var m mirror
	_ = m.RestoreParts([]capsule.Part{{Name: "old"}})
	_ = m.merge([]capsule.Part{{Name: "brief"}, {Name: "brief", Gone: true}, {Name: "old", Gone: true}})
	changed, more := m.TakeChanges(10)
	if len(changed) != 1 || changed[0] != (capsule.Part{Name: "old", Gone: true}) || more || len(m.parts) > 0 || m.bytes != 0 {
		t.Errorf("got %v, %v, and it still holds %v in %d bytes", changed, more, m.parts, m.bytes)
	}
}

func TestAStopDeliversWhatABusyCapsuleHeldBackAndMarksAnUnfinishedDrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := start(t)
		r.sink.SetBusy(true)
		s.answer(&pb.CapsuleOutput{Runs: runOf("out", ints(1))})
		r.graph.Stop(5 * time.Second)
		r.want("1 ~1", 0)
	})
}

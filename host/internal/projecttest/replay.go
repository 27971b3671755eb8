package projecttest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// playerNode emits the recorded signals. No instance can have its name.
const playerNode = "@player"

// Replay is services that run as in a test, but with recorded signals in the place of steps.
type Replay struct {
	Plans []*project.Plan
	// BuiltIn are the capsule types that run as they are.
	BuiltIn []capsule.Type
	// Recorded are the outputs that emit the cues, and nothing of their own. A cue's Output is a place in it.
	Recorded []terminal.Ref
	// Watchers get the values and gaps of outputs, with their times, on another goroutine and one at a time.
	Watchers map[terminal.Ref]func(value.Signal)

	run *run
}

// Start builds the instances, with the clock at start. Call [Replay.Stop] whatever it returns.
func (p *Replay) Start(ctx context.Context, start time.Time) error {
	r := &run{ctx: ctx, start: start, stage: newStage(p.Plans), contexts: map[string]capsule.Context{}}
	p.run = r
	player := capsule.Type{New: func(capsule.Context, capsule.Properties) (capsule.Capsule, error) { return nil, nil }}
	played := map[terminal.End]terminal.End{}
	for _, ref := range p.Recorded {
		player.Outputs = append(player.Outputs, ref.String())
		played[p.endOf(ref)] = terminal.End{Instance: playerNode, Terminal: ref.String()}
	}
	whollyPlayed := map[string]bool{}
	for _, m := range r.stage.cast.members() {
		whollyPlayed[m.node] = !slices.ContainsFunc(m.Type.Outputs, func(output string) bool {
			_, isPlayed := played[terminal.End{Instance: m.node, Terminal: output}]
			return !isPlayed
		})
	}
	spec, err := r.spec(p.BuiltIn, whollyPlayed)
	if err != nil {
		return err
	}

	// The player takes over the links and the observers of each recorded output.
	source := func(end terminal.End) terminal.End { return cmp.Or(played[end], end) }
	spec.Nodes = append(spec.Nodes, flow.Node{Name: playerNode, Type: player})
	for i := range spec.Links {
		spec.Links[i].From = source(spec.Links[i].From)
	}
	r.graph, err = flow.New(spec)
	if err != nil {
		return err
	}
	observers := map[terminal.End][]flow.Observer{}
	for end, t := range r.stage.taps {
		observers[end] = append(observers[end], t)
	}
	for ref, take := range p.Watchers {
		observers[p.endOf(ref)] = append(observers[p.endOf(ref)], watcher{r.stage, take})
	}
	for end, all := range observers {
		r.graph.Watch(source(end), terminal.Out, all)
	}
	return r.graph.Start(ctx)
}

func (p *Replay) endOf(ref terminal.Ref) terminal.End {
	return terminal.End{Instance: cast(p.Plans).nodeName(ref.Service, ref.Instance), Terminal: ref.Terminal}
}

// Play returns once the clock is at the last cue, and all that is due until then has happened. After an
// error the cues may be in use until [Replay.Stop] returns.
func (p *Replay) Play(cues []flow.Cue) error {
	r := p.run
	err := r.graph.Play(r.ctx, playerNode, cues)
	return cmp.Or(r.advance(0), err)
}

// Failures returns those of each instance that has had any, by SERVICE/INSTANCE.
func (p *Replay) Failures() map[string]flow.Failures {
	byNode, all := p.run.graph.Failures(), map[string]flow.Failures{}
	for _, m := range cast(p.Plans).members() {
		if failures, failed := byNode[m.node]; failed {
			all[m.plan.Name+"/"+m.Name] = failures
		}
	}
	return all
}

// Stop ends the instances. A window that is still open emits nothing.
func (p *Replay) Stop() {
	if p.run != nil && p.run.graph != nil {
		p.run.graph.KeepState()
		p.run.graph.Stop(stopLimit)
	}
}

// watcher gives signals the time of the virtual clock.
type watcher struct {
	stage *stage
	take  func(value.Signal)
}

func (w watcher) Observe(v value.Value) {
	w.take(value.Signal{Value: v, Time: w.stage.Now().UnixNano()})
}

func (w watcher) ObserveBatch(b value.Batch) {
	now := w.stage.Now().UnixNano()
	for s := range b.Borrowed() {
		s.Time = now
		w.take(s)
	}
}

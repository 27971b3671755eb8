package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/projecttest"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

const (
	// A replay begins before its span, so that its instances have their state by then.
	minLeadIn = time.Hour
	maxLeadIn = 62 * 24 * time.Hour

	maxShownKeys = 100
	// maxRisenKeys bounds the keys of one alarm that rise, in the history or in the replay.
	maxRisenKeys = 1_000_000
)

// comparison replays one service, and counts the rises of its alarms there and in the history.
type comparison struct {
	replay projecttest.Replay
	// from and to are the span in which rises count, in Unix milliseconds.
	from, to int64
	// terminals are those to ask the history for: of the recorded outputs, and then of the alarms.
	terminals []string
	// outputs has their places in the cues.
	outputs map[string]int
	alarms  []*alarmRises
	notes   []string
	gaps    int
}

// alarmRises is what is counted of one alarm.
type alarmRises struct {
	name               string
	isRecorded         bool
	recorded, replayed rises
}

// newComparison takes the plan to replay, and the stored one, which may be nil or the same.
func newComparison(plan, stored *project.Plan, builtIn []capsule.Type, list manage.HistoryList, from, to int64) (*comparison, error) {
	recording, err := terminal.ParsePatterns(list.Recording)
	if err != nil {
		return nil, err
	}
	kept := map[string]bool{}
	for _, t := range list.Terminals {
		kept[t.Terminal] = true
	}
	c := &comparison{from: from, to: to, outputs: map[string]int{}}
	c.replay = projecttest.Replay{Plans: []*project.Plan{plan}, BuiltIn: builtIn, Watchers: map[terminal.Ref]func(value.Signal){}}
	var alarms []string
	for _, instance := range plan.Instances {
		runs := slices.ContainsFunc(builtIn, func(t capsule.Type) bool { return t.Name == instance.Type.Name })
		isFed := slices.ContainsFunc(plan.Links, func(link terminal.Link) bool { return link.To.Instance == instance.Name })
		switch {
		case !runs || !isFed:
			c.addSource(plan, instance, kept, recording)
		case instance.Type.Alarm:
			alarms = append(alarms, instance.Name)
		}
	}
	if len(c.terminals) == 0 {
		return nil, fault.New(fault.NotFound, "no source of the service %q has a history; `sigctl history` lists what is kept", plan.Name)
	}
	for _, name := range slices.Concat(alarms, droppedAlarms(stored, plan)) {
		ref := terminal.Ref{Service: plan.Name, Instance: name, Terminal: capsule.Default}
		a := &alarmRises{name: plan.Name + "/" + name, isRecorded: recording.Match(ref)}
		if kept[ref.String()] {
			c.ask(ref, len(c.replay.Recorded)+len(c.alarms))
		}
		if slices.Contains(alarms, name) {
			c.replay.Watchers[ref] = func(s value.Signal) { a.replayed.add(s, from) }
		}
		c.alarms = append(c.alarms, a)
	}
	return c, nil
}

// addSource has the history stand for an instance. One of which that has nothing runs as in a test.
func (c *comparison) addSource(plan *project.Plan, instance project.Instance, kept map[string]bool, recording terminal.Patterns) {
	var outputs []terminal.Ref
	for _, name := range instance.Type.Outputs {
		ref := terminal.Ref{Service: plan.Name, Instance: instance.Name, Terminal: name}
		outputs = append(outputs, ref)
		isUsed := slices.ContainsFunc(plan.Links, func(link terminal.Link) bool {
			return link.From == terminal.End{Instance: instance.Name, Terminal: name}
		})
		switch {
		case isUsed && !recording.Match(ref):
			c.note("%s is not recorded; add it to the setting history.terminals", shortName(ref))
		case isUsed && !kept[ref.String()] && name == capsule.Default:
			c.note("%s has no history", shortName(ref))
		}
	}
	if !slices.ContainsFunc(outputs, func(ref terminal.Ref) bool { return kept[ref.String()] }) {
		return
	}
	if len(instance.Type.Inputs) > 0 && len(instance.Type.Properties) > 0 {
		c.note("%s/%s does not run: it emits what it did then, whatever its properties are now", plan.Name, instance.Name)
	}
	for _, ref := range outputs {
		if kept[ref.String()] {
			c.ask(ref, len(c.replay.Recorded))
		}
		c.replay.Recorded = append(c.replay.Recorded, ref)
	}
}

func shortName(ref terminal.Ref) string { return strings.TrimSuffix(ref.String(), "/"+capsule.Default) }

func (c *comparison) ask(ref terminal.Ref, output int) {
	c.terminals = append(c.terminals, ref.String())
	c.outputs[ref.String()] = output
}

func (c *comparison) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// droppedAlarms names those of the stored service that a draft does not have.
func droppedAlarms(stored, draft *project.Plan) (names []string) {
	if stored == nil {
		return nil
	}
	for _, instance := range stored.Instances {
		successor, _ := draft.Instance(instance.Name)
		if instance.Type.Alarm && !successor.Type.Alarm {
			names = append(names, instance.Name)
		}
	}
	return names
}

// limitsOfAge are the properties that are durations, but no delays.
var limitsOfAge = []string{"forget_after_ms", "late_ms", "max_ahead_ms", "max_behind_ms"}

// begin returns from when the history is needed. A window that is open then counts for nothing, and so
// each instance has twice its longest delay or window.
func (c *comparison) begin() int64 {
	var leadIn time.Duration
	for _, instance := range c.replay.Plans[0].Instances {
		longest := time.Duration(instance.Properties.Int("interval_months")) * 31 * 24 * time.Hour
		for name := range instance.Properties {
			if strings.HasSuffix(name, "_ms") && !slices.Contains(limitsOfAge, name) {
				longest = max(longest, min(instance.Properties.Millis(name), maxLeadIn))
			}
		}
		leadIn = min(leadIn+2*longest, maxLeadIn)
	}
	return max(c.from-max(leadIn, minLeadIn).Milliseconds(), 0)
}

// run reads the history's lines. It tells how far it has got, and of how many more signals.
func (c *comparison) run(ctx context.Context, history io.Reader, progress func(done float64, signals int)) error {
	defer c.replay.Stop()
	r := newReader(history, func(name string) (int, error) {
		output, asked := c.outputs[name]
		if !asked {
			return 0, fmt.Errorf("the history was not asked for %.200q", name)
		}
		return output, nil
	})
	var began int64
	err := play(ctx, r, &c.replay, func(cues []flow.Cue) error {
		began = cmp.Or(began, cues[0].Time/milli)
		signals := c.count(cues)
		done := float64(cues[len(cues)-1].Time/milli-began) / float64(max(c.to-began, 1))
		progress(min(max(done, 0), 1), signals)
		return nil
	})
	if errors.Is(err, errEmpty) {
		return errors.New("the history has no signal of the service in that time")
	}
	if err != nil {
		return err
	}
	err = c.replay.Play([]flow.Cue{{Output: noOutput, Signal: value.Signal{Time: c.to*milli - 1}}})
	if err != nil {
		return err
	}

	if began > c.from {
		c.note("the history begins at %s, and the replay there, without state", time.UnixMilli(began).UTC().Format(time.RFC3339))
	}
	if c.gaps > 0 {
		c.note("gaps in the sources' history, around which the alarms may differ: %d", c.gaps)
	}
	failures := c.replay.Failures()
	for _, instance := range slices.Sorted(maps.Keys(failures)) {
		c.note("%s", describeFailures(instance, failures[instance]))
	}
	return nil
}

// count takes the recorded signals of the alarms, and returns how many of the sources there are.
func (c *comparison) count(cues []flow.Cue) (signals int) {
	for i := range cues {
		cue := &cues[i]
		alarm := cue.Output - len(c.replay.Recorded)
		switch {
		case alarm >= 0:
			c.alarms[alarm].recorded.add(cue.Signal, c.from)
		case cue.Lost > 0:
			c.gaps++
		default:
			signals++
		}
	}
	return signals
}

// result may be called once run has returned nil.
func (c *comparison) result() ([]manage.ReplayedAlarm, error) {
	rows := []manage.ReplayedAlarm{}
	for _, a := range c.alarms {
		if a.recorded.overflowed || a.replayed.overflowed {
			return nil, fmt.Errorf("more than %d keys of %s rise; replay a shorter time", maxRisenKeys, a.name)
		}
		row := manage.ReplayedAlarm{Alarm: a.name, Replayed: a.replayed.total, Keys: []manage.ReplayedKey{}}
		if a.isRecorded {
			differing := a.differing()
			row.Recorded, row.MoreKeys = &a.recorded.total, max(len(differing)-maxShownKeys, 0)
			row.Keys = append(row.Keys, differing[:len(differing)-row.MoreKeys]...)
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b manage.ReplayedAlarm) int { return strings.Compare(a.Alarm, b.Alarm) })
	return rows, nil
}

func (a *alarmRises) differing() (keys []manage.ReplayedKey) {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a.recorded.keys)), maps.Keys(a.replayed.keys))
	slices.Sort(all)
	for _, key := range slices.Compact(all) {
		counts := manage.ReplayedKey{Key: key, Recorded: a.recorded.keys[key].count, Replayed: a.replayed.keys[key].count}
		if counts.Recorded != counts.Replayed && key != "" {
			keys = append(keys, counts)
		}
	}
	return keys
}

// rises counts how often an alarm's keys have gone from clear to raised.
type rises struct {
	total      int
	keys       map[string]keyRises // those that have been raised
	overflowed bool
}

type keyRises struct {
	count  int
	raised bool
}

// add takes the alarm's next signal. A rise counts from that time on.
func (r *rises) add(s value.Signal, from int64) {
	state, _ := s.Value.Field("state")
	raised, isState := state.AsBool()
	var name string
	if key, keyed := s.Value.Field("key"); keyed {
		name, _ = capsule.KeyText(key)
	}
	k, known := r.keys[name]
	if !isState || k.raised == raised {
		return
	}
	if !known && len(r.keys) == maxRisenKeys {
		r.overflowed = true
		return
	}
	k.raised = raised
	if raised && s.Time >= from*milli {
		k.count++
		r.total++
	}
	if r.keys == nil {
		r.keys = map[string]keyRises{}
	}
	r.keys[strings.Clone(name)] = k
}

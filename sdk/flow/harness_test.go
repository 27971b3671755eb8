package flow_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/flow"
	"github.com/sighost/sighost/sdk/value"
)

// hourly emits the sum of the ints so far, times a factor, each hour and at its end.
type hourly struct {
	ctx         capsule.Context
	sum, factor int64
}

var hourlyType = capsule.Type{
	Name: "hourly", Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default},
	Properties: []capsule.Property{capsule.Int("factor", "").Or(value.Int(1))},
	New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
		h := &hourly{ctx: ctx, factor: p.Int("factor")}
		ctx.Every(time.Hour, h.Flush)
		return h, nil
	},
}

func (h *hourly) Handle(_ string, v value.Value) {
	n, ok := v.AsInt()
	if !ok {
		h.ctx.Reject(errors.New("no int"))
	}
	h.sum += n
}

func (h *hourly) Flush()             { h.ctx.Output(capsule.Default).Emit(value.Int(h.sum * h.factor)) }
func (h *hourly) State() value.Value { return value.Int(h.sum) }

func (h *hourly) Restore(state value.Value) error {
	h.sum, _ = state.AsInt()
	return nil
}

func TestAHarnessRunsACapsuleThroughItsLife(t *testing.T) {
	h := flow.Run(t, hourlyType, nil)
	h.Send(capsule.Default, value.Int(2), value.String("x"), value.Int(3))
	h.Advance(59 * time.Minute)
	h.Expect(capsule.Default)
	h.Advance(61 * time.Minute)
	h.Expect(capsule.Default, value.Int(5), value.Int(5))
	if got, want := h.Failures(), (flow.Failures{Count: 1, Time: flow.Epoch, Reason: "no int"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}

	h.Replace(nil)
	if h.Failures().Count != 0 {
		t.Error("the same properties did not give a new instance")
	}
	h.Replace(capsule.Properties{"factor": value.Int(10)})
	h.Stop()
	h.Expect(capsule.Default, value.Int(50))
}

type fatalRecorder struct {
	testing.TB
	message chan string
}

func (f fatalRecorder) Fatalf(format string, args ...any) {
	f.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestExpectSaysWhatCameInstead(t *testing.T) {
	for want, expected := range map[string][]value.Value{
		"got 0, want no more": nil, "got 0, want 1": {value.Int(1)}, "signal 2: got none, want 7": {value.Int(0), value.Int(7)},
	} {
		recorder := fatalRecorder{t, make(chan string, 1)}
		h := flow.Run(recorder, hourlyType, nil)
		h.Advance(time.Hour)
		go func() {
			defer close(recorder.message)
			h.Expect(capsule.Default, expected...)
		}()
		if got := <-recorder.message; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnAlarmHasItsUsualPropertiesInAHarness(t *testing.T) {
	var severity string
	alarm := capsule.Type{Name: "alarm", Alarm: true, Outputs: []string{capsule.Default}}
	alarm.New = func(_ capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
		severity = p.String(capsule.SeverityProperty)
		return nil, nil
	}
	flow.Run(t, alarm, capsule.Properties{capsule.SeverityProperty: value.String("critical")})
	if severity != "critical" {
		t.Errorf("its severity is %q", severity)
	}
}

package field

import (
	"fmt"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// The outputs that a capsule has beside its own.
const (
	ErrorOutput     = "error"
	ConnectedOutput = "connected"
)

// Outputs emits an instance's failures and the state of its link. It is for the service's goroutine.
type Outputs struct {
	ctx                 capsule.Context
	reported, connected bool
}

// NewOutputs returns the outputs of an instance.
func NewOutputs(ctx capsule.Context) *Outputs { return &Outputs{ctx: ctx} }

// SetConnected emits the state, if it is the first or a change.
func (o *Outputs) SetConnected(connected bool) {
	if o.reported && connected == o.connected {
		return
	}
	o.reported, o.connected = true, connected
	o.ctx.Output(ConnectedOutput).Emit(value.Bool(connected))
}

// Fail counts a failure of the subject, such as "unit 3", and emits the fields and the reason.
func (o *Outputs) Fail(subject string, reason error, fields ...value.Entry) {
	o.FailAt(time.Time{}, subject, reason, fields...)
}

// FailAt is [Outputs.Fail] for a failure with a time of its own.
func (o *Outputs) FailAt(at time.Time, subject string, reason error, fields ...value.Entry) {
	o.ctx.Reject(fmt.Errorf("%s: %w", subject, reason))
	fields = append(fields, value.Pair("reason", value.String(reason.Error())))
	o.ctx.Output(ErrorOutput).EmitAt(value.MapOf(fields...), at)
}

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

const writtenOutput = "written"

func (all *devices) outType(written *atomic.Uint64) capsule.Type {
	return capsule.Type{
		Name:          "modbus_out",
		Category:      "sink",
		Description:   "Writes each signal's value to one point, in order. A value that is stale, or does not fit, is not written.",
		Inputs:        []string{capsule.Default},
		Outputs:       []string{writtenOutput, field.ErrorOutput},
		FailureOutput: field.ErrorOutput,
		Sink:          true,
		Properties: []capsule.Property{
			deviceProperty(),
			capsule.Int("unit", "The unit's id.").Or(value.Int(1)),
			capsule.Map("point", "A holding register or a coil."),
			capsule.Expression("value", "Gives what to write.").Or(value.String("input")),
			sink.ExpireProperty().Or(value.Int(10_000)),
		},
		Check: func(p capsule.Properties) error {
			_, err := all.newWriter(p)
			return err
		},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			w, err := all.newWriter(p)
			if err != nil {
				return nil, err
			}
			w.ctx, w.outputs = ctx, field.NewOutputs(ctx)
			return sink.New(ctx, sink.Config{
				Encode: w.encode, Send: w.send, Refused: w.refused, Expire: p.Millis("expire_ms"), Sent: written,
			}), nil
		},
	}
}

// writer is an instance of modbus_out. The body of an item is the value as JSON.
type writer struct {
	ctx     capsule.Context
	outputs *field.Outputs
	device  *device
	unit    byte
	point   *point
	value   *expr.Expr
	// trouble is why the latest try is to be repeated, or nil.
	trouble atomic.Pointer[error]
}

func (all devices) newWriter(p capsule.Properties) (*writer, error) {
	d, err := all.named(p)
	if err != nil {
		return nil, err
	}
	if d != nil && !d.writable {
		return nil, &capsule.PropertyError{Property: "device", Err: fmt.Errorf("%s is not in the setting modbus.writable", d.name)}
	}
	w := &writer{device: d}
	w.unit, err = parseUnit(p["unit"], d)
	if err != nil {
		return nil, err
	}
	w.point, err = parsePoint(p["point"])
	if err == nil && w.point.table != holding && w.point.table != coils {
		err = fmt.Errorf("the table %s cannot be written; only holding and coil can", w.point.table.name)
	}
	if err != nil {
		return nil, &capsule.PropertyError{Property: "point", Err: err}
	}
	w.value, err = p.Expression("value", expr.ResultAny)
	return w, err
}

func (w *writer) encode(input value.Value) (sink.Item, error) {
	v, err := w.value.Value(&expr.Env{Input: input, Now: w.ctx.Now, Time: w.ctx.Time})
	if err != nil {
		return sink.Item{Body: input.AppendJSON(nil)}, err
	}
	_, err = w.point.encode(v)
	return sink.Item{Body: v.AppendJSON(nil)}, err
}

func (w *writer) send(ctx context.Context, items []sink.Item) (outcomes []error) {
	for _, item := range items {
		err := w.write(ctx, item)
		outcomes = append(outcomes, err)
		if errors.Is(err, sink.ErrRetry) {
			break
		}
	}
	return outcomes
}

func (w *writer) write(ctx context.Context, item sink.Item) error {
	v, err := value.ParseJSON(item.Body)
	if err != nil {
		return err
	}
	data, err := w.point.encode(v)
	if err != nil {
		return err
	}
	err = w.store(ctx, data, item.Expires)
	switch {
	case errors.Is(err, errExpired):
		return err
	case err != nil && !isRefusal(err):
		w.trouble.Store(&err)
		return sink.ErrRetry
	}
	w.trouble.Store(nil)
	if err != nil {
		return w.point.refused(err)
	}
	stored, err := w.point.decode(data, w.point.address)
	if err == nil {
		w.ctx.Do(func() { w.ctx.Output(writtenOutput).Emit(value.MapOf(w.key(), value.Pair("value", stored))) })
	}
	return err
}

func (w *writer) store(ctx context.Context, data []byte, notAfter time.Time) error {
	ask := func(pdu []byte) error {
		_, err := w.device.ask(ctx, request{unit: w.unit, pdu: pdu, notAfter: notAfter})
		return err
	}
	const coilOn = 0xff00
	address := w.point.address
	if w.point.table == coils {
		return ask(newPDU(writeCoil, address, coilOn*int(data[0])))
	}
	if w.point.count == 1 {
		err := ask(newPDU(writeRegister, address, int(binary.BigEndian.Uint16(data))))
		if !errors.Is(err, illegalFunction) { // Some units know only the function for several.
			return err
		}
	}
	return ask(slices.Concat(newPDU(writeRegisters, address, w.point.count), []byte{byte(len(data))}, data))
}

func (w *writer) refused(item sink.Item, reason error) {
	if trouble := w.trouble.Load(); trouble != nil && time.Now().After(item.Expires) {
		reason = fmt.Errorf("%w; the last try gave: %w", reason, *trouble)
	}
	w.outputs.Fail(fmt.Sprintf("unit %d", w.unit), reason, w.key(), value.Pair("payload", payload.Excerpt(item.Body)))
}

func (w *writer) key() value.Entry { return value.Pair("key", value.Int(int64(w.unit))) }

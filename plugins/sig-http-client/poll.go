package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

func (c *client) pollType() capsule.Type {
	return capsule.Type{
		Name:          "http_poll",
		Category:      "source",
		Description:   "Gets a URL at its start and then each interval, and emits the body of the answer. Anything but a readable 2xx goes to error.",
		Outputs:       []string{capsule.Default, errorOutput},
		FailureOutput: errorOutput,
		Properties: []capsule.Property{
			capsule.Template("url", "What to get.").Reading("secrets"),
			capsule.Int("interval_ms", "From one request's start to the next. One that is missed is skipped.").Between(value.Int(1), value.Int(365*dayMillis)),
			payload.FormatProperty(),
			capsule.Map("headers", "Each request's headers, by name.").AsTemplate().Reading("secrets").Optional(),
			timeoutProperty(),
		},
		Check: func(p capsule.Properties) error {
			_, err := newTarget(p, c.secrets)
			return err
		},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			t, err := newTarget(p, c.secrets)
			if err != nil {
				return nil, err
			}
			poller := &poller{client: c, ctx: ctx, target: t, format: p.String("format"), interval: p.Millis("interval_ms")}
			ctx.Go(poller.run)
			return nil, nil
		},
	}
}

type poller struct {
	*client
	ctx      capsule.Context
	target   *target
	format   string
	interval time.Duration

	notBefore time.Time // from a Retry-After
}

func (p *poller) run(life context.Context) {
	ticks := time.Tick(p.interval)
	for {
		var batch value.Batch
		body, err := p.get(life)
		if err == nil {
			err = payload.Decode(&batch, p.format, body, nil)
		}
		p.ctx.Do(func() {
			if err != nil {
				report(p.ctx, p.target, []byte(p.secrets.hide(string(body))), err)
				return
			}
			p.ctx.Output(capsule.Default).EmitBatch(batch)
		})
		for isDue := false; !isDue; isDue = !time.Now().Before(p.notBefore) {
			select {
			case <-ticks:
			case <-life.Done():
				return
			}
		}
	}
}

func (p *poller) get(life context.Context) (body []byte, err error) {
	life, release := module.WhileActive(life)
	defer release()
	address, err := p.target.appendAddress(nil, &expr.Env{Now: time.Now})
	if err != nil {
		return nil, err
	}
	a, err := p.do(life, p.target, request{method: http.MethodGet, address: address, maxAnswer: value.MaxWireSize + 1})
	p.ctx.SetProblem(err) // A refusal is none, or a host that polls its own /readyz would never be ready again.
	p.notBefore = time.Now().Add(a.retryAfter())
	switch {
	case err != nil:
		return nil, err
	case !a.ok():
		return a.body, p.refusal(p.target, a)
	case len(a.body) > value.MaxWireSize:
		return a.body, errLongAnswer
	default:
		return a.body, nil
	}
}

var errLongAnswer = fmt.Errorf("the answer is over the limit of %d bytes for a value", value.MaxWireSize)

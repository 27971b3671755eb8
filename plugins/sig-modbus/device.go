package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/sdk/module"
)

// transport carries requests to a device. One goroutine at a time may use it.
type transport interface {
	// exchange sends the request, and returns the data of its own answer and of no other. It opens the
	// link if need be. Its error is [errNoLink] if no unit at all can be reached.
	exchange(ctx context.Context, r request) ([]byte, error)
	// answerTimeout is how long a unit may take to answer.
	answerTimeout() time.Duration
	close()
}

var errNoLink = errors.New("no link")

func noAnswer(within time.Duration) error { return fmt.Errorf("no answer within %v", within) }

// device is a TCP server or a serial bus. All instances that name it take turns on its one link.
type device struct {
	name      string
	writable  bool
	links     *field.Links
	turn      chan struct{} // full while somebody uses the transport
	transport transport
}

func newDevice(name string, t transport, links *field.Links) *device {
	return &device{name: name, links: links, turn: make(chan struct{}, 1), transport: t}
}

func (d *device) isSerial() bool {
	_, isSerial := d.transport.(*rtu)
	return isSerial
}

// ask waits for its turn, and then for the answer.
func (d *device) ask(ctx context.Context, r request) ([]byte, error) {
	ctx, release := module.WhileActive(ctx)
	defer release()
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data, err := d.transport.exchange(ctx, r)
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, errNoLink):
		d.links.Set(d.name, err)
	default:
		d.links.Set(d.name, nil)
	}
	return data, err
}

// close takes the last turn.
func (d *device) close(ctx context.Context) {
	select {
	case d.turn <- struct{}{}:
		d.transport.close()
	case <-ctx.Done():
	}
}

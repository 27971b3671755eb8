package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// rejoinAfter is how long a request stays split after the unit has refused it whole.
const rejoinAfter = time.Minute

// namedPoint is a point of modbus_in.
type namedPoint struct {
	name string
	*point
}

// block is points that one request reads. They are of one table, in order, with no address unused between them.
type block []namedPoint

func (b block) span() (first, count int) {
	end := 0
	for _, p := range b {
		end = max(end, p.end())
	}
	return b[0].address, end - b[0].address
}

// planBlocks joins the points that touch. It never reads across a hole, which many devices refuse.
func planBlocks(points []namedPoint) []block {
	slices.SortStableFunc(points, func(a, b namedPoint) int {
		return cmp.Or(cmp.Compare(a.table.read, b.table.read), cmp.Compare(a.address, b.address))
	})
	var blocks []block
	for len(points) > 0 {
		first, limit := points[0], maxReadRegisters
		if first.table.hasBits() {
			limit = maxReadBits
		}
		size, end := 0, first.address
		for _, p := range points {
			if p.table != first.table || p.address > end || p.end()-first.address > limit {
				break
			}
			size, end = size+1, max(end, p.end())
		}
		blocks, points = append(blocks, points[:size]), points[size:]
	}
	return blocks
}

// reading is the outcome of one poll of a unit.
type reading struct {
	fields []value.Entry
	bad    []badPoint
	// answered says that the unit answered at least one request.
	answered bool
	// err is why the poll ended early.
	err error
}

type badPoint struct {
	name   string
	reason error
}

// unit is what an instance knows about one of its units.
type unit struct {
	id     byte
	device *device
	// planned reads all points in the fewest requests, and blocks in those that this unit takes.
	planned, blocks []block
	rejoinAt        time.Time
	// silences counts the latest polls in a row without an answer.
	silences int
	// nextRound is the first round that is in neither a signal nor a gap.
	nextRound int64
}

// poll reads all points into r, whose memory it uses again.
func (u *unit) poll(ctx context.Context, r *reading) {
	*r = reading{fields: r.fields[:0], bad: r.bad[:0]}
	if time.Now().After(u.rejoinAt) {
		u.blocks = append(u.blocks[:0], u.planned...)
		u.rejoinAt = time.Now().Add(rejoinAfter)
	}
	for i := 0; i < len(u.blocks); {
		b := u.blocks[i]
		first, count := b.span()
		data, err := u.device.ask(ctx, request{unit: u.id, pdu: newPDU(b[0].table.read, first, count)})
		switch {
		case err == nil:
			r.decode(b, data)
			i++
		case !isRefusal(err):
			// It goes last from now on, in case this unit keeps silent about addresses that it lacks.
			u.blocks = append(slices.Delete(u.blocks, i, i+1), b)
			r.err = err
			return
		case len(b) > 1: // Halving finds the points that are refused.
			u.blocks = slices.Replace(u.blocks, i, i+1, b[:len(b)/2], b[len(b)/2:])
		default:
			r.bad = append(r.bad, badPoint{b[0].name, b[0].refused(err)})
			i++
		}
		r.answered = true
	}
}

func (r *reading) decode(b block, data []byte) {
	for _, p := range b {
		v, err := p.decode(data, b[0].address)
		if err != nil {
			r.bad = append(r.bad, badPoint{p.name, err})
			continue
		}
		r.fields = append(r.fields, value.Pair(p.name, v))
	}
}

// refused explains a unit's exception.
func (p *point) refused(cause error) error {
	return fmt.Errorf("%s %d was refused with %w%s", p.table.name, p.address, cause, p.table.advise(int64(p.address)))
}

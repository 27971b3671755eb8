package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/host/internal/state"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/x/flow"
)

const (
	retryPause = 100 * time.Millisecond
	// patience is how long after its lease a host waits for the log, so that it outlasts an election among the
	// log's servers. Nothing is committed or sent meanwhile.
	patience = 10 * time.Second
)

var (
	errDeposed  = errors.New("another host has taken over, or the cluster's log has lost messages")
	errReleased = errors.New("this host has handed over")
)

// Leader is a host that has been elected. It is the store's [state.SharedLog].
type Leader struct {
	*Node
	// Outage is the time in which no host was active.
	Outage flow.Outage
	// Founds says that the log has no state, so this host's own becomes the cluster's.
	Founds bool

	pieceSize       int
	acting, hurried atomic.Bool
	ended           chan struct{}

	// turn is full from a commit's first message until the log has its last. With two under way, the
	// second might get the place after another host's claim. It guards the next three.
	turn     chan struct{}
	position uint64
	until    time.Time // the end of the lease
	err      error     // why it leads no longer

	snapshotsMu sync.Mutex
	snapshots   snapshots
}

// Lead renews the lease and keeps the log short, until ctx ends or this host leads no longer.
func (l *Leader) Lead(ctx context.Context) error {
	var tidying sync.WaitGroup
	defer tidying.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tidying.Go(func() { l.tidy(ctx) })
	for {
		if err := l.renew(leaseTime - renewInterval); err != nil {
			return err
		}
		select {
		case <-time.After(probeInterval):
		case <-l.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Act lets the modules have the lease, and the store commit.
func (l *Leader) Act() error {
	l.acting.Store(true)
	err := l.renew(leaseTime)
	if err == nil {
		l.Store.Lead(l, l.Outage)
	}
	return err
}

// Serve says that the services have started.
func (l *Leader) Serve() {
	l.update(func(status *Status) { *status = Status{Leading: true} })
	l.Logger.Info("this host is now the active one", "host", l.Host)
	l.settle()
}

// Hurry is for a host that is stopping: it waits for the log no longer than its lease lasts.
func (l *Leader) Hurry() { l.hurried.Store(true) }

func (l *Leader) endTurn() { <-l.turn }

// renew sends a message unless the lease has more than that left.
func (l *Leader) renew(left time.Duration) error {
	l.turn <- struct{}{}
	defer l.endTurn()
	if l.err != nil || time.Until(l.until) > left {
		return l.err
	}
	return l.send(l.message(renewal, l.position+1))
}

// Append implements [state.SharedLog].
func (l *Leader) Append(frames []byte, isSnapshot bool) error {
	if len(frames) == 0 && !isSnapshot {
		return l.renew(0)
	}
	l.turn <- struct{}{}
	defer l.endTurn()
	m := l.message(commit, l.position+1)
	if isSnapshot {
		m.Kind = snapshot
	}
	first, rest := m.header, frames
	for m.Ends = false; !m.Ends; m.Begins = false {
		size := min(len(rest), l.pieceSize)
		m.Number, m.body, m.Ends = l.position+1, rest[:size], size == len(rest)
		if err := l.send(m); err != nil {
			return err
		}
		rest = rest[size:]
	}

	l.snapshotsMu.Lock()
	defer l.snapshotsMu.Unlock()
	begun := l.snapshots.next(first)
	l.snapshots.count(len(frames))
	if isSnapshot {
		l.snapshots.add(begun)
	}
	return nil
}

// WantsSnapshot implements [state.SharedLog].
func (l *Leader) WantsSnapshot(size int) bool {
	l.snapshotsMu.Lock()
	defer l.snapshotsMu.Unlock()
	return l.snapshots.due(size)
}

// Release implements [state.SharedLog].
func (l *Leader) Release() error {
	l.turn <- struct{}{}
	defer l.endTurn()
	l.acting.Store(false)
	l.Lease.Set(time.Time{})
	if err := l.send(l.message(release, l.position+1)); err != nil {
		return err
	}
	l.end(errReleased)
	return nil
}

// send tries until it knows whether the log has taken the message, or gives up the lead. It needs the turn.
func (l *Leader) send(m message) error {
	began, request := time.Now(), &pb.LogMessage{Number: m.Number, Data: m.encode()}
	for l.err == nil {
		answer, err := call(context.Background(), l.Node, pb.ModuleClient.AppendLog, request)
		overdue := time.Since(l.until)
		switch {
		case answer.GetAccepted():
			l.accepted(began.Add(leaseTime))
			return nil
		case err == nil:
			l.end(errDeposed)
		case overdue > patience || (overdue > 0 && l.hurried.Load()):
			l.end(fmt.Errorf("this host's lease has run out: %w", err))
		default:
			l.update(func(status *Status) { status.Problem = err.Error() })
			time.Sleep(retryPause)
		}
	}
	return l.err
}

// accepted tells the modules about as often as an idle host does, however many commits there are.
func (l *Leader) accepted(until time.Time) {
	l.position++
	l.until = until
	told, _ := l.Lease.UnixNano()
	if l.acting.Load() && until.Sub(time.Unix(0, told)).Abs() > renewInterval/2 {
		l.Lease.Set(until)
	}
	l.update(func(status *Status) {
		if status.Leading {
			status.Problem = ""
		}
	})
}

func (l *Leader) end(cause error) {
	l.err = cause
	l.Lease.Set(time.Time{})
	close(l.ended)
}

// tidy has a snapshot made when its time has come, and drops what lies before the oldest that is needed.
func (l *Leader) tidy(ctx context.Context) {
	var trimmed, warned uint64
	for ; ctx.Err() == nil; wake.Sleep(ctx, renewInterval, nil) {
		l.snapshotsMu.Lock()
		due, first := l.snapshots.due(math.MaxInt/2), l.snapshots.first()
		l.snapshotsMu.Unlock()
		if due {
			l.Store.Commit(&state.Record{Urgent: true})
		}
		if first <= trimmed {
			continue
		}
		_, err := call(ctx, l.Node, pb.ModuleClient.TrimLog, &pb.LogPosition{Number: first})
		switch {
		case err == nil:
			trimmed = first
		case first > warned && ctx.Err() == nil:
			warned = first
			l.Logger.Warn("the cluster's log cannot be trimmed; trying again", "error", err)
		}
	}
}

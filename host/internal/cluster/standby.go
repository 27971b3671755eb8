package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sighost/sighost/host/internal/state"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/x/flow"
)

const (
	probeInterval = 250 * time.Millisecond
	// stallTime is how long a read may bring nothing while the log has more, before it is begun anew.
	stallTime = 1500 * time.Millisecond
	// headStart is for the active host to go on once the log is back, which spares a takeover.
	headStart = callLimit
	// yieldTime is how long a host without state leaves an empty log to one that has some.
	yieldTime = 1500 * time.Millisecond
	// shortTime is how long the log must lack what it once had for that to be believed.
	shortTime = 3 * time.Second
	// lagLimit is how far behind a standby may be that counts as keeping up.
	lagLimit = 5 * time.Second
)

// OtherProjectID is why a host starts over whose modules have another id than those of the cluster.
type OtherProjectID string

func (id OtherProjectID) Error() string { return "the cluster has the project id " + string(id) }

var (
	errFellBehind = errors.New("the cluster's log no longer has all that this host has yet to read")
	errWentBack   = errors.New("the cluster's log has lost messages that it once had")
)

// standby is the state of [Node.StandBy], and belongs to its goroutine.
type standby struct {
	*Node
	workers  sync.WaitGroup
	messages chan *pb.LogMessage
	// reading ends with the present read, which began at readSince.
	reading   context.Context
	endRead   context.CancelFunc
	readSince time.Time

	position  uint64    // of the last message that it has had
	heard     time.Time // when it had that
	last      message   // the last that was of use, without its body
	pieces    []byte    // nil unless a commit or a snapshot has begun
	begun     start
	snapshots snapshots
	// synced says that the store has every commit, and missed that it has ever had to pass one over.
	synced, missed bool
	caughtUp       bool
	unreadable     error
	elected        bool

	extent      *pb.LogExtent // nil while the log cannot be used
	unreachable error
	failed      time.Time // when it last could not
	claimed     time.Time // when this host last tried
	// goal is where the log ended a while ago, and reached where the standby was when the log seemed to end before that.
	goal, reached milestone
}

type milestone struct {
	number uint64
	time   time.Time
}

type probe struct {
	extent *pb.LogExtent
	err    error
}

// StandBy follows the log until this host is elected, or ctx ends. After any other error, the store is of
// no more use, and the host must start over.
func (n *Node) StandBy(ctx context.Context) (*Leader, error) {
	s := &standby{Node: n, messages: make(chan *pb.LogMessage, 4), endRead: func() {}, heard: time.Now()}
	defer s.workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	probes := make(chan probe)
	s.workers.Go(func() { n.probe(ctx, probes) })

	for !s.elected {
		var err error
		select {
		case m := <-s.messages:
			err = s.take(m)
		case p := <-probes:
			err = s.look(ctx, p)
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		s.noteProgress()
		if !s.elected && s.mayClaim() {
			s.claim(ctx)
		}
		s.report()
	}
	return s.leader(), nil
}

func (n *Node) probe(ctx context.Context, probes chan<- probe) {
	for ctx.Err() == nil {
		extent, err := call(ctx, n, pb.ModuleClient.GetLogExtent, &pb.Empty{})
		if err == nil && extent.GetMaxMessage() < 2*maxOverhead {
			extent, err = nil, fmt.Errorf("the cluster's log takes messages of only %d bytes", extent.GetMaxMessage())
		}
		select {
		case probes <- probe{extent, err}:
			wake.Sleep(ctx, probeInterval, nil)
		case <-ctx.Done():
		}
	}
}

// look takes in what the log says of itself.
func (s *standby) look(ctx context.Context, p probe) error {
	now := time.Now()
	s.extent, s.unreachable = p.extent, p.err
	if p.err != nil {
		s.reached, s.failed = milestone{}, now
		return nil
	}
	first, last := p.extent.GetFirst(), p.extent.GetLast()
	switch { // A message may overtake the answer, so one that ends too early proves nothing.
	case last >= s.reached.number:
		s.reached = milestone{s.position, now}
	case now.Sub(s.reached.time) > shortTime:
		return errWentBack
	}
	if s.goal.time.IsZero() || s.position >= s.goal.number {
		s.goal = milestone{last, now}
	}
	if first > last && last > s.position { // Somebody has emptied it.
		s.position, s.heard = last, now
		s.lose()
	}
	stalled := last > s.position && min(now.Sub(s.heard), now.Sub(s.readSince)) > stallTime
	if stalled || s.reading == nil || s.reading.Err() != nil {
		s.beginRead(ctx)
	}
	return nil
}

func (s *standby) beginRead(ctx context.Context) {
	s.endRead()
	reading, end := context.WithCancel(ctx)
	s.reading, s.endRead, s.readSince = reading, end, time.Now()
	from := s.position + 1
	s.workers.Go(func() {
		defer end()
		s.read(reading, from)
	})
}

// read leaves it to the probes to tell of a failure.
func (s *standby) read(ctx context.Context, from uint64) {
	client, err := s.Log()
	if err != nil {
		return
	}
	stream, err := client.ReadLog(ctx, &pb.LogPosition{Number: from})
	if err != nil {
		return
	}
	for {
		m, err := stream.Recv()
		if err != nil {
			s.Logger.Debug("reading the cluster's log has ended", "error", err)
			return
		}
		select {
		case s.messages <- m:
		case <-ctx.Done():
			return
		}
	}
}

// lose is for commits that the store will not get. Only a snapshot makes up for them.
func (s *standby) lose() { s.synced, s.missed, s.pieces = false, true, nil }

func (s *standby) take(raw *pb.LogMessage) error {
	number := raw.GetNumber()
	if number <= s.position { // From a read that has been replaced.
		return nil
	}
	if number > s.position+1 {
		s.lose()
	}
	s.position, s.heard = number, time.Now()
	m, err := decode(raw.GetData())
	switch {
	case errors.Is(err, errNewer):
		s.refuse(err)
		return nil
	case err != nil || m.Number != number: // It fences the active host like any other, and means nothing.
		return nil
	case string(m.Project[:]) != s.ProjectID:
		return OtherProjectID(m.Project[:])
	case m.Kind == claim && m.Term == s.term: // Its answer was lost.
		s.elected = true
		return nil
	case m.Kind != claim && m.Term != s.last.Term && s.last.Term != 0: // The log has been replaced by another.
		s.lose()
	}
	s.last = message{header: m.header, host: m.host}
	return s.assemble(m)
}

func (s *standby) refuse(cause error) {
	s.lose()
	s.unreadable = fmt.Errorf("this host cannot read the cluster's log, and stays a standby: %w", cause)
}

func (s *standby) assemble(m message) error {
	if m.Begins {
		s.pieces, s.begun = []byte{}, s.snapshots.next(m.header)
	}
	s.snapshots.count(len(m.body))
	if s.pieces == nil {
		return nil
	}
	s.pieces = append(s.pieces, m.body...)
	if !m.Ends {
		return nil
	}
	frames := s.pieces
	s.pieces = nil
	return s.apply(m.Kind, frames)
}

func (s *standby) apply(k kind, frames []byte) (err error) {
	var changed map[state.Key]bool
	switch {
	case k == snapshot && !s.synced && s.caughtUp: // The followers have begun, and cannot be told what they have missed.
		return errFellBehind
	case k == snapshot:
		changed, err = s.Store.FollowSnapshot(frames, s.synced)
		s.synced, s.unreadable = true, nil
		s.snapshots.add(s.begun)
	case k == commit && s.synced:
		changed, err = s.Store.Follow(frames)
	case k == commit:
		s.missed = true
	}
	if err != nil {
		s.refuse(err)
	}
	s.Followed(changed)
	return nil
}

func (s *standby) noteProgress() {
	if !s.caughtUp && s.synced && s.position >= s.goal.number {
		s.caughtUp = true
		s.Store.SetCaughtUp()
	}
}

func (s *standby) mayClaim() bool {
	hasAll := s.extent != nil && s.position >= s.extent.GetLast() && s.unreadable == nil
	released := s.last.Kind == release && s.last.Number == s.position
	silent := time.Since(s.heard) > takeoverTime && time.Since(s.failed) > headStart
	mayFound := s.position == 0 && (s.Store.HadState() || min(time.Since(s.heard), time.Since(s.failed)) > yieldTime)
	return hasAll && (mayFound || released || silent) && time.Since(s.claimed) >= probeInterval
}

func (s *standby) claim(ctx context.Context) {
	m := s.message(claim, s.position+1)
	answer, err := call(ctx, s.Node, pb.ModuleClient.AppendLog, &pb.LogMessage{Number: m.Number, Data: m.encode()})
	if answer.GetAccepted() {
		s.position, s.elected = m.Number, true
	}
	s.unreachable, s.claimed = err, time.Now()
}

func (s *standby) report() {
	var status Status
	// A host that has just been started again finds its own last messages.
	if s.last.Kind != release && time.Since(s.heard) < leaseTime && s.last.host != s.Host {
		status.Active = s.last.host
	}
	passing := false
	switch {
	case s.elected:
		return
	case s.unreachable != nil:
		status.Problem = s.unreachable.Error()
	case s.unreadable != nil:
		status.Problem = s.unreadable.Error()
	case s.position == 0, s.position < s.goal.number && (!s.caughtUp || time.Since(s.goal.time) > lagLimit):
		status.Problem, passing = catchingUp, true
	case status.Active == "":
		status.Problem, passing = noActiveHost, true
	case !s.synced:
		status.Problem, passing = catchingUp, true
	}
	s.update(func(current *Status) { *current = status })
	if !passing {
		s.settle()
	}
}

// leader goes on from the log's state, or else from this host's own.
func (s *standby) leader() *Leader {
	l := &Leader{
		Node: s.Node, position: s.position, snapshots: s.snapshots, pieceSize: maxPiece, until: time.Now(),
		turn: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	if s.extent != nil {
		l.pieceSize = min(maxPiece, int(s.extent.GetMaxMessage())-maxOverhead)
	}
	if s.synced {
		l.Outage = flow.Outage{Since: time.Unix(0, min(s.last.Time, s.heard.UnixNano())), Crashed: s.last.Kind != release}
	} else {
		l.Founds, l.snapshots, l.Outage = true, snapshots{}, s.Store.Outage()
		l.Outage.Stale = l.Outage.Stale || s.missed
	}
	s.update(func(status *Status) { *status = Status{Problem: takingOver} })
	return l
}

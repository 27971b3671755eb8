package broker

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/sdk/module"
)

const (
	lookInterval = 250 * time.Millisecond
	// stallTime is how long a broker that owes an answer may move no byte before it counts as away.
	stallTime = time.Second
	// deadTime is how long it may do so before the connection is given up.
	deadTime = 20 * time.Second
	// A proxy may have taken bytes that it passes on slowly, unseen. They are given the time that
	// they need at minRate bytes a second, up to maxTransitTime.
	minRate        = 2000
	maxTransitTime = 10 * time.Minute
	// minProgress keeps our own pings, which the kernel of a frozen broker takes, from being a sign of life.
	minProgress = 64
)

// PingInterval is how often a broker is asked for a sign of life.
const PingInterval = 5 * time.Second

// Socket is a TCP connection that takes bytes that move as a sign of life. On a slow link the answer
// to a ping waits behind the data, so no fixed time-out for it would be right.
type Socket struct {
	net.Conn
	onStall       func(stalled bool)
	release       func() // of the host's lease
	read, written atomic.Int64
	reading       atomic.Bool
	dead          atomic.Pointer[error]

	mu        sync.Mutex
	timer     *time.Timer
	awaited   int   // answers
	answered  int64 // the written bytes that an answer has shown to have arrived
	lastRead  int64
	lastTaken int64
	silence   time.Duration // counted in looks, so that a pause of our own process is not held against the broker
	stalled   bool
}

// Dial connects, for as long as the host is active. onStall is told when the broker stops moving bytes, and
// when it goes on. It must not block.
func Dial(ctx context.Context, address string, onStall func(stalled bool)) (*Socket, error) {
	if !module.Active() {
		return nil, module.ErrNotActive
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Socket{Conn: conn, onStall: onStall}
	s.release = module.AfterLease(s.hangUp)
	return s, nil
}

// hangUp also drops what the system has yet to send.
func (s *Socket) hangUp() {
	s.dead.Store(&module.ErrNotActive)
	_ = s.Conn.(*net.TCPConn).SetLinger(0)
	_ = s.Conn.Close()
}

// Close implements [net.Conn].
func (s *Socket) Close() error {
	s.release()
	return s.Conn.Close()
}

func (s *Socket) Read(p []byte) (int, error) {
	s.reading.Store(true)
	n, err := s.Conn.Read(p)
	s.reading.Store(false)
	s.read.Add(int64(n))
	return n, s.explain(err)
}

// Write goes piece by piece, so that its progress shows.
func (s *Socket) Write(p []byte) (written int, err error) {
	const piece = 32 << 10
	for written < len(p) && err == nil {
		if !module.Active() { // A process that wakes may get here before it learns of the end.
			s.hangUp()
		}
		var n int
		n, err = s.Conn.Write(p[written:min(written+piece, len(p))])
		s.written.Add(int64(n))
		written += n
	}
	return written, s.explain(err)
}

func (s *Socket) explain(err error) error {
	cause := s.dead.Load()
	if err != nil && cause != nil {
		return *cause
	}
	return err
}

// Await says that the broker owes an answer, until done is called. Only then is silence a bad sign.
func (s *Socket) Await() (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaited++
	if s.timer == nil {
		s.timer = time.AfterFunc(lookInterval, s.look)
	} else if s.awaited == 1 {
		s.timer.Reset(lookInterval)
	}
	before := s.written.Load()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.awaited--
		s.answered = max(s.answered, before)
		if s.awaited == 0 {
			s.timer.Stop()
			s.setSilence(0)
		}
	}
}

func (s *Socket) look() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaited == 0 {
		return
	}
	written, unsent := s.written.Load(), unsentBytes(s.Conn)
	read, taken := s.read.Load(), written-unsent
	if read > s.lastRead || taken >= s.lastTaken+minProgress || !s.reading.Load() { // An answer that we do not read cannot come.
		s.setSilence(0)
	} else {
		s.setSilence(s.silence + lookInterval)
	}
	s.lastRead, s.lastTaken = read, taken

	limit := deadTime
	if unsent == 0 {
		limit += min(time.Duration((written-s.answered)/minRate)*time.Second, maxTransitTime)
	}
	if s.silence < limit {
		s.timer.Reset(lookInterval)
		return
	}
	s.dead.Store(new(fmt.Errorf("the broker has been silent for %v", s.silence)))
	_ = s.Close()
}

func (s *Socket) setSilence(silence time.Duration) {
	s.silence = silence
	stalled := silence >= stallTime
	if stalled != s.stalled {
		s.stalled = stalled
		s.onStall(stalled)
	}
}

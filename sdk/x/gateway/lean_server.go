package gateway

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/sighost/sighost/sdk/x/wake"
)

// LeanServer is a module's end of the lean hop. As the handler of the module's HTTP socket it takes
// over each HTTP/1 connection, and passes HTTP/2 requests straight on.
type LeanServer struct {
	Handler http.Handler

	connections sync.WaitGroup
}

func (s *LeanServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor != 1 {
		s.Handler.ServeHTTP(w, r)
		return
	}
	s.connections.Add(1)
	defer s.connections.Done()
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	session := &leanSession{conn: newLeanConn(socket, buffered), handler: s.Handler, answers: map[uint64]*leanAnswer{}, jobs: make(chan leanJob)}
	session.serve()
}

// Shutdown waits until the gateway has hung up, which it does after its last request. Shut the
// [http.Server] down first.
func (s *LeanServer) Shutdown(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		s.connections.Wait()
		cancel()
	}()
	<-ctx.Done()
	return nil
}

// answerHeaders lends empty maps that have grown already.
var answerHeaders = sync.Pool{New: func() any { return make(http.Header) }}

// maxIdleWorkers bounds the goroutines that wait for a further request. A new one must first grow its
// stack, which costs a small request a quarter of its time.
const maxIdleWorkers = 32

// leanJob is a request on its way to a worker.
type leanJob struct {
	request leanRequest
	answer  *leanAnswer
}

// leanSession serves one connection.
type leanSession struct {
	conn        *leanConn
	handler     http.Handler
	jobs        chan leanJob // to idle workers; closed when the connection ends
	idleWorkers atomic.Int32

	mu      sync.Mutex
	answers map[uint64]*leanAnswer // of the handlers that are running
}

// serve gives each request to a worker. When the connection ends, it cancels them.
func (s *leanSession) serve() {
	defer close(s.jobs)
	defer s.cancelAll()
	defer s.conn.Close()
	for {
		var request leanRequest
		err := s.conn.receive(&request)
		if err != nil {
			return
		}
		if request.More || request.Cancel {
			s.steer(request)
		} else {
			s.begin(request)
		}
	}
}

func (s *leanSession) begin(request leanRequest) {
	ctx, cancel := context.WithCancel(context.Background())
	answer := &leanAnswer{
		conn: s.conn, ctx: ctx, cancel: cancel, asked: wake.New(),
		header: answerHeaders.Get().(http.Header), headOnly: request.Method == http.MethodHead, part: leanPart{ID: request.ID},
	}
	s.mu.Lock()
	s.answers[request.ID] = answer
	s.mu.Unlock()
	job := leanJob{request, answer}
	select {
	case s.jobs <- job:
	default:
		go s.work(job)
	}
}

// work runs a job and then further ones, until enough others are idle or the connection has ended.
func (s *leanSession) work(job leanJob) {
	for more := true; more; {
		s.run(job.request, job.answer)
		idle := s.idleWorkers.Add(1)
		more = idle <= maxIdleWorkers
		if more {
			job, more = <-s.jobs
		}
		s.idleWorkers.Add(-1)
	}
}

func (s *leanSession) run(request leanRequest, answer *leanAnswer) {
	defer func() {
		// As in net/http, a panic breaks off the answer. The module has logged it.
		answer.finish(recover() != nil)
		answer.cancel()
		clear(answer.header)
		answerHeaders.Put(answer.header)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.answers, request.ID)
	}()
	r := &http.Request{
		Method: request.Method, Host: request.Host, URL: &url.URL{Path: request.Path, RawQuery: request.Query},
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: make(http.Header), Body: http.NoBody,
	}
	request.Header.addTo(r.Header)
	r.RequestURI = r.URL.RequestURI()
	s.handler.ServeHTTP(answer, r.WithContext(answer.ctx))
}

// steer passes a More or a Cancel to its request, if that is still running.
func (s *leanSession) steer(request leanRequest) {
	s.mu.Lock()
	answer := s.answers[request.ID]
	s.mu.Unlock()
	switch {
	case answer == nil:
	case request.Cancel:
		answer.cancel()
	default:
		answer.asked.Ring()
	}
}

func (s *leanSession) cancelAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, answer := range s.answers {
		answer.cancel()
	}
}

// leanAnswer is the [http.ResponseWriter] of one request.
type leanAnswer struct {
	conn   *leanConn
	ctx    context.Context
	cancel context.CancelFunc
	asked  wake.Bell // the gateway wants the next part

	header   http.Header
	headOnly bool
	begun    bool     // the status is settled
	part     leanPart // what has not been sent
	mustWait bool     // a part has been sent, so the next one waits to be asked for
}

func (a *leanAnswer) Header() http.Header { return a.header }

func (a *leanAnswer) WriteHeader(status int) {
	if a.begun || status < http.StatusOK {
		return
	}
	a.begun = true
	a.part.Status, a.part.Header = status, packHeader(a.header)
}

// Write blocks while the client is slow. It copies no more than a part, however long p is.
func (a *leanAnswer) Write(p []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	if a.headOnly {
		return len(p), nil
	}
	written := 0
	for written < len(p) {
		if len(a.part.Body) == maxPartBody {
			err := a.FlushError()
			if err != nil {
				return written, err
			}
		}
		size := min(len(p)-written, maxPartBody-len(a.part.Body))
		a.part.Body = append(a.part.Body, p[written:written+size]...)
		written += size
	}
	return written, nil
}

// FlushError sends what has been written.
func (a *leanAnswer) FlushError() error {
	a.WriteHeader(http.StatusOK)
	if a.mustWait {
		select {
		case <-a.asked:
		case <-a.ctx.Done():
			return a.ctx.Err()
		}
	}
	a.conn.send(&a.part)
	a.part = leanPart{ID: a.part.ID, Body: a.part.Body[:0]}
	a.mustWait = true
	return nil
}

func (a *leanAnswer) finish(broken bool) {
	a.part.Last, a.part.Broken = true, broken
	_ = a.FlushError() // The client has gone; there is nobody to tell.
}

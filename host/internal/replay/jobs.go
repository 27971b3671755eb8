package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/export"
)

const (
	// maxRunning replays take their share of the processors and the memory beside the services.
	maxRunning = 2
	// maxJobs are remembered, the running ones included.
	maxJobs = 16
	// patience is how long a replay lasts while nobody asks for it. A hidden browser tab asks once a minute.
	patience = 2 * time.Minute
	// holdTime is how long a question waits for the end, so that a client needs no pause between two.
	holdTime    = 250 * time.Millisecond
	listTimeout = 25 * time.Second
	defaultSpan = 24 * time.Hour
)

// History gets a path of the module history, with its query, for the caller that ctx holds.
type History func(ctx context.Context, path string) (io.ReadCloser, error)

// Jobs are a host's replays of its history. Any goroutine may use it.
type Jobs struct {
	history History
	builtIn []capsule.Type
	workers sync.WaitGroup

	mu     sync.Mutex
	jobs   []*job // oldest first
	closed bool
}

type job struct {
	cancel    context.CancelFunc
	abandoned *time.Timer
	done      chan struct{}
	status    manage.Replay // guarded by the lock of the jobs
}

// NewJobs takes the capsule types that run as they are. They must have no effect outside their service.
func NewJobs(history History, builtIn []capsule.Type) *Jobs {
	return &Jobs{history: history, builtIn: builtIn}
}

// Start begins a replay through plan. The stored plan, unless it is nil, may name further alarms.
func (js *Jobs) Start(ctx context.Context, plan, stored *project.Plan, request manage.ReplayRequest) (manage.Replay, error) {
	c, err := js.prepare(ctx, plan, stored, request)
	if err != nil {
		return manage.Replay{}, err
	}
	js.mu.Lock()
	defer js.mu.Unlock()
	err = js.makeRoom()
	if err != nil {
		return manage.Replay{}, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	j := &job{cancel: cancel, done: make(chan struct{})}
	id := rand.Text()
	j.status = manage.Replay{ID: id, Service: plan.Name, From: c.from, To: c.to, Alarms: []manage.ReplayedAlarm{}, Notes: []string{}}
	j.abandoned = time.AfterFunc(patience, func() { _ = js.Delete(id) }) // It may be gone already.
	js.jobs = append(js.jobs, j)
	js.workers.Go(func() { js.work(ctx, j, c) })
	return j.status, nil
}

func (js *Jobs) prepare(ctx context.Context, plan, stored *project.Plan, request manage.ReplayRequest) (*comparison, error) {
	_, err := plan.Spec()
	if err != nil {
		return nil, fault.New(fault.InvalidConfig, "%v", err)
	}
	now := time.Now().UnixMilli() + 1 // The span has all of this millisecond.
	span := export.Parameters{Values: url.Values{"to": {cmp.Or(request.To, "now")}}, Now: now}
	if request.From != "" {
		span.Set("from", request.From)
	}
	from, to, err := span.Span(defaultSpan.Milliseconds(), now)
	if err != nil {
		return nil, err
	}
	if from >= now {
		return nil, export.Refuse("from", "is in the future")
	}

	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	body, err := js.history(ctx, "/history")
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var list manage.HistoryList
	err = json.NewDecoder(body).Decode(&list)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "the history does not say what it has: %v", err)
	}
	return newComparison(plan, stored, js.builtIn, list, from, min(to, now))
}

// makeRoom needs the lock.
func (js *Jobs) makeRoom() error {
	running := 0
	for _, j := range js.jobs {
		if !j.status.Done {
			running++
		}
	}
	switch {
	case js.closed:
		return fault.New(fault.Unavailable, "the host is stopping")
	case running == maxRunning:
		return fault.New(fault.Unavailable, "%d replays are running already; try again when one has ended", maxRunning)
	case len(js.jobs) == maxJobs:
		js.remove(slices.IndexFunc(js.jobs, func(j *job) bool { return j.status.Done }))
	}
	return nil
}

func (js *Jobs) work(ctx context.Context, j *job, c *comparison) {
	defer close(j.done)
	defer j.cancel()
	alarms, err := js.compare(ctx, j, c)
	js.mu.Lock()
	defer js.mu.Unlock()
	j.status.Done = true
	if err != nil {
		j.status.Error = err.Error()
		return
	}
	j.status.Progress, j.status.Alarms, j.status.Notes = 1, alarms, append(j.status.Notes, c.notes...)
}

func (js *Jobs) compare(ctx context.Context, j *job, c *comparison) ([]manage.ReplayedAlarm, error) {
	query := url.Values{
		"terminals": {strings.Join(c.terminals, ",")}, "by": {"t"},
		"from": {strconv.FormatInt(c.begin(), 10)}, "to": {strconv.FormatInt(c.to, 10)},
	}
	body, err := js.history(ctx, "/history?"+query.Encode())
	if err != nil {
		return nil, err
	}
	defer body.Close()
	err = c.run(ctx, body, func(done float64, signals int) {
		js.mu.Lock()
		defer js.mu.Unlock()
		j.status.Progress = max(j.status.Progress, done)
		j.status.Signals += int64(signals)
	})
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the history was broken off")
	}
	if err != nil {
		return nil, err
	}
	return c.result()
}

// Get waits a moment for a replay to end, and says how it stands.
func (js *Jobs) Get(ctx context.Context, id string) (manage.Replay, error) {
	j, err := js.touch(id)
	if err != nil {
		return manage.Replay{}, err
	}
	wake.Sleep(ctx, holdTime, j.done)
	js.mu.Lock()
	defer js.mu.Unlock()
	return j.status, nil
}

func (js *Jobs) touch(id string) (*job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	at, err := js.find(id)
	if err != nil {
		return nil, err
	}
	js.jobs[at].abandoned.Reset(patience)
	return js.jobs[at], nil
}

// Delete ends a replay, and forgets it.
func (js *Jobs) Delete(id string) error {
	js.mu.Lock()
	defer js.mu.Unlock()
	at, err := js.find(id)
	if err == nil {
		js.remove(at)
	}
	return err
}

// find and remove need the lock.
func (js *Jobs) find(id string) (int, error) {
	at := slices.IndexFunc(js.jobs, func(j *job) bool { return j.status.ID == id })
	if at < 0 {
		return 0, fault.New(fault.NotFound, "no replay %.64q; one is forgotten once nobody has asked for it for %v", id, patience)
	}
	return at, nil
}

func (js *Jobs) remove(at int) {
	js.jobs[at].abandoned.Stop()
	js.jobs[at].cancel()
	js.jobs = slices.Delete(js.jobs, at, at+1)
}

// Close ends all replays, and waits for that.
func (js *Jobs) Close() {
	js.mu.Lock()
	js.closed = true
	for len(js.jobs) > 0 {
		js.remove(0)
	}
	js.mu.Unlock()
	js.workers.Wait()
}

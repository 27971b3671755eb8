package tap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sighost/sighost/host/internal/state"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

const (
	// maxFollowed is what the host holds for a follower, and maxUnconfirmed how much of that is sent ahead.
	maxFollowed    = 128 << 20
	maxUnconfirmed = 64 << 20
	// syncLimit is how long a follower's request waits for a service that is stuck in a capsule.
	syncLimit = 2 * time.Second
	// maxSyncs is how many such requests of one follower are carried out at a time.
	maxSyncs = 64

	// A follower's queue has this service, its module's name as the instance, and one of the two lineages.
	followers      = state.Followers
	followsOutputs = "outputs"
	followsJournal = "journal"
	// patternsPart has what a follower has asked for, with spaces between.
	patternsPart = "patterns"
	// outageLabel marks an entry whose one value is the list [from, to, crashed].
	outageLabel = "@outage"
)

// follower is what outlives a module's process.
type follower struct {
	key   state.Key
	turn  chan struct{} // full while it has a stream; that of the last process may end late
	queue *state.Queue
	sent  atomic.Uint64 // the present stream has all before this offset; 0 without one
}

func (h *Hub) boundFollower(f *follower) {
	h.dropped.Add(uint64(f.queue.Shed(f.sent.Load(), maxFollowed)))
}

// Problems lists the modules for which the host holds so much that the oldest is, or soon will be, lost.
func (h *Hub) Problems() (problems []manage.HealthProblem) {
	h.mu.Lock()
	all := slices.Collect(maps.Values(h.followers))
	h.mu.Unlock()
	var modules []string
	for _, f := range all {
		if f.queue.Backlog().Bytes > maxFollowed*3/4 {
			modules = append(modules, f.key.Instance)
		}
	}
	slices.Sort(modules)
	for _, module := range slices.Compact(modules) {
		reason := fmt.Sprintf("the module is far behind in recording; the host holds %d MiB for it, and beyond that the oldest signals are lost", maxFollowed>>20)
		problems = append(problems, manage.HealthProblem{Module: module, Reason: reason})
	}
	return problems
}

// Journal adds alarms' events to a record, for each module that follows them. It keeps the batch.
func (h *Hub) Journal(record *state.Record, events value.Batch) {
	for _, f := range h.journals() {
		for piece := range wire.Split(events) {
			record.Append(f.key, "", piece)
		}
		record.OnCommit(func() { h.boundFollower(f) })
	}
}

func (h *Hub) journals() (all []*follower) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for key, f := range h.followers {
		if key.Lineage == followsJournal {
			all = append(all, f)
		}
	}
	return all
}

// KeepFollowers forgets what is held for modules other than these.
func (h *Hub) KeepFollowers(modules []string) {
	store, record := h.terminals.Store(), new(state.Record)
	for _, held := range store.Holdings(followers) {
		if slices.Contains(modules, held.Key.Instance) {
			continue
		}
		h.mu.Lock()
		delete(h.followers, held.Key)
		if r := h.recordings[held.Key]; r != nil {
			h.endRecording(r)
		}
		h.mu.Unlock()
		record.Drop(held.Key)
	}
	if !record.Empty() {
		store.Commit(record)
	}
}

// Bound keeps what a standby holds for a follower within its limit, also if there is no such module here.
func (h *Hub) Bound(key state.Key) {
	h.mu.Lock()
	f := h.followers[key]
	h.mu.Unlock()
	if f != nil {
		h.boundFollower(f)
	} else {
		h.terminals.Store().Queue(key).Shed(0, maxFollowed)
	}
}

// follower returns the one of that key. A new one first learns of the time in which the host was down.
func (h *Hub) follower(key state.Key) *follower {
	store := h.terminals.Store()
	queue := store.Queue(key)
	h.mu.Lock()
	f, known := h.followers[key]
	if !known {
		f = &follower{key: key, turn: make(chan struct{}, 1), queue: queue}
		h.followers[key] = f
	}
	h.mu.Unlock()
	if !known && !store.Follows() {
		h.tellOutage(f)
	}
	return f
}

// TellOutage is for a host that takes over: its followers learn of the time in which none was active.
func (h *Hub) TellOutage() {
	h.mu.Lock()
	all := slices.Collect(maps.Values(h.followers))
	h.mu.Unlock()
	for _, f := range all {
		h.tellOutage(f)
	}
}

func (h *Hub) tellOutage(f *follower) {
	store := h.terminals.Store()
	outage := store.Outage()
	if _, end, _ := f.queue.Extent(); end > 0 && !outage.Since.IsZero() {
		record := &state.Record{Urgent: true}
		span := value.List(value.Int(outage.Since.UnixNano()), value.Int(time.Now().UnixNano()), value.Bool(outage.Crashed))
		record.Append(f.key, outageLabel, value.BatchOf(span))
		store.Commit(record)
	}
}

// feed is one stream of a follower. The goroutine in Follow sends.
type feed struct {
	*follower
	hub  *Hub
	to   pb.Host_FollowServer
	wake wake.Bell

	mu sync.Mutex
	// resumed says that it is known where the module goes on. On a standby that takes until it has caught up.
	resumed bool
	syncs   []syncPoint
	// ahead has the messages that are not confirmed.
	ahead      []sentMessage
	aheadBytes int
}

type sentMessage struct {
	end  uint64
	size int
}

// syncPoint is the number of a request that is answered once all before the offset has been sent.
type syncPoint struct{ offset, number uint64 }

// Follow sends a module the entries of its queue, until it ends the stream. It may see only what fits
// allowed, unless that is empty.
func (h *Hub) Follow(module string, allowed terminal.Patterns, to pb.Host_FollowServer) error {
	first, err := to.Recv()
	if err != nil {
		return err
	}
	f, err := h.beginFollowing(module, allowed, first)
	if err != nil {
		return err
	}
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-to.Context().Done():
		return to.Context().Err()
	}
	feed := &feed{follower: f, hub: h, to: to, wake: wake.New()}
	f.queue.Notify(feed.wake.Ring)
	defer f.sent.Store(0)
	feed.syncs = []syncPoint{{number: first.GetSync()}}

	ended := make(chan error, 1)
	go func() { ended <- feed.receive() }()
	caughtUp := h.terminals.Store().CaughtUp()
	for err == nil {
		if wake.Closed(caughtUp) {
			caughtUp = nil
			err = feed.resume(first.GetConfirmed())
		}
		err = cmp.Or(err, feed.sendAll())
		select {
		case <-feed.wake:
		case <-caughtUp:
		case err = <-ended:
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (h *Hub) beginFollowing(module string, allowed terminal.Patterns, first *pb.FollowRequest) (*follower, error) {
	key := state.Key{Service: followers, Instance: module, Lineage: followsOutputs}
	if first.GetJournal() && len(allowed) > 0 {
		return nil, errors.New("a module whose role has patterns cannot follow the alarms' journal")
	}
	if first.GetJournal() {
		key.Lineage = followsJournal
	}
	patterns, err := terminal.ParsePatterns(first.GetOutputs())
	if err != nil {
		return nil, err
	}
	if len(allowed) > 0 {
		patterns = patterns.Intersect(allowed)
	}
	record := new(state.Record)
	record.Put(key, []capsule.Part{{Name: patternsPart, Value: value.String(strings.Join(patterns.Strings(), " "))}})
	h.terminals.Store().Commit(record)
	return h.recordFor(key, patterns), nil
}

// ResumeFollowers records for the followers that the log knows, so that one whose module does not come
// up misses nothing. Call it before any service starts.
func (h *Hub) ResumeFollowers() {
	store := h.terminals.Store()
	for _, held := range store.Holdings(followers) {
		for _, part := range store.Parts(held.Key) {
			text, _ := part.Value.AsString()
			patterns, _ := terminal.ParsePatterns(strings.Fields(text)) // They have been parsed before.
			h.recordFor(held.Key, patterns)
		}
	}
}

func (h *Hub) recordFor(key state.Key, patterns terminal.Patterns) *follower {
	f := h.follower(key)
	if key.Lineage == followsOutputs {
		h.record(&recording{key: key, wants: patterns.Match, bound: func(state.Key, *flow.Graph) { h.boundFollower(f) }})
	}
	return f
}

// resume goes on after what the module has.
func (f *feed) resume(has *pb.Position) error {
	head, end, _ := f.queue.Extent()
	after := f.queue.Find(has.GetEpoch(), has.GetOffset())
	f.sent.Store(after)
	f.trim(after)
	f.mu.Lock()
	f.resumed = true
	f.mu.Unlock()
	if has.GetOffset() > 0 && (has.GetOffset() < head || has.GetOffset() > end) {
		return f.to.Send(&pb.FollowEntries{Entries: []*pb.FollowEntry{{Missed: true}}})
	}
	return nil
}

func (f *feed) trim(offset uint64) {
	f.queue.Pass(offset)
	record := new(state.Record)
	record.Trim(f.key, offset)
	f.hub.terminals.Store().Commit(record)
}

// receive ends with the stream, and so do the goroutines that it starts.
func (f *feed) receive() error {
	var syncing errgroup.Group
	syncing.SetLimit(maxSyncs)
	for {
		request, err := f.to.Recv()
		if err != nil {
			return err
		}
		if confirmed := request.GetConfirmed(); confirmed != nil {
			f.confirm(min(f.queue.Find(confirmed.GetEpoch(), confirmed.GetOffset()), f.sent.Load()))
		}
		if request.GetSync() > 0 {
			syncing.Go(func() error {
				f.sync(request.GetSync())
				return nil
			})
		}
	}
}

func (f *feed) confirm(offset uint64) {
	f.trim(offset)
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.ahead) > 0 && f.ahead[0].end <= offset {
		f.aheadBytes -= f.ahead[0].size
		f.ahead = f.ahead[1:]
	}
	f.wake.Ring()
}

// sync commits what the services have emitted, and has the number sent after it.
func (f *feed) sync(number uint64) {
	ctx, cancel := context.WithTimeout(f.to.Context(), syncLimit)
	defer cancel()
	var commits sync.WaitGroup
	for graph := range f.hub.unrecorded(f.key) {
		commits.Go(func() { _ = graph.Cut(ctx) }) // One that has ended has made its last.
	}
	commits.Wait()
	var end uint64
	_ = f.hub.terminals.Commit(f.to.Context(), func(r *state.Record) { r.OnCommit(func() { end = f.queue.Committed() }) })
	if f.to.Context().Err() != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.syncs = append(f.syncs, syncPoint{end, number})
	f.wake.Ring()
}

// unrecorded returns the graphs whose next cut will add to a recording.
func (h *Hub) unrecorded(key state.Key) map[*flow.Graph]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.recordings[key] == nil {
		return nil
	}
	graphs := map[*flow.Graph]bool{}
	for _, r := range h.recordings[key].recorders {
		if graph := r.uncut(); graph != nil {
			graphs[graph] = true
		}
	}
	return graphs
}

func (f *feed) sendAll() error {
	for {
		message := f.next()
		if message == nil {
			return nil
		}
		if err := f.to.Send(message); err != nil {
			return err
		}
	}
}

// next returns nil if there is nothing to send now.
func (f *feed) next() *pb.FollowEntries {
	f.mu.Lock()
	defer f.mu.Unlock()
	sent := f.sent.Load()
	if len(f.syncs) > 0 && (f.syncs[0].offset <= sent || !f.resumed) {
		answer := &pb.FollowEntries{Synced: f.syncs[0].number}
		f.syncs = f.syncs[1:]
		return answer
	}
	if f.aheadBytes >= maxUnconfirmed || !f.resumed {
		return nil
	}
	entries := f.queue.Read(sent, wire.MessageSize)
	if len(entries) == 0 {
		return nil
	}
	message, size := &pb.FollowEntries{}, 0
	for _, e := range entries {
		message.Entries = append(message.Entries, encodeEntry(e))
		size += e.Size()
	}
	sent = entries[len(entries)-1].End
	f.sent.Store(sent)
	f.ahead = append(f.ahead, sentMessage{sent, size})
	f.aheadBytes += size
	return message
}

func encodeEntry(e state.Entry) *pb.FollowEntry {
	encoded := &pb.FollowEntry{Position: &pb.Position{Epoch: e.Epoch, Offset: e.End}}
	if e.Label != outageLabel {
		encoded.Terminal, encoded.Signals = e.Label, e.Signals.Packed()
		return encoded
	}
	for s := range e.Signals.Borrowed() {
		if span := slices.Collect(s.Value.Items()); len(span) == 3 {
			encoded.DownFrom, _ = span[0].AsInt()
			encoded.DownTo, _ = span[1].AsInt()
			encoded.Crashed, _ = span[2].AsBool()
		}
	}
	return encoded
}

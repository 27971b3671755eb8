package tap

import (
	"strings"
	"testing"

	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/value"
)

func TestAFollowerAtItsBoundIsAProblemUntilItHasCaughtUp(t *testing.T) {
	store, _ := state.NewStore(nil)
	defer store.Close()
	key := state.Key{Service: followers, Instance: "history", Lineage: followsJournal}
	f := &follower{key: key, queue: store.Queue(key)}
	hub := &Hub{followers: map[state.Key]*follower{key: f}}
	events := value.BatchOf(value.String(strings.Repeat("x", 512<<10)))
	record := func(times int) {
		for range times {
			r, committed := &state.Record{Urgent: true}, make(chan struct{})
			hub.Journal(r, events)
			r.OnCommit(func() { close(committed) })
			store.Commit(r)
			<-committed
		}
	}

	record(128)
	if problems := hub.Problems(); len(problems) > 0 {
		t.Fatalf("at half the bound: %v", problems)
	}
	record(130)
	if problems := hub.Problems(); hub.Dropped() == 0 || len(problems) != 1 || problems[0].Module != "history" {
		t.Fatalf("after %d were dropped: %v", hub.Dropped(), problems)
	}
	f.queue.Pass(f.queue.Committed())
	if problems := hub.Problems(); len(problems) > 0 {
		t.Fatalf("after catching up: %v", problems)
	}
}

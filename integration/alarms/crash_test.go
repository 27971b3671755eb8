package alarms_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/journal"
)

func TestNothingIsLostThroughKills(t *testing.T) {
	t.Parallel()
	throughKills(t, 8)
}

func TestSoakNothingIsLostThrough100Kills(t *testing.T) {
	if !rig.Long() {
		t.Skip("this is the long form, for make soak")
	}
	throughKills(t, 100)
}

// shift raises, clears and acknowledges alarms, and remembers what the host has answered.
type shift struct {
	random       *rand.Rand
	acknowledged []int64
	// neglected are keys that rose once, and that nobody acknowledges.
	neglected []string
}

func (s *shift) work(ctx context.Context, api manage.Client, round int) {
	input := terminal.Ref{Service: "cold", Instance: "in", Terminal: capsule.Default}
	neglected := fmt.Sprint("neglected-", round)
	if api.Inject(ctx, input, value.BatchOf(reading(neglected, 1))) == nil {
		s.neglected = append(s.neglected, neglected)
	}
	// A call that fails was cut short by a kill, and promises nothing.
	for ctx.Err() == nil {
		key := fmt.Sprint("busy-", s.random.IntN(5))
		_ = api.Inject(ctx, input, value.BatchOf(reading(key, s.random.IntN(2))))
		page, _ := api.Alarms(ctx, manage.AlarmQuery{AlarmFilter: manage.AlarmFilter{Key: new(value.String(key))}})
		if len(page.Alarms) > 0 && s.random.IntN(2) == 0 {
			answer, _ := api.Acknowledge(ctx, manage.Acknowledge{IDs: []int64{page.Alarms[0].ID}})
			s.acknowledged = append(s.acknowledged, answer.Acknowledged...)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// escalateAfter spans several kills, so an escalation that a restart put off would come late.
const escalateAfter = 2 * time.Second

func throughKills(t *testing.T, kills int) {
	hook := newWebhook(t)
	notify := notifyService(hook, "group: 100ms") +
		fmt.Sprintf("  ignored: {type: notices, after: %v, group: 0}\n  manager: {type: http_out, from: ignored, url: %s/manager}\n", escalateAfter, hook.URL)
	dir := project(t, map[string]string{"cold": coldService, "notify": notify})
	var starts []int64
	start := func() *moduletest.Host {
		starts = append(starts, time.Now().UnixMilli())
		return startIn(t, dir, "--module", "http_client", "--module", "history")
	}
	h, staff, random := start(), &shift{random: rand.New(rand.NewPCG(1, 2))}, rand.New(rand.NewPCG(3, 4))
	for round := range kills {
		ctx, stop := context.WithCancel(t.Context())
		var working sync.WaitGroup
		api := h.Manage()
		working.Go(func() { staff.work(ctx, api, round) })
		time.Sleep(time.Duration(100+random.IntN(400)) * time.Millisecond)
		victim := []string{"", "http_client", "", "history", "", "mgmt_http", "", "http_server"}[round%8]
		if victim == "" {
			h.Signal(syscall.SIGKILL)
			h.Wait()
		} else {
			h.Kill(victim)
			h.WaitForRecovery(victim)
		}
		stop()
		working.Wait()
		if victim == "" {
			h = start()
		}
	}

	rises := idsOf(events(t, h, "from=-1d&event=raised"))
	moduletest.Eventually(t, "every rise to be told", func() bool { return len(slices.Compact(hook.told("/chat"))) >= len(rises) })
	neglected := map[int64]bool{}
	for _, a := range list(t, h).Alarms {
		if key, _ := a.Key.AsString(); slices.Contains(staff.neglected, key) {
			neglected[a.ID] = true
		}
	}
	moduletest.Eventually(t, "every escalation", func() bool {
		return len(slices.DeleteFunc(slices.Compact(hook.told("/manager")), func(id int64) bool { return !neglected[id] })) == len(staff.neglected)
	})
	if told := hook.told("/chat"); !slices.Equal(told, rises) || len(staff.neglected) == 0 || len(staff.acknowledged) == 0 {
		t.Errorf("rose %v, told %v, acknowledged %v", rises, told, staff.acknowledged)
	}
	checkJournal(t, events(t, h, "from=-1d"), staff.acknowledged, neglected, starts)
	t.Logf("%d rises, %d acknowledgements, %d escalations", len(rises), len(staff.acknowledged), len(neglected))
}

func idsOf(all []journal.Event) (ids []int64) {
	for _, e := range all {
		ids = append(ids, e.ID)
	}
	return ids
}

func checkJournal(t *testing.T, all []journal.Event, acknowledged []int64, neglected map[int64]bool, starts []int64) {
	type fact struct {
		kind journal.Kind
		id   int64
		by   string
	}
	times := map[fact]int64{}
	for _, e := range all {
		f := fact{e.Kind, e.ID, e.By}
		if times[f] != 0 || e.Kind == journal.Lost {
			t.Errorf("the journal has %+v, or has it twice", e)
		}
		times[f] = e.Time
	}
	for _, id := range acknowledged {
		if times[fact{journal.Acknowledged, id, "admin"}] == 0 {
			t.Errorf("the acknowledgement of %d is lost", id)
		}
	}
	// Had a restart put them off, each would be a whole wait after the start before it.
	early := 0
	for id := range neglected {
		rose, told := times[fact{journal.Raised, id, ""}], times[fact{journal.Notified, id, "notify/ignored"}]
		if told-rose < escalateAfter.Milliseconds() {
			t.Fatalf("%d rose at %d, and escalated at %d", id, rose, told)
		}
		if next, _ := slices.BinarySearch(starts, told); told-starts[next-1] < escalateAfter.Milliseconds() {
			early++
		}
	}
	if early == 0 && rig.Long() {
		t.Error("no escalation came sooner after a start than its whole wait")
	}
}

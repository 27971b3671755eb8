package brokers_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

const meters = 10_000

func TestTwoHostsCountEachReadingOnceThroughKills(t *testing.T) {
	t.Parallel()
	partitionsThroughKills(t, 6)
}

func TestSoakTwoHostsCountEachReadingOnceThroughKills(t *testing.T) {
	if !rig.Long() {
		t.Skip("make soak runs it")
	}
	t.Parallel()
	partitionsThroughKills(t, 200)
}

func partitionsThroughKills(t *testing.T, kills int) {
	example := rig.Path("examples", "partitions")
	s := newStreams(t).start()
	var config jetstream.StreamConfig
	must(0, json.Unmarshal(must(os.ReadFile(example+"/stream.json"))(t), &config))(t)
	must(s.api.CreateStream(t.Context(), config))(t)
	var hosts [2]*host
	for i := range hosts {
		args := []string{"--modules", "http_server,mgmt_http,nats", "--param", fmt.Sprint("partition=", i)}
		hosts[i] = s.hostWith(moduletest.Options{Project: example, Args: append(args, s.flags()...)})
	}

	random, want, count, sum := rand.New(rand.NewPCG(3, 1)), map[string]int{}, 0, 0
	for round := range kills {
		for range meters/4 + random.IntN(meters/2) {
			id, wh := fmt.Sprint("m", count%meters), 1+random.IntN(5000)
			must(s.api.PublishAsync("readings."+id, fmt.Appendf(nil, `{"id":%q,"wh":%d}`, id, wh), jetstream.WithStallWait(moduletest.Patience)))(t)
			want[id] += wh
			sum += wh
			count++
		}
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond) // So that the kills fall anywhere.
		switch i := random.IntN(2); round % 3 {
		case 0:
			hosts[i] = hosts[i].crash()
		case 1:
			hosts[i].Kill("nats")
			hosts[i].WaitForRecovery("nats")
		default:
			moduletest.Eventually(t, "the readings to be stored", func() bool { return s.api.PublishAsyncPending() == 0 })
			s.kill()
			s.start()
		}
	}
	t.Logf("%d readings through %d kills", count, kills)

	counted := func() int { return hosts[0].total("total") + hosts[1].total("total") }
	moduletest.Eventually(t, "every reading to be counted", func() bool { return counted() >= sum })
	keys := 0
	for i, h := range hosts {
		energy := must(h.Manage().InstanceState(t.Context(), "main", "energy", ""))(t)
		keys += energy.KeyCount
		if energy.KeyCount < meters/3 {
			t.Errorf("host %d has %d meters", i, energy.KeyCount)
		}
		for id, wh := range energy.Keys { // As many as an answer shows.
			if string(wh) != strconv.Itoa(want[id]) {
				t.Fatalf("host %d has %s Wh for %s, want %d", i, wh, id, want[id])
			}
		}
	}
	if got := counted(); got != sum || keys != meters {
		t.Errorf("the hosts have %d Wh of %d meters, want %d of %d", got, keys, sum, meters)
	}
}

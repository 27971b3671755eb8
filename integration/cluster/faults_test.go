package cluster_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
)

type broker struct {
	*server
	client *paho.Client
}

func newBroker(t testing.TB) *broker {
	account, err := user.Current()
	must(t, err)
	address := rig.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	config := fmt.Sprintf("user %s\nlistener %s 127.0.0.1\nallow_anonymous true\nmax_queued_messages 100000\n", account.Username, port)
	b := &broker{server: newServer(t, address, rig.Tool(t, "mosquitto"), config)}
	conn, err := net.Dial("tcp", address)
	must(t, err)
	b.client = paho.NewClient(paho.ClientConfig{Conn: conn})
	_, err = b.client.Connect(t.Context(), &paho.Connect{ClientID: "devices", CleanStart: true, KeepAlive: 600})
	must(t, err)
	t.Cleanup(func() { _ = b.client.Disconnect(&paho.Disconnect{}) })
	return b
}

func (b *broker) args() []string {
	return []string{"--module", "mqtt", "--set", "mqtt.url=mqtt://" + b.address, "--set", "mqtt.broker_queue=0"}
}

func (b *broker) publish(topic, payload string) {
	if _, err := b.client.Publish(context.Background(), &paho.Publish{Topic: topic, QoS: 1, Payload: []byte(payload)}); err != nil {
		b.t.Error(err)
	}
}

// awaitReady waits, among other things, until the sources have subscribed.
func (h *host) awaitReady() *host {
	h.site.t.Helper()
	moduletest.Eventually(h.site.t, h.name+" to be ready", func() bool {
		health, _ := h.Manage().Health(context.Background())
		return health.Ready
	})
	return h
}

// awaitTakeoverTime is for showing that no takeover comes.
func awaitTakeoverTime() { time.Sleep(7 * time.Second) }

type request struct {
	body, from string
	time       time.Time
}

type webhook struct {
	*httptest.Server
	refuses  atomic.Bool
	mu       sync.Mutex
	requests []request
}

func newWebhook(t testing.TB) *webhook {
	w := new(webhook)
	w.Server = httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || w.refuses.Load() {
			answer.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.requests = append(w.requests, request{string(body), r.URL.Query().Get("from"), time.Now()})
	}))
	t.Cleanup(w.Close)
	return w
}

func (w *webhook) all() []request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

const plantService = `capsules:
  in: {type: mqtt_in, topic: plant/readings}
  total: {type: accumulate, from: in, initial: 0, update: state + input.n}
  warm: {type: alarm, from: in, key: input.id, raise: input.warm}
  hook: {type: http_out, from: warm, url: "%s/?from=${params.host}"}
`

type reading struct {
	N    int    `json:"n"`
	ID   string `json:"id"`
	Warm bool   `json:"warm"`
}

// readingOf changes its key's alarm. Every tenth raises one that stays.
func readingOf(n int) reading {
	if n%10 == 0 {
		return reading{n, fmt.Sprint("stuck-", n), true}
	}
	return reading{n, fmt.Sprint("busy-", n%10), n/10%2 == 0}
}

// plant is two hosts under load.
type plant struct {
	*site
	broker          *broker
	hook            *webhook
	active, standby *host
	random          *rand.Rand
	wiped           map[*host]bool

	sent         atomic.Int64
	acknowledged []int64
	// checked is how far the stream is known to be in order, and term that of its last claim.
	checked, term uint64
}

func (p *plant) start(h *host) *host { return h.start("--param", "host="+h.name) }

// faults each leave an active host and a standby.
var faults = map[string]func(*plant){
	"die": func(p *plant) {
		p.active.die()
		p.awaitTakeover()
		p.start(p.standby)
	},
	"stop": func(p *plant) {
		p.active.Stop()
		p.awaitTakeover()
		p.start(p.standby)
	},
	"wipe": func(p *plant) {
		p.active.die()
		p.awaitTakeover()
		must(p.t, os.RemoveAll(filepath.Join(p.standby.dir, ".state")))
		p.wiped[p.start(p.standby)] = true
	},
	// Only the host is frozen. Its modules run on, with signals that they have yet to send.
	"freeze": func(p *plant) {
		p.hook.refuses.Store(true)
		p.awaitProgress()
		p.active.Signal(syscall.SIGSTOP)
		p.awaitTakeover()
		before := len(p.hook.all())
		p.hook.refuses.Store(false)
		moduletest.Eventually(p.t, "the webhook", func() bool { return len(p.hook.all()) > before })
		p.standby.Signal(syscall.SIGCONT)
		p.standby.awaitStandby(p.active.name)
		if slices.ContainsFunc(p.hook.all()[before:], func(r request) bool { return r.from != p.active.name }) {
			p.t.Error("the former host has sent past its lease")
		}
	},
	"cut": func(p *plant) {
		p.active.cut(true)
		p.awaitTakeover()
		p.awaitProgress()
		if p.standby.cluster().Role == manage.Active {
			p.t.Error("two hosts are active")
		}
		p.standby.cut(false)
	},
	"lose the leading server": func(p *plant) {
		leader := p.stream().CachedInfo().Cluster.Leader
		p.loseServers(p.servers[slices.Index([]string{"server0", "server1", "server2"}, leader)])
	},
	"lose a server":    func(p *plant) { p.loseServers(p.servers[p.random.IntN(len(p.servers))]) },
	"lose all servers": func(p *plant) { p.loseServers(p.servers...) },
}

func (p *plant) loseServers(servers ...*server) {
	for _, s := range servers {
		s.kill()
	}
	if len(servers) == 1 {
		p.awaitProgress()
	} else {
		p.active.awaitProblem("cluster")
		time.Sleep(time.Duration(p.random.IntN(12)) * time.Second) // For some, the active host gives up.
	}
	for _, s := range servers {
		s.start()
	}
	p.awaitProgress()
}

func (p *plant) awaitTakeover() {
	p.t.Helper()
	p.active, p.standby = p.standby.awaitActive(), p.active
}

// awaitProgress waits until a host is active, and has committed what is sent by now.
func (p *plant) awaitProgress() {
	p.t.Helper()
	sent := p.sent.Load() + 3
	moduletest.Eventually(p.t, "readings to be committed", func() bool {
		if p.active.cluster().Role != manage.Active {
			p.active, p.standby = p.standby, p.active
			return false
		}
		var total int64
		_ = json.Unmarshal([]byte(p.active.state("total")), &total) // There is none at first.
		// Its answer waits for a commit.
		response, _ := rig.Try("POST", p.active.URL+"/alarms/acknowledge", `{"ids":[]}`)
		return total >= sent*(sent+1)/2 && response.Status == 200
	})
}

func (p *plant) sendReadings(ctx context.Context) {
	for ticks := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-ticks {
		payload, _ := json.Marshal(readingOf(int(p.sent.Load() + 1)))
		p.broker.publish("plant/readings", string(payload))
		p.sent.Add(1)
	}
}

// acknowledge asks both hosts in turn, and remembers what either has answered for.
func (p *plant) acknowledge(ctx context.Context, urls ...string) {
	for turn, ticks := 0, time.Tick(200*time.Millisecond); ctx.Err() == nil; turn++ {
		<-ticks
		url := urls[turn%len(urls)]
		var list manage.Alarms
		response, _ := rig.Try("GET", url+"/alarms?state=raised&limit=20", "")
		_ = json.Unmarshal([]byte(response.Body), &list) // A host that is down promises nothing.
		for _, alarm := range list.Alarms {
			if !strings.Contains(fmt.Sprint(alarm.Key), "stuck") {
				continue
			}
			response, _ := rig.Try("POST", url+"/alarms/acknowledge", fmt.Sprintf(`{"ids":[%d]}`, alarm.ID))
			if response.Status != 200 {
				break
			}
			p.acknowledged = append(p.acknowledged, alarm.ID)
		}
	}
}

func throughFaults(t *testing.T, servers []*server, rounds ...string) {
	p := &plant{broker: newBroker(t), hook: newWebhook(t), random: rand.New(rand.NewPCG(5, 6)), wiped: map[*host]bool{}}
	p.site = &site{
		t: t, servers: servers, args: append(p.broker.args(), "--module", "http_client", "--module", "history"),
		files: map[string]string{"services/main.yaml": fmt.Sprintf(plantService, p.hook.URL), "params.yaml": "host: none\n"},
	}
	p.active = p.start(p.newHost("a").wired()).awaitActive().awaitReady()
	p.standby = p.start(p.newHost("b").wired()).awaitStandby("a")

	ctx, cancel := context.WithCancel(t.Context())
	var load sync.WaitGroup
	endLoad := func() {
		cancel()
		load.Wait()
	}
	defer endLoad()
	urls := []string{p.active.URL, p.standby.URL}
	load.Go(func() { p.sendReadings(ctx) })
	load.Go(func() { p.acknowledge(ctx, urls...) })
	for i, fault := range rounds {
		time.Sleep(time.Duration(600+p.random.IntN(600)) * time.Millisecond)
		t.Logf("round %d: %s, while %s is active", i+1, fault, p.active.name)
		faults[fault](p)
		p.awaitProgress()
		p.standby.awaitStandby(p.active.name)
		p.checkStream()
	}
	endLoad()

	sent := int(p.sent.Load())
	p.checkWebhook(sent)
	p.active.wantTotal(fmt.Sprint(sent * (sent + 1) / 2))
	for _, h := range []*host{p.active, p.standby} {
		p.checkHistory(h, sent)
		p.checkAcknowledgements(h)
	}
}

// checkStream wants each message in its own place, and in the term of the last claim before it.
func (p *plant) checkStream() {
	stream := p.stream()
	state := stream.CachedInfo().State
	for number := max(p.checked+1, state.FirstSeq); number <= state.LastSeq; number++ {
		var data []byte
		moduletest.Eventually(p.t, "a message of the stream", func() bool { // Its servers may be electing a leader.
			message, err := stream.GetMsg(p.t.Context(), number)
			if err == nil {
				data = message.Data
			}
			return err == nil
		})
		isClaim, place, term := data[8] == 1, binary.LittleEndian.Uint64(data[11:]), binary.LittleEndian.Uint64(data[19:])
		if isClaim || p.term == 0 { // The first claim is trimmed at once.
			p.term = term
		}
		if place != number || term != p.term {
			p.t.Fatalf("message %d is for the place %d and of the term %x, in the term %x", number, place, term, p.term)
		}
	}
	p.checked = state.LastSeq
}

func (p *plant) checkWebhook(sent int) {
	var got map[string][]reading
	moduletest.Eventually(p.t, "every change at the webhook", func() bool {
		got = map[string][]reading{}
		seen := map[string]bool{} // A repeat is the same in all, also in the time of its change.
		for _, r := range p.hook.all() {
			var change struct {
				State bool
				Value reading
			}
			if err := json.Unmarshal([]byte(r.body), &change); err != nil || change.State != change.Value.Warm {
				p.t.Fatalf("the webhook has got %s: %v", r.body, err)
			}
			if !seen[r.body] {
				seen[r.body], got[change.Value.ID] = true, append(got[change.Value.ID], change.Value)
			}
		}
		return len(seen) >= sent
	})
	want := map[string][]reading{}
	for n := 1; n <= sent; n++ {
		want[readingOf(n).ID] = append(want[readingOf(n).ID], readingOf(n))
	}
	if !maps.EqualFunc(got, want, slices.Equal) {
		p.t.Errorf("the webhook has got %.4000s, want %.4000s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// checkHistory lets that of a wiped host begin where the stream did.
func (p *plant) checkHistory(h *host, sent int) {
	var numbers []int
	moduletest.Eventually(p.t, "the last reading in the history of "+h.name, func() bool {
		numbers = h.recorded()
		return slices.Contains(numbers, sent)
	})
	first := 1
	if p.wiped[h] {
		first = numbers[0]
	}
	for i, n := range numbers {
		if n != first+i {
			p.t.Fatalf("the history of %s has %d in the place of %d", h.name, n, first+i)
		}
	}
}

func (h *host) recorded() (numbers []int) {
	t := h.site.t
	in, err := terminal.Parse("main/in")
	must(t, err)
	answer, err := h.Client().History(t.Context(), in, client.HistoryQuery{From: "-2h"})
	must(t, err)
	defer answer.Close()
	for {
		line, err := answer.Next()
		if errors.Is(err, io.EOF) {
			return numbers
		}
		must(t, err)
		if field, isReading := line.Value.Field("n"); isReading {
			n, _ := field.AsInt()
			numbers = append(numbers, int(n))
		}
	}
}

func (p *plant) checkAcknowledgements(h *host) {
	if len(p.acknowledged) == 0 {
		p.t.Fatal("nothing was acknowledged")
	}
	moduletest.Eventually(p.t, "every acknowledgement on "+h.name, func() bool {
		list, err := h.Manage().Alarms(p.t.Context(), manage.AlarmQuery{AlarmFilter: manage.AlarmFilter{State: "acknowledged"}, Limit: new(10_000)})
		must(p.t, err)
		return !slices.ContainsFunc(p.acknowledged, func(id int64) bool {
			return !slices.ContainsFunc(list.Alarms, func(a manage.Alarm) bool { return a.ID == id })
		})
	})
}

func TestSoakNothingIsLostThrough100Faults(t *testing.T) {
	if !rig.Long() {
		t.Skip("this is the long form, for make soak")
	}
	kinds, random := slices.Sorted(maps.Keys(faults)), rand.New(rand.NewPCG(7, 8))
	var rounds []string
	for len(rounds) < 100 {
		random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		rounds = append(rounds, kinds...)
	}
	throughFaults(t, threeServers(t), rounds[:100]...)
}

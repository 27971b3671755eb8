package brokers_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

// streams is a nats-server with JetStream, and the test's own connection to it.
type streams struct {
	*broker
	store string
	api   jetstream.JetStream
}

// newStreams takes the server that .ci/run builds. It is not running at first.
func newStreams(t *testing.T, lines ...string) *streams {
	t.Helper()
	s := &streams{store: t.TempDir()}
	s.broker = newBroker(t, "nats", append(lines, fmt.Sprintf("jetstream {store_dir: %q}", s.store))...)
	s.command[0] = rig.Tool(t, rig.Path("bin", "tools", "nats-server"))
	return s
}

// start makes a new connection too.
func (s *streams) start(options ...nats.Option) *streams {
	s.t.Helper()
	s.broker.start()
	conn := must(nats.Connect(s.url, append(options, nats.NoReconnect(), nats.Timeout(moduletest.Patience))...))(s.t)
	s.t.Cleanup(conn.Close)
	s.api = must(jetstream.New(conn, jetstream.WithDefaultTimeout(moduletest.Patience)))(s.t)
	return s
}

func (s *streams) stop() {
	s.signal(syscall.SIGINT)
	_ = s.process.Wait()
	s.process = nil
}

// create makes the stream S, of the subjects s.*.
func (s *streams) create(config jetstream.StreamConfig) jetstream.Stream {
	s.t.Helper()
	config.Name, config.Subjects = "S", []string{"s.*"}
	return must(s.api.CreateStream(s.t.Context(), config))(s.t)
}

func (s *streams) put(subject string, payloads ...string) {
	s.t.Helper()
	for _, payload := range payloads {
		must(s.api.Publish(s.t.Context(), subject, []byte(payload)))(s.t)
	}
}

// awaitAcknowledged waits until the stream's one consumer has nothing left.
func (s *streams) awaitAcknowledged() {
	s.t.Helper()
	stream := must(s.api.Stream(s.t.Context(), "S"))(s.t)
	moduletest.Eventually(s.t, "all to be acknowledged", func() bool {
		var consumers []*jetstream.ConsumerInfo
		for info := range stream.ListConsumers(s.t.Context()).Info() {
			consumers = append(consumers, info)
		}
		return len(consumers) == 1 && consumers[0].NumPending == 0 && consumers[0].NumAckPending == 0
	})
}

const summing = `
in: {type: nats_in, stream: S%s}
total: {type: accumulate, from: in, initial: 0, update: state + input}`

func (s *streams) summingHost(properties string) *host {
	return s.host(services("main", fmt.Sprintf(summing, properties)))
}

func (h *host) awaitSum(want int) {
	h.t.Helper()
	moduletest.Eventually(h.t, fmt.Sprint("the total to be ", want), func() bool { return h.total("total") >= want })
	if got := h.total("total"); got != want {
		h.t.Fatalf("the total is %d, want %d", got, want)
	}
}

// awaitProblem waits until health has one with that text, or none at all for "".
func (h *host) awaitProblem(text string) {
	h.t.Helper()
	moduletest.Eventually(h.t, "health to say "+text, func() bool {
		problems := must(h.Manage().Health(h.t.Context()))(h.t).Problems
		hasText := func(p manage.HealthProblem) bool { return strings.Contains(p.Reason, text) }
		return slices.ContainsFunc(problems, hasText) == (text != "")
	})
}

// whileStopped returns a watcher that sees all that the source emits afterwards.
func (h *host) whileStopped(do func()) *moduletest.Watcher {
	h.t.Helper()
	must(h.Manage().StopService(h.t.Context(), "main"))(h.t)
	do()
	in := h.Watch("main/in")
	must(h.Manage().StartService(h.t.Context(), "main"))(h.t)
	return in
}

func TestEachMessageOfAStreamCountsOnceThroughCrashes(t *testing.T) {
	t.Parallel()
	for name, retention := range map[string]jetstream.RetentionPolicy{
		"limits": jetstream.LimitsPolicy, "interest": jetstream.InterestPolicy, "a work queue": jetstream.WorkQueuePolicy, "the system's server": jetstream.LimitsPolicy,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStreams(t)
			if name == "the system's server" {
				s.command[0] = rig.Tool(t, "nats-server")
			}
			s.start().create(jetstream.StreamConfig{Retention: retention})
			h := s.summingHost("")
			s.awaitAcknowledged()
			count := 0
			putMore := func() {
				s.put("s.a", numbers(count, 100)...)
				count += 100
			}
			for _, crash := range []func(){
				func() { h = h.crash() },
				func() { h.Kill("nats") },
				func() { s.stop(); s.start() },
			} {
				putMore()
				h.awaitSum(count * (count - 1) / 2) // Most likely it is not yet committed.
				crash()
				putMore()
			}
			s.awaitAcknowledged()
			h.awaitSum(count * (count - 1) / 2)
			h.crash().awaitSum(count * (count - 1) / 2)
		})
	}
}

func TestAMessageHasItsStreamsTimeAndWaitsThroughAStop(t *testing.T) {
	t.Parallel()
	s := newStreams(t).start()
	stream := s.create(jetstream.StreamConfig{})
	h := s.host(services("main", "in: {type: nats_in, stream: S, subject: s.a, with_subject: true}"))
	in := h.whileStopped(func() {
		s.put("s.a", "1")
		s.put("s.b", "2")
		s.put("s.a", "{broken", "3")
	})
	in.ExpectAt(must(stream.GetMsg(t.Context(), 1))(t).Time, parse(t, `{"payload":1,"subject":"s.a"}`)...)
	wantNext(t, in, `{"payload":3,"subject":"s.a"}`)
	h.awaitFailures("main/in", 1, "s.a", "JSON")

	s.awaitAcknowledged() // A service without state has only the consumer to go by.
	h.Stop()
	s.put("s.a", "4")
	h = h.again().awaitMetric("received_total", 1)
	s.awaitAcknowledged()
	h.awaitMetric("received_total", 1)
}

func TestWhatAStreamHasDeletedUnreadIsAGap(t *testing.T) {
	t.Parallel()
	for name, filter := range map[string]string{"whole": "", "filtered": ", subject: s.a"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStreams(t).start()
			stream := s.create(jetstream.StreamConfig{MaxMsgs: 3})
			s.put("s.a", "0", "0", "0", "0", "1") // What is gone before the first start was never owed.
			h := s.summingHost(filter)
			h.awaitSum(1)
			wantLoss := func(in *moduletest.Watcher, count uint64) {
				t.Helper()
				if filter == "" {
					wantGap(t, in, count)
				} else {
					wantInexactGap(t, in)
				}
			}

			in := h.whileStopped(func() { s.put("s.a", numbers(10, 10)...) })
			wantLoss(in, 7)
			wantNext(t, in, "17", "18", "19")
			in = h.whileStopped(func() {
				s.put("s.a", "20", "21")
				must(0, stream.Purge(t.Context()))(t)
			})
			wantLoss(in, 2)
			s.put("s.a", "22")
			wantNext(t, in, "22")
		})
	}
}

func TestAStreamThatUsesSequencesAgainLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := newStreams(t).start()
	s.create(jetstream.StreamConfig{})
	h := s.summingHost("")
	in := h.Watch("main/in")
	s.put("s.a", "1", "2", "3")
	in.Expect(parse(t, "1", "2", "3")...)
	makeAnew := func(payloads ...string) {
		must(0, s.api.DeleteStream(t.Context(), "S"))(t)
		s.create(jetstream.StreamConfig{})
		s.put("s.a", payloads...)
	}

	makeAnew("4")
	wantInexactGap(t, in)
	wantNext(t, in, "4")
	in = h.whileStopped(func() { makeAnew("5", "6", "7") })
	wantInexactGap(t, in)
	wantNext(t, in, "5", "6", "7")

	// The server goes back to an older store, as after a power cut, and has filled up again.
	s.stop()
	older := filepath.Join(t.TempDir(), "store")
	must(0, os.CopyFS(older, os.DirFS(s.store)))(t)
	s.start().put("s.a", "8")
	wantNext(t, in, "8")
	in = h.whileStopped(func() {
		s.stop()
		must(0, os.RemoveAll(s.store))(t)
		must(0, os.Rename(older, s.store))(t)
		s.start().put("s.a", "9", "10")
	})
	wantInexactGap(t, in)
	wantNext(t, in, "9", "10")
	h.awaitSum(55)
}

func TestAStreamThatCannotBeReachedIsAProblemAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	s := newStreams(t)
	withJetStream := s.command
	plain := func(flags ...string) {
		s.kill()
		s.command = append([]string{withJetStream[0], "-a", "127.0.0.1", "-p", s.port()}, flags...)
		s.broker.start()
	}
	plain("--user", "somebody", "--pass", "else")
	h := s.host(services("main", fmt.Sprintf(summing, "")+"\nout: {type: nats_out, subject: s.a, jetstream: true}"))
	h.send("main/out", "1", "2", "3")
	h.awaitProblem("uthorization")
	plain()
	h.awaitProblem("cannot read the stream S: JetStream is not running")
	s.kill()
	s.command = withJetStream
	s.start()
	h.awaitProblem("cannot read the stream S: the server has no stream of that name")
	h.awaitProblem(`cannot store a message for "s.a": no stream takes that subject`)
	s.create(jetstream.StreamConfig{})
	h.awaitSum(6)
	h.awaitProblem("")
}

func TestAStreamStoresEachSignalOnceAndInOrder(t *testing.T) {
	t.Parallel()
	s := newStreams(t, `authorization {users: [{user: u, password: p, permissions: {publish: {deny: "s.denied"}}}]}`).start(nats.UserInfo("u", "p"))
	stream := s.create(jetstream.StreamConfig{MaxMsgSize: 500})
	h := s.host(services("main", `out: {type: nats_out, subject: "s.${input.to}", jetstream: true}`), "username=u", "password=p").connected()
	refused := h.Watch("main/out/error")
	h.send("main/out", `{"to":"denied"}`, fmt.Sprintf(`{"to":"a","long":%q}`, strings.Repeat("x", 600)))
	wantReason(t, refused, "permissions")
	wantReason(t, refused, "message size exceeds")

	var sent []string
	for n := range 100 {
		sent = append(sent, fmt.Sprintf(`{"n":%d,"to":"a"}`, n))
	}
	s.signal(syscall.SIGSTOP) // It stores them when it wakes, and nobody hears that.
	h.send("main/out", sent...)
	h.awaitStatus("no answer")
	h.Kill("nats")
	s.signal(syscall.SIGCONT)
	moduletest.Eventually(t, "the backlog to be sent", func() bool { return *h.node("main/out").Backlog == 0 })
	if count := must(stream.Info(t.Context()))(t).State.Msgs; count != 100 {
		t.Fatalf("the stream has %d messages", count)
	}
	for i, want := range sent {
		if got := must(stream.GetMsg(t.Context(), uint64(i+1)))(t); string(got.Data) != want {
			t.Fatalf("message %d is %s", i+1, got.Data)
		}
	}
}

func TestASubjectWithoutAStreamHasAGapAfterACrash(t *testing.T) {
	t.Parallel()
	h := newBroker(t, "nats").start().host(services("main", `
in: {type: nats_in, subject: s}
log: {type: logger, from: in}
total: {type: accumulate, initial: 0, update: state + input}`)).connected()
	h.send("main/total", "1") // A commit.
	const gap = "signals were lost here"
	if strings.Contains(h.Log(), gap) {
		t.Error("the first start has a gap")
	}
	h = h.crash()
	h.WaitForLog(gap)
	in := h.Watch("main/in")
	h.Kill("nats")
	wantInexactGap(t, in)
}

func TestASourceNeedsASubjectOrAStream(t *testing.T) {
	t.Parallel()
	dir := moduletest.WriteProject(t, "", services("main", "a: {type: nats_in}\nb: {type: nats_in, stream: a.b}\nc: {type: nats_in, stream: S, subject: a..b}"))
	output, _ := exec.Command(rig.Binary("sighost"), "--check", "-p", dir, "--module", "nats").CombinedOutput()
	rig.WantText(t, string(output), "a.subject: is required without stream", "b.stream: must be a name", "c.subject: must be tokens")
}

func TestSoakAReplicatedStreamCarriesEachSignalOnceThroughKills(t *testing.T) {
	if !rig.Long() {
		t.Skip("make soak runs it")
	}
	t.Parallel()
	listens := []string{rig.FreeAddress(t), rig.FreeAddress(t), rig.FreeAddress(t)}
	var servers []*streams
	var urls []string
	for i, listen := range listens {
		cluster := fmt.Sprintf(`cluster {name: c, listen: %q, routes: ["nats://%s"]}`, listen, strings.Join(listens, `", "nats://`))
		servers = append(servers, newStreams(t, fmt.Sprint("server_name: s", i), cluster).start())
		urls = append(urls, servers[i].url)
	}
	moduletest.Eventually(t, "the servers to make a stream", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_, err := servers[0].api.CreateStream(ctx, jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}, Replicas: 3})
		return err == nil
	})
	h := servers[0].host(services("main", fmt.Sprintf(summing, "")+"\nout: {type: nats_out, subject: s.a, jetstream: true}"), "url="+strings.Join(urls, ","))
	const each = 3000
	for round := range 9 {
		h.send("main/out", numbers(round*each, each)...)
		victim := servers[round%3]
		victim.kill()
		if round%2 == 1 {
			h = h.crash()
		}
		count := (round + 1) * each
		h.awaitSum(count * (count - 1) / 2)
		victim.start().awaitReplicas()
	}
}

// awaitReplicas waits until all servers have the stream and its consumer. Until then the next kill
// leaves no quorum, since NATS does not count the vote of a replica that is still empty.
func (s *streams) awaitReplicas() {
	s.t.Helper()
	isWhole := func(c *jetstream.ClusterInfo) bool {
		isBehind := func(replica *jetstream.PeerInfo) bool { return !replica.Current || replica.Lag > 0 }
		return c != nil && c.Leader != "" && len(c.Replicas) == 2 && !slices.ContainsFunc(c.Replicas, isBehind)
	}
	moduletest.Eventually(s.t, "the replicas to catch up", func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Second)
		defer cancel()
		stream, err := s.api.Stream(ctx, "S")
		if err != nil {
			return false
		}
		consumer := <-stream.ListConsumers(ctx).Info()
		return consumer != nil && isWhole(consumer.Cluster) && isWhole(stream.CachedInfo().Cluster)
	})
}

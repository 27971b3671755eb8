package broker

import (
	"context"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	anyTopic = Topic{Word: "topic", Check: func(string) error { return nil }}
	it       = terminal.End{Instance: "it", Terminal: capsule.Default}
)

func newLink() *Link {
	l := DeclareLink(module.New(module.Info{Name: "test"}))
	l.log = hclog.NewNullLogger()
	l.Up("test")
	return l
}

func run(t *testing.T, kind capsule.Type, format string, observers ...flow.Observer) *flow.Graph {
	g, err := flow.New(flow.Spec{Nodes: []flow.Node{{Name: it.Instance, Type: kind, Properties: capsule.Properties{"format": value.String(format)}}}})
	if err != nil {
		t.Fatal(err)
	}
	g.Watch(it, terminal.Out, observers)
	if err := g.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Stop(time.Second) })
	return g
}

// slowTap takes a second for each batch.
type slowTap struct{ seen value.Batch }

func (*slowTap) Observe(value.Value) {}

func (s *slowTap) ObserveBatch(b value.Batch) {
	time.Sleep(time.Second)
	s.seen.Append(b)
}

func TestASlowServiceGetsCountedGapsInTheRightPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sent = 100
		var put func(Message)
		link, tap := newLink(), &slowTap{}
		g := run(t, link.SourceType("in", anyTopic, func(capsule.Context, capsule.Properties) Subscribe {
			return func(p func(Message)) (func(), error) { put = p; return func() {}, nil }
		}), formatJSON, tap)
		for i := range sent {
			put(Message{Payload: strconv.AppendInt(make([]byte, 0, 1<<20), int64(i), 10)})
			time.Sleep(30 * time.Millisecond)
		}
		g.Stop(time.Minute)
		next := int64(0)
		for s := range tap.seen.All() {
			if s.Lost == 0 && s.Value != value.Int(next) {
				t.Fatalf("got %v at place %d", s.Value, next)
			}
			next += max(int64(s.Lost), 1)
		}
		if lost := tap.seen.Lost(); next != sent || lost == 0 || g.Stats().Discarded != lost || link.Lost.Load() != lost {
			t.Errorf("%d accounted for, %d lost, %+v", next, lost, g.Stats())
		}
	})
}

func TestASlowBrokerHoldsTheSourcesAndALostOneDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link, answer := newLink(), make(chan struct{})
		var published []byte
		g := run(t, link.SinkType("out", anyTopic, func(capsule.Properties) Publish {
			return func(_ context.Context, payloads [][]byte) []error {
				if <-answer; !link.IsUp() {
					return nil
				}
				published = append(published, payloads[0][0])
				return []error{nil}
			}
		}), formatBytes)
		var accepted atomic.Int32
		go func() {
			for i := range byte(20) {
				if g.Inject(t.Context(), it, value.BatchOf(value.Bytes(slices.Repeat([]byte{i}, 1<<20)))) == nil {
					accepted.Add(1)
				}
			}
		}()
		if synctest.Wait(); accepted.Load() != 2 {
			t.Errorf("a slow broker let %d in; want one in flight and one waiting", accepted.Load())
		}
		link.Down(io.EOF)
		if synctest.Wait(); accepted.Load() != 20 {
			t.Errorf("without a broker %d got in", accepted.Load())
		}
		close(answer)
		synctest.Wait()
		link.Up("test")
		g.Stop(time.Minute)
		// The one in flight is offered again, and then the newest that fitted.
		if want := []byte{0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19}; !slices.Equal(published, want) || g.Stats().Discarded != 3 {
			t.Errorf("published %v, %+v", published, g.Stats())
		}
	})
}

func TestURLs(t *testing.T) {
	p := Protocol{Module: "m", Plain: Scheme{"plain", "1"}, Secure: Scheme{"safe", "2"}}
	for address, want := range map[string]string{
		"plain://host": "plain://host:1", "SAFE://[::1]/": "safe://[::1]:2", "plain://host:9": "plain://host:9",
		"host:9": "", "http://host:9": "", "plain://": "", "plain://host:99999": "", "plain://host/path": "", "plain://u:p@host": "",
	} {
		if u, err := p.parse(address); (err != nil) != (want == "") || (err == nil && u.String() != want) {
			t.Errorf("%s gave %v, %v", address, u, err)
		}
	}
}

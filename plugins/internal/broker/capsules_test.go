package broker

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/sighost/sighost/plugins/internal/payload"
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

// emptier is a subscription whose messages the test puts in.
type emptier struct{ *Inbox }

func (emptier) Handle(string, value.Value) {}

func (e emptier) Drain() bool {
	e.Empty()
	return true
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
		var inbox *Inbox
		link, tap := newLink(), &slowTap{}
		g := run(t, link.SourceType("in", anyTopic, func(ctx capsule.Context, _ capsule.Properties, payloads Reader) capsule.Capsule {
			inbox = link.NewInbox(ctx, payloads)
			return emptier{inbox}
		}), payload.JSON, tap)
		for i := range sent {
			inbox.Put(&Message{Payload: append(slices.Repeat([]byte(" "), 1<<20), strconv.Itoa(i)...)})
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

package clients_test

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func TestMain(m *testing.M) {
	testing.Init()
	_ = flag.Set("test.parallel", "6") // The slow tests mostly wait.
	rig.Main(m)
}

// period is that of a source at 20 Hz.
const period = 50 * time.Millisecond

var (
	overFeed   = client.SubscribeOptions{}
	overPoll   = client.SubscribeOptions{LongPoll: true}
	transports = map[string]client.SubscribeOptions{"feed": overFeed, "poll": overPoll}

	echo   = ref("echo")
	ticker = terminal.Ref{Service: "main", Instance: "ticker", Terminal: "count"}
)

func ref(instance string) terminal.Ref {
	return terminal.Ref{Service: "main", Instance: instance, Terminal: terminal.Default}
}

// fixture is a host with both transports. Its service main has the relay echo, a ticker at 20 Hz,
// and the further instances that a test gives, each by its name and configuration, which echo feeds.
type fixture struct {
	*moduletest.Host
	t     *testing.T
	ctx   context.Context
	admin *client.Client
	sent  int64
}

func start(t *testing.T, instances map[string]string, args ...string) *fixture {
	t.Helper()
	files := map[string]string{
		"configurations/echo.cfg":   `{"type":"relay"}`,
		"configurations/ticker.cfg": `{"type":"ticker","attr_value":{"interval_ms":50}}`,
	}
	var fed []string
	for name, configuration := range instances {
		files["configurations/"+name+".cfg"] = configuration
		fed = append(fed, fmt.Sprintf(`{"name":%q}`, name))
	}
	source := fmt.Sprintf(`{"name":"echo","receivers":{%q:[%s]}}`, terminal.Default, strings.Join(fed, ","))
	files["services/main.cfg"] = `{"auto_start":true,"execution":[` + strings.Join(append(fed, source, `{"name":"ticker"}`), ",") + `]}`
	args = append(args, "--modules", "http_server,mgmt_http,signal_feed,long_poll")
	f := &fixture{Host: moduletest.Start(t, moduletest.Options{Files: files, Args: args}), t: t}
	ctx, cancel := context.WithTimeout(t.Context(), 5*moduletest.Patience)
	t.Cleanup(cancel)
	f.ctx, f.admin = ctx, f.Client()
	return f
}

func (f *fixture) connect(url string, options client.Options) *client.Client {
	f.t.Helper()
	c, err := client.New(url, options)
	f.must(err)
	f.t.Cleanup(c.Close)
	return c
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) subscribe(c *client.Client, ref terminal.Ref, options client.SubscribeOptions) *client.Subscription {
	f.t.Helper()
	s, err := c.Subscribe(f.ctx, ref, options)
	f.must(err)
	return s
}

// emit makes echo emit the next numbers of 1, 2, 3 …
func (f *fixture) emit(count int) {
	f.t.Helper()
	var batch value.Batch
	for range count {
		f.sent++
		batch.Add(value.Int(f.sent))
	}
	f.must(f.admin.Manage().Inject(f.ctx, echo, batch))
}

func (f *fixture) next(s *client.Subscription) client.Event {
	f.t.Helper()
	for event, err := range s.All(f.ctx) {
		f.must(err)
		return event
	}
	panic("All yields at least an error")
}

// want reads an event for each word: a value as JSON, or GAP:COUNT.
func (f *fixture) want(s *client.Subscription, words string) (last client.Event) {
	f.t.Helper()
	for word := range strings.FieldsSeq(words) {
		last = f.next(s)
		if got := describe(last); got != word {
			f.t.Fatalf("got %s in the place of %s in: %s", got, word, words)
		}
	}
	return last
}

func describe(event client.Event) string {
	if event.Gap != client.NoGap {
		return fmt.Sprintf("%v:%d", event.Gap, event.Count)
	}
	return event.Value.String()
}

func (f *fixture) nextGap(s *client.Subscription) client.Event {
	f.t.Helper()
	for {
		if event := f.next(s); event.Gap != client.NoGap {
			return event
		}
	}
}

// ledger holds a stream of successive ints to its gaps: each is the last + 1 + those counted between.
type ledger struct {
	last    int64 // 0 if the first value may be any
	missing map[client.Gap]uint64
}

func (l *ledger) add(event client.Event) error {
	if event.Gap != client.NoGap {
		if l.missing == nil {
			l.missing = map[client.Gap]uint64{}
		}
		if l.missing[event.Gap] += event.Count; l.last > 0 {
			l.last += int64(event.Count)
		}
		return nil
	}
	n, _ := event.Value.AsInt()
	if l.last > 0 && n != l.last+1 {
		return fmt.Errorf("got %v where %d is due", event.Value, l.last+1)
	}
	l.last = n
	return nil
}

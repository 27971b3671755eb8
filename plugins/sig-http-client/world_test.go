package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// world runs one instance against a server, on the virtual clock. Its signals are words.
type world struct {
	t      *testing.T
	client *client
	graph  *flow.Graph
	began  time.Time
	answer func(c *call) int

	mu    sync.Mutex
	calls []*call
}

type call struct {
	*http.Request
	words  []string
	at     time.Duration
	header http.Header // of the answer
	status int
}

func newWorld(t *testing.T, answer func(c *call) int) *world {
	w := &world{t: t, began: time.Now(), answer: answer}
	none, _ := parseSecrets("")
	w.client = &client{http: &http.Client{Transport: w}, secrets: none, requests: new(atomic.Uint64), sent: new(atomic.Uint64)}
	return w
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	w.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func (w *world) ServeHTTP(writer http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	c := &call{Request: r, words: strings.Fields(string(body)), at: time.Since(w.began), header: writer.Header()}
	c.status = w.answer(c)
	w.mu.Lock()
	w.calls = append(w.calls, c)
	w.mu.Unlock()
	writer.WriteHeader(c.status)
	_, _ = io.WriteString(writer, "1")
}

func (w *world) start(kind capsule.Type, properties string) *world {
	w.t.Helper()
	given, err := value.ParseJSON([]byte("{" + properties + "}"))
	if err != nil {
		w.t.Fatal(err)
	}
	node := flow.Node{Name: "it", Type: kind, Properties: capsule.Properties{"url": value.String("http://127.0.0.1/")}}
	for _, p := range kind.Properties {
		if p.Default != nil {
			node.Properties[p.Name] = *p.Default
		}
	}
	for name, v := range given.Fields() {
		node.Properties[name] = v
	}
	w.graph, err = flow.New(flow.Spec{Nodes: []flow.Node{node}, OnConfirm: func(uint64) {}})
	if err == nil {
		err = w.graph.Start(w.t.Context())
	}
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { w.graph.Stop(time.Second) })
	return w
}

func (w *world) out(more string) *world {
	return w.start(w.client.outType(), `"body_format":"text"`+more)
}

func (w *world) inject(words string) {
	var b value.Batch
	for word := range strings.FieldsSeq(words) {
		b.Add(value.String(word))
	}
	_ = w.graph.Inject(w.t.Context(), terminal.End{Instance: "it", Terminal: capsule.Default}, b)
}

// after returns the calls so far, once that much more time has passed.
func (w *world) after(wait time.Duration) []*call {
	time.Sleep(wait)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.calls)
}

func (w *world) wantTaken(wait time.Duration, want string) {
	w.t.Helper()
	var taken []string
	for _, c := range w.after(wait) {
		if c.status == http.StatusOK {
			taken = append(taken, c.words...)
		}
	}
	if !slices.Equal(taken, strings.Fields(want)) {
		w.t.Errorf("the server took %q, want %q", strings.Join(taken, " "), want)
	}
}

func (w *world) wantFailure(text string) flow.Failures {
	w.t.Helper()
	failures := w.graph.Failures()["it"]
	if !strings.Contains(failures.Reason, text) {
		w.t.Errorf("the last failure is %q, want %q", failures.Reason, text)
	}
	return failures
}

// refusing answers with that status where a word begins with "bad".
func refusing(status int) func(*call) int {
	return func(c *call) int {
		if slices.ContainsFunc(c.words, func(word string) bool { return strings.HasPrefix(word, "bad") }) {
			return status
		}
		return http.StatusOK
	}
}

func virtually(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

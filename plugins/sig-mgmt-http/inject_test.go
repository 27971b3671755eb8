package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"go.uber.org/goleak"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeHost is a pipeline that carries out each call as it is sent.
type fakeHost struct {
	carryOut func(manage.Request) error
	outcomes chan error
	failure  error
}

func (h *fakeHost) Send(r manage.Request) error {
	if h.failure == nil {
		h.failure = h.carryOut(r)
	}
	h.outcomes <- h.failure
	return nil
}

func (h *fakeHost) Receive() (manage.Reply, error) { return manage.Reply{}, <-h.outcomes }

func post(body io.Reader, carryOut func(manage.Request) error) *httptest.ResponseRecorder {
	host := &fakeHost{carryOut: carryOut, outcomes: make(chan error, 2*maxUnanswered)}
	request, recorder := httptest.NewRequest(http.MethodPost, "/services/s/instances/i/inputs/t", body), httptest.NewRecorder()
	request.Header.Set("Content-Type", linesType)
	api{pipeline: func(context.Context) (manage.Pipeline, error) { return host, nil }}.inject(recorder, request)
	return recorder
}

// stream injects JSON Lines into a host that gives each batch to take.
func stream(t testing.TB, body io.Reader, take func(value.Batch) error) (answer streamError) {
	recorder := post(body, func(r manage.Request) error {
		batch, err := value.ParseBatch(r.Body)
		if err != nil || batch.Len() > manage.InjectSliceSignals {
			t.Errorf("a batch of %d: %v", batch.Len(), err)
		}
		return take(batch)
	})
	if err := json.Unmarshal(recorder.Body.Bytes(), &answer); err != nil {
		t.Fatal(err)
	}
	return answer
}

func collect(into *[]string) func(value.Batch) error {
	return func(b value.Batch) error {
		for s := range b.All() {
			*into = append(*into, s.Value.String())
		}
		return nil
	}
}

func TestALineThatIsCutOffIsNotDelivered(t *testing.T) {
	var got []string
	answer := stream(t, io.MultiReader(strings.NewReader("12345\n123"), iotest.ErrReader(io.ErrUnexpectedEOF)), collect(&got))
	if strings.Join(got, " ") != "12345" || answer.Line != 2 || answer.Accepted != 1 {
		t.Errorf("delivered %v, and answered %+v", got, answer)
	}
}

func TestARefusalNamesTheFirstLineNotDelivered(t *testing.T) {
	body := strings.Repeat("\n7\n", 50_000)
	for limit := 1; limit < 50_000; limit += 7001 {
		delivered := 0
		answer := stream(t, strings.NewReader(body), func(b value.Batch) error {
			if delivered+b.Len() > limit {
				return fault.New(fault.NotRunning, "stopped")
			}
			delivered += b.Len()
			return nil
		})
		if answer.Code != fault.NotRunning || answer.Accepted != delivered || answer.Line != 2*delivered+2 {
			t.Errorf("delivered %d, and answered %+v", delivered, answer)
		}
	}
}

func TestALineOverTheLimitIsRefusedAtItsNumber(t *testing.T) {
	longest := `"` + strings.Repeat("x", maxBody-2) + `"`
	for _, tooLong := range []string{longest + "   \n4\n", strings.Repeat(" ", 100*maxBody)} {
		body := strings.NewReader("1\n" + longest + "\r\n" + tooLong)
		answer := stream(t, body, func(value.Batch) error { return nil })
		if answer.Code != fault.PayloadTooLarge || answer.Line != 3 || answer.Accepted != 2 || body.Size()-int64(body.Len()) > 4*maxBody {
			t.Errorf("answered %+v, with %d bytes unread", answer, body.Len())
		}
	}
}

func TestManyBlocksArriveInOrder(t *testing.T) {
	var lines []string
	for n := range 200_000 {
		lines = append(lines, strconv.Itoa(n))
	}
	var got []string
	answer := stream(t, strings.NewReader(strings.Join(lines, "\n")+"\n]\n1\n"), collect(&got))
	if !slices.Equal(got, lines) || answer.Line != len(lines)+1 {
		t.Errorf("delivered %d, and answered %+v", len(got), answer)
	}
}

// FuzzLines compares a stream, whole and in single bytes, with its lines read one by one.
func FuzzLines(f *testing.F) {
	for _, seed := range []string{"1\n2", "1\r\n\r\n{\"a\":[1.5]}\r\n", "1\nnull\n3\n", " \n", `"` + strings.Repeat("x", 5000) + "\"\n2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		body = " " + body // No byte-order mark.
		var want []string
		badLine := 0
		for i, line := range strings.Split(body, "\n") {
			if v, err := value.ParseSignal([]byte(line)); err == nil {
				want = append(want, v.String())
			} else if strings.TrimSpace(line) != "" {
				badLine = i + 1
				break
			}
		}
		for _, reader := range []io.Reader{strings.NewReader(body), iotest.OneByteReader(strings.NewReader(body))} {
			var got []string
			answer := stream(t, reader, collect(&got))
			if strings.Join(got, "\n") != strings.Join(want, "\n") || answer.Accepted != len(want) || answer.Line != badLine {
				t.Fatalf("delivered %q and answered %+v; want %q and the line %d", got, answer, want, badLine)
			}
		}
	})
}

func BenchmarkLines(b *testing.B) {
	for name, line := range map[string]string{
		"ints":     "1234567\n",
		"readings": `{"device":"freezer-00417","site":"north","temp_c":-18.25,"humidity":41,"door":false,"battery":3.71,"ts":1798752000412}` + "\n",
	} {
		b.Run(name, func(b *testing.B) {
			body := strings.NewReader(strings.Repeat(line, b.N))
			b.ReportAllocs()
			b.ResetTimer()
			answer := stream(b, body, func(value.Batch) error { return nil })
			if answer.Accepted != b.N {
				b.Fatalf("%+v", answer)
			}
		})
	}
}

func TestTheAnswerWaitsUntilTheLastSignalsAreHandled(t *testing.T) {
	lines := strings.Repeat("1234567\n", blockSize/2)
	for _, end := range []string{"", "\n\n", "wrong\n" + lines} {
		var early []bool
		post(strings.NewReader(lines+end), func(r manage.Request) error {
			early = append(early, r.MoreFollows)
			return nil
		})
		if !slices.Contains(early, true) || early[len(early)-1] {
			t.Errorf("ending in %.9q, these were answered early: %v", end, early)
		}
	}
}

package main

import (
	"encoding/binary"
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/sighost/sighost/plugins/internal/budget"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wsio"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// reader is what one lane was offered, and what its client has made of the frames.
type reader struct {
	lane                    *lane
	chunker                 chunker
	emitted, accounted, seq int64
}

// firstIndex is the index of the signal 0.
const firstIndex = 1000

func (r *reader) readText(t *rapid.T, payload []byte) {
	if payload[0] == '[' && r.lane.batch {
		var messages []json.RawMessage
		if err := json.Unmarshal(payload, &messages); err != nil {
			t.Fatalf("%s: %v", payload, err)
		}
		for _, message := range messages {
			r.readText(t, message)
		}
		return
	}
	var m struct {
		Op, Value       string
		Seq, Count, Idx int64
	}
	if err := json.Unmarshal(payload, &m); err != nil {
		t.Fatalf("%s: %v", payload, err)
	}
	if m.Op == "signal" {
		r.readSignal(t, m.Seq, m.Idx, m.Value)
		return
	}
	r.accounted += m.Count
	if m.Idx != firstIndex+r.accounted-1 {
		t.Fatalf("after %d signals came %s", r.accounted, payload)
	}
}

func (r *reader) readPacked(t *rapid.T, payload []byte) {
	rest := payload[1:]
	field := func() (content []byte) {
		length, n := binary.Uvarint(rest)
		content, rest = rest[n:][:length], rest[n:][length:]
		return content
	}
	id := field()
	field()
	seq, n := binary.Uvarint(rest)
	rest = rest[n:]
	index, _ := binary.Uvarint(field())
	batch, err := value.ParseBatch(rest)
	if err != nil || string(id) != r.lane.id {
		t.Fatalf("the frame %.100q: %v", payload, err)
	}
	for s := range batch.All() {
		text, _ := s.Value.AsString()
		r.readSignal(t, int64(seq), int64(index), text)
		seq++
		index++
	}
}

func (r *reader) readSignal(t *rapid.T, seq, index int64, text string) {
	if strings.TrimSpace(text) != strconv.FormatInt(r.accounted, 10) || seq != r.seq || index != firstIndex+r.accounted {
		t.Fatalf("got %.20q with seq %d and idx %d, want seq %d and the value %d", text, seq, index, r.seq, r.accounted)
	}
	r.accounted++
	r.seq++
}

// emit takes a negative padding as that many signals which were lost before they reached the feed.
func (r *reader) emit(padding int) {
	if padding < 0 {
		r.emitted += int64(-padding)
		r.chunker.addGap(gap{Gap: value.Gap{Count: uint64(-padding)}, index: firstIndex + r.emitted - 1})
		return
	}
	text := strconv.FormatInt(r.emitted, 10) + strings.Repeat(" ", padding)
	r.chunker.add(&value.Signal{Value: value.String(text)}, firstIndex+r.emitted)
	r.emitted++
}

func TestEverySignalIsDeliveredOrCountedInItsPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := queue{queueLimits: queueLimits{
			queueSignals:   rapid.IntRange(1, 20).Draw(t, "queue_signals"),
			queueBytes:     rapid.IntRange(1, 2000).Draw(t, "queue_bytes"),
			maxUnsentBytes: rapid.IntRange(1, 4000).Draw(t, "max_unsent_bytes"),
		}}
		account := budget.New(0).Open(nil)
		readers := map[*lane]*reader{}
		var all []*reader
		for i := range rapid.IntRange(1, 4).Draw(t, "subscriptions") {
			o := options{batch: rapid.Bool().Draw(t, "batch"), packed: rapid.Bool().Draw(t, "packed")}
			r := &reader{lane: &lane{subscription: newSubscription(strconv.Itoa(i), nil, o)}}
			r.chunker = chunker{indexed: true, account: account, deliver: func(p part) { q.offer(r.lane, p) }}
			readers[r.lane] = r
			all = append(all, r)
		}
		write := func(maxBytes int) {
			items, size := q.take(nil, maxBytes)
			for _, it := range items {
				w := workspace{items: []item{it}}
				it.lane.render(&w, it.part)
				for frames := w.frames; len(frames) > 0; {
					h, _ := wsio.ParseHeader(frames)
					read := readers[it.lane].readText
					if h.Opcode == wsio.OpBinary {
						read = readers[it.lane].readPacked
					}
					read(t, frames[h.Size:][:h.Length])
					frames = frames[h.Size:][h.Length:]
				}
				w.reset()
			}
			q.free(size)
		}

		paddings := rapid.SliceOfN(rapid.OneOf(rapid.IntRange(-3, 200), rapid.IntRange(-3, 8<<10)), 1, 30)
		t.Repeat(map[string]func(*rapid.T){
			"emit": func(t *rapid.T) {
				r := rapid.SampledFrom(all).Draw(t, "to")
				for _, padding := range paddings.Draw(t, "signals") {
					r.emit(padding)
				}
				r.chunker.flush()
			},
			"write": func(t *rapid.T) { write(rapid.IntRange(1, 3000).Draw(t, "bytes")) },
			"shed":  func(t *rapid.T) { q.free(q.shed(rapid.IntRange(0, 8000).Draw(t, "from"))) },
			"": func(t *rapid.T) {
				const timeRecord = 9
				for _, r := range all {
					b := r.lane.backlog
					if b.signals > q.queueSignals || (b.bytes > q.queueBytes+timeRecord && b.signals > 1) || len(b.parts) > 2*q.queueSignals+1 {
						t.Fatalf("a backlog of %d signals and %d bytes in %d parts is over its limits", b.signals, b.bytes, len(b.parts))
					}
					if len(b.parts) > 0 && !q.behind() {
						t.Fatal("a backlog waits although there is room")
					}
				}
			},
		})

		for q.unsent > 0 {
			write(1000)
		}
		for _, r := range all {
			if r.accounted != r.emitted {
				t.Fatalf("%d signals were emitted, and %d delivered or counted", r.emitted, r.accounted)
			}
		}
		if account.Bytes() != 0 {
			t.Fatalf("%d bytes are still held", account.Bytes())
		}
	})
}

func TestPackedIndicesEndAtTheLastJump(t *testing.T) {
	if got := packIndices([]int64{5, 6, 9, 10, 11}); string(got) != "\x05\x01\x03" {
		t.Errorf("got % x", got)
	}
}

package main

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/x/wsio"
)

func TestMessagesOfAnySizeGetTheirIDAndSeq(t *testing.T) {
	sizes := rapid.OneOf(rapid.IntRange(1, 130), rapid.Just(70_000))
	rapid.Check(t, func(t *rapid.T) {
		id := strings.Repeat("9", rapid.IntRange(1, 40).Draw(t, "id"))
		seq := rapid.SampledFrom([]uint64{0, 95, 990, 99_999_950}).Draw(t, "seq")
		asArray := rapid.Bool().Draw(t, "asArray")
		s := newSequence(id)
		s.next = seq
		var w workspace
		var want []byte
		for range 3 {
			var j jsonText
			var messages [][]byte
			for i, size := range rapid.SliceOfN(sizes, 1, 150).Draw(t, "sizes") {
				text := bytes.Repeat([]byte{'a' + byte(i%26)}, size)
				j.text = append(j.text, text...)
				j.ends = append(j.ends, uint32(len(j.text)))
				messages = append(messages, fmt.Appendf(nil, `{"op":"signal","id":%q,"seq":%d%s`, id, seq, text))
				seq++
			}
			if asArray {
				messages = [][]byte{fmt.Appendf(nil, "[%s]", bytes.Join(messages, []byte(",")))}
			}
			for _, message := range messages {
				want = wsio.AppendFrame(want, wsio.OpText, message)
			}
			s.render(&w, &j, asArray)
		}
		if got := w.frames; !bytes.Equal(got, want) {
			t.Fatalf("got %.300q, want %.300q", got, want)
		}
	})
}

package feed_test

import (
	"fmt"
	"testing"
)

func TestAPackedFrameIsAsSpecified(t *testing.T) {
	t.Parallel()
	h := start(t, "max_value_bytes=20")
	c := h.watch("main/a", `"format":"packed"`)
	const binaryFrame, timeBytes = 0x82, 8
	for seq, want := range []struct{ value, packed string }{{"-2", "\x00\x03"}, {`{"a":true}`, "\x05\x04\x00\x00\x00\x01a\x01\x01"}} {
		h.send("a", want.value)
		frame := c.Frame()
		header := fmt.Sprintf("\x01\x01a\x00%c\x00\x10", seq)
		payload := string(frame.Payload)
		if frame.First != binaryFrame || len(payload) < len(header)+timeBytes || payload[:len(header)]+payload[len(header)+timeBytes:] != header+want.packed {
			t.Errorf("%s came as %#x % x", want.value, frame.First, payload)
		}
	}
	h.send("a", `"a string that is too long"`)
	c.Expect(`{"op":"dropped","id":"a","count":1,"reason":"too_large"}`)
}

func TestAClientThatIsCutOffBeforeAnySignalResumesExactly(t *testing.T) {
	t.Parallel()
	h := start(t, "retain=main/a/*")
	h.send("a", "1")
	c := h.dial()
	c.SendText(`{"op":"subscribe","id":"a","service":"main","instance":"a","terminal":"__default_terminal_value","dir":"out","replay":0}`)
	confirmation := c.Next()
	c.Close()
	h.send("a", "2", "3")
	expectValues(t, h.watch("main/a", fmt.Sprint(`"after":`, confirmation.Idx)), "2", "3")
}

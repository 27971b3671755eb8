package main

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/x/wsio"
)

func FuzzParseCommand(f *testing.F) {
	f.Add(`{"op":"subscribe","id":"a","service":"s","instance":"i","terminal":"t"}`)
	f.Add(`{"op":"subscribe","id":"a","service":"s","instance":"i","terminal":"t","dir":"in","where":"input > 1","max_hz":1e-300,"after":3}`)
	f.Add(`{"op":"subscribe","id":"\ud800\u0000","service":"s","instance":"i","terminal":"t","replay":null}`)
	f.Add(`{"op":"unsubscribe","id":"a"}`)
	f.Add(`{"op":"subscribe","id":"a","service":"*","instance":"i","terminal":"*","format":"packed","announce":true}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, message string) {
		c, refused := parseCommand([]byte(message))
		if refused == nil {
			if c.id == "" || len(c.id) > 63 || c.interval < 0 || (c.subscribe && c.terminal.Terminal == "") || !json.Valid([]byte(message)) {
				t.Fatalf("accepted as %+v", c)
			}
			return
		}
		frame := errorFrame(c.id, refused)
		h, _ := wsio.ParseHeader(frame)
		var reply struct{ Op, ID, Error string }
		if err := json.Unmarshal(frame[h.Size:], &reply); err != nil || !utf8.Valid(frame[h.Size:]) || reply.ID != c.id || reply.Error != badRequest {
			t.Fatalf("the refusal is %q (%v)", frame, err)
		}
	})
}

func FuzzCheckFrame(f *testing.F) {
	f.Add([]byte("\x81\x82\x00\x00\x00\x00{}"))
	f.Add([]byte("\x89\x80\x00\x00\x00\x00"))
	f.Add([]byte("\x81\xfe\x10\x01\x00\x00\x00\x00"))
	f.Add([]byte("\x81\xff\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		size, refused := checkFrame(data)
		switch {
		case refused != nil:
			if size != 0 || len(closeFrame(refused.code, refused.reason)) > 2+maxControlPayload {
				t.Fatalf("refused with the size %d and %+v", size, refused)
			}
		case size == 0:
			if len(data) >= wsio.MaxHeaderSize+maxFramePayload {
				t.Fatal("it waits for more than the largest frame")
			}
		default:
			allowed := data[0] == 0x81 || data[0] == 0x88 || data[0] == 0x89 || data[0] == 0x8a
			if !allowed || data[1]&0x80 == 0 || size > len(data) || size > wsio.MaxHeaderSize+maxFramePayload {
				t.Fatalf("accepted %d bytes of % x", size, data)
			}
			if early, refused := checkFrame(data[:size-1]); early != 0 || refused != nil {
				t.Fatalf("the verdict depends on how % x arrives", data)
			}
			in := inbound{received: slices.Clone(data)}
			_, payload := in.take(size)
			answerToClose(payload)
			if len(payload) > maxFramePayload || !bytes.Equal(in.received, data[size:]) {
				t.Fatalf("% x gives % x, and leaves % x", data, payload, in.received)
			}
		}
	})
}

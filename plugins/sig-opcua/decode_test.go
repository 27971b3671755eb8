package main

import (
	"math"
	"testing"
	"time"

	"github.com/gopcua/opcua/ua"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/flow"
	"github.com/sighost/sighost/sdk/value"
)

func TestAHoleInTheSequenceIsSeen(t *testing.T) {
	data := []*ua.ExtensionObject{{Value: &ua.DataChangeNotification{}}}
	s := &subscription{next: 1}
	for _, step := range []struct {
		number         uint32
		alive, skipped bool
	}{
		{number: 1, alive: true}, {number: 1}, {number: 2}, {number: 4, skipped: true}, {number: 6, alive: true, skipped: true}, {number: 6},
		{number: math.MaxUint32, skipped: true}, {number: 1},
	} {
		message := &ua.NotificationMessage{SequenceNumber: step.number, NotificationData: data}
		if step.alive {
			message.NotificationData = nil
		}
		_, skipped, err := s.take(message)
		if err != nil || skipped != step.skipped || step.alive != (len(s.acks) == 0) {
			t.Errorf("%+v: skipped is %v, with %d acks and %v", step, skipped, len(s.acks), err)
		}
	}
}

func TestAnOverflowAtTheServerIsAGap(t *testing.T) {
	reporting := inType(nil, nil)
	reporting.Properties, reporting.Check = nil, nil
	reporting.New = func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		in := &subscriber{out: ctx.Output(capsule.Default), outputs: field.NewOutputs(ctx), nodes: []node{{name: "a"}}, latest: make([]change, 1)}
		ctx.After(0, func() {
			in.emitAll([]*ua.MonitoredItemNotification{
				{Value: &ua.DataValue{Value: ua.MustVariant(true)}},
				{Value: &ua.DataValue{Value: ua.MustVariant(false), Status: 0x0480}},
			}, false)
		})
		return nil, nil
	}
	h := flow.Run(t, reporting, nil)
	h.Advance(time.Second)
	got := h.Take(capsule.Default)
	if len(got) != 3 || got[1].Gap() != someLost || got[2].Value.String() != `{"key":"a","quality":"good","value":false}` {
		t.Errorf("got %v", got)
	}
}

func FuzzDataValue(f *testing.F) {
	for _, held := range []any{true, int8(-1), uint64(1 << 63), float32(0.1), "a", []byte{1}, time.Unix(1, 0), [][]int32{{1}, {2}},
		ua.NewLocalizedText("a"), ua.NewStringNodeID(2, "a"), []*ua.Variant{ua.MustVariant(1.5)}} {
		encoded, err := (&ua.DataValue{EncodingMask: ua.DataValueValue | ua.DataValueStatusCode, Value: ua.MustVariant(held)}).Encode()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		data := new(ua.DataValue)
		if _, err := data.Decode(encoded); err != nil {
			return
		}
		now := time.Now()
		if at, _ := timeOf(data, now); !at.IsZero() && (at.UnixNano() <= 0 || at.Sub(now) > maxAhead) {
			t.Fatalf("the time %v was taken", at)
		}
		v, err := valueOf(data)
		if err == nil && (qualityOf(data.Status) == "bad" || v.Depth() >= value.MaxDepth) {
			t.Fatalf("%s was taken, with %v", v, data.Status)
		}
	})
}

// What browsing prints can be put in a project.
func FuzzNodeID(f *testing.F) {
	for _, text := range []string{"i=85", "ns=1;s=a;b", "s=a;b", "nsu=urn:a;i=70000", "ns=2;b=YQ==", "ns=1;g=09087e75-8e5e-499b-954f-f2a9603db28a"} {
		f.Add(text)
	}
	namespaces := []string{"http://opcfoundation.org/UA/", "urn:a", "urn:b;c"}
	f.Fuzz(func(t *testing.T, text string) {
		id, err := parseNodeID(text)
		if err != nil {
			return
		}
		resolved, err := id.resolve(namespaces)
		if err != nil {
			return
		}
		spelt := spellNodeID(resolved, namespaces)
		again, err := parseNodeID(spelt)
		if err != nil {
			t.Fatalf("%q was spelt %q: %v", text, spelt, err)
		}
		if same, _ := again.resolve(namespaces); same.String() != resolved.String() {
			t.Fatalf("%q came back as %v", text, same)
		}
	})
}

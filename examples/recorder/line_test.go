package main

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/sighost/sighost/sdk/value"
)

func TestAGapComesBackAsExactAsItWas(t *testing.T) {
	for _, gap := range []value.Gap{{Count: 3}, {Count: 1, Inexact: true}} {
		text, err := json.Marshal(newLine("a/b/c", value.Signal{Lost: gap.Count, Inexact: gap.Inexact}))
		if err != nil {
			t.Fatal(err)
		}
		var read line
		if err := json.Unmarshal(text, &read); err != nil {
			t.Fatal(err)
		}
		var batch value.Batch
		if err := read.addTo(&batch); err != nil || batch.Gap() != gap {
			t.Errorf("%s gives %v, %v", text, batch.Gap(), err)
		}
	}
}

func TestAnOwnTimeComesBack(t *testing.T) {
	for _, s := range []value.Signal{{Value: value.Int(1)}, {Value: value.Int(1), At: 1e18 + 1}, {Value: value.Bytes([]byte{0}), At: 1e18}} {
		var batch value.Batch
		err := newLine("a/b/c", s).addTo(&batch)
		if got := slices.Collect(batch.All()); err != nil || !slices.Equal(got, []value.Signal{s}) {
			t.Errorf("%v gives %v, %v", s, got, err)
		}
	}
}

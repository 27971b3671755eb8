package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"
)

func TestEveryLayoutHasTheSameReading(t *testing.T) {
	fieldsOf := func(n int64, l layout) (fields map[string]any) {
		if err := json.Unmarshal(appendReading(nil, n, fileDevices, timeOfReading(n), l), &fields); err != nil {
			t.Fatal(err)
		}
		if data, found := fields["data"].(map[string]any); found {
			delete(fields, "data")
			maps.Copy(fields, data)
		}
		return fields
	}
	for n := range int64(100) {
		for _, l := range []layout{shuffled, nested} {
			if got, want := fieldsOf(n, l), fieldsOf(n, flat); len(want) != 7 || !maps.Equal(got, want) {
				t.Errorf("layout %d has %v, not %v", l, got, want)
			}
		}
	}
}

func TestAWrongResultIsRefused(t *testing.T) {
	const readings = 3 * fileDevices
	w := work{windows: true, ownTime: true}
	var got outcome
	summarize := func(n int64, count int, mean float64) {
		line := fmt.Appendf(nil, `{"key":%q,"start":0,"count":%d,"mean":%v}`, keyName(deviceOf(n, fileDevices)), count, mean)
		if err := got.add(line); err != nil {
			t.Fatal(err)
		}
	}
	meanOf := func(n int64) float64 {
		return (celsius(n, fileDevices) + celsius(n+fileDevices, fileDevices) + celsius(n+2*fileDevices, fileDevices)) / 3
	}
	for n := range int64(fileDevices) {
		summarize(n, 3, meanOf(n))
	}
	for _, revision := range []struct {
		count int
		mean  float64
		right bool
	}{{2, meanOf(0) * 1.5, false}, {3, meanOf(0) + 0.25, false}, {3, meanOf(0), true}} {
		summarize(0, revision.count, revision.mean)
		if err := w.digestOf(&got).verify(w.due(readings)); (err == nil) != revision.right {
			t.Errorf("with %+v the verdict is %v", revision, err)
		}
	}
}

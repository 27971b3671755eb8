package main

import "testing"

func TestPeersCarryTheSameJSON(t *testing.T) {
	for name, s := range shapes {
		if name == stamps || name == stampedReadings {
			continue
		}
		for _, n := range []int64{0, 999, typical + 1} {
			if own, peers := s.value(n).String(), string(s.json(nil, n)); own != peers {
				t.Errorf("%s %d: sighost sends %.200s, and a peer %.200s", name, n, own, peers)
			}
		}
	}
}

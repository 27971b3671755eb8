package main

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAFloodWaits(t *testing.T) {
	for spacing, want := range map[time.Duration]bool{floodSpacing / 10: true, floodSpacing: false} {
		synctest.Test(t, func(t *testing.T) {
			const messages = 100
			var f flood
			began := time.Now()
			for range messages {
				time.Sleep(spacing)
				f.count++
				f.gather(func() {})
			}
			if waited := time.Since(began) > messages*spacing; waited != want {
				t.Errorf("messages %v apart: waited is %v", spacing, waited)
			}
		})
	}
}

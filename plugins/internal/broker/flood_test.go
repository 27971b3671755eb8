package broker

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAFloodWaits(t *testing.T) {
	for spacing, want := range map[time.Duration]bool{floodSpacing / 10: true, floodSpacing: false} {
		synctest.Test(t, func(t *testing.T) {
			const messages = 100
			var flood Flood
			began := time.Now()
			for range messages {
				time.Sleep(spacing)
				flood.Count++
				flood.Gather()
			}
			if waited := time.Since(began) > messages*spacing; waited != want {
				t.Errorf("messages %v apart: waited is %v", spacing, waited)
			}
		})
	}
}

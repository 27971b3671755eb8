package lease

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestWorkWaitsForTheLeaseAndEndsWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := New(), time.Now()
		for _, second := range []time.Duration{2, 4} {
			time.AfterFunc(second*time.Second, func() { l.SetUnixNano(time.Now().Add(5 * time.Second).UnixNano()) })
		}
		ctx, cancel := l.While(t.Context())
		defer cancel()
		if waited := time.Since(began); waited != 2*time.Second || ctx.Err() != nil {
			t.Fatalf("it began after %v, with %v", waited, ctx.Err())
		}
		<-ctx.Done()
		if lasted := time.Since(began); lasted != 9*time.Second || l.Held() {
			t.Fatalf("it ended after %v", lasted)
		}
		l.Set(time.Now().Add(time.Second))
		if ctx.Err() == nil {
			t.Error("a later lease has revived it")
		}
	})
}

func TestALeaseThatIsGivenUpEndsWorkAtOnce(t *testing.T) {
	l := New()
	l.Set(time.Now().Add(time.Hour))
	ctx, cancel := l.While(t.Context())
	defer cancel()
	l.SetUnixNano(0)
	if until, _ := l.UnixNano(); ctx.Err() == nil || until != 0 {
		t.Errorf("it goes on, until %d", until)
	}

	ended, end := context.WithCancel(t.Context())
	end()
	if ctx, _ := l.While(ended); ctx.Err() == nil {
		t.Error("work may begin without the lease")
	}
}

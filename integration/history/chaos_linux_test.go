package history_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

// TestSoakEveryNumberIsThereOnce kills the module, fills its disk and steps the clock back.
func TestSoakEveryNumberIsThereOnce(t *testing.T) {
	t.Parallel()
	kills := 4
	if rig.Long() {
		kills = 100
	}
	// With so small a limit the heads are sealed and merged all the time.
	h := start(t, t.TempDir(), "--set", "history.terminals=main/past/*", "--set", "history.max_bytes=2MiB")
	source := &numbers{host: h}
	stop := source.flow()
	defer stop()
	random := rand.New(rand.NewPCG(1, 1))
	saved := func() float64 { return h.Metric("sighost_history_saved_total") }
	awaitCommit := func() {
		before := saved()
		moduletest.Eventually(t, "a commit", func() bool { return saved() > before })
	}
	for kill := range kills {
		switch kill % 4 {
		case 0:
			awaitCommit()
			source.behind.Add(random.Int64N(600_000))
			awaitCommit()
		case 1:
			h.fillDisk(true)
			source.await(200)
			h.fillDisk(false)
		case 2:
			h.fillDisk(true)
		}
		source.await(random.Int64N(1000))
		h.Kill("history")
		h.WaitForRecovery("history")
	}
	awaitCommit()
	stop()
	_, err := h.Client().Send(t.Context(), ref("main/past"), strings.NewReader(at(time.Now().UnixMilli(), source.sent.Load())))
	must(t, err)
	moduletest.Eventually(t, "the last number", func() bool {
		return h.lines("main/past", client.HistoryQuery{Last: true})[0].Value.String() == fmt.Sprint(source.sent.Load())
	})

	next := int64(0)
	for _, line := range h.lines("main/past", client.HistoryQuery{From: "0"}) {
		if line.Gap != client.NoGap || line.Value != value.Int(next) {
			t.Fatalf("%+v comes where %d is due", line, next)
		}
		next++
	}
	wantEqual(t, next, source.sent.Load()+1)
	if log := h.Log(); strings.Contains(log, "damaged") || strings.Contains(log, "cannot open") {
		t.Errorf("the store did not always open:\n%s", log)
	}
}

// numbers sends 0, 1, 2 and so on, by a clock that is behind by so many milliseconds.
type numbers struct {
	host         host
	sent, behind atomic.Int64
}

func (n *numbers) flow() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	c := n.host.Client()
	var sender sync.WaitGroup
	sender.Go(func() {
		for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-ticks {
			var lines strings.Builder
			for i := range int64(50) {
				fmt.Fprintln(&lines, at(time.Now().UnixMilli()-n.behind.Load(), n.sent.Load()+i))
			}
			accepted, err := c.Send(context.WithoutCancel(ctx), ref("main/past"), strings.NewReader(lines.String()))
			n.sent.Add(int64(accepted))
			if err != nil {
				n.host.t.Errorf("the host took no signals: %v", err)
				return
			}
		}
	})
	return func() {
		cancel()
		sender.Wait()
	}
}

func (n *numbers) await(count int64) {
	goal := n.sent.Load() + count
	moduletest.Eventually(n.host.t, "more numbers", func() bool { return n.sent.Load() >= goal })
}

// fillDisk makes the module's writes fail, or work again, and waits until it has noticed.
func (h host) fillDisk(full bool) {
	h.t.Helper()
	limit, failing := uint64(unix.RLIM_INFINITY), 0.0
	if full {
		limit, failing = 100, 1
	}
	must(h.t, unix.Prlimit(h.Module("history").PID, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: unix.RLIM_INFINITY}, nil))
	moduletest.Eventually(h.t, "the module's report", func() bool { return h.Metric("sighost_history_failing") == failing })
	rig.WantText(h.t, h.Get("/history/main/past?limit=1&from=0"), `"value":`)
}

func TestTheHostIsNotReadyWhileTheHistoryCannotWrite(t *testing.T) {
	t.Parallel()
	h := start(t, t.TempDir(), "--set", "history.terminals=main/past/*")
	source := &numbers{host: h}
	stop := source.flow()
	defer stop()
	source.await(2)
	awaitHealth := func(status int) (answer rig.Response) {
		moduletest.Eventually(t, fmt.Sprint("/readyz to be ", status), func() bool {
			answer = rig.Do(t, "GET", h.URL+"/readyz", "")
			return answer.Status == status
		})
		return answer
	}
	awaitHealth(http.StatusOK)
	h.fillDisk(true)
	rig.WantText(t, awaitHealth(http.StatusServiceUnavailable).Body, `"module":"history","reason":"not saving: `)
	h.fillDisk(false)
	awaitHealth(http.StatusOK)
	wantEqual(t, h.Module("history").Restarts, 0)
}

func TestADiskThatIsReallyFull(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		t.Skipf("this user cannot mount a small disk: %v", err)
	}
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	filler := filepath.Join(dir, "filler")
	fill := func() {
		if err := os.WriteFile(filler, make([]byte, 1<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
			t.Fatalf("the disk did not fill: %v", err)
		}
	}
	var h host
	recordWhileFull := func(number, want string) {
		h.send("main/live", number)
		moduletest.Eventually(t, "the report", func() bool { return strings.Contains(h.Module("history").Status, "the disk is full") })
		rig.WantText(t, h.Get("/history"), `"problem":"the disk is full`)
		wantEqual(t, h.story(), want)
		must(t, os.Remove(filler))
		moduletest.Eventually(t, "the commit", func() bool { return h.Metric("sighost_history_saved_total") == 1 })
	}
	args := []string{"--set", "history.terminals=main/live/*"}

	// The disk is full before there is a store.
	start(t, dir, args...).Stop()
	must(t, os.Remove(filepath.Join(dir, "modules", "history", "history.db")))
	fill()
	h = start(t, dir, args...)
	recordWhileFull("1", "1")
	h.Stop()

	fill()
	h = start(t, dir, args...)
	recordWhileFull("2", "1 stopped 2")
	h.Kill("history")
	h.WaitForRecovery("history")
	h.Get("/history")
	wantEqual(t, h.story(), "1 stopped 2")
}

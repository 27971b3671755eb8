// Package replay_test runs recorded signals through projects, with sighost --replay and sigctl replay. The test
// binary is also a module itself, whose capsule gives the history a past.
package replay_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

func TestMain(m *testing.M) {
	if os.Getenv("SIGHOST_MODULE") == "" {
		rig.Main(m)
	}
	past := module.New(module.Info{Name: "past", Version: "1"})
	one := []string{capsule.Default}
	past.Capsule(capsule.Type{Name: "past", Inputs: one, Outputs: one, New: newPast})
	past.Serve()
}

// newPast turns [TIME, VALUE] into that value, seen at that time.
func newPast(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
	return capsule.HandlerFunc(func(_ string, pair value.Value) {
		first, _ := pair.Item(0)
		unixMilli, _ := first.AsInt()
		v, _ := pair.Item(1)
		var batch value.Batch
		batch.SetTime(unixMilli * 1e6)
		batch.Add(v)
		ctx.Output(capsule.Default).EmitBatch(batch)
	}), nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// outcome is what a program has done.
type outcome struct {
	stdout, stderr string
	status         int
}

func run(t testing.TB, stdin io.Reader, program string, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), rig.Binary(program), args...)
	command.Stdin, command.Stdout, command.Stderr = stdin, &stdout, &stderr
	err := command.Run()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func (o outcome) want(t *testing.T, stdout string) {
	t.Helper()
	if o.status != 0 || o.stdout != stdout {
		t.Errorf("got the status %d and\n%s%s\nwant\n%s", o.status, o.stdout, o.stderr, stdout)
	}
}

func (o outcome) wantRefusal(t *testing.T, status int, texts ...string) {
	t.Helper()
	if o.status != status {
		t.Errorf("got the status %d, want %d: %s%s", o.status, status, o.stdout, o.stderr)
	}
	rig.WantText(t, o.stderr, texts...)
}

var freezers = []string{"dairy", "fish", "ice", "meat"}

// readingPeriod does not divide the alarm's delay, so that no reading comes just as that runs out.
const (
	readingPeriod = 4 * time.Minute
	delay         = 10 * time.Minute
)

type reading struct {
	at      time.Time
	key     string
	celsius int
}

func (r reading) json() string {
	return fmt.Sprintf(`{"key":%q,"celsius":%d,"ts":%d}`, r.key, r.celsius, r.at.UnixMilli())
}

// weekOfReadings ends an hour ago. Now and then a freezer is at -19 or -17 for a while, but ice only at -17.
func weekOfReadings() (readings []reading) {
	random := rand.New(rand.NewPCG(1, 2))
	end := time.Now().Add(-time.Hour).Truncate(time.Minute)
	left, level := map[string]int{}, map[string]int{}
	for at := end.Add(-(7*24 - 2) * time.Hour); at.Before(end); at = at.Add(readingPeriod) {
		for _, key := range freezers {
			switch {
			case left[key] > 0 && at.Before(end.Add(-time.Hour)):
				left[key]--
			case level[key] == -22 && random.IntN(100) == 0 && at.Before(end.Add(-time.Hour)):
				left[key], level[key] = random.IntN(8), []int{-19, -19, -17}[random.IntN(3)]
				if key == "ice" {
					level[key] = -17
				}
			default:
				level[key] = -22
			}
			readings = append(readings, reading{at, key, level[key]})
		}
	}
	return readings
}

type change struct {
	at    time.Time
	key   string
	state bool
}

// changesOf works out what an alarm does that rises after a delay above the limit.
func changesOf(readings []reading, limit int) (changes []change) {
	since, raised := map[string]time.Time{}, map[string]bool{}
	for _, r := range readings {
		if began, warm := since[r.key]; warm && !raised[r.key] && r.at.Sub(began) > delay {
			raised[r.key] = true
			changes = append(changes, change{began.Add(delay), r.key, true})
		}
		switch _, warm := since[r.key]; {
		case r.celsius > limit && !warm:
			since[r.key] = r.at
		case r.celsius <= limit:
			if raised[r.key] {
				changes = append(changes, change{r.at, r.key, false})
			}
			delete(since, r.key)
			delete(raised, r.key)
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int { return a.at.Compare(b.at) })
	return changes
}

func risesOf(readings []reading, limit int) (count int) {
	for _, c := range changesOf(readings, limit) {
		if c.state {
			count++
		}
	}
	return count
}

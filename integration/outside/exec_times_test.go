package outside_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

// startTimed runs a shell script behind a timestamp, which gives each [TIME, WORD] that time.
func startTimed(t *testing.T, script, properties string) (h *moduletest.Host, send func(time.Time, string)) {
	t.Helper()
	h = start(t, "exec", `capsules:
  timed: {type: timestamp, time: "input[0]"}
  word: {type: transform, from: timed, expression: "input[1]"}
  p: {type: exec, from: word, command: it`+properties+"}\n", "--set", "exec.commands=it="+write(t, "script", "#!/bin/sh\n"+script))
	return h, func(at time.Time, word string) {
		h.Inject("main/timed", value.List(value.Int(at.UnixMilli()), value.String(word)))
	}
}

const answering = `while read -r line; do
  case $line in
    '"skip"') echo ;;
    '"junk"') echo junk ;;
    '"twice"') echo 1; echo 2 ;;
    '"mute"') ;;
    '"wait"') echo $$; kill -STOP $$ ;;
    *) echo "$line" ;;
  esac
done
`

func TestAPairedProgramsAnswersHaveTheTimesOfTheirSignals(t *testing.T) {
	t.Parallel()
	h, send := startTimed(t, answering, ", paired: true, timeout: 1h")
	out, errors := h.Watch("main/p"), h.Watch("main/p/error")
	ago := func(minutes time.Duration) time.Time {
		return time.Now().Truncate(time.Hour).Add(-minutes * time.Minute)
	}
	times := []time.Time{ago(60), ago(50), ago(40), ago(30), ago(20), ago(10)}
	for i, word := range []string{"a", "skip", "junk", "b", "wait", "c"} {
		send(times[i], word)
	}
	out.ExpectAt(times[0], value.String("a"))
	out.ExpectAt(times[3], value.String("b"))
	if got := errors.Next(); got.At != times[2].UnixMilli() {
		t.Errorf("the line that is no JSON came as %+v", got)
	}

	// The next program gets the line that this one has left unread, with its time.
	pid, _ := out.Next().Value.AsInt()
	must(t, syscall.Kill(int(pid), syscall.SIGKILL))
	out.ExpectAt(times[5], value.String("c"))

	send(times[5], "twice")
	awaitFailure(t, h, "p", "printed more lines than it has read")
}

func TestAPairedProgramThatOwesAnAnswerIsStartedAgain(t *testing.T) {
	t.Parallel()
	h, send := startTimed(t, answering, ", paired: true, timeout: 1s")
	out := h.Watch("main/p")
	send(time.Now().Add(-time.Hour), "mute")
	awaitFailure(t, h, "p", "unanswered")
	at := time.Now().Add(-time.Minute)
	send(at, "a")
	out.ExpectAt(at, value.String("a"))
}

func TestOwnTimesEndAtAProgramThatIsNotPaired(t *testing.T) {
	t.Parallel()
	h, send := startTimed(t, "exec cat\n", "")
	out := h.Watch("main/p")
	send(time.Now().Add(-time.Hour), "a")
	out.ExpectAt(time.UnixMilli(0), value.String("a"))
	h.WaitForLog("own times end here")
}

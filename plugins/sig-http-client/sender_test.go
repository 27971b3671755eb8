package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestABodyThatIsRefusedIsFoundInItsBatchAndGivenUp(t *testing.T) {
	for _, status := range []int{400, 413, 415, 422} {
		virtually(t, fmt.Sprint(status), func(t *testing.T) {
			w := newWorld(t, refusing(status)).out(`,"batch":1000`)
			good := strings.Repeat("a b c ", 100)
			w.inject("bad " + good + "bad bad " + good + "bad")
			w.wantTaken(0, good+good)
			if failures, calls := w.wantFailure(fmt.Sprint("answered ", status)), w.after(0); failures.Count != 4 || len(calls) > 80 {
				t.Errorf("that took %d failures and %d requests", failures.Count, len(calls))
			}
		})
	}
}

func TestAnyOtherAnswerKeepsTheBacklogInOrderAndShowsAtOnce(t *testing.T) {
	for _, status := range []int{301, 401, 403, 404, 405, 408, 409, 429, 500, 502, 503} {
		for _, batch := range []int{1, 2} {
			virtually(t, fmt.Sprint(status, " in batches of ", batch), func(t *testing.T) {
				w := newWorld(t, func(c *call) int {
					if c.at < 5*time.Minute {
						return status
					}
					return http.StatusOK
				}).out(fmt.Sprint(`,"batch":`, batch))
				w.inject("a b c d e")
				w.after(0)
				w.wantFailure(fmt.Sprint("answered ", status))
				w.wantTaken(6*time.Minute, "a b c d e")
				if failures := w.wantFailure("the signal is kept"); failures.Count != 1 {
					t.Errorf("one outage is %d failures", failures.Count)
				}
			})
		}
	}
}

func TestSignalsThatAreRefusedDoNotBlockTheRest(t *testing.T) {
	for name, c := range map[string]struct {
		status            int
		properties, words string
	}{
		"one":            {500, "", "bad a b"},
		"many in a row":  {500, "", strings.Repeat("bad ", 50) + "a b"},
		"every other":    {500, "", strings.Repeat("bad a ", 30)},
		"a large one":    {500, "", "bad" + strings.Repeat("d", 300_000) + " a"},
		"in a batch":     {500, `,"batch":1000`, strings.Repeat("a b ", 200) + "bad c bad d"},
		"by its address": {404, `,"url":"http://127.0.0.1/${input}"`, "bad bad a bad b"},
	} {
		virtually(t, name, func(t *testing.T) {
			w := newWorld(t, refusing(c.status)).out(c.properties)
			w.inject(c.words)
			var good []string
			for word := range strings.FieldsSeq(c.words) {
				if !strings.HasPrefix(word, "bad") {
					good = append(good, word)
				}
			}
			w.after(29 * time.Second)
			w.wantFailure("the signal is kept")
			w.wantTaken(31*time.Second, strings.Join(good, " "))
			w.wantFailure("it is given up")
			if calls := len(w.after(0)); len(w.after(time.Minute)) != calls {
				t.Error("requests go on")
			}
		})
	}
}

func TestASignalThatIsRefusedIsKeptUntilALaterOneIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, refusing(500)).out("")
		w.inject("bad")
		w.after(time.Hour)
		w.wantFailure("the signal is kept")
		w.inject("a")
		w.wantTaken(5*time.Second, "a")
	})
}

func TestTheNewestComesLastIfTheServerIsBackJustAsALaterSignalIsTried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		isBack := false
		w := newWorld(t, func(c *call) int {
			isBack = isBack || c.words[0] == "c"
			if isBack {
				return http.StatusOK
			}
			return http.StatusInternalServerError
		}).out("")
		w.inject("a b c d")
		w.wantTaken(time.Minute, "c a b c d")
	})
}

func TestNoSignalIsSentPastExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, func(*call) int {
			time.Sleep(2 * time.Second)
			return http.StatusOK
		}).out(`,"expire_ms":5000`)
		w.inject("a b c d e")
		w.wantTaken(time.Minute, "a b c")
		if failures := w.wantFailure("it has expired"); failures.Count != 2 {
			t.Errorf("%d have expired", failures.Count)
		}
	})
}

func TestAnIdempotencyKeyInTheHeadersIsLeftAsItIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, refusing(400)).out(`,"headers":{"idempotency-key":"own-${input}"}`)
		w.inject("a")
		if keys := w.after(0)[0].Header.Values("Idempotency-Key"); len(keys) != 1 || keys[0] != "own-a" {
			t.Errorf("got %q", keys)
		}
	})
}

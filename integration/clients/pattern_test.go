package clients_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/terminal"
)

// wantEach reads until each instance has had as many events as it has words: a value, or GAP:COUNT.
func (f *fixture) wantEach(s *client.Subscription, want map[string]string) {
	f.t.Helper()
	count := 0
	for _, words := range want {
		count += len(strings.Fields(words))
	}
	got := map[string]string{}
	for range count {
		event := f.next(s)
		instance := strings.Split(event.Terminal, "/")[1]
		got[instance] = strings.TrimSpace(got[instance] + " " + describe(event))
	}
	if !maps.Equal(got, want) {
		f.t.Fatalf("got %v, want %v", got, want)
	}
}

func words(from, to int) string {
	var numbers []string
	for n := from; n <= to; n++ {
		numbers = append(numbers, fmt.Sprint(n))
	}
	return strings.Join(numbers, " ")
}

func TestAPatternResumesEachTerminalAfterACut(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]client.SubscribeOptions{"packed": {}, "json": {JSON: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, map[string]string{
				"every":  `{"type":"filter","attr_value":{"condition":"input > 0"}}`,
				"rare":   `{"type":"filter","attr_value":{"condition":"input % 100 == 0"}}`,
				"unkept": `{"type":"filter","attr_value":{"condition":"input % 100 == 1"}}`,
			}, "--set", "signal_feed.retain=main/every/*,main/rare/*", "--set", "signal_feed.retain_signals=50")
			line := f.newLine(passAll)
			all := terminal.Ref{Service: "*", Instance: "*", Terminal: "true"}
			f.emit(9)
			f.subscribe(f.admin, all, overFeed).Close()
			s := f.subscribe(f.connect(line.address, client.Options{}), all, options)
			whileCut := func(signals int) {
				line.cut()
				f.emit(signals)
				f.subscribe(f.admin, all, overFeed).Close() // Once this is confirmed, the feed has had them.
				line.mend()
			}

			f.emit(1)
			f.wantEach(s, map[string]string{"every": "10"})
			whileCut(30)
			f.wantEach(s, map[string]string{"every": words(11, 40), "unkept": "interrupted:0"})
			whileCut(160)
			f.wantEach(s, map[string]string{"every": "lost:110 " + words(151, 200), "rare": "100 200", "unkept": "interrupted:0"})
			f.emit(1)
			f.wantEach(s, map[string]string{"every": "201", "unkept": "201"})
		})
	}
}

func TestAQuietTerminalResumesExactlyAndRestartsOnlyOnce(t *testing.T) {
	t.Parallel()
	f := start(t, nil, "--set", "signal_feed.retain=main/echo/*")
	line := f.newLine(passAll)
	s := f.subscribe(f.connect(line.address, client.Options{}), echo, overFeed)
	whileCut := func(signals int) {
		line.cut()
		f.emit(signals)
		line.mend()
	}
	whileCut(40)
	f.want(s, words(1, 40))

	f.Kill("signal_feed")
	f.want(s, "restarted:0")
	whileCut(1)
	f.want(s, "41")
}

func TestALongPollReportsARestartAsSoonAsItIsBack(t *testing.T) {
	t.Parallel()
	f := start(t, nil)
	s := f.subscribe(f.admin, echo, overPoll)
	f.Kill("long_poll")
	f.want(s, "restarted:0")
	f.emit(1)
	f.want(s, "1")
}

func TestFragmentedMessagesArrive(t *testing.T) {
	t.Parallel()
	f := start(t, nil)
	c := f.connect(f.newLine(passInFragments).address, client.Options{})
	packed, text := f.subscribe(c, echo, overFeed), f.subscribe(c, echo, client.SubscribeOptions{JSON: true})
	f.emit(100)
	f.want(packed, words(1, 100))
	f.want(text, words(1, 100))
}

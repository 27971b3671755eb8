package cluster_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

// keyedAlarm changes each key's state at each reading, and raises one key in 2,000.
func keyedAlarm(keys, perTick int, interval string) map[string]string {
	return map[string]string{"services/main.yaml": fmt.Sprintf(`capsules:
  numbers: {type: simulator, end: 1000000000000, count: %d, interval: %s}
  readings:
    type: transform
    from: numbers
    expression: "{id: input %% %d, temp: input %% 2000, n: input}"
  warm: {type: alarm, from: readings, key: input.id, raise: input.temp > 1998, max_keys: 200000}
`, perTick, interval, keys)}
}

// alone and withStandby return the host that is to be measured.
func alone(s *site) *host { return s.newHost("a").startAlone() }

func withStandby(s *site) *host {
	s.servers = threeServers(s.t)
	active, _ := s.pair()
	return active
}

func bothWays(b *testing.B, measure func(*testing.B, func(*site) *host)) {
	b.Run("alone", func(b *testing.B) { measure(b, alone) })
	b.Run("with a standby", func(b *testing.B) { measure(b, withStandby) })
}

// cpuOf returns the processes' time so far.
func cpuOf(b *testing.B, servers []*server) (total time.Duration) {
	for _, s := range servers {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.process.Process.Pid))
		must(b, err)
		for _, field := range strings.Fields(string(stat))[13:15] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return total
}

func BenchmarkKeyedAlarm(b *testing.B) {
	bothWays(b, func(b *testing.B, start func(*site) *host) {
		s := &site{t: b, files: keyedAlarm(10_000, 1_000_000_000, "1ms")}
		h := start(s)
		// The simulator and the transform each emit every reading.
		readings := func() float64 { return h.Metric("sighost_service_signals_total") / 2 }
		before, cpu := readings(), cpuOf(b, s.servers)
		for b.Loop() {
			time.Sleep(time.Second)
		}
		b.ReportMetric((readings()-before)/b.Elapsed().Seconds(), "readings/s")
		b.ReportMetric(100*(cpuOf(b, s.servers)-cpu).Seconds()/b.Elapsed().Seconds(), "%-of-a-core-for-NATS")
		if s.servers != nil {
			b.ReportMetric(float64(s.stream().CachedInfo().State.Bytes)/(1<<20), "MiB-in-the-stream")
			rig.WantText(b, h.cluster().Role, manage.Active)
		}
	})
}

func BenchmarkDelayToAWebhook(b *testing.B) {
	bothWays(b, func(b *testing.B, start func(*site) *host) {
		hook := newWebhook(b)
		h := start(&site{t: b, args: []string{"--module", "http_client"}, files: map[string]string{
			"services/main.yaml": fmt.Sprintf("capsules:\n  in: {type: relay}\n  out: {type: http_out, from: in, url: %s}\n", hook.URL),
		}})
		var sent []time.Time
		for b.Loop() {
			for range 20 {
				time.Sleep(20 * time.Millisecond)
				sent = append(sent, time.Now())
				h.inject("1")
			}
		}
		moduletest.Eventually(b, "the webhook", func() bool { return len(hook.all()) == len(sent) })
		var delays []float64
		for i, r := range hook.all() {
			delays = append(delays, r.time.Sub(sent[i]).Seconds()*1000)
		}
		slices.Sort(delays)
		b.ReportMetric(delays[len(delays)/2], "p50-ms")
		b.ReportMetric(delays[len(delays)*99/100], "p99-ms")
	})
}

// BenchmarkTakeover times from the signal until the standby's services run, with 100,000 keys.
func BenchmarkTakeover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"death": syscall.SIGKILL, "stop": syscall.SIGTERM} {
		b.Run(name, func(b *testing.B) {
			s := &site{t: b, servers: threeServers(b), files: keyedAlarm(100_000, 1000, "20ms")}
			active, standby := s.pair()
			moduletest.Eventually(b, "all keys", func() bool { return active.Metric("sighost_service_signals_total") > 400_000 })
			var longest time.Duration
			for b.Loop() {
				began := time.Now()
				active.Signal(signal)
				standby.awaitActive()
				longest = max(longest, time.Since(began))
				active.Wait()
				active, standby = standby, active.start().awaitStandby(standby.name)
			}
			if keys := active.Metric("sighost_instance_keys"); keys != 100_000 {
				b.Fatalf("there are %v keys", keys)
			}
			b.ReportMetric(longest.Seconds(), "longest-s")
		})
	}
}

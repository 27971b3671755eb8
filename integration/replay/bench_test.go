package replay_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

// The readings have 120 bytes, and come from 5,000 devices. One in a thousand passes the filter.
var flow = map[string]string{"services/main.yaml": `
capsules:
  entry: {type: relay}
  converted:
    type: transform
    from: entry
    expression: "{key: input.device, fahrenheit: input.temp_c * 1.8 + 32, humidity: input.humidity, time: input.ts}"
  warm: {type: filter, from: converted, condition: input.fahrenheit > 5}
`}

// writeReadings writes a line for each, which form makes of its JSON and its time.
func writeReadings(b *testing.B, count int, form func(reading string, unixMilli int) string) string {
	b.Helper()
	file, err := os.Create(filepath.Join(b.TempDir(), "readings.jsonl"))
	must(b, err)
	defer file.Close()
	out := bufio.NewWriter(file)
	for n := range count {
		celsius := -25 + float64(n%50)/10
		if n%1000 == 0 {
			celsius = -10.5
		}
		reading := fmt.Sprintf(`{"battery":3.61,"device":"freezer-%04d","door":false,"humidity":%d,"rssi":-71,"seq":%d,"temp_c":%.1f,"ts":%d}`, n%5000, 40+n%9, n, celsius, epoch+n)
		fmt.Fprintln(out, form(reading, epoch+n))
	}
	must(b, out.Flush())
	return file.Name()
}

// measure runs a program for each round, and reports its rate and its memory.
func measure(b *testing.B, count int, program string, args ...string) {
	b.Helper()
	var peak int64
	for b.Loop() {
		command := exec.Command(rig.Binary(program), args...)
		command.Stdout, command.Stderr = io.Discard, os.Stderr
		must(b, command.Run())
		peak = max(peak, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "signals/s")
	b.ReportMetric(float64(peak)/1024, "peak-MiB") // On Linux.
}

// BenchmarkReplay sets the same readings through the same service beside `sigctl send`.
func BenchmarkReplay(b *testing.B) {
	const count = 500_000
	b.Run("send", func(b *testing.B) {
		file := writeReadings(b, 4*count, func(reading string, _ int) string { return reading })
		h := moduletest.Start(b, moduletest.Options{Files: flow})
		measure(b, 4*count, "sigctl", "-a", h.URL, "send", "main/entry", "--file", file)
	})
	for _, lines := range []int{count, 4 * count} {
		b.Run(fmt.Sprint("replay-", lines), func(b *testing.B) {
			file := writeReadings(b, lines, func(reading string, unixMilli int) string {
				return fmt.Sprintf(`{"terminal":%q,"t":%d,"type":"map","value":%s}`, full("main/entry"), unixMilli, reading)
			})
			measure(b, lines, "sighost", "-p", moduletest.WriteProject(b, "", flow), "--replay", file, "--watch", "main/warm")
		})
	}
}

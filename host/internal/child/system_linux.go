package child

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// MeasuresUsage says whether [UsageOf] works on this system.
const MeasuresUsage = true

// clockTick is the unit of the times in /proc on every architecture that Go has.
const clockTick = 10 * time.Millisecond

// UsageOf sums the processes of each group, in one walk of /proc. One that ends meanwhile counts as nothing.
func UsageOf(groups ...int) map[int]Usage {
	sums := map[int]Usage{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		group, _ := syscall.Getpgid(pid)
		if slices.Contains(groups, group) {
			sum := sums[group]
			sums[group] = Usage{Memory: sum.Memory + memoryOf(entry.Name()), CPU: sum.CPU + cpuOf(entry.Name())}
		}
	}
	return sums
}

func memoryOf(pid string) (bytes uint64) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	for line := range strings.Lines(string(status)) {
		name, amount, _ := strings.Cut(line, ":")
		if name == "RssAnon" || name == "RssShmem" || name == "VmSwap" {
			kib, _ := strconv.ParseUint(strings.Trim(amount, " \tkB\n"), 10, 64)
			bytes += kib << 10
		}
	}
	return bytes
}

func cpuOf(pid string) (cpu time.Duration) {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	// The program's name, in brackets, may hold anything. After it, these are utime, stime, cutime and cstime.
	const first, end = 11, 15
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < end {
		return 0
	}
	for _, field := range fields[first:end] {
		ticks, _ := strconv.Atoi(field)
		cpu += time.Duration(ticks) * clockTick
	}
	return cpu
}

// preferAsOOMVictim has the kernel, when memory runs out, kill the process before the host.
func preferAsOOMVictim(pid int) {
	_ = os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte("1000"), 0) // It may have ended already.
}

// processAttributes has a frozen module thawed when the host dies, so that it sees its lifeline end.
// The signal also comes when just the spawning thread ends, which is why it is a harmless one.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGCONT}
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// family returns a process and its descendants.
func family(pid int) []int {
	pids := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list) // A thread that has ended has none.
		for word := range strings.FieldsSeq(string(children)) {
			if child, err := strconv.Atoi(word); err == nil {
				pids = append(pids, family(child)...)
			}
		}
	}
	return pids
}

// pids returns every process of the system that is being measured.
func (s *stage) pids() (pids []int) {
	for _, p := range s.counted {
		pids = append(pids, family(p.pid)...)
	}
	return pids
}

// nameProcesses tells whoever holds a rate what to profile.
func (s *stage) nameProcesses() {
	if s.rate == 0 && !s.verbose {
		return
	}
	var pids []string
	for _, pid := range s.pids() {
		pids = append(pids, strconv.Itoa(pid))
		fmt.Fprintf(os.Stderr, "  %d is %s\n", pid, procField(fmt.Sprint(pid, "/status"), "Name"))
	}
	fmt.Fprintln(os.Stderr, "  perf record -g -p", strings.Join(pids, ","))
}

// cpuTime sums user and system time. It reads the clock that clock_getcpuclockid(3) names, which
// counts nanoseconds where /proc counts ticks.
func cpuTime(pids []int) (total time.Duration, err error) {
	const schedulerClock = 2
	for _, pid := range pids {
		var used unix.Timespec
		if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used); err != nil {
			return 0, fmt.Errorf("the CPU time of process %d: %w", pid, err)
		}
		total += time.Duration(used.Nano())
	}
	return total, nil
}

// pssBytes sums the proportional set sizes.
func pssBytes(pids []int) (float64, error) { return sumMemory(pids, "Pss") }

// ownBytes leaves out the pages of files, which are the binaries' and can be dropped at any time.
func ownBytes(pids []int) (float64, error) { return sumMemory(pids, "Pss_Anon") }

func sumMemory(pids []int, field string) (total float64, err error) {
	for _, pid := range pids {
		kib, err := strconv.ParseFloat(procField(fmt.Sprint(pid, "/smaps_rollup"), field), 64)
		if err != nil {
			return 0, fmt.Errorf("the memory of process %d is unknown", pid)
		}
		total += kib * 1024
	}
	return total, nil
}

// shareOfCore watches the system for so many steps.
func (s *stage) shareOfCore(steps int) (float64, error) {
	pids, began := s.pids(), time.Now()
	before, err := cpuTime(pids)
	if err != nil {
		return 0, err
	}
	s.sleep(time.Duration(steps) * s.step)
	after, err := cpuTime(pids)
	return (after - before).Seconds() / time.Since(began).Seconds(), err
}

// procField returns what follows the first "NAME:" in a file of /proc, less its unit, or "".
func procField(file, name string) string {
	text, _ := os.ReadFile("/proc/" + file)
	if match := regexp.MustCompile(`(?m)^` + name + `\s*:\s*(.*?)( kB)?$`).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

// monotonicMicros reads the clock that all processes share, Node's included.
func monotonicMicros() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // It always exists.
	return now.Nano() / 1e3
}

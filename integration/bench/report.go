package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"
)

// describeRun names the hardware and the versions.
func describeRun(o options, took time.Duration) string {
	kib, _ := strconv.ParseFloat(procField("meminfo", "MemTotal"), 64)
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	versions := []string{runtime.Version()}
	for _, program := range []string{o.binary("sighost"), o.binary("bench/nats-server"), "node"} {
		if output, err := exec.Command(program, "--version").Output(); err == nil {
			words := strings.Fields(string(output))
			versions = append(versions, strings.Join(append([]string{filepath.Base(program)}, words[max(len(words)-1, 0):]...), " "))
		}
	}
	if build, known := debug.ReadBuildInfo(); known {
		for _, module := range build.Deps {
			if module.Path == "github.com/centrifugal/centrifuge" {
				versions = append(versions, centrifugeName+" "+module.Version)
			}
		}
	}
	var nodeRED struct{ Version string }
	if manifest, err := os.ReadFile(o.source("nodered/node_modules/node-red/package.json")); err == nil && json.Unmarshal(manifest, &nodeRED) == nil {
		versions = append(versions, nodeREDName+" "+nodeRED.Version)
	}
	return fmt.Sprintf("%d cores of %s (%s), %.0f GiB, Linux %s; %s. Steps of %v; the run took %v.",
		runtime.NumCPU(), procField("cpuinfo", "model name"), runtime.GOARCH, kib/(1<<20), strings.TrimSpace(string(kernel)),
		strings.Join(versions, ", "), o.step, took.Round(time.Second))
}

func writeReport(w io.Writer, run string, all results) {
	fmt.Fprintln(w, run)
	var verdicts [][]string
	for _, t := range targets() {
		if figure, verdict, ran := t.judge(all); ran {
			verdicts = append(verdicts, []string{t.text, figure, verdict})
		}
	}
	writeTable(w, "Targets", []string{"Target", "Measured", "Met"}, verdicts)

	writeBySystem(w, "Peak deliveries a second", all.in(feedSection), deliveryRate)
	writeBySystem(w, "Highest rate without loss, in signals a second", all.in(feedSection), signalRate)
	writeBySystem(w, "CPU per delivery at the peak", all.in(feedSection), cpuPerDelivery)
	writeBySystem(w, "Memory (PSS) at the peak", all.in(feedSection), memory)
	writeBySystem(w, "Delay from emit to client, p50 / p99", all.in(latencySection), p50, p99)

	var others, problems [][]string
	for _, r := range all {
		if row := []string{r.name, r.system, r.summary()}; r.err != nil {
			problems = append(problems, row)
		} else if r.section == otherSection {
			others = append(others, row)
		}
	}
	writeTable(w, "Other interfaces", []string{"Case", "System", "Measured"}, others)
	writeTable(w, "Not measured", []string{"Case", "System", "Why"}, problems)
}

func (all results) in(section string) results {
	return all.where(func(r result) bool { return r.section == section })
}

// writeBySystem has a row for each case of a section, and a column for each system that ran.
func writeBySystem(w io.Writer, title string, section results, shown ...*metric) {
	header := []string{"Case"}
	for _, s := range systems {
		if slices.ContainsFunc(section, func(r result) bool { return r.system == s.name }) {
			header = append(header, s.name)
		}
	}
	var rows [][]string
	for i, r := range section {
		if i == 0 || r.name != section[i-1].name {
			rows = append(rows, append([]string{r.name}, make([]string, len(header)-1)...))
		}
		var cell []string
		for _, m := range shown {
			cell = append(cell, m.format(r.figures[m]))
		}
		if r.err != nil {
			cell = []string{r.outcome()}
		}
		rows[len(rows)-1][slices.Index(header, r.system)] = strings.Join(cell, " / ")
	}
	writeTable(w, title, header, rows)
}

func writeTable(w io.Writer, title string, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n## %s\n\n", title)
	for _, row := range append([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows...) {
		for _, cell := range row {
			fmt.Fprintf(w, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
		}
		fmt.Fprintln(w, "|")
	}
}

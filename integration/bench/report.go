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
)

// describeMachine names the hardware and the versions.
func describeMachine(o options) string {
	kib, _ := strconv.ParseFloat(procField("meminfo", "MemTotal"), 64)
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	versions := []string{runtime.Version()}
	bun, _ := findBun(o) // Without it there is no version.
	for _, program := range []string{o.binary("sighost"), bun, o.tool("bench/nats-server"), "node"} {
		if version := versionOf(program); version != "" {
			versions = append(versions, version)
		}
	}
	for _, name := range []string{"flink/conda-meta/apache-flink-libraries", "flink/conda-meta/openjdk", "duckdb/conda-meta/duckdb-cli"} {
		if version := condaVersion(o.tool("tools/" + name)); version != "" {
			versions = append(versions, version)
		}
	}
	if build, known := debug.ReadBuildInfo(); known {
		versions = append(versions, centrifugeName+" "+moduleVersion(build, "github.com/centrifugal/centrifuge"))
	}
	var nodeRED struct{ Version string }
	if manifest, err := os.ReadFile(o.source("nodered/node_modules/node-red/package.json")); err == nil && json.Unmarshal(manifest, &nodeRED) == nil {
		versions = append(versions, nodeREDName+" "+nodeRED.Version)
	}
	return fmt.Sprintf("%d cores of %s (%s), %.0f GiB, Linux %s; %s. Steps of %v, and a file of %s readings.",
		runtime.NumCPU(), procField("cpuinfo", "model name"), runtime.GOARCH, kib/(1<<20), strings.TrimSpace(string(kernel)),
		strings.Join(versions, ", "), o.step, formatCount(float64(o.readings)))
}

// versionOf returns a program's name and version, or "".
func versionOf(program string) string {
	output, err := exec.Command(program, "--version").Output()
	words := strings.Fields(string(output))
	if err != nil || len(words) == 0 {
		return ""
	}
	return filepath.Base(program) + " " + words[len(words)-1]
}

// condaVersion returns a package's name and version, or "". Its record is named PATH-VERSION-BUILD.json.
func condaVersion(path string) string {
	records, _ := filepath.Glob(path + "-[0-9]*.json")
	if len(records) == 0 {
		return ""
	}
	version, _, _ := strings.Cut(strings.TrimPrefix(records[0], path+"-"), "-")
	return filepath.Base(path) + " " + version
}

func moduleVersion(build *debug.BuildInfo, path string) string {
	for _, module := range build.Deps {
		if module.Path == path {
			return module.Version
		}
	}
	return ""
}

// writeReport lists all targets, or if brief only those that are not met.
func writeReport(w io.Writer, run string, all results, brief bool) {
	fmt.Fprintln(w, run)
	writeRates(w, "JSON readings a second", signalRate, all.in(fileSection))
	writeRates(w, "The feed, in deliveries a second", deliveryRate, all.in(feedSection))
	writeOthers(w, all.in(otherSection))
	writeTargets(w, all, brief)
	writeLosses(w, all)
}

func writeTargets(w io.Writer, all results, brief bool) {
	var verdicts, misses [][]string
	for _, t := range targets() {
		figure, verdict, ran := t.judge(all)
		if !ran {
			continue
		}
		verdicts = append(verdicts, []string{t.text, figure, verdict})
		if verdict != verdictMet {
			misses = append(misses, []string{t.text, figure})
		}
	}
	if brief {
		writeTable(w, fmt.Sprintf("Targets not met: %d of %d", len(misses), len(verdicts)), []string{"Target", "Measured"}, misses)
	} else {
		writeTable(w, "Targets", []string{"Target", "Measured", "Met"}, verdicts)
	}
}

func (all results) in(section string) results {
	return all.where(func(r result) bool { return r.section == section })
}

// writeRates has a row for each case of a section, and a column for each system.
func writeRates(w io.Writer, title string, m *metric, section results) {
	var names, systems []string
	for _, r := range section {
		if !slices.Contains(names, r.name) {
			names = append(names, r.name)
		}
		if !slices.Contains(systems, r.system) {
			systems = append(systems, r.system)
		}
	}
	var rows [][]string
	for _, name := range names {
		k, row := key{section[0].section, name, ours}, []string{name}
		for _, system := range systems {
			r, found := section.find(key{k.section, name, system})
			switch {
			case !found:
				row = append(row, "")
			case r.err != nil:
				row = append(row, r.outcome())
			default:
				row = append(row, withRange(r.samples(m), formatCount))
			}
		}
		peer, _ := section.fastest(k, m, peersOf(k))
		lead := ""
		if ratios := section.ratios(k, peer, m); len(ratios) > 0 {
			lead = formatRatio(medianOf(ratios))
		}
		rows = append(rows, append(row, lead))
	}
	writeTable(w, title, slices.Concat([]string{"Case"}, systems, []string{"Over the fastest peer"}), rows)
}

// writeOthers has a row for each case.
func writeOthers(w io.Writer, section results) {
	var rows [][]string
	for _, r := range section {
		i := slices.IndexFunc(rows, func(row []string) bool { return row[0] == r.name })
		if i < 0 {
			i, rows = len(rows), append(rows, []string{r.name, "", ""})
		}
		if r.system == ours {
			rows[i][1] = r.summary()
		} else {
			rows[i][2] = strings.TrimPrefix(rows[i][2]+"; "+r.system+": "+r.summary(), "; ")
		}
	}
	writeTable(w, "Flows and other interfaces", []string{"Case", ours, "Beside it"}, rows)
}

// writeLosses lists each case in which a peer has the better figure. Memory under load is listed for the headlines only.
func writeLosses(w io.Writer, all results) {
	var rows [][]string
	for _, r := range all.where(func(r result) bool { return r.system == ours }) {
		compared := []*metric{signalRate, p50, p99, perConnection}
		switch {
		case r.section == feedSection && inRounds(r.key):
			compared = []*metric{deliveryRate, memory}
		case r.section == feedSection:
			compared = []*metric{deliveryRate}
		case r.name == modbusPolls: // Its rate is given.
			compared = []*metric{cpuPerSignal}
		}
		for _, m := range compared {
			peer, _ := all.fastest(r.key, m, peersOf(r.key))
			own, other := r.samples(m), all.samples(peer, m)
			if len(own) > 0 && len(other) > 0 && m.beats(medianOf(other), medianOf(own)) {
				rows = append(rows, []string{r.name, m.name, m.format(medianOf(own)), peer.system + ": " + m.format(medianOf(other))})
			}
		}
	}
	writeTable(w, "Where sighost loses", []string{"Case", "Figure", ours, "Best peer"}, rows)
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

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	flinkSettings = "parallelism.default=2 pipeline.object-reuse=true table.local-time-zone=UTC restart-strategy.type=none " +
		"rest.bind-address=127.0.0.1 jobmanager.bind-host=127.0.0.1 taskmanager.bind-host=127.0.0.1"
	inFiles = "WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '%s')"
	// maxWarmUps is about as many runs as the JVM's compiler gains from.
	maxWarmUps = 4
)

// flink is a JVM that runs Flink's local cluster. It lasts for the section, and stands still while others are measured.
type flink struct {
	jvm *process
	// warm is the work that it has warmed up with.
	warm string
}

func (f *flink) measure(w work) measure {
	return func(s *stage) (figures, error) {
		if err := f.wake(s); err != nil {
			return nil, err
		}
		defer f.pause()
		if err := f.warmUp(s, w); err != nil {
			return nil, err
		}
		took, got, err := f.run(s, w, s.readings)
		if err != nil {
			return nil, err
		}
		if err := w.verifyFlink(got, s.readings); err != nil {
			return nil, err
		}
		// Starting and ending a job is no part of a stream's rate.
		overhead, _, err := f.run(s, w, 2)
		if err == nil && overhead >= took {
			err = fmt.Errorf("%d readings took no longer than 2; raise -readings", s.readings)
		}
		return figures{signalRate: float64(s.readings) / (took - overhead).Seconds()}, err
	}
}

func (f *flink) wake(s *stage) error {
	if f.jvm == nil {
		jars, _ := filepath.Glob(s.tool("tools/flink/lib/python3.*/site-packages/pyflink/lib"))
		if len(jars) == 0 {
			return skipped(flinkName)
		}
		f.jvm = s.section.launch(exec.Command(s.tool("tools/flink/bin/java"), "-Xms2g", "-Xmx2g", "-XX:+UseParallelGC",
			"--add-opens=java.base/java.util=ALL-UNNAMED", "-Djava.io.tmpdir="+s.section.dir, "-cp", jars[0]+"/*", s.source("Flink.java")))
	}
	if f.jvm.err != nil {
		return f.jvm.err
	}
	return syscall.Kill(f.jvm.pid, syscall.SIGCONT)
}

func (f *flink) pause() {
	if f.jvm.err == nil {
		_ = syscall.Kill(f.jvm.pid, syscall.SIGSTOP) // If it has gone, the next job says so.
	}
}

// warmUp repeats a new work until a run gains less than a tenth on the one before.
func (f *flink) warmUp(s *stage, w work) error {
	if f.warm == w.name {
		return nil
	}
	f.warm = w.name
	last := fileTimeout
	for range maxWarmUps {
		took, _, err := f.run(s, w, s.readings)
		if err != nil || took > last*9/10 {
			return err
		}
		last = took
	}
	return nil
}

// run times one job. Flink reads a local file on one thread, so it gets the readings dealt into two.
func (f *flink) run(s *stage, w work, readings int64) (time.Duration, *outcome, error) {
	var halves string
	for first := range int64(2) {
		path, err := s.provide(readingsFile{first: first, stride: 2, end: readings})
		if err != nil {
			return 0, nil, err
		}
		halves = filepath.Dir(path)
	}
	output, err := os.MkdirTemp(s.dir, "output")
	if err != nil {
		return 0, nil, err
	}
	settings, columns := flinkSettings, w.columns
	switch {
	case w.ownTime:
		settings += " execution.checkpointing.interval=1s execution.checkpointing.dir=file://" + s.path("checkpoints")
		columns += ", t AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR t AS t"
	case w.windows:
		columns += ", t AS PROCTIME()"
	}
	source := fmt.Sprintf("CREATE TABLE readings (%s) "+inFiles, columns, halves)
	query := fmt.Sprintf("CREATE TABLE results "+inFiles+" AS %s", output, strings.ReplaceAll(w.flink, `"`, "`"))
	fmt.Fprintf(f.jvm.input, "%s\t%s\t%s\n", settings, source, query) // If it has gone, await says so.
	answer, err := f.jvm.await("^answer: (.*)", fileTimeout)
	if err != nil {
		f.jvm.kill() // Or its late answer would be taken for the next job's.
		f.jvm.err = err
		return 0, nil, err
	}
	took, err := time.ParseDuration(answer)
	if err != nil {
		return 0, nil, errors.New(answer)
	}
	if s.verbose {
		fmt.Fprintf(os.Stderr, "  %d readings: %v\n", readings, took)
	}
	got, err := readOutcome(output + "/part-*")
	return took, got, err
}

// verifyFlink allows for one thing: at the end of its input, Flink drops the window that is still open by arrival time.
func (w work) verifyFlink(got *outcome, readings int64) error {
	if w.ownTime || !w.windows {
		return w.digestOf(got).verify(w.due(readings))
	}
	// Each device's summaries must be those of its first readings.
	counts := map[string]int64{}
	for _, row := range got.summaries {
		counts[row.Key] += row.Count
	}
	var due digest
	for n := range readings {
		if n/fileDevices < counts[keyName(deviceOf(n, fileDevices))] {
			due.readings++
			due.sum += celsius(n, fileDevices)
		}
	}
	if due.readings == 0 {
		return errors.New("no window has ended; raise -readings")
	}
	return w.digestOf(got).verify(due)
}

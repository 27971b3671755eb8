package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
)

// work is something that every engine does with the file of readings.
type work struct {
	name string
	// steps follow sighost's source. Their expressions are for flat readings.
	steps []step
	// flink and duckDB are queries of the table `readings`, which has just the columns.
	columns, flink, duckDB string
	// windows is set if the result is summaries, and ownTime if they go by the readings' times.
	windows, ownTime bool
}

const (
	convertWork = "parsed, converted and filtered"
	windowWork  = "into a keyed window"
	ownTimeWork = "the same by own time, with the commit"

	convertColumns = "device STRING, ts BIGINT, temp_c DOUBLE, humidity DOUBLE"
	convertQuery   = `SELECT device AS "key", temp_c * 1.8e0 + 32 AS fahrenheit, humidity, ts AS "time" FROM readings WHERE temp_c * 1.8e0 + 32 > 5`
	summaryColumns = `device AS "key", COUNT(*) AS "count", MIN(temp_c) AS "min", MAX(temp_c) AS "max", AVG(temp_c) AS "mean"`
	flinkTumble    = `SELECT ` + summaryColumns + `, window_start AS "start" FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(t), INTERVAL '1' SECOND)) ` +
		`GROUP BY device, window_start, window_end`
)

var keyedWindow = step{name: "window", kind: "window", properties: properties{"key": "input.device", "value": "input.temp_c"}}

var works = []work{
	{
		name: convertWork, columns: convertColumns, flink: convertQuery, duckDB: convertQuery,
		steps: []step{
			transform("{key: input.device, fahrenheit: input.temp_c * 1.8 + 32, humidity: input.humidity, time: input.ts}"),
			filter("warm", "input.fahrenheit > 5"),
		},
	},
	{
		name: windowWork, windows: true, steps: []step{keyedWindow},
		columns: "device STRING, temp_c DOUBLE", flink: flinkTumble, duckDB: "SELECT " + summaryColumns + " FROM readings GROUP BY device",
	},
	{
		name: ownTimeWork, windows: true, ownTime: true,
		steps:   []step{{name: "timed", kind: "timestamp", properties: properties{"time": "input.ts"}}, keyedWindow},
		columns: "device STRING, ts BIGINT, temp_c DOUBLE", flink: flinkTumble,
		duckDB: "SELECT " + summaryColumns + `, ts // 1000 AS "start" FROM readings GROUP BY ALL`,
	},
}

// stepsFor returns the steps with the paths that the fields have in a layout.
func (w work) stepsFor(l layout) (steps []step) {
	if l != nested {
		return w.steps
	}
	paths := strings.NewReplacer("input.temp_c", "input.data.temp_c", "input.humidity", "input.data.humidity")
	for _, s := range w.steps {
		moved := properties{}
		for name, expression := range s.properties {
			moved[name] = paths.Replace(expression.(string))
		}
		s.properties = moved
		steps = append(steps, s)
	}
	return steps
}

// outcome is what an engine has made of the file. A revised summary replaces the earlier one.
type outcome struct {
	converted []outputRow
	summaries map[[2]string]outputRow
}

// outputRow is a converted reading or a summary.
type outputRow struct {
	Key                                  string
	Fahrenheit, Humidity, Min, Max, Mean float64
	Time, Count                          int64
	Start                                json.RawMessage
}

func (o *outcome) add(line []byte) error {
	var row outputRow
	if err := json.Unmarshal(line, &row); err != nil {
		return fmt.Errorf("the result has %.200q: %w", line, err)
	}
	if row.Count == 0 {
		o.converted = append(o.converted, row)
		return nil
	}
	if o.summaries == nil {
		o.summaries = map[[2]string]outputRow{}
	}
	window := string(row.Start)
	if row.Start == nil {
		window = fmt.Sprint(len(o.summaries))
	}
	o.summaries[[2]string{row.Key, window}] = row
	return nil
}

// readOutcome reads the files of JSON Lines that fit a pattern.
func readOutcome(pattern string) (*outcome, error) {
	got := new(outcome)
	paths, _ := filepath.Glob(pattern) // A result that is missing does not pass.
	for _, path := range paths {
		lines, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(lines) {
			if err := got.add(line); err != nil {
				return nil, err
			}
		}
	}
	return got, nil
}

// digest is what a result must agree in, however its windows fell.
type digest struct {
	// readings is how many it accounts for, and sum that of their numbers.
	readings int64
	sum      float64
	// windows is how many summaries there are, where that does not depend on the engine's speed.
	windows int
}

func (w work) digestOf(o *outcome) (d digest) {
	for _, row := range o.converted {
		d.readings++
		d.sum += row.Fahrenheit + row.Humidity + float64(row.Time-fileStart)
	}
	for _, row := range o.summaries {
		d.readings += row.Count
		d.sum += row.Mean * float64(row.Count)
	}
	if w.ownTime {
		d.windows = len(o.summaries)
	}
	return d
}

// due is the digest of the right result for so many readings.
func (w work) due(readings int64) (d digest) {
	for n := range readings {
		switch {
		case w.windows:
			d.readings++
			d.sum += celsius(n, fileDevices)
		case isWarm(n, fileDevices):
			d.readings++
			d.sum += celsius(n, fileDevices)*1.8 + 32 + humidity(n) + float64(timeOfReading(n)-fileStart)
		}
	}
	if w.ownTime {
		const perSecond = fileDevices * 1000 / reportMillis
		d.windows = int(readings/perSecond*fileDevices + min(readings%perSecond, fileDevices))
	}
	return d
}

func (d digest) verify(due digest) error {
	if d.readings != due.readings || d.windows != due.windows || math.Abs(d.sum-due.sum) > 0.01 {
		return fmt.Errorf("the result has %+v where %+v is due", d, due)
	}
	return nil
}

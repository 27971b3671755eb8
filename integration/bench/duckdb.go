package main

import (
	"fmt"
	"os/exec"
	"strings"
)

// measureDuckDB is the ceiling: it sees the whole file, and need not answer before its end.
func measureDuckDB(w work) measure {
	return func(s *stage) (figures, error) {
		program, err := exec.LookPath(s.tool("tools/duckdb/bin/duckdb"))
		if err != nil {
			return nil, skipped(duckDBName)
		}
		path, err := s.provide(s.wholeFile(flat))
		if err != nil {
			return nil, err
		}
		columns := strings.ReplaceAll(strings.ReplaceAll(w.columns, ", ", ","), " ", ": ")
		script := fmt.Sprintf("CREATE VIEW readings AS FROM read_ndjson('%s', columns = {%s}); COPY (%s) TO '%s'", path, columns, w.duckDB, s.path("output.json"))
		f, err := medianTime(3, func() error {
			if output, err := exec.CommandContext(s.ctx, program, "-c", script).CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, output)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		got, err := readOutcome(s.path("output.json"))
		if err != nil {
			return nil, err
		}
		return figures{signalRate: float64(s.readings) / f[p50]}, w.digestOf(got).verify(w.due(s.readings))
	}
}

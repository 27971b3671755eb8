package rig

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

// Dashboard returns the files of a project whose service "dash" has the tickers t0 to t17, each at
// 20 Hz: 360 signals a second in all.
func Dashboard() map[string]string {
	files := map[string]string{}
	var execution []string
	for i := range 18 {
		files[fmt.Sprintf("configurations/t%d.cfg", i)] = `{"type":"ticker","attr_value":{"interval_ms":50}}`
		execution = append(execution, fmt.Sprintf(`{"name":"t%d"}`, i))
	}
	files["services/dash.cfg"] = `{"auto_start":true,"execution":[` + strings.Join(execution, ",") + `]}`
	return files
}

// Together runs subtests that mostly wait all at once, which t.Parallel does not do on few cores.
func Together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

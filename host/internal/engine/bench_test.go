package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/moduletest"
)

// chains writes services that are each a ticker and nine filters, with configurations of their own.
func chains(b *testing.B, services int) string {
	files := map[string]string{}
	for s := range services {
		var execution []string
		for i := range 10 {
			configuration, output := `{"type":"filter","attr_value":{"condition":"input % 2 == 0"}}`, "true"
			if i == 0 {
				configuration, output = `{"type":"ticker"}`, "count"
			}
			files[fmt.Sprintf("configurations/c%d-%d.cfg", s, i)] = configuration
			receivers := fmt.Sprintf(`,"receivers":{%q:[{"name":"c%d-%d"}]}`, output, s, i+1)
			if i == 9 {
				receivers = ""
			}
			execution = append(execution, fmt.Sprintf(`{"name":"c%d-%d"%s}`, s, i, receivers))
		}
		files[fmt.Sprintf("services/s%d.cfg", s)] = `{"auto_start":true,"execution":[` + strings.Join(execution, ",") + `]}`
	}
	return moduletest.WriteProject(b, "", files)
}

func openAndStart(b *testing.B, dir string) *Engine {
	e, err := open(dir, capsules.Builtin(), hclog.NewNullLogger())
	if err != nil {
		b.Fatal(err)
	}
	e.Begin(true)
	if e.running("s0") == nil {
		b.Fatal("s0 is not running")
	}
	return e
}

func BenchmarkLoadAndStart1000Services(b *testing.B) {
	dir := chains(b, 1000)
	for b.Loop() {
		e := openAndStart(b, dir)
		b.StopTimer()
		e.Close()
		b.StartTimer()
	}
}

func BenchmarkEdit(b *testing.B) {
	for _, services := range []int{1, 1000} {
		b.Run(fmt.Sprintf("services=%d", services), func(b *testing.B) {
			e := openAndStart(b, chains(b, services))
			defer e.Close()
			for n := 0; b.Loop(); n++ {
				patch := fmt.Appendf(nil, `{"attr_value":{"interval_ms":%d}}`, 1000+n)
				if _, _, err := e.Project().PutConfiguration(project.Edit{Name: "c0-0", Body: patch, Patch: true}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

package module_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// A whole module, with a setting and a route. Each example here is the body of a main function.
func Example() {
	m := module.New(module.Info{Name: "hello", Version: "1.0.0"})
	greeting := "hello"
	module.Setting(m, &greeting, "greeting", "What /hello says")
	m.HandleFunc("GET /hello", access.Read, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, greeting)
	})
	m.Serve()
}

func ExampleModule_Capsule() {
	m := module.New(module.Info{Name: "shout", Version: "1.0.0"})
	m.Capsule(capsule.Type{
		Name: "upper", Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default},
		New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
			out := ctx.Output(capsule.Default)
			return capsule.HandlerFunc(func(_ string, v value.Value) {
				if text, ok := v.AsString(); ok {
					v = value.String(strings.ToUpper(text))
				}
				out.Emit(v)
			}), nil
		},
	})
	m.Serve()
}

func ExampleModule_Tap() {
	m := module.New(module.Info{Name: "census", Version: "1.0.0"})
	seen := m.Counter("seen_total", "Signals that main/counter has emitted.")
	m.OnStart(func(ctx context.Context) error {
		ref := terminal.Ref{Service: "main", Instance: "counter", Terminal: "count"}
		_, err := m.Tap(ctx, ref, func(b value.Batch) { seen.Add(uint64(b.Len()) + b.Lost()) })
		return err
	})
	m.Serve()
}

func ExampleModule_Go() {
	m := module.New(module.Info{Name: "nightly", Version: "1.0.0"})
	period := 24 * time.Hour
	module.Setting(m, &period, "period", "Time between restarts of the service main", module.Positive)
	m.OnStart(func(context.Context) error {
		m.Go(func(ctx context.Context) {
			for ticks := time.Tick(period); ; {
				select {
				case <-ticks:
					if _, err := m.Manage().RestartService(ctx, "main"); err != nil {
						m.Log().Error("cannot restart the service", "error", err)
					}
				case <-ctx.Done():
					return
				}
			}
		})
		return nil
	})
	m.Serve()
}

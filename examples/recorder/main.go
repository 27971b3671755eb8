// Command recorder is an example module. It records terminals to JSON Lines, and its capsule replay
// plays a recording back.
//
//	go build -o bin/sig-recorder ./examples/recorder
//	bin/sighost -p examples/counter -m 8080 --module recorder --set recorder.dir=recordings
package main

import (
	"context"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
)

func main() {
	m := module.New(module.Info{Name: "recorder", Version: "1.0.0"})

	var dir string
	var patterns terminal.Patterns
	terminals := []string{"*/*/*"}
	module.Setting(m, &dir, "dir", "The folder of the recordings", module.Required, module.Path)
	module.Setting(m, &terminals, "terminals", "The outputs to record, as SERVICE/INSTANCE/TERMINAL with * for a part")
	m.OnConfigure(func() (err error) {
		patterns, err = terminal.ParsePatterns(terminals)
		return err
	})

	r := new(recording)
	m.OnStart(func(ctx context.Context) error {
		if err := r.create(dir); err != nil {
			return err
		}
		return m.TapMatching(ctx, patterns, terminal.Out, r.attach)
	})
	m.OnHealth(func(context.Context) error { return r.err() })
	m.OnStop(func(context.Context) {
		if err := r.close(); err != nil {
			m.Log().Error("the recording is incomplete", "error", err)
		}
	})
	m.HandleFunc("GET /recorder/{$}", access.Read, r.report)
	m.Capsule(replayType(&dir))
	m.Serve()
}

// Command sig-exec is the module exec: a capsule that runs a program in any language, with one JSON
// value a line in and out.
package main

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

const (
	errorOutput = "error"
	// maxArgsBytes stays below what Linux takes for one variable of the environment.
	maxArgsBytes = 100 << 10
	dayMillis    = 24 * 60 * 60 * 1000
)

func main() {
	gctune.KeepHeadroom(gctune.Fast)
	m := module.New(module.Info{Name: "exec", Version: version.Version})
	var entries []string
	module.Setting(m, &entries, "commands", "The programs that projects may run, each as NAME=PATH")
	var allowed commands
	m.OnConfigure(func() (err error) {
		allowed, err = parseCommands(entries)
		return err
	})
	starts := m.Counter("starts_total", "Programs that were started.")

	m.Capsule(capsule.Type{
		Name:          "exec",
		Category:      "logic",
		Description:   "Writes each signal to a program as a line of JSON, and emits each line that the program prints. One that is not JSON goes to error.",
		Inputs:        []string{capsule.Default},
		Outputs:       []string{capsule.Default, errorOutput},
		FailureOutput: errorOutput,
		Properties: []capsule.Property{
			capsule.String("command", "A name from the setting exec.commands."),
			capsule.Map("args", "Given to the program as JSON, in the variable SIGHOST_ARGS.").Or(value.MapOf()),
			capsule.Bool("paired", "The program prints exactly one line for each that it reads, an empty one for no signal. Each answer then has the time of its signal.").Or(value.Bool(false)),
			capsule.Int("timeout_ms", "A program that leaves its input unread and prints nothing for this long is started again.").
				Between(value.Int(1), value.Int(dayMillis)).Or(value.Int(10_000)),
		},
		Check: func(p capsule.Properties) error { return allowed.check(p) },
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			return newInstance(ctx, allowed[p.String("command")], p, starts), nil
		},
	})
	m.Serve()
}

// commands holds each program's path by its name. It is nil in a process that only describes the module.
type commands map[string]string

func parseCommands(entries []string) (commands, error) {
	allowed := commands{}
	for _, entry := range entries {
		name, path, _ := strings.Cut(entry, "=")
		name, path = strings.TrimSpace(name), strings.TrimSpace(path)
		if name == "" || path == "" {
			return nil, fmt.Errorf("exec.commands: %.200q is not NAME=PATH", entry)
		}
		if allowed[name] != "" {
			return nil, fmt.Errorf("exec.commands: the name %.64q is there twice", name)
		}
		found, err := exec.LookPath(path)
		if err == nil {
			allowed[name], err = filepath.Abs(found)
		}
		if err != nil {
			return nil, fmt.Errorf("exec.commands: %s cannot be run: %w; a script needs a #! line and chmod +x", name, err)
		}
	}
	return allowed, nil
}

func (c commands) check(p capsule.Properties) error {
	if size := len(p["args"].String()); size > maxArgsBytes {
		return &capsule.PropertyError{Property: "args", Err: fmt.Errorf("has %d bytes as JSON; the limit is %d", size, maxArgsBytes)}
	}
	name := p.String("command")
	if c == nil || c[name] != "" {
		return nil
	}
	names := slices.Sorted(maps.Keys(c))
	return &capsule.PropertyError{Property: "command", Err: fmt.Errorf(
		"%.64q is not a name in the setting exec.commands (NAME=PATH), which has: %s%s", name, hint.List(names), hint.Near(name, names))}
}

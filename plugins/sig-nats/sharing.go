package main

import (
	"fmt"

	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
)

// sharing is what export and remote both go by.
type sharing struct {
	prefix   string
	exported terminal.Patterns
}

func declareSharing(m *module.Module) *sharing {
	s := &sharing{prefix: "sighost"}
	var patterns []string
	module.Setting(m, &patterns, "export", "Outputs to publish for other hosts, as SERVICE/INSTANCE/TERMINAL with * for a whole part.")
	module.Setting(m, &s.prefix, "prefix", "What the subjects of exported terminals begin with.")
	m.OnConfigure(func() (err error) {
		s.exported, err = terminal.ParsePatterns(patterns)
		if err != nil {
			return fmt.Errorf("nats.export: %w", err)
		}
		if err := checkSubject(s.prefix); err != nil {
			return fmt.Errorf("nats.prefix %w", err)
		}
		return nil
	})
	return s
}

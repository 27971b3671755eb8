package main

import (
	"context"
	"fmt"

	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
)

// sharing is what export and remote both go by.
type sharing struct {
	prefix   string
	exported terminal.Patterns
	// ranBefore holds the services that were running when this process started, so that signals
	// may have passed while no process counted them.
	ranBefore map[string]bool
}

func declareSharing(m *module.Module) *sharing {
	s := &sharing{prefix: "sighost", ranBefore: map[string]bool{}}
	var patterns []string
	module.Setting(m, &patterns, "export", "Outputs to publish for other hosts, as SERVICE/INSTANCE/TERMINAL with * for a whole part.")
	module.Setting(m, &s.prefix, "prefix", "What the subjects of exported terminals begin with.")
	m.OnConfigure(func() (err error) {
		if s.exported, err = terminal.ParsePatterns(patterns); err != nil {
			return fmt.Errorf("nats.export: %w", err)
		}
		if err := checkSubject(s.prefix); err != nil {
			return fmt.Errorf("nats.prefix %w", err)
		}
		return nil
	})
	m.OnStart(func(ctx context.Context) error {
		services, err := m.Manage().Services(ctx)
		for _, service := range services {
			s.ranBefore[service.Name] = service.State == manage.Running
		}
		return err
	})
	return s
}

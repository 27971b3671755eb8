package host

import (
	"context"
	"io"
	"slices"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/projecttest"
	"github.com/sighost/sighost/host/internal/supervisor"
)

// Check reports what is wrong with the modules, or else every problem of the project, or else of its
// tests, each on a line. It opens no port, starts nothing and writes nothing.
func (h *Host) Check(ctx context.Context) error {
	_, err := h.Survey(ctx)
	return err
}

// Survey is [Host.Check], and also says how many services it found and which files it passed over.
func (h *Host) Survey(ctx context.Context) (string, error) {
	modules, err := launchModules(ctx, h.config, supervisor.Trial)
	if err != nil {
		return "", inConfigWords(err)
	}
	defer modules.Close()
	loaded, err := project.Check(h.config.Project, h.config.projectOptions(modules.Types()))
	if err == nil {
		_, err = projecttest.Load(h.config.Project, loaded)
	}
	if err != nil {
		return "", inConfigWords(err)
	}
	return loaded.Summary(), nil
}

// Test runs the project's tests on a virtual clock, and writes a line for each to out. The capsules of
// modules are stood in for, and bundled modules need not be listed. Like [Host.Check], it opens no
// port and writes no file. It fails if a test does, or if there is none.
func (h *Host) Test(ctx context.Context, out io.Writer) error {
	return inConfigWords(test(ctx, h.config.withBundledModules(), out))
}

func test(ctx context.Context, config Config, out io.Writer) error {
	modules, err := launchModules(ctx, config, supervisor.TypesOnly)
	if err != nil {
		return err
	}
	defer modules.Close()
	loaded, err := project.Check(config.Project, config.projectOptions(modules.Types()))
	if err != nil {
		return err
	}
	suite, err := projecttest.Load(config.Project, loaded)
	if err != nil {
		return err
	}
	return suite.Run(ctx, slices.Concat(capsules.Builtin(), config.Capsules), out)
}

// withBundledModules adds the bundled modules whose capsules the project uses.
func (c Config) withBundledModules() Config {
	c.Modules, c.Disabled = slices.Clone(c.Modules), slices.Clone(c.Disabled)
	for _, capsuleType := range project.CapsuleTypes(c.Project) {
		name := plan.BundledModule(capsuleType)
		if name == "" {
			continue
		}
		c.Disabled = slices.DeleteFunc(c.Disabled, func(disabled string) bool { return disabled == name })
		if !slices.ContainsFunc(c.Modules, func(m Module) bool { return supervisor.Spec(m).Label() == name }) {
			c.Modules = append(c.Modules, Module{Name: name})
		}
	}
	return c
}

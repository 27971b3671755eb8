package host

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/projecttest"
	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/capsule"
)

// Check reports what is wrong with the modules, or else every problem of the project, or else of its
// tests, each on a line. It opens no port, starts nothing and writes nothing.
func (h *Host) Check(ctx context.Context) error {
	_, err := survey(ctx, h.config)
	return inConfigWords(err)
}

// Survey is [Host.Check], but finds the bundled modules whose capsules the project uses, as [Host.Test]
// does. It says how many services it found, which files it passed over, and which modules a start needs.
func (h *Host) Survey(ctx context.Context) (string, error) {
	missing, err := h.config.missingModules(ctx)
	if err != nil {
		return "", inConfigWords(err)
	}
	summary, err := survey(ctx, h.config.withModules(missing))
	if err != nil {
		return "", inConfigWords(err)
	}
	var flags []string
	for _, name := range missing {
		if slices.Contains(h.config.Disabled, name) {
			return "", inConfigWords(fmt.Errorf("the project needs the module %s, which is disabled", name))
		}
		flags = append(flags, "--module "+name)
	}
	if len(flags) > 0 {
		summary += "; a start needs " + strings.Join(flags, " ")
	}
	return summary, nil
}

func survey(ctx context.Context, config Config) (string, error) {
	modules, err := launchModules(ctx, config, supervisor.DryRun)
	if err != nil {
		return "", err
	}
	defer modules.Close()
	loaded, err := project.Check(config.Project, config.projectOptions(modules.Types()))
	if err == nil {
		_, err = projecttest.Load(config.Project, loaded)
	}
	if err != nil {
		return "", err
	}
	return loaded.Summary(), nil
}

// Test runs the project's tests on a virtual clock, and writes a line for each to out. The capsules of
// modules are stood in for, and bundled modules need not be listed. Like [Host.Check], it opens no
// port and writes no file. It fails if a test does, or if there is none.
func (h *Host) Test(ctx context.Context, out io.Writer) error {
	return inConfigWords(offline(ctx, h.config, func(loaded *project.Loaded) error {
		suite, err := projecttest.Load(h.config.Project, loaded)
		if err != nil {
			return err
		}
		return suite.Run(ctx, h.config.ownTypes(), out)
	}))
}

// offline gives use the project, whose modules are launched only to declare their capsules.
func offline(ctx context.Context, config Config, use func(*project.Loaded) error) error {
	missing, err := config.missingModules(ctx)
	if err != nil {
		return err
	}
	modules, err := launchModules(ctx, config.withModules(missing), supervisor.TypesOnly)
	if err != nil {
		return err
	}
	defer modules.Close()
	loaded, err := project.Check(config.Project, config.projectOptions(modules.Types()))
	if err != nil {
		return err
	}
	return use(loaded)
}

// missingModules names the bundled modules that have capsule types which the project uses and would lack.
func (c Config) missingModules(ctx context.Context) ([]string, error) {
	used := slices.DeleteFunc(project.CapsuleTypes(c.Project), func(name string) bool { return plan.BundledModule(name) == "" })
	if len(used) == 0 {
		return nil, nil
	}
	// Another module may have types of those names. These two keys may name a module that is missing.
	c.Settings = nil
	c.Disabled = slices.DeleteFunc(slices.Clone(c.Disabled), func(name string) bool { return !c.registers(name) })
	modules, err := launchModules(ctx, c, supervisor.TypesOnly)
	if err != nil {
		return nil, err
	}
	defer modules.Close()
	types := modules.Types()
	var missing []string
	for _, name := range used {
		if !slices.ContainsFunc(types, func(t capsule.Type) bool { return t.Name == name }) {
			missing = append(missing, plan.BundledModule(name))
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing), nil
}

func (c Config) registers(name string) bool {
	return slices.ContainsFunc(c.Modules, func(m Module) bool { return supervisor.Spec(m).Label() == name })
}

// withModules registers and enables bundled modules.
func (c Config) withModules(names []string) Config {
	c.Disabled = slices.DeleteFunc(slices.Clone(c.Disabled), func(name string) bool { return slices.Contains(names, name) })
	for _, name := range names {
		if !c.registers(name) {
			c.Modules = append(slices.Clip(c.Modules), Module{Name: name})
		}
	}
	return c
}

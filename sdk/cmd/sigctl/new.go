package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/wire"
)

//go:embed template
var templates embed.FS

// scaffold is what the templates are filled with.
type scaffold struct {
	checkout
	Name, Binary string
}

func newNew() *cobra.Command {
	var source string
	module := &cobra.Command{
		Use: "module NAME", Short: "Write a small Go module, with a route, a capsule, a setting and a test",
		Long: "Write a small Go module into the new folder sig-NAME. It needs no host.\n\n" +
			"The folder gets a copy of the SDK: from the release archive or clone that --source names, or else\n" +
			"from the one that this sigctl came with.",
		Example: "  sigctl new module acme",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return newModule(args[0], source) },
	}
	module.Flags().StringVar(&source, "source", "", "an unpacked release archive or a clone of sighost, a `DIR`")
	_ = module.MarkFlagDirname("source")
	command := &cobra.Command{
		Use: "new", Short: "Start a project or a module of your own", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError("say what to make: sigctl new project DIR, or sigctl new module NAME")
		},
	}
	command.AddCommand(newProjectCommand(), module)
	return command
}

func newModule(name, source string) error {
	const capsuleSuffix = "_scale"
	if !wire.ValidName(name) || !wire.ValidName(name+capsuleSuffix) {
		return usageError("the name %.80q is not 1 to %d lower-case letters, digits or _", name, terminal.MaxNameLength-len(capsuleSuffix))
	}
	found, err := findCheckout(source)
	if err != nil {
		return err
	}
	s := scaffold{found, name, binaryName(name)}
	err = os.Mkdir(s.Binary, 0o777)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s is there already; remove it, or choose another name", s.Binary)
	}
	if err != nil {
		return err
	}
	if err := s.write(); err != nil {
		return errors.Join(err, os.RemoveAll(s.Binary))
	}

	fmt.Printf("Wrote %s. Next:\n\n", s.Binary)
	if _, err := exec.LookPath("sighost"); err != nil {
		bin := filepath.Join(s.Source, "bin")
		if executable, err := os.Executable(); err == nil {
			bin = filepath.Dir(executable)
		}
		fmt.Printf("  export PATH='%s':\"$PATH\"\n", strings.ReplaceAll(bin, "'", `'\''`))
	}
	fmt.Printf("  cd %s\n  go test\n  go build\n  sighost -p project -m 8080 --module ./%[1]s\n", s.Binary)
	return nil
}

func (s scaffold) write() error {
	err := fs.WalkDir(templates, "template", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := s.Binary + strings.TrimSuffix(strings.TrimPrefix(path, "template"), ".tmpl")
		if entry.IsDir() {
			return os.MkdirAll(target, 0o777)
		}
		var filled bytes.Buffer
		if err := template.Must(template.ParseFS(templates, path)).Execute(&filled, s); err != nil {
			return err
		}
		return os.WriteFile(target, filled.Bytes(), 0o666)
	})
	if err != nil {
		return err
	}
	// With the checkout's versions and sums, the module builds from what building sighost has fetched.
	if err := copyFile(filepath.Join(s.Source, "go.sum"), filepath.Join(s.Binary, "go.sum")); err != nil {
		return err
	}
	return s.copySDK(filepath.Join(s.Binary, sdkFolder))
}

package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

func newConvert() *cobra.Command {
	return &cobra.Command{
		Use: "convert DIR", Short: "Rewrite a project's services as one YAML file each",
		Long: "Rewrite each services/NAME.cfg that lists configurations as services/NAME.yaml. It needs no running host.\n\n" +
			"A service's old files are removed only once its new one is on disk, and compiles to the same plan.\n" +
			"A configuration that several services share is copied into each.",
		Example: "  sigctl convert cfg",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeFolder,
		RunE: func(_ *cobra.Command, args []string) error { return convert(args[0]) },
	}
}

// convert leaves the work to sighost, which alone can read a project.
func convert(dir string) error {
	_, err := runSighost("converts a project", os.Stdout, "--convert", dir)
	return err
}

// runSighost runs the one beside sigctl, or else on PATH. What it says on stderr is the result, or the error.
func runSighost(purpose string, output io.Writer, args ...string) (said string, err error) {
	executable, _ := os.Executable() // If it is unknown, PATH is searched.
	sighost, err := exec.LookPath(filepath.Join(filepath.Dir(executable), "sighost"))
	if err != nil {
		sighost, err = exec.LookPath("sighost")
	}
	if err != nil {
		return "", errors.New("sighost is neither beside sigctl nor on PATH, and it is what " + purpose)
	}
	var complaints strings.Builder
	command := exec.Command(sighost, args...)
	command.Stdout, command.Stderr = output, &complaints
	err = command.Run()
	said = strings.TrimSpace(strings.TrimPrefix(complaints.String(), "sighost: "))
	if err != nil {
		return "", errors.New(cmp.Or(said, err.Error()))
	}
	return said, nil
}

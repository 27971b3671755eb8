package main

import (
	"bytes"
	"cmp"
	"errors"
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
	sighost, err := findSighost()
	if err != nil {
		return errors.New("sighost is neither beside sigctl nor on PATH, and it is what converts a project")
	}
	var complaints bytes.Buffer
	command := exec.Command(sighost, "--convert", dir)
	command.Stdout, command.Stderr = os.Stdout, &complaints
	err = command.Run()
	if err != nil {
		said := strings.TrimSpace(strings.TrimPrefix(complaints.String(), "sighost: "))
		return errors.New(cmp.Or(said, err.Error()))
	}
	return nil
}

// findSighost looks beside sigctl, and then on PATH.
func findSighost() (string, error) {
	executable, _ := os.Executable() // If it is unknown, PATH is searched.
	sighost, err := exec.LookPath(filepath.Join(filepath.Dir(executable), "sighost"))
	if err != nil {
		return exec.LookPath("sighost")
	}
	return sighost, nil
}

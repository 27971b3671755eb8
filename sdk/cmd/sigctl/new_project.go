package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

//go:embed starter
var starter embed.FS

func newProjectCommand() *cobra.Command {
	return &cobra.Command{
		Use: "project DIR", Short: "Write a small project, with an alarm, a parameter and a test",
		Long:    "Write a small project into DIR, which may exist but holds no project yet. It needs no host.",
		Example: "  sigctl new project plant",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeFolder,
		RunE: func(_ *cobra.Command, args []string) error { return newProject(args[0]) },
	}
}

func completeFolder(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func newProject(dir string) error {
	if dir == "" {
		return usageError("name the project's folder")
	}
	for _, part := range []string{"services", "configurations", "tests", "params.yaml", "params.yml"} {
		entries, err := os.ReadDir(filepath.Join(dir, part))
		isFree := errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0
		if !isFree {
			return fmt.Errorf("%s is in the way; choose a folder that holds no project", filepath.Join(dir, part))
		}
	}
	files, err := fs.Sub(starter, "starter")
	if err == nil {
		err = os.CopyFS(dir, files)
	}
	if err != nil {
		return err
	}
	fmt.Printf("Wrote %s. Next:\n\n  sighost -p %[2]s --test\n  sighost -p %[2]s -m 8080\n", dir, shellWord(dir))
	return nil
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord quotes text for a command line, if it needs that.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

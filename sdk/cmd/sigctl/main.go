// Command sigctl watches and controls a running sighost.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/version"
)

// The exit codes.
const (
	exitFailed = 1 + iota
	exitUsage
	exitUnavailable
	exitDenied
	exitNotFound
)

const rootHelp = `sigctl watches and controls a running sighost.

Exit codes:
  0  done
  1  failed, or refused for another reason
  2  a wrong command, flag or value
  3  the host cannot be reached, or is not ready
  4  a token is missing or wrong, or does not allow it
  5  no such service, instance, terminal or module`

func main() {
	root := newRoot()
	root.SetArgs(protectNegativeNumbers(os.Args[1:]))
	// What cobra refuses, it refuses before a command runs.
	running := false
	root.PersistentPreRun = func(*cobra.Command, []string) { running = true }
	command, err := root.ExecuteC()
	if err == nil {
		return
	}
	code := exitCode(err)
	fmt.Fprintln(os.Stderr, "sigctl:", printableLines(err.Error()))
	switch {
	case !running:
		code = exitUsage
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
	case errors.Is(err, fault.Unauthorized):
		fmt.Fprintln(os.Stderr, "Give a token in SIG_TOKEN or with --token.")
	case errors.Is(err, client.ErrUnreachable):
		fmt.Fprintln(os.Stderr, unreachableHint(err))
	}
	os.Exit(code)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use: "sigctl", Long: rootHelp, Version: version.Version,
		SilenceErrors: true, SilenceUsage: true,
		Example: "  sigctl services\n  sigctl tail main/counter\n  sigctl send main/echo '{\"speed\":12}'",
	}
	root.SetVersionTemplate("sigctl {{.Version}}\n")
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	host := newHostFlags(root)
	root.AddCommand(newTail(host), newHistory(host), newReplay(host), newSend(host), newServices(host), newModules(host), newGraph(host), newToken(), newNew(), newConvert())
	root.AddCommand(newAlarms(host), newApply(host), newState(host), newReset(host), newStatus(host), newBrowse(host))
	root.AddCommand(newLifecycleCommands(host)...)
	return root
}

func exitCode(err error) int {
	is := func(target error) bool { return errors.Is(err, target) }
	switch {
	case is(fault.BadRequest), is(client.NotRetained):
		return exitUsage
	case is(client.ErrUnreachable), is(fault.Unavailable), is(fault.Timeout):
		return exitUnavailable
	case is(fault.Unauthorized), is(fault.Forbidden), is(fault.ForbiddenHost):
		return exitDenied
	case is(fault.NotFound):
		return exitNotFound
	default:
		return exitFailed
	}
}

// usageError is a mistake on the command line that cobra cannot see.
func usageError(format string, args ...any) error {
	return fault.New(fault.BadRequest, format, args...)
}

package main

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/terminal"
)

func newToken() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use: "token [admin | operator [PATTERN...] | read [PATTERN...]]", Short: "Make a token, as a line for sighost's --token-file",
		Long: "Make a token, as a line for sighost's --token-file. It needs no host. The default role is read.\n" +
			"An operator may also acknowledge and shelve alarms.\n\n" +
			"Patterns are SERVICE/INSTANCE/TERMINAL, with * for a whole part, and limit a token to those terminals.",
		Example: "  (umask 077; sigctl token admin >> tokens)\n  sigctl token read 'plant/*/*' >> tokens\n" +
			"  sigctl token operator --name 'Night shift' >> tokens",
		ValidArgs: []string{string(access.Admin), string(access.Operator), string(access.Read)},
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{string(access.Read)}
			}
			if !slices.Contains(command.ValidArgs, args[0]) {
				return usageError("the role %q is neither admin nor read nor operator", args[0])
			}
			if _, err := terminal.ParsePatterns(args[1:]); err != nil {
				return usageError("%v", err) // Unlike the next, it names the pattern.
			}
			if _, err := access.ParseGrant(args); err != nil {
				return usageError("%v", err)
			}
			if command.Flags().Changed("name") {
				if err := access.CheckName(name); err != nil {
					return usageError("--name: %v", err)
				}
				if strings.Contains(name, " ") {
					name = `"` + name + `"`
				}
				args = append(args, "name="+name)
			}
			_, err := fmt.Println(rand.Text(), strings.Join(args, " "))
			return err
		},
	}
	command.Flags().StringVar(&name, "name", "", "the `NAME` under which the token's acknowledgements and changes are recorded")
	return command
}

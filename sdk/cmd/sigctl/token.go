package main

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/terminal"
)

func newToken() *cobra.Command {
	return &cobra.Command{
		Use: "token [admin | read [PATTERN...]]", Short: "Make a token, as a line for sighost's --token-file",
		Long: "Make a token, as a line for sighost's --token-file. It needs no host. The default role is read.\n\n" +
			"Patterns are SERVICE/INSTANCE/TERMINAL, with * for a whole part, and limit a read token to those terminals.",
		Example:   "  (umask 077; sigctl token admin >> tokens)\n  sigctl token read 'plant/*/*' >> tokens",
		ValidArgs: []string{string(access.Admin), string(access.Read)},
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{string(access.Read)}
			}
			role, patterns := access.Role(args[0]), args[1:]
			if role != access.Admin && role != access.Read {
				return usageError("the role %q is neither admin nor read", role)
			}
			if role == access.Admin && len(patterns) > 0 {
				return usageError("an admin may do anything; patterns are for the role read")
			}
			if _, err := terminal.ParsePatterns(patterns); err != nil {
				return usageError("%v", err)
			}
			_, err := fmt.Println(rand.Text(), strings.Join(args, " "))
			return err
		},
	}
}

package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a flag's value that must be one of a few words.
type choice struct {
	chosen  *string
	options []string
}

// choiceFlag adds a flag whose default is the first option.
func choiceFlag(command *cobra.Command, chosen *string, name, usage string, options ...string) {
	*chosen = options[0]
	command.Flags().Var(choice{chosen, options}, name, usage)
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(options, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

func (c choice) String() string { return *c.chosen }

func (c choice) Type() string { return strings.Join(c.options, "|") }

func (c choice) Set(word string) error {
	if !slices.Contains(c.options, word) {
		return fmt.Errorf("it must be one of %s", strings.Join(c.options, ", "))
	}
	*c.chosen = word
	return nil
}

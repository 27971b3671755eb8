package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sighost/sighost/sdk/module"
)

// withoutVariable are the flags that are commands, and --module, whose name the modules' handshake has taken.
var withoutVariable = []string{"check", "test", "replay", "watch", "convert", "describe", "version", "module"}

// securityFlags must not be turned off in silence by a shell variable that was never set.
var securityFlags = []string{"token-file", "tls-cert", "tls-key"}

// applyVariables gives each flag that is not on the command line the value of its variable.
func applyVariables(set *pflag.FlagSet) (err error) {
	set.VisitAll(func(flag *pflag.Flag) {
		if err == nil && !flag.Changed && !slices.Contains(withoutVariable, flag.Name) {
			err = applyVariable(set, flag)
		}
	})
	return err
}

func applyVariable(set *pflag.FlagSet, flag *pflag.Flag) error {
	variable := "SIGHOST_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
	text, isSet := os.LookupEnv(variable)
	if isSet && text == "" && slices.Contains(securityFlags, flag.Name) {
		return fmt.Errorf("%s is empty", variable)
	}
	if text == "" {
		return nil
	}
	values := splitVariable(flag, text)
	// SIGHOST_MODULES stands for --module too. Only a whole list has a use for the HTTP server.
	if flag.Name == "modules" && !slices.Contains(values, module.HTTPServer) {
		flag = set.Lookup("module")
		if flag.Changed {
			return nil
		}
	}
	for _, value := range values {
		if err := set.Set(flag.Name, value); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	return nil
}

// A value may hold commas and spaces, so these match only where the next assignment begins.
var nextAssignment = map[string]*regexp.Regexp{
	"set":   regexp.MustCompile(`[,\s]+(\w+\.\w+=)`),
	"param": regexp.MustCompile(`[,\s]+(\w+=)`),
}

// splitVariable returns the values of a flag that can be repeated, or the one value of any other.
func splitVariable(flag *pflag.Flag, text string) []string {
	if next := nextAssignment[flag.Name]; next != nil {
		const separator = "\x00" // No variable can hold it.
		return strings.Split(next.ReplaceAllString(strings.TrimSpace(text), separator+"$1"), separator)
	}
	if _, repeatable := flag.Value.(pflag.SliceValue); !repeatable {
		return []string{text}
	}
	var values []string
	for value := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if strings.TrimSpace(value) != "" {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

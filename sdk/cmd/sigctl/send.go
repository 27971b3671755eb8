package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func newSend(host *hostFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "send SERVICE/INSTANCE[/INPUT] (VALUE... | --file FILE)", Short: "Send JSON values to an input",
		Example: "  sigctl send main/echo 42 '\"text\"' '{\"speed\":12.5}'\n  sigctl send main/echo --file readings.jsonl",
		Args:    needs("a SERVICE/INSTANCE[/INPUT]"), ValidArgsFunction: host.complete(terminalPaths(new(terminal.In))),
	}
	path := command.Flags().StringP("file", "f", "", "send each line of this `FILE`; - is standard input")
	_ = command.MarkFlagFilename("file") // The flag exists.
	command.RunE = host.run(func(ctx context.Context, c *client.Client, args []string) error {
		input, err := parsePath(args[0], terminal.In)
		if err != nil {
			return err
		}
		input.Terminal = cmp.Or(input.Terminal, terminal.Default)
		if (*path == "") == (len(args) == 1) {
			return usageError("send needs either values or --file")
		}
		if *path != "" {
			return sendFile(ctx, c, input, *path)
		}
		return sendValues(ctx, c, input, args[1:])
	})
	return command
}

var negativeNumber = regexp.MustCompile(`^-\d`)

// protectNegativeNumbers keeps a value for send from being taken for a flag. JSON ignores the space.
func protectNegativeNumbers(args []string) []string {
	if at := slices.Index(args, "send"); at >= 0 {
		for i := at; i < len(args); i++ {
			args[i] = negativeNumber.ReplaceAllString(args[i], " $0")
		}
	}
	return args
}

func sendValues(ctx context.Context, c *client.Client, input terminal.Ref, texts []string) error {
	var lines []byte
	for _, given := range texts {
		v, err := value.ParseSignal([]byte(given))
		if err != nil {
			return usageError(`cannot send %.100q: %v; a string needs its own quotes, as in '"text"'`, strings.TrimSpace(given), err)
		}
		if strings.Contains(given, "\n") {
			lines = v.AppendJSON(lines)
		} else {
			lines = append(lines, given...) // As it is, since encoding would replace bytes that are not UTF-8.
		}
		lines = append(lines, '\n')
	}
	accepted, err := c.Send(ctx, input, bytes.NewReader(lines))
	return reportSent(input, accepted, err)
}

func sendFile(ctx context.Context, c *client.Client, input terminal.Ref, path string) (err error) {
	file := os.Stdin
	if path != "-" {
		file, err = os.Open(path)
		if err != nil {
			return usageError("%v", err)
		}
		defer file.Close()
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return usageError("%s is a folder", path)
	}
	meter := &progress{file: file, size: info.Size(), shown: isTerminal(os.Stderr) && !isTerminal(file)}
	accepted, err := c.Send(ctx, input, meter) // The host reads byte-order marks and line ends.
	meter.finish()
	if err != nil && path != "-" {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return reportSent(input, accepted, err)
}

func reportSent(input terminal.Ref, accepted int, err error) error {
	if err == nil {
		_, err = fmt.Printf("sent %s to %s\n", signalCount(uint64(accepted)), shortPath(input))
	}
	return err
}

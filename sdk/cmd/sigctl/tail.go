package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

type tail struct {
	dir       terminal.Dir
	options   client.SubscribeOptions
	transport string
	format    string
	count     uint64
	watches   []watch
}

type watch struct {
	ref          terminal.Ref
	subscription *client.Subscription
}

func newTail(host *hostFlags) *cobra.Command {
	t := &tail{}
	command := &cobra.Command{
		Use: "tail SERVICE/INSTANCE[/TERMINAL]...", Short: "Print signals as they happen",
		Long: "Print signals as they happen: readable on a terminal, as JSON Lines in a pipe.\n\n" +
			"SERVICE/INSTANCE stands for all outputs of the instance. A * stands for any name, also one that is created later.\n" +
			"tail reconnects by itself, and shows where signals are missing.",
		Example: "  sigctl tail main/counter\n  sigctl tail 'cold/*'\n  sigctl tail plant/temperature --where 'input > 80' --max-hz 2\n  sigctl tail main/counter -n 100 > counts.jsonl",
		Args:    needs("a SERVICE/INSTANCE[/TERMINAL]"), ValidArgsFunction: host.complete(terminalPaths(&t.dir)), RunE: host.run(t.run),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.Uint64VarP(&t.count, "count", "n", 0, "exit after `N` signals")
	flags.StringVar(&t.options.Where, "where", "", "only signals that meet the `CONDITION`, such as 'input.speed > 20'")
	flags.Float64Var(&t.options.MaxHz, "max-hz", 0, "at most `N` signals a second from each terminal, ending on the newest")
	flags.IntVar(&t.options.Replay, "replay", 0, "begin with the last `N` retained signals")
	flags.Int64Var(&t.options.After, "after", 0, "begin after the retained signal with this `IDX`")
	choiceFlag(command, (*string)(&t.dir), "dir", "watch outputs or inputs", string(terminal.Out), string(terminal.In))
	choiceFlag(command, &t.transport, "transport", "use the WebSocket feed, or long polling", "feed", "poll")
	choiceFlag(command, &t.format, "format", "auto is text on a terminal and json elsewhere; values is the bare values", "auto", "text", "json", "values")
	flags.BoolVar(&t.options.SkipWhenHopeless, "skip", false, "when polling cannot keep up, jump to the newest signal")
	return command
}

func (t *tail) run(ctx context.Context, c *client.Client, paths []string) error {
	t.options.LongPoll = t.transport == "poll"
	if t.options.SkipWhenHopeless && !t.options.LongPoll {
		return usageError("--skip needs --transport poll; on the feed, --max-hz thins the signals")
	}
	for _, path := range paths {
		err := t.watchPath(ctx, c, path)
		if err != nil {
			return err
		}
	}
	if t.options.After > 0 && len(t.watches) > 1 {
		return usageError("--after is an index of one terminal, but this watches %d", len(t.watches))
	}
	out := t.newPrinter()
	group, ctx := errgroup.WithContext(ctx)
	for _, w := range t.watches {
		if isTerminal(os.Stderr) {
			fmt.Fprintln(os.Stderr, "watching", shortPath(w.ref))
		}
		group.Go(func() error { return out.follow(ctx, w) })
	}
	err := group.Wait()
	if errors.Is(err, errCounted) {
		return nil
	}
	return err
}

// watchPath subscribes to a terminal, or to those of an instance that the token covers.
func (t *tail) watchPath(ctx context.Context, c *client.Client, path string) error {
	if strings.Contains(path, "*") {
		pattern, err := parsePattern(path)
		if err != nil {
			return err
		}
		return t.watch(ctx, c, pattern.With(t.dir))
	}
	ref, err := parsePath(path, t.dir)
	if err != nil {
		return err
	}
	if ref.Terminal != "" {
		return t.watch(ctx, c, ref)
	}
	names, err := terminalsOf(ctx, c.Manage(), ref)
	if errors.Is(err, fault.NotFound) {
		// Without the management API, as behind a proxy, the default terminal is all that can be meant.
		ref.Terminal = terminal.Default
		refusal := t.watch(ctx, c, ref)
		if refusal == nil {
			return nil
		}
	}
	if err != nil {
		return err
	}
	var refusals []error
	for _, ref.Terminal = range names {
		err := t.watch(ctx, c, ref)
		if errors.Is(err, fault.Forbidden) {
			refusals = append(refusals, err)
		} else if err != nil {
			return err
		}
	}
	if len(refusals) == len(names) {
		return refusals[0]
	}
	for _, refusal := range refusals {
		fmt.Fprintln(os.Stderr, "sigctl:", printable(refusal.Error()))
	}
	return nil
}

func (t *tail) watch(ctx context.Context, c *client.Client, ref terminal.Ref) error {
	if slices.ContainsFunc(t.watches, func(w watch) bool { return w.ref == ref }) {
		return nil
	}
	subscription, err := c.Subscribe(ctx, ref, t.options)
	if err == nil {
		t.watches = append(t.watches, watch{ref, subscription})
	}
	return err
}

package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
)

// maxReplayKeys is how many of the keys that differ a row names.
const maxReplayKeys = 10

func newReplay(host *hostFlags) *cobra.Command {
	var request manage.ReplayRequest
	var asJSON bool
	command := &cobra.Command{
		Use: "replay SERVICE", Short: "Run a service's history through it again, and compare its alarms",
		Long: "Run the history of a service's sources through it again, on a virtual clock, and set the rises of its alarms\n" +
			"beside those that were recorded. The service is as its files say now. Nothing is sent, kept or applied.\n\n" +
			"A TIME is 2027-01-31T06:00:00Z, Unix milliseconds, now, or a time ago such as -8h or -7d.",
		Example: "  sigctl replay cold --from -7d --param limit=-18",
		Args:    cobra.MatchAll(needs("a SERVICE"), cobra.MaximumNArgs(1)), ValidArgsFunction: host.complete(serviceNames),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&request.From, "from", "", "begin at `TIME` (default a day before the end)")
	flags.StringVar(&request.To, "to", "", "end before `TIME`")
	flags.StringArrayVar(&request.Params, "param", nil, "override one parameter, `KEY=VALUE`; repeatable")
	flags.BoolVar(&asJSON, "json", false, "print the host's answer, with the counts of each key")
	command.RunE = host.run(func(ctx context.Context, c *client.Client, args []string) error {
		result, err := runReplay(ctx, c, args[0], request)
		switch {
		case err != nil:
			return err
		case asJSON:
			return printJSON(result)
		default:
			return printReplay(result)
		}
	})
	return command
}

// runReplay shows the progress on a terminal. An interrupt ends the replay in the host too.
func runReplay(ctx context.Context, c *client.Client, service string, request manage.ReplayRequest) (manage.Replay, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	var show func(manage.Replay)
	if isTerminal(os.Stderr) {
		defer fmt.Fprint(os.Stderr, clearLine)
		show = func(r manage.Replay) {
			fmt.Fprintf(os.Stderr, "%sreplaying: %.0f%%, %s", clearLine, 100*r.Progress, signalCount(uint64(r.Signals)))
		}
	}
	result, err := c.Manage().Replay(ctx, service, request, show)
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	return result, err
}

func printReplay(result manage.Replay) error {
	for _, note := range result.Notes {
		fmt.Fprintln(os.Stderr, "sigctl:", printable(note))
	}
	if len(result.Alarms) == 0 {
		fmt.Fprintln(os.Stderr, "sigctl: the service has no alarm to compare; `sighost --replay` prints what its outputs emit")
		return nil
	}
	rows := table{{"ALARM", "RECORDED", "REPLAYED", "KEYS THAT DIFFER"}}
	for _, alarm := range result.Alarms {
		var recorded any = "-"
		if alarm.Recorded != nil {
			recorded = *alarm.Recorded
		}
		rows = append(rows, []any{alarm.Alarm, recorded, alarm.Replayed, differingKeys(alarm)})
	}
	return rows.print()
}

func differingKeys(alarm manage.ReplayedAlarm) string {
	var names []string
	for _, k := range alarm.Keys[:min(len(alarm.Keys), maxReplayKeys)] {
		names = append(names, k.Key)
	}
	list := strings.Join(names, ", ")
	if more := len(alarm.Keys) + alarm.MoreKeys - len(names); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}

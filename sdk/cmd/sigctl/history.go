package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/base/calendar"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

const historyTime = "2006-01-02 15:04:05.000"

type history struct {
	query   client.HistoryQuery
	format  string
	decimal string
}

func newHistory(host *hostFlags) *cobra.Command {
	h := &history{}
	command := &cobra.Command{
		Use: "history [SERVICE/INSTANCE[/TERMINAL]...]", Short: "Print past signals, from the module history",
		Long: "Print past signals, from the module history: readable on a terminal, as JSON Lines in a pipe, or as CSV.\n\n" +
			"A part may be *, and then the terminals follow one another, or with --by are merged by time.\n" +
			"Without a terminal, it lists what is kept.\n" +
			"A TIME is 2027-01-31T06:00:00Z, Unix milliseconds, now, or a time ago such as -8h or -7d.",
		Example: "  sigctl history cold/readings --key freezer-7 --from -8h --format csv > night.csv\n" +
			"  sigctl history cold/warm --last --where input.state\n  sigctl history plant/temperature --from -7d --step 1d --tz Europe/Berlin\n" +
			"  sigctl history cold/uplink cold/door --from -7d --by t --format json > week.jsonl",
		ValidArgsFunction: host.complete(terminalPaths(new(terminal.Out))), RunE: host.run(h.run),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&h.query.From, "from", "", "begin at `TIME` (default an hour before the end)")
	flags.StringVar(&h.query.To, "to", "", "end before `TIME`")
	flags.StringVar(&h.query.By, "by", "", "select and order by `WHICH` time: at, a signal's own where it has one (default), or t, that of its observation")
	flags.StringVar(&h.query.Key, "key", "", "only the signals with this `KEY`")
	flags.StringVar(&h.query.Where, "where", "", "only signals that meet the `CONDITION`, such as 'input.celsius > -15'")
	flags.StringVar(&h.query.Step, "step", "", "count, min, max, mean and last for each key and `DURATION`, such as 10m, 1d or 1mo")
	flags.IntVarP(&h.query.Limit, "limit", "n", 0, "only the newest `N` signals")
	flags.BoolVar(&h.query.Last, "last", false, "only the newest signal of each key, however old")
	choiceFlag(command, &h.format, "format", "auto is text on a terminal and json elsewhere", "auto", "text", "json", "csv")
	flags.StringVar(&h.query.Zone, "tz", "", "the `ZONE` of a CSV's times and of steps by day, week or month, such as Europe/Berlin (default UTC)")
	choiceFlag(command, &h.decimal, "decimal", "the decimal mark of a CSV; with a comma, semicolons separate the columns", "point", "comma")
	return command
}

func (h *history) run(ctx context.Context, c *client.Client, paths []string) error {
	if h.format != "csv" && h.decimal == "comma" {
		return usageError("--decimal needs --format csv")
	}
	if h.format != "csv" && h.query.Zone != "" && h.query.Step == "" {
		return usageError("--tz needs --format csv or --step")
	}
	if h.format == "auto" {
		h.format = "json"
		if isTerminal(os.Stdout) {
			h.format = "text"
		}
	}
	err := h.print(ctx, c, paths)
	if !errors.Is(err, fault.NotFound) {
		return err
	}
	if _, listErr := c.HistoryList(ctx); errors.Is(listErr, fault.NotFound) {
		return fault.New(fault.NotFound, "this host keeps no history; start it with --module history")
	}
	return err
}

func (h *history) print(ctx context.Context, c *client.Client, paths []string) error {
	if len(paths) == 0 {
		return h.list(ctx, c)
	}
	if h.merges(paths) {
		answer, err := c.HistoryMerged(ctx, paths, h.query)
		if err != nil {
			return err
		}
		return h.printLines(answer)
	}
	var refs []terminal.Ref
	for _, path := range paths {
		found, err := keptTerminals(ctx, c, path)
		if err != nil {
			return err
		}
		refs = append(refs, found...)
	}
	if h.format == "csv" && len(refs) > 1 {
		return usageError("a CSV holds one terminal, but this names %d, beginning with %s and %s", len(refs), shortPath(refs[0]), shortPath(refs[1]))
	}
	for _, ref := range refs {
		if err := h.printTerminal(ctx, c, ref); err != nil {
			return err
		}
	}
	return nil
}

func (h *history) merges(paths []string) bool {
	several := len(paths) > 1 || strings.Contains(paths[0], "*")
	allSignals := h.query.Step == "" && h.query.Limit == 0 && !h.query.Last
	return several && allSignals && h.query.By != "" && h.format != "csv"
}

// keptTerminals returns the terminal that a path names, or those with a history that fit a pattern.
func keptTerminals(ctx context.Context, c *client.Client, path string) ([]terminal.Ref, error) {
	if !strings.Contains(path, "*") {
		ref, err := parsePath(path, terminal.Out)
		return []terminal.Ref{ref}, err
	}
	pattern, err := parsePattern(path)
	if err != nil {
		return nil, err
	}
	list, err := c.HistoryList(ctx)
	if err != nil {
		return nil, err
	}
	var refs []terminal.Ref
	for _, kept := range list.Terminals {
		ref, err := terminal.Parse(kept.Terminal)
		if err == nil && (terminal.Patterns{pattern}).Match(ref) {
			refs = append(refs, ref)
		}
	}
	if len(refs) == 0 {
		return nil, fault.New(fault.NotFound, "no terminal that fits %s has a history; `sigctl history` lists those that have", pattern)
	}
	return refs, nil
}

func (h *history) list(ctx context.Context, c *client.Client) error {
	if h.query != (client.HistoryQuery{}) || h.format == "csv" {
		return usageError("these flags need a SERVICE/INSTANCE[/TERMINAL]")
	}
	list, err := c.HistoryList(ctx)
	if err != nil {
		return err
	}
	if list.Problem != "" {
		fmt.Fprintln(os.Stderr, "sigctl: the history is not being saved:", printable(list.Problem))
	}
	if list.Damaged != "" {
		fmt.Fprintln(os.Stderr, "sigctl: a damaged history was set aside as", printable(list.Damaged))
	}
	if h.format == "json" {
		return printJSON(list.Terminals...)
	}
	rows := table{{"TERMINAL", "FROM", "TO", "SIGNALS", "KEYS", "BYTES"}}
	for _, kept := range list.Terminals {
		from, to := time.UnixMilli(kept.From).Format(time.DateTime), time.UnixMilli(kept.To).Format(time.DateTime)
		rows = append(rows, []any{shortName(kept.Terminal), from, to, kept.Signals, kept.Keys, kept.Bytes})
	}
	return rows.print()
}

func (h *history) printTerminal(ctx context.Context, c *client.Client, ref terminal.Ref) error {
	if h.format == "csv" {
		table, err := c.HistoryCSV(ctx, ref, h.query, client.CSVOptions{DecimalComma: h.decimal == "comma"})
		if err != nil {
			return err
		}
		defer table.Close()
		return copyOut(table)
	}
	answer, err := c.History(ctx, ref, h.query)
	if err != nil {
		return err
	}
	return h.printLines(answer)
}

// printLines closes the answer.
func (h *history) printLines(answer *client.History) error {
	defer answer.Close()
	if h.format == "json" {
		return copyOut(answer)
	}
	zone := time.Local
	if named, err := time.LoadLocation(h.query.Zone); err == nil && h.query.Zone != "" {
		zone = named
	}
	out := bufio.NewWriterSize(os.Stdout, writeSize)
	for {
		line, err := answer.Next()
		if errors.Is(err, io.EOF) {
			return out.Flush()
		}
		if err == nil {
			_, err = fmt.Fprintf(out, "%s  %s  %s\n", spellTime(h.timeOf(&line), zone), printable(shortName(line.Terminal)), printable(describeLine(&line, zone)))
		}
		if err != nil {
			_ = out.Flush() // The first error is the one to tell.
			return err
		}
	}
}

// copyOut passes text on as it is, except to a terminal, which must not act on it.
func copyOut(text io.Reader) error {
	if !isTerminal(os.Stdout) {
		_, err := io.Copy(os.Stdout, text)
		return err
	}
	lines := bufio.NewReader(text)
	for {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			_, err = fmt.Println(printable(strings.Trim(line, "\ufeff\r\n")))
		}
		if err != nil {
			return err
		}
	}
}

func (h *history) timeOf(line *client.HistoryLine) int64 {
	if line.At != 0 && h.query.By != "t" {
		return line.At
	}
	return line.UnixMilli
}

// spellTime adds the offset to a time that the zone's clock shows twice.
func spellTime(unixMilli int64, zone *time.Location) string {
	t := time.UnixMilli(unixMilli).In(zone)
	if calendar.Repeated(t) {
		return t.Format(historyTime + "-07:00")
	}
	return t.Format(historyTime)
}

func describeLine(line *client.HistoryLine, zone *time.Location) string {
	until := func() string { return " until " + spellTime(line.Until, zone) }
	switch {
	case line.Gap == client.Interrupted:
		return "not recorded (" + line.Cause + ")" + until()
	case line.Gap != client.NoGap:
		return describeGap(&line.Event) + until()
	case line.Step != nil:
		return describeStep(line.Step)
	default:
		return line.Value.String()
	}
}

func describeStep(step *client.Step) string {
	var parts []string
	if step.Key != "" {
		parts = append(parts, step.Key)
	}
	parts = append(parts, signalCount(uint64(step.Count)))
	describe := func(m client.Measures) string { return fmt.Sprintf("%v to %v, mean %.6g", m.Min, m.Max, m.Mean) }
	if !math.IsNaN(step.Min) {
		parts = append(parts, describe(step.Measures))
	}
	for _, name := range slices.Sorted(maps.Keys(step.Fields)) {
		parts = append(parts, name+": "+describe(step.Fields[name]))
	}
	return strings.Join(parts, "  ")
}

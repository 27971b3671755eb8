package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/x/journal"
)

// alarmRecord is the command for the journal, or the one for the report.
type alarmRecord struct {
	*alarmPlace
	query           client.AlarmRecordQuery
	format, decimal string
	ask             func(*client.Client, context.Context, client.AlarmRecordQuery) (*client.History, error)
	tabulate        func(answer *json.Decoder, warnings io.Writer) (table, error)
}

func (r *alarmRecord) declare(command *cobra.Command, host *hostFlags) {
	r.alarmPlace = newAlarmPlace(command, host)
	flags := command.Flags()
	flags.StringVar(&r.query.From, "from", "", "begin at `TIME`: RFC 3339, Unix milliseconds, or a time ago such as -7d")
	flags.StringVar(&r.query.To, "to", "", "end before `TIME`")
	choiceFlag(command, &r.format, "format", "auto is text on a terminal and json elsewhere", "auto", "text", "json", "csv")
	flags.StringVar(&r.query.Zone, "tz", "", "the `ZONE` of a month and of a CSV's times, such as Europe/Berlin (default UTC)")
	choiceFlag(command, &r.decimal, "decimal", "the decimal mark of a CSV; with a comma, semicolons separate the columns", "point", "comma")
	command.Args, command.RunE = cobra.MaximumNArgs(1), host.run(r.run)
}

func (r *alarmRecord) run(ctx context.Context, c *client.Client, args []string) error {
	filter, err := r.filter(args)
	if err != nil {
		return err
	}
	q := r.query
	q.Service, q.Instance, q.Key = filter.Service, filter.Instance, r.key
	q.CSV, q.DecimalComma = r.format == "csv", r.decimal == "comma"
	answer, err := r.ask(c, ctx, q)
	if err != nil {
		return err
	}
	defer answer.Close()
	if answer.CompleteFrom > answer.From {
		fmt.Fprintf(os.Stderr, "sigctl: the record is complete only from %s\n", time.UnixMilli(answer.CompleteFrom).Format(time.DateTime))
	}
	if r.format != "text" && (r.format != "auto" || !isTerminal(os.Stdout)) {
		return copyOut(answer)
	}
	rows, err := r.tabulate(json.NewDecoder(answer), os.Stderr)
	if err != nil {
		return err
	}
	return rows.print()
}

func newAlarmJournal(host *hostFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "journal [SERVICE[/INSTANCE]]", Short: "Print what the alarms did and who answered; by default, in the last hour",
		Example: "  sigctl alarms journal --from -7d --key freezer-7\n  sigctl alarms journal --from -30d --format csv > journal.csv",
	}
	r := &alarmRecord{ask: (*client.Client).AlarmJournal, tabulate: journalTable}
	r.declare(command, host)
	command.Flags().StringVar(&r.query.Event, "event", "", "only these `EVENTS`, such as raised,cleared")
	command.Flags().StringVar(&r.query.Where, "where", "", "only events that meet the `CONDITION`, such as 'input.id == 17'")
	command.Flags().IntVarP(&r.query.Limit, "limit", "n", 0, "only the newest `N` events")
	return command
}

func journalTable(lines *json.Decoder, _ io.Writer) (table, error) {
	rows := table{{"TIME", "EVENT", "ID", "ALARM", "KEY", "BY", "NOTE"}}
	for {
		var e journal.Event
		err := lines.Decode(&e)
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		id := "-"
		if e.ID != 0 {
			id = strconv.FormatInt(e.ID, 10)
		}
		rows = append(rows, []any{
			time.UnixMilli(e.Time).Format(time.DateTime), e.Kind, id, e.Service + "/" + cmp.Or(e.Instance, "*"), *cmp.Or(e.Key, new("-")),
			cmp.Or(e.By, "-"), cmp.Or(e.Note, e.Message),
		})
	}
}

func newAlarmReport(host *hostFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "report [SERVICE[/INSTANCE]]", Short: "Sum up each alarm and key; by default, for this month",
		Example: "  sigctl alarms report --month last --tz Europe/Berlin --format csv > report.csv",
	}
	r := &alarmRecord{ask: (*client.Client).AlarmReport, tabulate: reportTable}
	r.declare(command, host)
	command.Flags().StringVar(&r.query.Month, "month", "", "the `MONTH`: 2027-01, this or last")
	return command
}

func reportTable(answer *json.Decoder, warnings io.Writer) (table, error) {
	var report journal.Report
	if err := answer.Decode(&report); err != nil {
		return nil, err
	}
	if report.LostEvents > 0 {
		fmt.Fprintf(warnings, "sigctl: the report lacks %s that could not be kept\n", counted(report.LostEvents, "event"))
	}
	span := func(millis int64) string {
		return (time.Duration(millis) * time.Millisecond).Round(time.Second).String()
	}
	rows := table{{"ALARM", "KEY", "RISES", "RAISED", "LONGEST", "ANSWERED IN", "BY", "UNWATCHED"}}
	for _, row := range report.Rows {
		answered := "-"
		if row.MeanAcknowledgeMs != nil {
			answered = span(*row.MeanAcknowledgeMs)
		}
		rows = append(rows, []any{
			row.Service + "/" + row.Instance, *cmp.Or(row.Key, new("-")), row.Rises, span(row.RaisedMs), span(row.LongestMs),
			answered, cmp.Or(strings.Join(row.AcknowledgedBy, ", "), "-"), span(row.UnwatchedMs),
		})
	}
	return rows, nil
}

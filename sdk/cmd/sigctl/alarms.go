package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
)

// localTime is how the alarms' commands print a time, and one of the ways in which they read one.
const localTime = "2006-01-02 15:04"

// alarmPlace is [SERVICE[/INSTANCE]] and --key, with which all the alarms' commands choose.
type alarmPlace struct {
	command *cobra.Command
	key     string
}

func newAlarmPlace(command *cobra.Command, host *hostFlags) *alarmPlace {
	p := &alarmPlace{command: command}
	command.Flags().SortFlags = false
	command.Flags().StringVar(&p.key, "key", "", "only this `KEY`")
	command.ValidArgsFunction = host.complete(instancePaths)
	return p
}

func (p *alarmPlace) filter(args []string) (f manage.AlarmFilter, err error) {
	if p.command.Flags().Changed("key") {
		f.Key = new(value.String(p.key))
	}
	if len(args) == 0 {
		return f, nil
	}
	f.Service, f.Instance, _ = strings.Cut(args[0], "/")
	if len(args) > 1 || f.Service == "" || strings.Contains(f.Instance, "/") {
		return f, usageError("%.200q is not one SERVICE or SERVICE/INSTANCE", strings.Join(args, " "))
	}
	return f, nil
}

// alarmChoice adds --severity and --state.
type alarmChoice struct {
	*alarmPlace
	severity, state string
}

func newAlarmChoice(command *cobra.Command, host *hostFlags) *alarmChoice {
	c := &alarmChoice{alarmPlace: newAlarmPlace(command, host)}
	command.Flags().StringVar(&c.severity, "severity", "", "only this `SEVERITY`: info, warning or critical")
	command.Flags().StringVar(&c.state, "state", "", "only this `STATE`: raised, acknowledged or cleared")
	return c
}

func (c *alarmChoice) filter(args []string) (manage.AlarmFilter, error) {
	f, err := c.alarmPlace.filter(args)
	f.Severity, f.State = manage.Severity(c.severity), manage.AlarmState(c.state)
	return f, err
}

func newAlarms(host *hostFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "alarms [SERVICE[/INSTANCE]]", Short: "List the alarms, and acknowledge or shelve them",
		Example: "  sigctl alarms\n  sigctl alarms ack 17 --note 'door was open'\n  sigctl alarms shelve cold --key freezer-7 --for 2h\n" +
			"  sigctl alarms report --month last --format csv",
		Args: cobra.MaximumNArgs(1),
	}
	choice := newAlarmChoice(command, host)
	limit := command.Flags().IntP("limit", "n", 1000, "at most `N` alarms")
	follow := command.Flags().BoolP("follow", "f", false, "print the list again whenever it changes")
	asJSON := command.Flags().Bool("json", false, "print the host's answer as JSON")
	command.RunE = host.run(func(ctx context.Context, c *client.Client, args []string) error {
		filter, err := choice.filter(args)
		if err != nil {
			return err
		}
		show := func(page manage.Alarms) error { return printAlarms(page, filter) }
		if *asJSON {
			show = func(page manage.Alarms) error { return printJSON(page) }
		}
		query := manage.AlarmQuery{AlarmFilter: filter, Limit: limit}
		if *follow {
			return followAlarms(ctx, c, query, show)
		}
		page, err := readAlarms(ctx, c, query)
		if err != nil {
			return err
		}
		return show(page)
	})
	command.AddCommand(newAcknowledge(host), newShelve(host), newUnshelve(host), newAlarmJournal(host), newAlarmReport(host))
	return command
}

// readAlarms does not let a misspelt service pass for one without alarms.
func readAlarms(ctx context.Context, c *client.Client, query manage.AlarmQuery) (manage.Alarms, error) {
	page, err := c.Manage().Alarms(ctx, query)
	if err == nil && page.Total == 0 && query.Service != "" {
		_, err = c.Manage().Service(ctx, query.Service)
	}
	return page, err
}

func followAlarms(ctx context.Context, c *client.Client, query manage.AlarmQuery, show func(manage.Alarms) error) error {
	var last manage.Alarms
	for page, err := range c.FollowAlarms(ctx, query) {
		if err == nil && (page.Version != last.Version || !slices.Equal(page.Problems, last.Problems)) {
			err = show(page)
		}
		if err != nil {
			return err
		}
		last = page
	}
	return nil
}

func printAlarms(page manage.Alarms, filter manage.AlarmFilter) error {
	rows := table{{"ID", "SEVERITY", "STATE", "ALARM", "KEY", "SINCE", "MESSAGE"}}
	for _, a := range page.Alarms {
		rows = append(rows, []any{a.ID, a.Severity, alarmState(a), a.Service + "/" + a.Instance, keyCell(a.Key), sinceCell(a.Since), a.Message})
	}
	if page.Total == 0 {
		rows = table{{fmt.Sprintf("No alarms. Watching: %s, %s.", counted(page.Watching.Alarms, "alarm"), counted(page.Watching.Keys, "key"))}}
	}
	if err := rows.print(); err != nil {
		return err
	}
	if err := printShelves(page.Shelves); err != nil {
		return err
	}
	if page.Total > len(page.Alarms) {
		fmt.Fprintf(os.Stderr, "sigctl: these are %d of %d alarms\n", len(page.Alarms), page.Total)
	}
	unseen := func(a manage.Alarm) bool { return a.Acknowledged == nil }
	if page.Total > 1 && filter == (manage.AlarmFilter{}) && slices.ContainsFunc(page.Alarms, unseen) {
		fmt.Fprintf(os.Stderr, "sigctl: to acknowledge them all, and none that rises later: sigctl alarms ack --through %d\n", page.Newest)
	}
	for _, p := range page.Problems {
		place := strings.TrimSuffix(cmp.Or(p.Service, p.Module, "the host")+"/"+p.Instance, "/")
		fmt.Fprintf(os.Stderr, "sigctl: alarms may be missed: %s: %s\n", printable(place), printable(p.Reason))
	}
	return nil
}

func alarmState(a manage.Alarm) string {
	state := string(a.State)
	if a.Acknowledged != nil {
		state += " by " + a.Acknowledged.By
	}
	add := func(mark string, holds bool) {
		if holds {
			state += ", " + mark
		}
	}
	add("no longer watched", a.Forgotten)
	add("shelved", a.Shelved)
	add("stale", a.Stale)
	add("uncertain", a.Uncertain)
	return state
}

func keyCell(key *value.Value) string {
	if key == nil {
		return "-"
	}
	text, _ := capsule.KeyText(*key)
	return text
}

func sinceCell(since string) string {
	t, err := time.Parse(time.RFC3339, since)
	if err != nil {
		return since // A module's alarm may write it otherwise.
	}
	return t.Local().Format(localTime)
}

func printShelves(shelves []manage.Shelf) error {
	if len(shelves) == 0 {
		return nil
	}
	fmt.Println()
	return shelfTable(shelves...).print()
}

func shelfTable(shelves ...manage.Shelf) table {
	rows := table{{"SHELF", "COVERS", "KEY", "FROM", "UNTIL", "BY", "NOTE"}}
	for _, s := range shelves {
		from, until := time.UnixMilli(s.From).Format(localTime), time.UnixMilli(s.Until).Format(localTime)
		rows = append(rows, []any{s.ID, s.Service + "/" + cmp.Or(s.Instance, "*"), keyCell(s.Key), from, until, s.By, s.Note})
	}
	return rows
}

func newAcknowledge(host *hostFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "ack {ID... | [SERVICE[/INSTANCE]] {--through ID | --all}}", Aliases: []string{"acknowledge"}, Short: "Say that you have these alarms",
		Long: "Say that you have these alarms. That ends their reminders and their escalation.\n\n" +
			"--through covers all up to an id that you have seen, and --all those that are on the list now. Neither covers a later rise.",
		Example: "  sigctl alarms ack 17 18\n  sigctl alarms ack cold --through 512 --note 'power cut, generator is on'",
	}
	choice := newAlarmChoice(command, host)
	through := command.Flags().Int64("through", 0, "all up to this `ID`")
	all := command.Flags().Bool("all", false, "all that are on the list now")
	note := command.Flags().String("note", "", "a `TEXT` for the journal")
	asJSON := command.Flags().Bool("json", false, "print the host's answer as JSON")
	command.MarkFlagsMutuallyExclusive("through", "all")
	command.RunE = host.run(func(ctx context.Context, c *client.Client, args []string) (err error) {
		request := manage.Acknowledge{Note: *note}
		if *all || command.Flags().Changed("through") {
			request.Filter, request.Through, err = choice.upTo(ctx, c, args, *through, *all)
		} else {
			request.IDs, err = choice.ids(args)
		}
		if err != nil {
			return err
		}
		answer, err := c.Manage().Acknowledge(ctx, request)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(answer)
		} else {
			_, err = fmt.Printf("acknowledged %s\n", counted(len(answer.Acknowledged), "alarm"))
		}
		if len(answer.Superseded) > 0 {
			return fmt.Errorf("no longer on the list: %s; if a key has risen again, it has a new id", strings.Trim(fmt.Sprint(answer.Superseded), "[]"))
		}
		return err
	})
	return command
}

func (c *alarmChoice) upTo(ctx context.Context, host *client.Client, args []string, through int64, all bool) (*manage.AlarmFilter, *int64, error) {
	filter, err := c.filter(args)
	if err != nil {
		return nil, nil, err
	}
	page, err := readAlarms(ctx, host, manage.AlarmQuery{AlarmFilter: filter, Limit: new(0)})
	if all {
		through = page.Newest
	}
	return &filter, &through, err
}

func (c *alarmChoice) ids(args []string) ([]int64, error) {
	const otherwise = "give the alarms' ids, or choose several with --through or --all"
	if filter, _ := c.filter(nil); len(args) == 0 || filter != (manage.AlarmFilter{}) {
		return nil, usageError(otherwise)
	}
	ids := make([]int64, len(args))
	for i, arg := range args {
		var err error
		ids[i], err = strconv.ParseInt(arg, 10, 64)
		if err != nil {
			return nil, usageError("%.64q is no id; %s", arg, otherwise)
		}
	}
	return ids, nil
}

func newShelve(host *hostFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "shelve SERVICE[/INSTANCE] --for DURATION", Short: "Mute alarms for a time, as for maintenance",
		Example: "  sigctl alarms shelve cold/warm --for 30m\n  sigctl alarms shelve cold --key freezer-7 --from '2027-02-01 06:00' --for 2h --note defrosting",
		Args:    cobra.MatchAll(needs("a SERVICE or SERVICE/INSTANCE"), cobra.MaximumNArgs(1)),
	}
	place := newAlarmPlace(command, host)
	span := command.Flags().String("for", "", "how long, as a `DURATION` such as 2h")
	from := command.Flags().String("from", "", "begin at `TIME`: '2027-02-01 06:00' by this machine's zone, or RFC 3339 (default now)")
	note := command.Flags().String("note", "", "a `TEXT` for the journal")
	asJSON := command.Flags().Bool("json", false, "print the host's answer as JSON")
	_ = command.MarkFlagRequired("for") // The flag exists.
	command.RunE = host.run(func(ctx context.Context, c *client.Client, args []string) error {
		covered, err := place.filter(args)
		if err != nil {
			return err
		}
		request := manage.Shelve{Service: covered.Service, Instance: covered.Instance, Key: covered.Key, For: *span, Note: *note}
		if *from != "" {
			request.From = new(shelfStart(*from))
		}
		shelf, err := c.Manage().Shelve(ctx, request)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(shelf)
		default:
			return shelfTable(shelf).print()
		}
	})
	return command
}

// shelfStart leaves all but a local time to the host.
func shelfStart(text string) value.Value {
	start, err := time.ParseInLocation(localTime, text, time.Local)
	if err != nil {
		return value.String(text)
	}
	return value.Int(start.UnixMilli())
}

func newUnshelve(host *hostFlags) *cobra.Command {
	return &cobra.Command{
		Use: "unshelve SHELF", Short: "End a shelf now, or withdraw one that has not begun",
		Args: cobra.MatchAll(needs("the number of a SHELF, which sigctl alarms shows"), cobra.MaximumNArgs(1)),
		RunE: host.run(func(ctx context.Context, c *client.Client, args []string) error {
			id, err := strconv.ParseInt(args[0], 10, 64)
			if err != nil {
				return usageError("%.64q is not the number of a shelf; sigctl alarms shows them", args[0])
			}
			_, err = c.Manage().Unshelve(ctx, id)
			if err == nil {
				_, err = fmt.Printf("ended shelf %d\n", id)
			}
			return err
		}),
	}
}

package client

import (
	"context"
	"strconv"
)

// AlarmRecordQuery asks for the alarms' journal or report.
type AlarmRecordQuery struct {
	// From and To are as in a [HistoryQuery]. The default is the last hour for the journal, and this month for the report.
	From, To               string
	Service, Instance, Key string

	// For the journal: Event lists kinds, such as "raised,cleared", Where is a condition, and Limit keeps only the newest.
	Event, Where string
	Limit        int
	// Month, for the report, is such as "2027-01", "this" or "last", in the Zone of the options.
	Month string

	// CSV asks for a table.
	CSV bool
	CSVOptions
}

// AlarmJournal asks what the alarms did, and who answered. Read the answer as text: JSON Lines, or CSV.
func (c *Client) AlarmJournal(ctx context.Context, query AlarmRecordQuery) (*History, error) {
	return c.openAlarmRecord(ctx, "/alarms/journal", query)
}

// AlarmReport asks for a row for each alarm and key. Read the answer as text: one JSON object, or CSV.
func (c *Client) AlarmReport(ctx context.Context, query AlarmRecordQuery) (*History, error) {
	return c.openAlarmRecord(ctx, "/alarms/report", query)
}

func (c *Client) openAlarmRecord(ctx context.Context, path string, q AlarmRecordQuery) (*History, error) {
	parameters := givenParameters(map[string]string{
		"from": q.From, "to": q.To, "service": q.Service, "instance": q.Instance, "key": q.Key,
		"event": q.Event, "where": q.Where, "month": q.Month, "tz": q.Zone,
	})
	if q.Limit != 0 {
		parameters.Set("limit", strconv.Itoa(q.Limit))
	}
	if q.CSV {
		q.set(parameters)
	}
	return c.openAnswer(ctx, path, parameters)
}

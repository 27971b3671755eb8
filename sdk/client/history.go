package client

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/envelope"
)

const (
	// historySilence is how long the module may send nothing. A condition may pass over a week of signals.
	historySilence = 10 * time.Minute
	// maxHistoryLine has room for the largest value with every byte escaped.
	maxHistoryLine = 8 * value.MaxWireSize
)

// HistoryQuery asks the module history for signals. The zero HistoryQuery is the last hour.
type HistoryQuery struct {
	// From and To are RFC 3339, Unix milliseconds, "now", or a time ago such as "-8h". To is not included.
	From, To string
	// Key is one series of a keyed terminal, and Where a condition.
	Key, Where string
	// By is "t" to select and order by the time of observation. The default, "at", takes a signal's own time where it has one.
	By string

	// At most one of these may be set. Step, such as "10m" or "1mo", sums up the signals of each step and key.
	// Limit keeps only so many of the newest signals. Last gives each key's newest signal, however old.
	Step  string
	Limit int
	Last  bool
	// Zone, such as "Europe/Berlin", is that whose days, weeks and months the steps follow.
	Zone string
}

// CSVOptions suit a table to its reader.
type CSVOptions struct {
	// Zone, such as "Europe/Berlin", is that of the times. The default is UTC.
	Zone string
	// DecimalComma writes 21,5, with semicolons between the columns.
	DecimalComma bool
}

// HistoryLine is a signal, a gap, or a step.
type HistoryLine struct {
	// Event has the time of a signal, or that at which a gap or step begins. A gap is Lost or Interrupted.
	Event
	// Until is when a gap ends, in Unix milliseconds.
	Until int64
	// Cause says why a time was not recorded: stopped, crashed, excluded, evicted, damaged or waiting.
	Cause string
	// Step, unless it is nil, makes this a step, with no value.
	Step *Step
}

// Step sums up the signals of one key in one step.
type Step struct {
	Key string `json:"key"`
	// Measures has the count of all signals, and the other figures of those that are numbers.
	Measures
	// Fields has the figures of each numeric field of those that are maps.
	Fields map[string]Measures `json:"fields"`
}

// Measures sums up numbers. Where there were none, all but the count are NaN.
type Measures struct {
	Count int64   `json:"count"`
	Min   float64 `json:"min"`
	Max   float64 `json:"max"`
	Mean  float64 `json:"mean"`
	Last  float64 `json:"last"`
}

// History is an answer of the module history, as it arrives. Read it with Next, or as text with
// Read, and close it.
type History struct {
	// From and To are the span in Unix milliseconds, on the host's clock.
	From, To int64
	// CompleteFrom is, for the alarms' journal and report, the time from which the host has every event.
	CompleteFrom int64

	client  *Client
	body    io.ReadCloser
	silence *time.Timer
	cancel  func()
	lines   *bufio.Scanner
	// terminal is that of the last signal, whose text the next ones share.
	terminal string
}

// History asks for what an output has emitted, oldest first. Without a ref.Terminal, the default or only output is meant.
func (c *Client) History(ctx context.Context, ref terminal.Ref, query HistoryQuery) (*History, error) {
	return c.openHistory(ctx, ref, query.parameters())
}

// HistoryMerged asks for the signals and gaps of several outputs, in the order of their times. A path
// is SERVICE/INSTANCE[/TERMINAL], and a part may be *. The query may have no Step, Limit or Last.
func (c *Client) HistoryMerged(ctx context.Context, paths []string, query HistoryQuery) (*History, error) {
	parameters := query.parameters()
	parameters.Set("terminals", strings.Join(paths, ","))
	return c.openAnswer(ctx, "/history", parameters)
}

// HistoryCSV is [Client.History] as a table for a spreadsheet.
func (c *Client) HistoryCSV(ctx context.Context, ref terminal.Ref, query HistoryQuery, options CSVOptions) (io.ReadCloser, error) {
	parameters := query.parameters()
	options.set(parameters)
	table, err := c.openHistory(ctx, ref, parameters)
	if err != nil {
		return nil, err
	}
	return table, nil
}

func (o CSVOptions) set(parameters url.Values) {
	parameters.Set("format", "csv")
	if o.Zone != "" {
		parameters.Set("tz", o.Zone)
	}
	if o.DecimalComma {
		parameters.Set("decimal", "comma")
	}
}

// givenParameters leaves out those that are empty.
func givenParameters(all map[string]string) url.Values {
	parameters := url.Values{}
	for name, text := range all {
		if text != "" {
			parameters.Set(name, text)
		}
	}
	return parameters
}

func (q HistoryQuery) parameters() url.Values {
	parameters := givenParameters(map[string]string{"from": q.From, "to": q.To, "by": q.By, "key": q.Key, "where": q.Where, "step": q.Step, "tz": q.Zone})
	if q.Limit != 0 {
		parameters.Set("limit", strconv.Itoa(q.Limit))
	}
	if q.Last {
		parameters.Set("last", "1")
	}
	return parameters
}

func (c *Client) openHistory(ctx context.Context, ref terminal.Ref, parameters url.Values) (*History, error) {
	path := strings.TrimSuffix(ref.String(), "/")
	if _, err := terminal.Parse(path); err != nil {
		return nil, fault.New(fault.BadRequest, "%v", err)
	}
	return c.openAnswer(ctx, "/history/"+path, parameters)
}

func (c *Client) openAnswer(ctx context.Context, path string, parameters url.Values) (*History, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	forget := context.AfterFunc(c.life, func() { cancel(ErrClosed) })
	h := &History{client: c, body: http.NoBody, cancel: func() {
		forget()
		cancel(nil)
	}}
	h.silence = time.AfterFunc(historySilence, func() { cancel(fmt.Errorf("nothing arrived for %v", historySilence)) })
	if err := h.open(ctx, path+"?"+parameters.Encode()); err != nil {
		h.Close()
		return nil, err
	}
	h.silence.Stop()
	return h, nil
}

func (h *History) open(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.client.base+path, nil)
	if err != nil {
		return err
	}
	request.Header = h.client.header.Clone()
	response, err := h.client.transport.RoundTrip(request)
	if err != nil {
		return h.client.unreachable(err)
	}
	h.From, _ = strconv.ParseInt(response.Header.Get("History-From"), 10, 64) // To is checked for both.
	h.CompleteFrom, _ = strconv.ParseInt(response.Header.Get("History-Complete-From"), 10, 64)
	h.To, err = strconv.ParseInt(response.Header.Get("History-To"), 10, 64)
	if response.StatusCode == http.StatusOK && err == nil {
		h.body = response.Body
		return nil
	}
	refused, err := readAnswer(response)
	if err != nil {
		return h.client.unreachable(err)
	}
	return refused.refusal()
}

// Read reads the answer's text. An answer that was broken off ends with another error than [io.EOF].
func (h *History) Read(p []byte) (int, error) {
	h.silence.Reset(historySilence)
	defer h.silence.Stop()
	n, err := h.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the history was broken off: %w", h.client.unreachable(err))
	}
	return n, err
}

// Close ends the answer.
func (h *History) Close() error {
	h.silence.Stop()
	h.cancel()
	return h.body.Close()
}

// Next returns the next line, or [io.EOF] after the last.
func (h *History) Next() (HistoryLine, error) {
	if h.lines == nil {
		h.lines = bufio.NewScanner(h)
		h.lines.Buffer(make([]byte, 64<<10), maxHistoryLine)
	}
	if !h.lines.Scan() {
		return HistoryLine{}, cmp.Or(h.lines.Err(), io.EOF)
	}
	if line, isSignal := h.scanSignal(h.lines.Bytes()); isSignal {
		return line, nil
	}
	line, err := parseHistoryLine(h.lines.Bytes())
	if _, isRefusal := errors.AsType[*fault.Error](err); err != nil && !isRefusal {
		return line, cmp.Or(h.lines.Err(), err) // A line that is cut short has a better explanation.
	}
	return line, err
}

// scanSignal is the fast way through a signal's line, as our module writes it.
func (h *History) scanSignal(text []byte) (line HistoryLine, isSignal bool) {
	var pieces envelope.Line
	isUsual := pieces.Cut(text)
	if !isUsual {
		return line, false
	}
	if string(pieces.Terminal) != h.terminal {
		h.terminal = string(pieces.Terminal)
	}
	v, err := envelope.ParseValue(pieces.Kind, pieces.Value)
	line.Event = Event{Terminal: h.terminal, Value: v, UnixMilli: pieces.T, At: pieces.At}
	return line, err == nil
}

func parseHistoryLine(text []byte) (HistoryLine, error) {
	var fields struct {
		Terminal, Gap, Reason string
		From, To              int64
	}
	m, err := parseMessage(text)
	if err == nil {
		err = json.Unmarshal(text, &fields)
	}
	line := HistoryLine{Event: Event{UnixMilli: m.Time}}
	switch {
	case err != nil:
	case m.Error != "":
		err = fault.New(m.Error, "%s", m.Message)
	case fields.Gap != "":
		line = HistoryLine{Event: Event{Gap: Interrupted, UnixMilli: fields.From, Count: m.Count, Inexact: m.inexact()}, Until: fields.To, Cause: fields.Reason}
		if fields.Gap == Lost.String() {
			line.Gap = Lost
		}
	case m.Type != "":
		line.Event = m.signal()
		line.UnixMilli = m.Time
	default:
		none := math.NaN()
		line.Step = &Step{Measures: Measures{Min: none, Max: none, Mean: none, Last: none}}
		err = json.Unmarshal(text, line.Step)
	}
	line.Terminal = fields.Terminal
	return line, err
}

// HistoryList lists the terminals that have a history.
func (c *Client) HistoryList(ctx context.Context) (list manage.HistoryList, err error) {
	ctx, cancel := context.WithTimeout(ctx, historySilence)
	defer cancel()
	a, err := c.request(ctx, http.MethodGet, "/history", nil)
	if err != nil {
		return list, err
	}
	err = json.Unmarshal(a.body, &list)
	if a.status != http.StatusOK || err != nil {
		return list, a.refusal()
	}
	return list, nil
}

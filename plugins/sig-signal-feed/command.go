package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// The error codes of the feed.
const (
	badRequest  = "bad_request"
	notFound    = "not_found"
	tooMany     = "too_many"
	forbidden   = "forbidden"
	notRetained = "not_retained"
)

// refusal is why a command failed. Only the optional fields of subscribe give a message, so that a
// client which uses none of them gets no field that it does not know.
type refusal struct{ code, message string }

// command is a client's message. Its id is set even if the rest is refused.
type command struct {
	id        string
	subscribe bool
	terminal  terminal.Ref
	options
}

// options say what a subscription gets, and in what form.
type options struct {
	wildcard  bool // a part of the terminal's name is *
	whereText string
	where     *expr.Expr
	interval  time.Duration // from max_hz
	replay    *int64
	after     *int64
	batch     bool // a frame may hold an array of signals
	packed    bool
	ownTimes  bool // packed frames may have them
	announces bool // a wildcard tells which terminals it has
}

func (o *options) indexed() bool { return o.replay != nil || o.after != nil }

type fields map[string]json.RawMessage

// name returns "" for anything but a string of 1 to 63 bytes.
func (f fields) name(key string) string {
	var text string
	err := json.Unmarshal(f[key], &text)
	if err != nil || len(text) > terminal.MaxNameLength {
		return ""
	}
	return text
}

func parseCommand(message []byte) (command, *refusal) {
	var f fields
	err := json.Unmarshal(message, &f)
	if err != nil {
		return command{}, &refusal{code: badRequest}
	}
	op := f.name("op")
	c := command{id: f.name("id"), subscribe: op == "subscribe"}
	if c.id != "" && op == "unsubscribe" {
		return c, nil
	}
	c.terminal = terminal.Ref{Service: f.name("service"), Instance: f.name("instance"), Terminal: f.name("terminal")}
	if !c.subscribe || c.id == "" || c.terminal.Service == "" || c.terminal.Instance == "" || c.terminal.Terminal == "" {
		return c, &refusal{code: badRequest}
	}
	c.wildcard = c.terminal.IsPattern()
	err = c.setOptions(f)
	if err != nil {
		return c, &refusal{badRequest, err.Error()}
	}
	return c, nil
}

func (c *command) setOptions(f fields) error {
	for _, key := range []string{"dir", "where", "max_hz", "replay", "after", "batch", "format", "at", "announce"} {
		raw, given := f[key]
		if !given {
			continue
		}
		v, err := value.ParseJSON(raw)
		if err == nil {
			err = c.setOption(key, v)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	if c.replay != nil && c.after != nil {
		return errors.New("give replay or after, not both")
	}
	if !c.wildcard {
		c.announces = false
		return nil
	}
	if c.after != nil {
		return errors.New("after: an index belongs to one terminal, so a wildcard resumes with replay")
	}
	c.terminal.Dir = cmp.Or(c.terminal.Dir, terminal.Out)
	_, err := terminal.ParsePatterns([]string{c.terminal.String()})
	return err
}

func (c *command) setOption(key string, v value.Value) (err error) {
	var choice string
	switch key {
	case "dir":
		choice, err = either(v, string(terminal.In), string(terminal.Out))
		c.terminal.Dir = terminal.Dir(choice)
	case "format":
		choice, err = either(v, "json", "packed")
		c.packed = choice == "packed"
	case "batch":
		c.batch, err = boolean(v)
	case "at":
		c.ownTimes, err = boolean(v)
	case "announce":
		c.announces, err = boolean(v)
	case "where":
		c.whereText, c.where, err = condition(v)
	case "max_hz":
		c.interval, err = intervalOfRate(v)
	case "replay":
		c.replay, err = wholeNumber(v)
	case "after":
		c.after, err = wholeNumber(v)
	}
	return err
}

func either(v value.Value, one, other string) (string, error) {
	text, _ := v.AsString()
	if text != one && text != other {
		return "", fmt.Errorf("must be %q or %q, not %.64s", one, other, v)
	}
	return text, nil
}

func boolean(v value.Value) (bool, error) {
	b, isBool := v.AsBool()
	if !isBool {
		return false, fmt.Errorf("must be true or false, not %.64s", v)
	}
	return b, nil
}

func condition(v value.Value) (string, *expr.Expr, error) {
	text, isText := v.AsString()
	if !isText {
		return "", nil, errors.New("must be a condition in a string")
	}
	compiled, err := expr.Compile(text, expr.Options{Result: expr.ResultBool})
	return text, compiled, err
}

func intervalOfRate(v value.Value) (time.Duration, error) {
	hz, _ := v.AsNumber()
	if hz <= 0 {
		return 0, fmt.Errorf("must be a number above 0, not %.64s", v)
	}
	const maxInterval = float64(math.MaxInt64 / 4)
	return time.Duration(math.Ceil(min(float64(time.Second)/hz, maxInterval))), nil
}

func wholeNumber(v value.Value) (*int64, error) {
	n, isInt := v.AsInt()
	if !isInt || n < 0 {
		return nil, fmt.Errorf("must be a whole number of 0 or more, not %.64s", v)
	}
	return &n, nil
}

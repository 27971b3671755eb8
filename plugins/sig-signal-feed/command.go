package main

import (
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
	batch     bool
	options
}

// options are the optional fields of subscribe.
type options struct {
	whereText string
	where     *expr.Expr
	interval  time.Duration // from max_hz
	replay    *int64
	after     *int64
}

func (o options) indexed() bool { return o.replay != nil || o.after != nil }

type fields map[string]json.RawMessage

// name returns "" for anything but a string of 1 to 63 bytes.
func (f fields) name(key string) string {
	var text string
	if json.Unmarshal(f[key], &text) != nil || len(text) > terminal.MaxNameLength {
		return ""
	}
	return text
}

func parseCommand(message []byte) (command, *refusal) {
	var f fields
	if json.Unmarshal(message, &f) != nil {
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
	for _, key := range []string{"dir", "where", "max_hz", "replay", "after", "batch"} {
		if raw, given := f[key]; given {
			if err := c.setOption(key, raw); err != nil {
				return c, &refusal{badRequest, key + ": " + err.Error()}
			}
		}
	}
	if c.replay != nil && c.after != nil {
		return c, &refusal{badRequest, "give replay or after, not both"}
	}
	return c, nil
}

func (c *command) setOption(key string, raw []byte) error {
	v, err := value.ParseJSON(raw)
	if err != nil {
		return err
	}
	text, isText := v.AsString()
	switch key {
	case "dir":
		if c.terminal.Dir = terminal.Dir(text); text == "" || !c.terminal.Dir.Valid() {
			return fmt.Errorf(`must be "in" or "out", not %.64s`, v)
		}
	case "batch":
		var isBool bool
		if c.batch, isBool = v.AsBool(); !isBool {
			return fmt.Errorf("must be true or false, not %.64s", v)
		}
	case "where":
		if !isText {
			return errors.New("must be a condition in a string")
		}
		c.whereText = text
		c.where, err = expr.Parse(text)
	case "max_hz":
		hz, _ := v.AsNumber()
		if hz <= 0 {
			return fmt.Errorf("must be a number above 0, not %.64s", v)
		}
		const longest = float64(math.MaxInt64 / 4)
		c.interval = time.Duration(math.Ceil(min(float64(time.Second)/hz, longest)))
	default:
		n, isInt := v.AsInt()
		if !isInt || n < 0 {
			return fmt.Errorf("must be a whole number of 0 or more, not %.64s", v)
		}
		if key == "replay" {
			c.replay = &n
		} else {
			c.after = &n
		}
	}
	return err
}

package capsules

import (
	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func loggerType() capsule.Type {
	return capsule.Type{
		Name:        "logger",
		Category:    "sink",
		Description: "Writes each signal to the host's log, as JSON.",
		Inputs:      []string{capsule.Default},
		Properties: []capsule.Property{
			capsule.String("level", "The level of the log lines; fatal logs as error.").
				OneOf("trace", "debug", "info", "warn", "error", "fatal").Or(value.String("info")),
		},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			level := hclog.Error
			if name := p.String("level"); name != "fatal" {
				level = hclog.LevelFromString(name)
			}
			return &logger{ctx.Log(), level}, nil
		},
	}
}

type logger struct {
	log   hclog.Logger
	level hclog.Level
}

func (l *logger) Handle(_ string, v value.Value) {
	if l.level >= l.log.GetLevel() {
		l.log.Log(l.level, text.Printable(v.String())) // As a field, the JSON would be quoted a second time.
	}
}

func (l *logger) HandleGap(_ string, gap value.Gap) {
	l.log.Log(l.level, "signals were lost here", "count", gap.Count, "exact", !gap.Inexact)
}

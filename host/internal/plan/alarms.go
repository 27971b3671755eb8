package plan

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
)

// Notices is the name of the capsule type that tells people of alarms.
const Notices = "notices"

// OnAlarmList reports whether an instance is an alarm that people answer for.
func OnAlarmList(t capsule.Type, p capsule.Properties) bool {
	return t.Alarm && p.String(capsule.SeverityProperty) != "none"
}

// AlarmPatterns returns the alarms of which an instance of [Notices] tells.
func AlarmPatterns(p capsule.Properties, ownService string) (terminal.Patterns, error) {
	var patterns terminal.Patterns
	for item := range p["alarms"].Items() {
		text, _ := item.AsString()
		if instance, own := strings.CutPrefix(text, "./"); own {
			text = ownService + "/" + instance
		}
		parsed, err := terminal.ParsePatterns([]string{text + "/*"})
		if err != nil {
			return nil, &capsule.PropertyError{Property: "alarms", Err: fmt.Errorf("%.200s is not SERVICE/INSTANCE, each a name or *", item)}
		}
		patterns = append(patterns, parsed...)
	}
	if len(patterns) == 0 {
		return nil, &capsule.PropertyError{Property: "alarms", Err: errors.New("is empty, so nobody would be told anything")}
	}
	return patterns, nil
}

// checkNotices refuses the default of alarms in a blueprint, with which each site would be told of all others.
func (c *Compiler) checkNotices(instance *Instance, entry *document.Node) {
	if instance.Type.Name != Notices || entry.Get("alarms") != nil || entry.Get("attr_value").Get("alarms") != nil {
		return
	}
	for _, blueprint := range c.Blueprints {
		if blueprint.Name == c.File {
			c.At(entry.Absent("alarms"), `is required in a blueprint: write ["./*"] for each service's own alarms, or ["*/*"] for all`)
		}
	}
}

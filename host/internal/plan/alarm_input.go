package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
)

// inputField finds a field of the input as expressions mostly name it. What it misses only makes a chart show more.
var inputField = regexp.MustCompile(`\binput\.(\w+(?:\.\w+)*)`)

// AlarmInput returns nil for an instance that is not on the alarm list.
func AlarmInput(t capsule.Type, properties capsule.Properties) *manage.AlarmInput {
	if !OnAlarmList(t, properties) {
		return nil
	}
	input := &manage.AlarmInput{}
	key := strings.TrimSpace(properties.String(capsule.KeyProperty))
	if field := inputField.FindStringSubmatch(key); field != nil && field[0] == key {
		input.KeyField = field[1]
	}
	for _, field := range inputField.FindAllStringSubmatch(properties.String("raise")+" "+properties.String("clear"), -1) {
		input.Fields = append(input.Fields, field[1])
	}
	slices.Sort(input.Fields)
	input.Fields = slices.Compact(input.Fields)
	return input
}

package module

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "github.com/sighost/sighost/proto"
)

// SettingType lists what a setting can be. A list is given with commas, a duration as 30s.
type SettingType interface {
	int | float64 | bool | string | time.Duration | []string
}

// SettingOption qualifies a setting.
type SettingOption func(*setting)

type setting struct {
	name, description                string
	secret, path, required, positive bool
	choices                          []string
	target                           any
}

// Setting declares what `--set MODULE.NAME=VALUE` writes to target. What target holds now is the default.
func Setting[T SettingType](m *Module, target *T, name, description string, options ...SettingOption) {
	s := setting{name: name, description: description, target: target}
	for _, option := range options {
		option(&s)
	}
	m.settings = append(m.settings, s)
}

// Secret lets the value be given as @FILE, and keeps it out of logs and errors.
func Secret(s *setting) { s.secret = true }

// Path has the host make the value absolute: relative to its --config file, if it came from there.
func Path(s *setting) { s.path = true }

// Required refuses to start without the setting.
func Required(s *setting) { s.required = true }

// Positive refuses a number or duration that is not above 0.
func Positive(s *setting) { s.positive = true }

// OneOf limits a string to the choices.
func OneOf(choices ...string) SettingOption { return func(s *setting) { s.choices = choices } }

func (s setting) describe() *pb.Setting {
	d := &pb.Setting{Name: s.name, Description: s.description, Secret: s.secret, Path: s.path, Required: s.required}
	d.Type, d.DefaultText = s.typeAndText()
	if s.choices != nil {
		d.Type = strings.Join(s.choices, " or ")
	}
	if s.secret {
		d.DefaultText = ""
	}
	return d
}

// typeAndText returns the name of the setting's type, and its value as it would be given.
func (s setting) typeAndText() (name, text string) {
	switch target := s.target.(type) {
	case *int:
		return "int", strconv.Itoa(*target)
	case *float64:
		return "number", fmt.Sprint(*target)
	case *time.Duration:
		return "duration", target.String()
	case *bool:
		return "bool", strconv.FormatBool(*target)
	case *[]string:
		return "list", strings.Join(*target, ",")
	default:
		return "string", *s.target.(*string)
	}
}

func (m *Module) configure(given map[string]string) error {
	for _, s := range m.settings {
		text, isGiven := given[s.name]
		name := m.info.Name + "." + s.name
		if !isGiven {
			if s.required {
				return fmt.Errorf("%s is required (%s); add --set %[1]s=VALUE", name, s.description)
			}
			continue
		}
		if err := s.parse(text); err != nil {
			if s.secret {
				return fmt.Errorf("%s %w", name, err)
			}
			return fmt.Errorf("%s %w, not %.200q", name, err, text)
		}
	}
	for _, check := range m.onConfigure {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// parse's errors leave out the text, which may be secret.
func (s setting) parse(text string) error {
	var err error
	var want string
	positive := true
	switch target := s.target.(type) {
	case *int:
		*target, err = strconv.Atoi(text)
		want, positive = "a whole number", *target > 0
	case *float64:
		*target, err = strconv.ParseFloat(text, 64)
		if math.IsNaN(*target) {
			err = strconv.ErrSyntax
		}
		want, positive = "a number", *target > 0
	case *time.Duration:
		*target, err = time.ParseDuration(text)
		want, positive = "a duration such as 30s", *target > 0
	case *bool:
		*target, err = strconv.ParseBool(text)
		want = "true or false"
	case *[]string:
		*target = nil
		for item := range strings.SplitSeq(text, ",") {
			item = strings.TrimSpace(item)
			if item != "" {
				*target = append(*target, item)
			}
		}
	case *string:
		*target = text
	}
	switch {
	case err != nil:
		return errors.New("must be " + want)
	case s.positive && !positive:
		return errors.New("must be above 0")
	case s.choices != nil && !slices.Contains(s.choices, text):
		return errors.New("must be one of " + strings.Join(s.choices, ", "))
	}
	return nil
}

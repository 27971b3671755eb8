package main

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTopicsAndFiltersAreChecked(t *testing.T) {
	type verdict struct{ topic, filter bool }
	for want, texts := range map[verdict][]string{
		{true, true}:   {"a", "/", "a b/größe", "$SYS/x", "$share/g/a"},
		{false, true}:  {"#", "+", "a/+/b/#", "$share/g/#"},
		{true, false}:  {"$share/g", "$share//a", "$share/g/"},
		{false, false}: {"", "a#", "a/#/b", "a+/b", "$share/+/a", "a\x00", "a\nb", "\xff", "\uFFFF", strings.Repeat("a", 1<<16), strings.Repeat("a/", 200)},
	} {
		for _, text := range texts {
			if got := (verdict{checkTopic(text) == nil, checkFilter(text) == nil}); got != want {
				t.Errorf("%.40q: got %+v", text, got)
			}
		}
	}
}

// levels are few, so that filters and topics often meet.
func drawLevels(t *rapid.T, label string, from ...string) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(from), 1, 3).Draw(t, label), "/")
}

func drawFilter(t *rapid.T) string {
	filter := drawLevels(t, "filter", "a", "b", "+") + rapid.SampledFrom([]string{"", "", "/#"}).Draw(t, "tail")
	return rapid.SampledFrom([]string{filter, filter, filter, "$SYS/" + filter, "#"}).Draw(t, "form")
}

func TestWithoutIdentifiersOneSubscriptionBringsEachMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var listeners []*listener
		for range rapid.IntRange(1, 5).Draw(t, "listeners") {
			listeners = append(listeners, &listener{filter: drawFilter(t)})
		}
		topic := []byte(rapid.SampledFrom([]string{"", "$SYS/"}).Draw(t, "head") + drawLevels(t, "topic", "a", "b", "c"))
		copies, served := 0, 0
		for _, sub := range plan(listeners, false) {
			served += len(sub.listeners)
			if matches(sub.filter, topic) {
				copies++
			}
		}
		wanted := slices.ContainsFunc(listeners, func(l *listener) bool { return matches(l.filter, topic) })
		if copies > 1 || (wanted && copies == 0) || served != len(listeners) {
			t.Fatalf("%s comes %d times, and %d listeners are served", topic, copies, served)
		}
	})
}

func TestMatching(t *testing.T) {
	filters := []string{"#", "$SYS/#", "$share/g/a/b/c", "+/b", "a", "a/#", "a/+"}
	for topic, want := range map[string][]string{
		"a":      {"#", "a", "a/#"},
		"a/":     {"#", "a/#", "a/+"},
		"a/b":    {"#", "+/b", "a/#", "a/+"},
		"a/b/c":  {"#", "$share/g/a/b/c", "a/#"},
		"ab":     {"#"},
		"$SYS/b": {"$SYS/#"},
	} {
		got := slices.DeleteFunc(slices.Clone(filters), func(filter string) bool { return !matches(filter, []byte(topic)) })
		if !slices.Equal(got, want) {
			t.Errorf("%s matches %q", topic, got)
		}
	}
}

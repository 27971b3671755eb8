package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"github.com/sighost/sighost/plugins/internal/broker"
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

func TestWithoutIdentifiersMessagesAreRoutedByTopic(t *testing.T) {
	s := newSubscriptions()
	var got []string
	for _, filter := range []string{"#", "a", "a/#", "a/+", "+/b", "$SYS/#", "$share/g/a/b/c"} {
		s.add(filter, &listener{put: func(broker.Message) { got = append(got, filter) }})
	}
	for topic, want := range map[string][]string{
		"a":      {"#", "a", "a/#"},
		"a/":     {"#", "a/#", "a/+"},
		"a/b":    {"#", "+/b", "a/#", "a/+"},
		"a/b/c":  {"#", "$share/g/a/b/c", "a/#"},
		"ab":     {"#"},
		"$SYS/b": {"$SYS/#"},
	} {
		got = nil
		_, _ = s.route(paho.PublishReceived{Packet: &paho.Publish{Topic: topic, Properties: &paho.PublishProperties{}}})
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s went to %q", topic, got)
		}
	}
}

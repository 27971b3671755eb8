package main

import (
	"errors"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
)

const sharePrefix = "$share/"

// checkText refuses what a broker would answer by closing the connection that all capsules share.
func checkText(topic string) error {
	forbidden := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) }
	switch {
	case topic == "" || len(topic) > math.MaxUint16:
		return errors.New("must be 1 to 65535 bytes long")
	case !utf8.ValidString(topic) || strings.ContainsFunc(topic, forbidden):
		return errors.New("must be text without control characters")
	case strings.Count(topic, "/") >= 200: // Mosquitto's limit.
		return errors.New("must have at most 200 levels")
	}
	return nil
}

func checkTopic(topic string) error {
	if strings.ContainsAny(topic, "+#") {
		return errors.New("must not hold the wildcards + and #")
	}
	return checkText(topic)
}

func checkFilter(filter string) error {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i < len(levels)-1) {
			return errors.New("a + or # must be a whole level, and a # the last")
		}
	}
	if levels[0]+"/" == sharePrefix && (len(levels) < 3 || checkTopic(levels[1]) != nil || unshared(filter) == "") {
		return errors.New("a shared subscription is $share/GROUP/FILTER")
	}
	return checkText(filter)
}

func unshared(filter string) string {
	if rest, shared := strings.CutPrefix(filter, sharePrefix); shared {
		_, filter, _ = strings.Cut(rest, "/")
	}
	return filter
}

func matches(filter, topic string) bool {
	filter = unshared(filter)
	if strings.HasPrefix(topic, "$") && !strings.HasPrefix(filter, "$") {
		return false
	}
	more := true
	for wanted := range strings.SplitSeq(filter, "/") {
		if wanted == "#" || !more {
			return wanted == "#"
		}
		var level string
		if level, topic, more = strings.Cut(topic, "/"); wanted != "+" && wanted != level {
			return false
		}
	}
	return !more
}

package main

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	sharePrefix = "$share/"
	// maxLevels is Mosquitto's limit.
	maxLevels = 200
)

// forbidden characters make a broker close the connection.
func forbidden(r rune) bool {
	return unicode.IsControl(r) || (r >= utf8.RuneSelf && unicode.Is(unicode.Noncharacter_Code_Point, r))
}

func checkText(topic string) error {
	switch {
	case topic == "" || len(topic) > math.MaxUint16:
		return errors.New("must be 1 to 65535 bytes long")
	case !utf8.ValidString(topic) || strings.ContainsFunc(topic, forbidden):
		return errors.New("must be text without control characters")
	case strings.Count(topic, "/") >= maxLevels:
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
		isWildcard := level == "+" || (level == "#" && i == len(levels)-1)
		if !isWildcard && strings.ContainsAny(level, "+#") {
			return errors.New("a + or # must be a whole level, and a # the last")
		}
	}
	if levels[0]+"/" == sharePrefix && (len(levels) < 3 || checkTopic(levels[1]) != nil || unshared(filter) == "") {
		return errors.New("a shared subscription is $share/GROUP/FILTER")
	}
	return checkText(filter)
}

func isShared(filter string) bool { return strings.HasPrefix(filter, sharePrefix) }

func unshared(filter string) string {
	if isShared(filter) {
		_, filter, _ = strings.Cut(filter[len(sharePrefix):], "/")
	}
	return filter
}

func matches(filter string, topic []byte) bool {
	filter = unshared(filter)
	if bytes.HasPrefix(topic, []byte("$")) && !strings.HasPrefix(filter, "$") {
		return false
	}
	more := true
	for wanted := range strings.SplitSeq(filter, "/") {
		if wanted == "#" || !more {
			return wanted == "#"
		}
		var level []byte
		level, topic, more = bytes.Cut(topic, []byte("/"))
		if wanted != "+" && wanted != string(level) {
			return false
		}
	}
	return !more
}

// cover returns a filter that matches all that a or b does, if some topic matches both.
// Shared subscriptions are left as they are.
func cover(a, b string) (filter string, overlap bool) {
	if isShared(a) || isShared(b) || strings.HasPrefix(a, "$") != strings.HasPrefix(b, "$") {
		return "", false
	}
	as, bs := strings.Split(a, "/"), strings.Split(b, "/")
	var levels []string
	for ; len(as) > 0 || len(bs) > 0; as, bs = as[1:], bs[1:] {
		switch {
		case (len(as) > 0 && as[0] == "#") || (len(bs) > 0 && bs[0] == "#"):
			return strings.Join(append(levels, "#"), "/"), true
		case len(as) == 0 || len(bs) == 0:
			return "", false
		case as[0] == bs[0]:
			levels = append(levels, as[0])
		case as[0] == "+" || bs[0] == "+":
			levels = append(levels, "+")
		default:
			return "", false
		}
	}
	return strings.Join(levels, "/"), true
}

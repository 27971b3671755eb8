package main

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/sighost/sighost/sdk/terminal"
)

// maxSubject keeps well within a server's default max_control_line, beyond which it closes the connection.
const maxSubject = 1024

func checkFilter(subject string) error {
	tokens := strings.Split(subject, ".")
	switch {
	case len(subject) > maxSubject:
		return errors.New("must be at most 1024 bytes long")
	case slices.Contains(tokens, ""):
		return errors.New("must be tokens with a dot between each two")
	case strings.ContainsFunc(subject, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return errors.New("must hold no spaces or control characters")
	case slices.Contains(tokens[:len(tokens)-1], ">"):
		return errors.New("may have > only as its last token")
	}
	return nil
}

func checkSubject(subject string) error {
	if tokens := strings.Split(subject, "."); slices.Contains(tokens, "*") || slices.Contains(tokens, ">") {
		return errors.New("must not hold the wildcards * and >")
	}
	return checkFilter(subject)
}

// subjectOf names an exported terminal. Names hold nothing that is special in a subject.
func subjectOf(prefix string, ref terminal.Ref) string {
	return strings.Join([]string{prefix, ref.Service, ref.Instance, ref.Terminal}, ".")
}

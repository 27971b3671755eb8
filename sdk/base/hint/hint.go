// Package hint words the part of an error message that says what would have been right.
package hint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// List writes the valid choices for an error message: at most 30 of them, or "none".
func List(names []string) string {
	const most = 30
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	default:
		return strings.Join(names, ", ")
	}
}

// Near returns "; did you mean NAME?" for the name that wrong most likely stands for, or "" if none is close.
func Near(wrong string, names []string) string {
	const maxLength = 128 // The distance costs the product of the lengths.
	if len(wrong) > maxLength {
		return ""
	}
	best, bestDistance := "", len(wrong)/3+2
	for _, name := range names {
		if len(name) > maxLength {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(wrong), strings.ToLower(name))
		if distance == 2 && sortedBytes(wrong) == sortedBytes(name) {
			distance = 0 // Two letters have changed places, the likeliest slip of all.
		}
		if distance < bestDistance && distance < len(name) {
			best, bestDistance = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %s?", best)
}

func sortedBytes(text string) string { return string(slices.Sorted(slices.Values([]byte(text)))) }

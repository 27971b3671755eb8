package text

import (
	"fmt"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendPrintable appends s, with what a terminal would act on, or what would reorder or hide text,
// as JSON's \u escapes. So JSON stays the same JSON. Bytes that are not UTF-8 become U+FFFD.
func AppendPrintable(dst []byte, s string) []byte {
	for _, r := range s {
		if unicode.IsGraphic(r) {
			dst = utf8.AppendRune(dst, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
	return dst
}

// Printable is [AppendPrintable] for a string.
func Printable(s string) string { return string(AppendPrintable(nil, s)) }

// Package text reads files as editors save them.
package text

import (
	"bufio"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns r as UTF-8 without a byte-order mark. What has no mark passes unchanged.
func NewReader(r io.Reader) io.Reader { return &reader{raw: bufio.NewReaderSize(r, utf8.UTFMax)} }

// reader decodes only a stream whose first byte could begin a mark. The decoder copies each byte twice,
// and waits for a third, while a live stream may start with "1\n" and then pause.
type reader struct {
	raw     *bufio.Reader
	decoded io.Reader // nil until the first byte has come
}

func (r *reader) Read(p []byte) (int, error) {
	if r.decoded == nil {
		first, err := r.raw.Peek(1)
		if err != nil {
			return 0, err
		}
		r.decoded = r.raw
		if first[0] >= utf8.RuneSelf {
			r.decoded = transform.NewReader(r.raw, unicode.BOMOverride(transform.Nop))
		}
	}
	return r.decoded.Read(p)
}

// Decode is [NewReader] for bytes.
func Decode(data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return decoded, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// WithLF returns a text with all of its line ends as \n.
func WithLF(text string) string { return lineEnds.Replace(text) }

// ReadFile is [Decode] for a file.
func ReadFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(data)
}

// Package text reads files as editors save them.
package text

import (
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns r as UTF-8 without a byte-order mark. What has no mark passes unchanged.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, &prompt{Transformer: unicode.BOMOverride(transform.Nop)})
}

// prompt keeps BOMOverride from waiting for a third byte when the first cannot begin a mark. A live
// stream may start with "1\n" and then pause.
type prompt struct {
	transform.Transformer
	begun bool
}

func (p *prompt) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	if !p.begun && len(src) > 0 {
		p.begun, atEOF = true, atEOF || src[0] < utf8.RuneSelf
	}
	return p.Transformer.Transform(dst, src, atEOF)
}

// Decode is [NewReader] for bytes.
func Decode(data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return decoded, err
}

// ReadFile is [Decode] for a file.
func ReadFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(data)
}

package text

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAShortFirstLineIsNotHeldBack(t *testing.T) {
	pause := iotest.ErrReader(errors.New("the stream was asked for more"))
	got := make([]byte, 2)
	if _, err := io.ReadFull(NewReader(io.MultiReader(strings.NewReader("1\n"), pause)), got); err != nil || string(got) != "1\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAMarkMayArriveInPieces(t *testing.T) {
	for _, marked := range []string{"\xef\xbb\xbf1\n", "\xff\xfe1\x00\n\x00", "\xfe\xff\x001\x00\n"} {
		if got, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(marked)))); err != nil || string(got) != "1\n" {
			t.Errorf("%q gave %q, %v", marked, got, err)
		}
	}
}

package main

import (
	"slices"
	"sync"
)

// sharedFrom is the size from which a signal's text is written from its chunk instead of being copied.
const sharedFrom = 4 << 10

// workspace is where a writer puts one write together.
type workspace struct {
	items  []item
	frames []byte
	// pieces is the write so far: parts of frames, and texts in chunks. frames[cut:] is not in it yet.
	pieces [][]byte
	cut    int

	scratch []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// add adds a text that stays as it is until reset.
func (w *workspace) add(text []byte) {
	if len(text) < sharedFrom {
		w.frames = append(w.frames, text...)
	} else {
		w.share(text)
	}
}

// share adds a text without copying it.
func (w *workspace) share(text []byte) {
	w.pieces = append(w.pieces, w.frames[w.cut:], text) // If frames moves later, the old memory stays as it is.
	w.cut = len(w.frames)
}

// finish returns the whole write, which is good until reset.
func (w *workspace) finish() [][]byte {
	if w.cut < len(w.frames) {
		w.pieces = append(w.pieces, w.frames[w.cut:])
	}
	return w.pieces
}

// reset releases the chunks of the items.
func (w *workspace) reset() {
	for _, it := range w.items {
		it.release()
	}
	clear(w.items)
	clear(w.pieces)
	*w = workspace{items: w.items[:0], frames: w.frames[:0], pieces: w.pieces[:0], scratch: w.scratch}
}

// after returns a copy of what follows the first n bytes of the pieces.
func after(n int, pieces [][]byte) []byte {
	for ; len(pieces) > 0 && n >= len(pieces[0]); pieces = pieces[1:] {
		n -= len(pieces[0])
	}
	if len(pieces) == 0 {
		return nil
	}
	pieces[0] = pieces[0][n:]
	return slices.Concat(pieces...)
}

package value

import (
	"slices"
	"strings"
)

const (
	maxLayouts    = 8
	maxLayoutText = 32 << 10
	// maxLayoutCommas bounds the leaves.
	maxLayoutCommas = 512
	// A layout is learnt from one miss in so many.
	missesPerLayout = 128
	// If the layouts are of little use, they are forgotten, and so many maps are read without any.
	pauseMaps = 16 << 10
)

// layouts are those that one parser has met.
type layouts struct {
	known        []*layout // the latest to have been of use comes first
	hits, misses int       // since the last one was learnt
	maps         int       // all that it has been asked for
}

// knownMap is container for a map that may have a known layout.
func (p *parser) knownMap(depth int) error {
	ls, start := &p.layouts, p.at
	ls.maps++
	for i, l := range ls.known {
		p.unescaped = p.unescaped[:0]
		end := l.read(p)
		if end == 0 || depth+l.depth > MaxDepth {
			continue
		}
		p.packed, p.at = l.appendPacked(p.packed, end-start), end
		ls.hits++
		if i > 0 {
			ls.known[0], ls.known[i] = l, ls.known[0]
		}
		return nil
	}
	before := ls.maps
	err := p.container(depth)
	// A list of maps varies in length, and its items have layouts of their own.
	hasRecords := ls.maps != before
	if err == nil && !hasRecords && p.at-start <= maxLayoutText {
		ls.miss(p.text[start:p.at])
	}
	return err
}

func (ls *layouts) miss(text string) {
	ls.misses++
	if ls.misses < missesPerLayout {
		return
	}
	if len(ls.known) == maxLayouts && ls.hits < ls.misses {
		ls.known, ls.hits, ls.misses = nil, 0, -pauseMaps
		return
	}
	ls.hits, ls.misses = 0, 0
	if !strings.Contains(text, "\x00") && strings.Count(text, ",") <= maxLayoutCommas {
		kept := ls.known[:min(len(ls.known), maxLayouts-1)]
		ls.known = slices.Insert(kept, 0, newLayout(text))
	}
}

package main

import (
	"container/list"
	"time"
)

const (
	// pinTime is how long the message that a redirect names outlasts the buffer.
	pinTime = 3 * time.Second
	maxPins = 10_000
)

// pins keeps the messages that redirects have named, so that a client of a fast terminal is not
// sent on for ever. Past a limit, the pin that was set first goes. Its owner locks it.
type pins struct {
	maxBytes int
	bytes    int
	byIndex  map[int64]*list.Element
	order    list.List // of pin
}

type pin struct {
	index   int64
	message *message // the first at or after index
	until   time.Time
}

// set keeps the added pin even if it alone is over maxBytes.
func (p *pins) set(added pin) {
	if old := p.byIndex[added.index]; old != nil {
		p.remove(old)
	}
	p.trim(maxPins-1, p.maxBytes-added.message.memory())
	if p.byIndex == nil {
		p.byIndex = map[int64]*list.Element{}
	}
	p.byIndex[added.index] = p.order.PushBack(added)
	p.bytes += added.message.memory()
}

// trim removes the oldest pins while they have run out or are over a limit.
func (p *pins) trim(maxCount, maxBytes int) {
	now := time.Now()
	for p.order.Len() > 0 {
		oldest := p.order.Front()
		if p.order.Len() <= maxCount && p.bytes <= maxBytes && now.Before(oldest.Value.(pin).until) {
			return
		}
		p.remove(oldest)
	}
}

func (p *pins) remove(element *list.Element) {
	removed := p.order.Remove(element).(pin)
	p.bytes -= removed.message.memory()
	delete(p.byIndex, removed.index)
}

func (p *pins) get(index int64) *message {
	element := p.byIndex[index]
	if element == nil {
		return nil
	}
	found := element.Value.(pin)
	if time.Now().After(found.until) {
		return nil
	}
	return found.message
}

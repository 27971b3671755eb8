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

func (p *pins) set(added pin) {
	if old := p.byIndex[added.index]; old != nil {
		p.remove(old)
	}
	if p.byIndex == nil {
		p.byIndex = map[int64]*list.Element{}
	}
	p.byIndex[added.index] = p.order.PushBack(added)
	p.bytes += added.message.Value.Size()
	for now := time.Now(); p.order.Len() > 1; p.remove(p.order.Front()) {
		if p.order.Len() <= maxPins && p.bytes <= p.maxBytes && now.Before(p.order.Front().Value.(pin).until) {
			break
		}
	}
}

func (p *pins) remove(element *list.Element) {
	removed := p.order.Remove(element).(pin)
	p.bytes -= removed.message.Value.Size()
	delete(p.byIndex, removed.index)
}

func (p *pins) get(index int64) *message {
	if element := p.byIndex[index]; element != nil {
		if found := element.Value.(pin); time.Now().Before(found.until) {
			return found.message
		}
	}
	return nil
}

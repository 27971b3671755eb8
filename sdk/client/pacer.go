package client

import "sync"

// Pace is how much time whoever renders should leave for reading.
type Pace uint8

// The paces.
const (
	Normal Pace = iota
	Reduce
	Pause
)

// String returns the pace's name in lower case.
func (p Pace) String() string { return [...]string{"normal", "reduce", "pause"}[p] }

const (
	// A pace begins at the first share of the capacity, and lasts while the fill is above the second.
	reduceFrom, reduceUntil = 0.25, 0.15
	pauseFrom, pauseUntil   = 0.5, 0.3

	calm        = 500 // coming down takes this long without a relapse
	longFrame   = 50
	longFrames  = 3
	frameMemory = 2000 // long frames are forgotten when none has ended for this long
	restFactor  = 3    // at Reduce, a frame is followed by a rest of this many times its length
	minRest     = 100
)

// Pace says how much to render now, so that reading keeps up with all of the client's
// subscriptions. It goes up at once, and comes down after half a second of calm: ask regularly.
func (c *Client) Pace() Pace {
	pace, _ := c.pacer.judge()
	return pace
}

// Draw calls render if the pace allows a frame now, and reports whether it did. At [Reduce], frames
// get at most a quarter of the time; at [Pause], none.
func (c *Client) Draw(render func()) bool {
	_, mayDraw := c.pacer.judge()
	if !mayDraw {
		return false
	}
	start := now()
	render()
	end := now()
	c.pacer.mu.Lock()
	defer c.pacer.mu.Unlock()
	c.pacer.pacing.frame(end, end-start)
	return true
}

// pacer judges by the worst reading of a client's subscriptions.
type pacer struct {
	mu      sync.Mutex
	streams map[eventStream]struct{}
	pacing  pacing
}

func (p *pacer) judge() (pace Pace, mayDraw bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fill, slow := 0.0, false
	for s := range p.streams {
		reading := s.read()
		fill, slow = max(fill, reading.Fill), slow || reading.Slow
	}
	return p.pacing.update(now(), fill, slow), p.pacing.mayDraw(now())
}

// watch counts s in, until the function that it returns is called.
func (p *pacer) watch(s eventStream) (forget func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.streams[s] = struct{}{}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.streams, s)
	}
}

// pacing is the pacer's judgement, apart from the clock and the subscriptions.
type pacing struct {
	pace                  Pace
	calming               bool
	calmSince             float64
	longRun               int
	drawn                 bool
	frameEnd, frameLength float64
}

func (p *pacing) frame(now, length float64) {
	p.longRun = extend(p.longRun, length > longFrame)
	p.drawn, p.frameEnd, p.frameLength = true, now, length
}

func (p *pacing) update(now, fill float64, slow bool) Pace {
	wanted := Normal
	switch {
	case fill >= pauseFrom, p.pace == Pause && fill > pauseUntil:
		wanted = Pause
	case fill >= reduceFrom, p.pace >= Reduce && fill > reduceUntil, slow, p.longRun >= longFrames && now-p.frameEnd <= frameMemory:
		wanted = Reduce
	}
	if wanted < p.pace && !p.calming {
		p.calming, p.calmSince = true, now
	}
	if wanted >= p.pace || now-p.calmSince >= calm {
		p.pace, p.calming = wanted, false
	}
	return p.pace
}

func (p *pacing) mayDraw(now float64) bool {
	if p.pace != Reduce {
		return p.pace == Normal
	}
	return !p.drawn || now-p.frameEnd >= max(restFactor*p.frameLength, minRest)
}

package module

// receipts are the calls of AfterDelivery that wait for the host. The outbox's lock guards them.
type receipts struct {
	waiting  []func(delivered bool) // for the marks after answered, in order
	answered uint64
	ended    bool // the host sends no more
}

func (o *outbox) awaitReceipt(done func(delivered bool)) {
	o.change(func() {
		r := &o.receipts
		if r.ended {
			done(false)
			return
		}
		r.waiting = append(r.waiting, done)
		o.addNotice(notice{mark: r.answered + uint64(len(r.waiting))})
	})
}

// receive answers all that waits for this mark or an earlier one.
func (o *outbox) receive(mark uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	r := &o.receipts
	for r.answered < mark && len(r.waiting) > 0 {
		r.waiting[0](true)
		r.waiting[0] = nil
		r.waiting = r.waiting[1:]
		r.answered++
	}
}

func (o *outbox) endReceipts() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, done := range o.receipts.waiting {
		done(false)
	}
	o.receipts = receipts{ended: true}
}

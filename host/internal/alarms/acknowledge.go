package alarms

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

// Acknowledge answers for alarms, and returns once that is durable. Asking again does no harm.
func (l *List) Acknowledge(ctx context.Context, caller access.Caller, request manage.Acknowledge) (manage.Acknowledged, error) {
	if err := checkAcknowledge(request); err != nil {
		return manage.Acknowledged{}, err
	}
	f, err := newFilter(caller, *cmp.Or(request.Filter, new(manage.AlarmFilter)))
	if err != nil {
		return manage.Acknowledged{}, err
	}
	answer := manage.Acknowledged{Acknowledged: []int64{}, Superseded: []int64{}}
	var refusal error
	err = l.commit(ctx, func(e *edit) {
		var found []*entry
		if request.Filter != nil {
			found = e.find(&f, func(other *entry) bool { return other.id <= *request.Through && other.ack == nil })
		} else {
			found, answer.Superseded, refusal = e.findIDs(&f, request.IDs)
		}
		ack := &manage.Acknowledgement{By: nameOf(caller), T: e.now, Note: request.Note}
		for _, current := range found {
			e.acknowledge(current, ack)
			answer.Acknowledged = append(answer.Acknowledged, current.id)
		}
	})
	if err != nil {
		return manage.Acknowledged{}, err
	}
	return answer, refusal
}

func checkAcknowledge(request manage.Acknowledge) error {
	switch {
	case (request.IDs == nil) == (request.Filter == nil):
		return fault.New(fault.BadRequest, "give either ids, or filter and through")
	case request.Filter != nil && request.Through == nil:
		return fault.New(fault.BadRequest, "filter needs through, the newest id that you have seen, so that it covers no later rise")
	case request.Filter == nil && request.Through != nil:
		return fault.New(fault.BadRequest, "through goes with filter, not with ids")
	default:
		return checkNote(request.Note)
	}
}

// find returns the entries that both f and also select, oldest first.
func (l *List) find(f *filter, also func(*entry) bool) []*entry {
	var found []*entry
	for _, a := range l.visible(f.caller) {
		for _, e := range a.entries {
			if f.selects(e) && also(e) {
				found = append(found, e)
			}
		}
	}
	slices.SortFunc(found, byID)
	return found
}

// findIDs takes an entry that the caller may not see for one that is gone.
func (l *List) findIDs(f *filter, ids []int64) (found []*entry, gone []int64, err error) {
	wanted := make(map[int64]bool, len(ids))
	for _, id := range ids {
		if id < 1 || id > l.counters.id {
			return nil, nil, fault.New(fault.NotFound, "no alarm has had the id %d", id)
		}
		wanted[id] = true
	}
	found = l.find(f, func(e *entry) bool { return wanted[e.id] })
	for _, e := range found {
		delete(wanted, e.id)
	}
	gone = slices.AppendSeq([]int64{}, maps.Keys(wanted))
	slices.Sort(gone)
	return found, gone, nil
}

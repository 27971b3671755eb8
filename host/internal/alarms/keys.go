package alarms

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
)

// watchedKey is a key of a running alarm.
type watchedKey struct {
	watcher          *watcher
	key              key
	signal           value.Value // its last change
	raised, unjudged bool
}

// order puts the raised first, and then those that cannot be judged.
func (k *watchedKey) order() int {
	switch {
	case k.raised:
		return 0
	case k.unjudged:
		return 1
	default:
		return 2
	}
}

func compareKeys(a, b watchedKey) int {
	if a.order() != b.order() {
		return a.order() - b.order()
	}
	if a.watcher != b.watcher {
		return cmp.Or(strings.Compare(a.watcher.service.name, b.watcher.service.name), strings.Compare(a.watcher.instance, b.watcher.instance))
	}
	return strings.Compare(a.key.text, b.key.text)
}

// Keys asks the built-in alarms that run for their keys. Signals wait while one is asked.
func (l *List) Keys(ctx context.Context, caller access.Caller, q manage.AlarmKeyQuery) (manage.AlarmKeys, error) {
	answer := manage.AlarmKeys{Keys: []manage.AlarmKey{}}
	f, err := newFilter(caller, manage.AlarmFilter{Service: q.Service, Instance: q.Instance})
	if err != nil {
		return answer, err
	}
	limit, err := pageLimit(q.Limit)
	if err != nil {
		return answer, err
	}
	var all []watchedKey
	for _, at := range l.judges(&f) {
		var found []watchedKey
		err := l.host.Visit(ctx, at.service.name, func() { found = l.watchedKeys(at, strings.ToLower(q.Search)) })
		if ctx.Err() != nil {
			return answer, ctx.Err()
		}
		if err == nil { // Else the service has stopped meanwhile.
			all = append(all, found...)
		}
	}
	slices.SortFunc(all, compareKeys)
	answer.Total = len(all)

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, k := range all[:min(limit, len(all))] {
		answer.Keys = append(answer.Keys, l.shownKey(k))
	}
	return answer, nil
}

func (l *List) judges(f *filter) (places []place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for at, a := range l.visible(f.caller) {
		if a.watcher != nil && a.watcher.judge != nil && f.selectsPlace(at.service.name, at.instance) {
			places = append(places, at)
		}
	}
	return places
}

// watchedKeys is for the service's goroutine.
func (l *List) watchedKeys(at place, search string) (found []watchedKey) {
	l.mu.Lock()
	w := cmp.Or(at.service.alarms[at.instance], new(alarm)).watcher
	l.mu.Unlock()
	if w == nil || w.judge == nil {
		return nil
	}
	for signal := range w.judge.Verdicts() {
		given, _ := signal.Field("key")
		k := w.keyOf(given)
		if strings.Contains(strings.ToLower(k.text), search) {
			state, _ := signal.Field("state")
			raised, _ := state.AsBool()
			found = append(found, watchedKey{w, k, signal, raised, w.unjudged[k]})
		}
	}
	return found
}

func (l *List) shownKey(k watchedKey) manage.AlarmKey {
	w := k.watcher
	shown := manage.AlarmKey{Service: w.service.name, Instance: w.instance, State: k.raised, Unjudged: k.unjudged}
	since, _ := k.signal.Field("since")
	shown.Since, _ = since.AsString()
	if given, keyed := k.signal.Field("key"); keyed {
		shown.Key = &given
	}
	if latest := readingOf(k.signal.Field("value")); latest.present {
		shown.Value = latest.value.AppendJSON(nil)
	}
	shown.Shelved = l.shelves.cover(&entry{service: shown.Service, instance: shown.Instance, key: k.key})
	if current := l.entryOf(w, k.key); current != nil {
		shown.Acknowledged = current.ack != nil
	}
	return shown
}

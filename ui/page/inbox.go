package page

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

type cardsQuery struct {
	// Run or Conversation says whose calls are wanted. With neither, all are.
	Run, Conversation string
	// Limit is how many cards may wait.
	Limit int
	// Have are the page's cards that may yet change.
	Have []sighting
}

// A sighting is a card as it was last seen, in the turn that had its call then.
type sighting struct {
	Key          cardKey
	Run, Version string
}

type cardsUpdate struct {
	Cards  []card   `json:"cards"` // that are new or have changed
	More   bool     `json:"more"`
	Unread []string `json:"unread,omitempty"` // the runs with waiting calls whose journals cannot be read
}

func (p *Page) cards(r *request) (u cardsUpdate, err error) {
	var q cardsQuery
	if err := r.decode(&q); err != nil {
		return u, err
	}
	ctx, room := r.Context(), min(max(q.Limit, 1), math.MaxInt32)
	runs, err := p.store.List(ctx, journal.Filter{ID: q.Run, Conversation: q.Conversation, Pending: true, Limit: room + 1})
	if err != nil {
		return u, err
	}
	finder := cardFinder{p, map[string]*journal.Summary{}}
	for i := range runs {
		finder.runs[runs[i].Run] = &runs[i]
	}
	wanted, unread, err := p.addWaiting(ctx, q.Have, runs)
	u = cardsUpdate{Cards: []card{}, Unread: unread, More: len(runs) > room}
	for i := 0; i < len(wanted) && err == nil; i++ {
		if i >= len(q.Have) && room <= 0 {
			u.More = true
			break
		}
		var c card
		c, err = finder.find(ctx, wanted[i])
		if c.Waits {
			room--
		}
		if c.Version != wanted[i].Version {
			u.Cards = append(u.Cards, c)
		}
	}

	return u, err
}

// addWaiting adds the calls that wait in runs to a list, unless it has them.
func (p *Page) addWaiting(
	ctx context.Context, list []sighting, runs []journal.Summary,
) (_ []sighting, unread []string, _ error) {
	listed := map[cardKey]bool{}
	for _, seen := range list {
		listed[seen.Key] = true
	}
	for i := range runs {
		run := &runs[i]
		err := p.draw(ctx, run, func(d *drawing) error {
			for _, pending := range d.tree.Pending() {
				if call := d.tree.Call(pending.Task, pending.Call); d.asked[call] != nil && !listed[keyOfCall(run, call)] {
					listed[keyOfCall(run, call)] = true
					list = append(list, sighting{Key: keyOfCall(run, call), Run: run.Run})
				}
			}
			return nil
		})
		switch {
		case errors.Is(err, journal.ErrDamaged), errors.Is(err, journal.ErrNewer):
			unread = append(unread, run.Run)
		case err != nil && !errors.Is(err, journal.ErrNotFound): // or else it has just been removed
			return nil, nil, err
		}
	}
	return list, unread, nil
}

func keyOfCall(run *journal.Summary, call *tree.Node) cardKey {
	return cardKey{cmp.Or(call.Origin, run.Run), call.ParentTask.ID, call.ID}
}

// A cardFinder serves one request, and reads each run's summary once.
type cardFinder struct {
	page *Page
	runs map[string]*journal.Summary
}

// find returns the card of a call from whichever turn has it now, with the purpose that it had in its own.
func (f *cardFinder) find(ctx context.Context, seen sighting) (card, error) {
	c, next, err := f.in(ctx, seen.Run, seen.Key)
	for next != "" && err == nil {
		c, next, err = f.in(ctx, next, seen.Key)
	}
	if err != nil || c.ask == nil || c.Run == seen.Key.Origin {
		return c, err
	}
	first, _, err := f.in(ctx, seen.Key.Origin, seen.Key)
	if first.ask != nil {
		c.purpose = first.purpose
	}
	return c, err
}

// in returns the card of a call as one run has it, and the turn that has taken the call over from that, if any.
func (f *cardFinder) in(ctx context.Context, id string, k cardKey) (c card, next string, err error) {
	c = card{Key: k, Version: "gone", Over: true, Outcome: badge{"Its run has been removed.", idle}}
	if f.runs[id] == nil {
		f.runs[id] = new(journal.Summary)
		*f.runs[id], err = f.page.store.Get(ctx, id)
	}
	if run := f.runs[id]; err == nil && run.Run != "" {
		err = f.page.draw(ctx, run, func(d *drawing) error {
			if call := d.tree.Call(k.Task, k.Call); d.asked[call] != nil {
				c = f.page.card(run, d, call)
				if call.Status == journal.Status(chat.Open) {
					next = run.Next
				}
			}
			return nil
		})
	}
	if errors.Is(err, journal.ErrNotFound) {
		err = nil
	}
	return c, next, err
}

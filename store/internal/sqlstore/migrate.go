package sqlstore

import (
	"context"
	"encoding/hex"
	"errors"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// In format 1 a run that continued another began with a copy of its history, and named it only in
// its journal. The migration leaves every journal as it is, and makes conversations of the rows.

// A link is what the migration remembers of a run, for those that continue it.
type link struct {
	number       int64
	conversation string
	turn         int
	labels       map[string]string
	continued    bool   // by the next turn of its conversation, so that any other run is a branch
	opening      int    // how many messages it began with
	prompt       string // a digest of the last of them
}

// linkTurns fills in the columns of layout 2, and writes each summary anew.
func linkTurns(ctx context.Context, tx Tx) error {
	var ids []string
	err := tx.Query(ctx, statement(`SELECT id FROM errand_runs ORDER BY run`), func(row Row) error {
		var id []byte
		err := scan(row, &id)
		ids = append(ids, string(id))
		return err
	})
	links := map[string]*link{}
	for i := 0; i < len(ids) && err == nil; i++ {
		err = linkTurn(ctx, tx, ids[i], links)
	}
	return err
}

func linkTurn(ctx context.Context, tx Tx, run string, links map[string]*link) error {
	r := reader(tx.Query)
	h, err := r.head(ctx, run)
	if errors.Is(err, journal.ErrNewer) {
		return nil
	} else if err != nil {
		return err
	}
	summary, err := h.summary()
	if err != nil {
		return nil //nolint:nilerr // the run stays as it is, and whoever reads it gets this error
	}
	events, err := r.events(ctx, h, 0)
	if err != nil && !errors.Is(err, journal.ErrDamaged) {
		return err
	}
	if err == nil {
		summary = journal.Summary{}
		for i := range events {
			summary.Apply(&events[i])
		}
		summary.Pending = nil
	}

	// A conversation's id is not its first run's, which a program may come to choose for a new conversation.
	l := &link{number: h.number, conversation: hex.EncodeToString(digest(run)[:8]), turn: 1, labels: summary.Labels}
	var previous *int64
	messages := opening(events)
	l.opening = len(messages)
	if l.opening > 0 {
		l.prompt = string(digest(messages[l.opening-1].Text()))
	}
	if len(events) > 0 && events[0].Run.Earlier != nil {
		id := events[0].Run.Earlier.Run
		if earlier := links[id]; earlier != nil && earlier.leadsTo(messages) {
			if !earlier.continued && !machine.Branches(earlier.labels, summary.Labels) {
				l.conversation = earlier.conversation
			}
			earlier.continued = earlier.continued || l.conversation == earlier.conversation
			l.turn = earlier.turn + 1
			previous = &earlier.number
			summary.Previous = id
		}
	}
	links[run] = l

	summary.Conversation, summary.Turn = l.conversation, l.turn
	sealed, err := seal(&summary)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, statement(`UPDATE errand_runs
		SET checksum = $2, summary = $3, conversation = $4, turn = $5, previous = $6, status = $7, updated = $8 WHERE run = $1`,
		h.number, sealed.checksum, sealed.data, digest(l.conversation), l.turn, previous,
		string(summary.Status), nanos(summary.Updated)))
}

// leadsTo tells the run that was continued from one in another store that had the same id.
func (l *link) leadsTo(messages []chat.Message) bool {
	return l.opening > 0 && l.opening <= len(messages) && l.prompt == string(digest(messages[l.opening-1].Text()))
}

// opening returns the messages with which a run began.
func opening(events []journal.Event) []chat.Message {
	for _, e := range events {
		if e.Kind == journal.TaskStarted && e.Start != nil {
			return e.Start.Messages
		}
	}
	return nil
}

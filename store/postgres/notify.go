package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// channel serves all the stores of a database, whatever their schemas. To hear another's topic costs only a look.
const channel = "errand"

// Announce has a transaction of its own, which does not wait for the disk. Those that notify
// take turns to commit across the whole server, so no write may be one of them.
func (d *database) Announce(ctx context.Context, topic string) {
	_, _ = d.pool.Exec(ctx, `SELECT pg_notify($1, $2)`, channel, topic) // failing that, a poll finds the change
}

// Listen leaves it to the polls behind a pooler, where LISTEN would stay with a session that other clients get next.
func (d *database) Listen(ctx context.Context, heard func(topic string)) {
	if d.pooled {
		return
	}
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		if d.listen(ctx, heard) {
			pause = time.Second
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// listen lasts as long as its connection, and reports whether the server let it listen.
func (d *database) listen(ctx context.Context, heard func(topic string)) bool {
	conn, err := pgx.ConnectConfig(ctx, d.pool.Config().ConnConfig)
	if err != nil {
		return false
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `LISTEN `+channel); err != nil {
		return false
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return true
		}
		heard(notification.Payload)
	}
}

package sqlstore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/errand-go/errand/journal"
)

// Version is the layout of the tables.
const Version = 2

// Tables names the tables that [SetUp] makes. Each row belongs to the run in its column "run".
var Tables = []string{"errand_runs", "errand_appends", "errand_pending", "errand_letters", "errand_labels"}

// layout1 makes the tables. Whatever users or models wrote is kept as bytes, since text in
// PostgreSQL holds neither NUL nor invalid UTF-8.
const layout1 = `
CREATE TABLE errand_runs (
	run       SERIAL,
	id        BYTES NOT NULL UNIQUE,
	version   BIGINT NOT NULL,
	owner     TEXT NOT NULL,
	lease     BIGINT NOT NULL,
	seq       BIGINT NOT NULL,
	posted    BIGINT NOT NULL,
	resumable BOOLEAN NOT NULL,
	checksum  BIGINT NOT NULL,
	data      BYTES NOT NULL
);
CREATE INDEX errand_runs_resumable ON errand_runs (run) WHERE resumable;
CREATE TABLE errand_appends (
	run       BIGINT NOT NULL,
	first_seq BIGINT NOT NULL,
	last_seq  BIGINT NOT NULL,
	checksum  BIGINT NOT NULL,
	data      BYTES NOT NULL,
	PRIMARY KEY (run, last_seq)
);
CREATE TABLE errand_pending (
	run      BIGINT NOT NULL,
	digest   BYTES NOT NULL,
	seq      BIGINT NOT NULL,
	checksum BIGINT NOT NULL,
	data     BYTES NOT NULL,
	PRIMARY KEY (run, digest, seq)
);
CREATE TABLE errand_letters (
	letter   SERIAL,
	run      BIGINT NOT NULL,
	digest   BYTES NOT NULL,
	checksum BIGINT NOT NULL,
	data     BYTES NOT NULL
);
CREATE INDEX errand_letters_run ON errand_letters (run, digest);
CREATE TABLE errand_labels (
	run    BIGINT NOT NULL,
	digest BYTES NOT NULL,
	PRIMARY KEY (digest, run)
);
CREATE INDEX errand_labels_run ON errand_labels (run);
`

// layout2 adds conversations. Its new name for the summary makes a process that knows only layout 1
// fail at its next read or write, instead of taking part of a journal for the whole.
const layout2 = `
ALTER TABLE errand_runs RENAME COLUMN data TO summary;
ALTER TABLE errand_runs ADD COLUMN conversation BYTES;
ALTER TABLE errand_runs ADD COLUMN turn BIGINT NOT NULL DEFAULT 1;
ALTER TABLE errand_runs ADD COLUMN previous BIGINT REFERENCES errand_runs (run);
ALTER TABLE errand_runs ADD COLUMN status TEXT NOT NULL DEFAULT '';
ALTER TABLE errand_runs ADD COLUMN updated BIGINT NOT NULL DEFAULT 0;
CREATE UNIQUE INDEX errand_runs_turn ON errand_runs (conversation, turn);
CREATE INDEX errand_runs_previous ON errand_runs (previous) WHERE previous IS NOT NULL;
ALTER TABLE errand_appends ADD COLUMN rest_checksum BIGINT NOT NULL DEFAULT 0;
ALTER TABLE errand_appends ADD COLUMN rest BYTES;
`

// A Tx is the transaction in which a store's tables are made or changed.
type Tx interface {
	Query(ctx context.Context, query Statement, row func(Row) error) error
	// Exec runs a statement, or a script if there are no arguments.
	Exec(ctx context.Context, s Statement) error
	Silences(ctx context.Context) (map[string]time.Duration, error)
}

// SetUp takes the tables from an earlier layout to [Version]. Layout 0 has no tables.
func SetUp(ctx context.Context, tx Tx, d Dialect, layout int) error {
	script := layout2
	if layout == 0 {
		script = layout1 + layout2
	}
	script = strings.NewReplacer("SERIAL", d.Serial, "BYTES", d.Bytes).Replace(script)
	if err := tx.Exec(ctx, statement(script)); err != nil || layout == 0 {
		return err
	}
	// The tables are locked by now, so a process that starts to beat after this gets no run.
	if err := checkUnused(ctx, tx); err != nil {
		return err
	}
	return linkTurns(ctx, tx)
}

func checkUnused(ctx context.Context, tx Tx) error {
	silences, err := tx.Silences(ctx)
	for _, silence := range silences {
		if silence < Lifetime {
			return fmt.Errorf("%w: the store has to be upgraded, but an earlier version of errand is using it: "+
				"stop that, wait %v, and try again", journal.ErrOwned, Lifetime)
		}
	}
	return err
}

// CheckVersion returns an error unless tables of the given layout can be used, if need be after [SetUp].
func CheckVersion(version int) error {
	switch {
	case version > Version:
		return fmt.Errorf("%w: the store has format %d, and this version reads up to %d", journal.ErrNewer, version, Version)
	case version < 1:
		return fmt.Errorf("%w: the store has no format version", journal.ErrDamaged)
	}
	return nil
}

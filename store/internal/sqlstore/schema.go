package sqlstore

import (
	"fmt"
	"strings"

	"github.com/errand-go/errand/journal"
)

// Version is the layout of the tables.
const Version = 1

// Tables names the tables of [Dialect.Schema]. Each row belongs to the run in its column "run".
var Tables = []string{"errand_runs", "errand_appends", "errand_pending", "errand_letters", "errand_labels"}

// Schema returns the script that makes the tables. Whatever users or models wrote is kept
// as bytes, since text in PostgreSQL holds neither NUL nor invalid UTF-8.
func (d Dialect) Schema() string {
	return strings.NewReplacer("SERIAL", d.Serial, "BYTES", d.Bytes).Replace(`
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
`)
}

// CheckVersion returns an error unless tables of the given layout can be used.
func CheckVersion(version int) error {
	switch {
	case version > Version:
		return fmt.Errorf("%w: the store has format %d, and this version reads up to %d", journal.ErrNewer, version, Version)
	case version < 1:
		return fmt.Errorf("%w: the store has no format version", journal.ErrDamaged)
	}
	return nil
}

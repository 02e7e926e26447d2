package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

var dialect = sqlstore.Dialect{
	Serial: "INTEGER PRIMARY KEY AUTOINCREMENT",
	Bytes:  "BLOB",
	Unhex:  "SELECT unhex(value) FROM json_each($1)",
}

// database implements [sqlstore.Database].
type database struct {
	owners
	*writer
	reading *sql.DB
	queries sync.Map // from SQL to *sql.Stmt
}

func (*database) Dialect() sqlstore.Dialect { return dialect }

func (d *database) Query(ctx context.Context, query sqlstore.Statement, row func(sqlstore.Row) error) error {
	prepared, ok := d.queries.Load(query.SQL)
	if !ok {
		stmt, err := d.reading.PrepareContext(ctx, query.SQL)
		if err != nil {
			return explain(err)
		}
		if prepared, ok = d.queries.LoadOrStore(query.SQL, stmt); ok {
			defer stmt.Close()
		}
	}
	rows, err := prepared.(*sql.Stmt).QueryContext(ctx, query.Args...)
	if err != nil {
		return explain(err)
	}
	return eachRow(ctx, rows, row)
}

func eachRow(ctx context.Context, rows *sql.Rows, row func(sqlstore.Row) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			if ctx.Err() != nil { // which fails a scan, though nothing is damaged
				return ctx.Err()
			}
			return err
		}
	}
	return explain(rows.Err())
}

// SQLite has no way to wake another process.
func (*database) Announce(context.Context, string)     {}
func (*database) Listen(context.Context, func(string)) {}

// Close closes the writer last, so that it folds the log into the file.
func (d *database) Close() error { return errors.Join(d.reading.Close(), d.close()) }

// code returns SQLite's primary result code for err.
func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return codes.SQLITE_OK
}

func explain(err error) error {
	switch code(err) {
	case codes.SQLITE_NOTADB:
		return errForeign
	case codes.SQLITE_CORRUPT:
		return fmt.Errorf("%w: %w", journal.ErrDamaged, err)
	}
	return err
}

package sqlite

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// inspect returns the layout of the tables, which is 0 for an empty database, or an error if this version
// cannot use them.
func inspect(ctx context.Context, db querier) (layout int, err error) {
	var application, objects, tables int
	err = db.QueryRowContext(ctx, `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema),
		(SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name GLOB 'errand_*')
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &layout, &objects, &tables)
	switch {
	case err != nil:
		return 0, err
	case application == 0 && layout == 0 && objects == 0:
		return 0, nil
	case application != applicationID:
		return 0, errForeign
	case layout <= sqlstore.Version && tables < len(sqlstore.Tables):
		return 0, fmt.Errorf("%w: a table is missing", journal.ErrDamaged)
	}
	return layout, sqlstore.CheckVersion(layout)
}

// setUp makes the tables or brings them up to date, unless another process has just done so.
func (d *database) setUp(ctx context.Context) error {
	if err := d.begin(ctx); err != nil {
		return err
	}
	layout, err := inspect(ctx, d.conn)
	if err != nil || layout == sqlstore.Version {
		return d.end(err)
	}
	err = sqlstore.SetUp(ctx, transaction{d.conn, d.owners}, dialect, layout)
	if err == nil {
		_, err = d.conn.ExecContext(ctx,
			fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, sqlstore.Version))
	}
	return d.end(err)
}

// transaction implements [sqlstore.Tx].
type transaction struct {
	conn *sql.Conn
	owners
}

func (t transaction) Query(ctx context.Context, query sqlstore.Statement, row func(sqlstore.Row) error) error {
	rows, err := t.conn.QueryContext(ctx, query.SQL, query.Args...)
	if err != nil {
		return explain(err)
	}
	return eachRow(ctx, rows, row)
}

func (t transaction) Exec(ctx context.Context, s sqlstore.Statement) error {
	_, err := t.conn.ExecContext(ctx, s.SQL, s.Args...)
	return err
}

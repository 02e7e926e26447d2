//go:build integration

package postgres

import (
	"sync"
	"testing"

	"github.com/errand-go/errand/store/internal/sqlstore"
)

func TestIntegrationARefusedWriteDoesNotFailThoseBesideIt(t *testing.T) {
	t.Parallel()
	place := place(t)
	db, err := open(t.Context(), place)
	check(t, err)
	defer db.Close()
	execute(t, place, `CREATE TABLE numbers (n INT PRIMARY KEY, tx BIGINT DEFAULT txid_current())`)
	writeAll := func(from, to int) {
		var all sync.WaitGroup
		for n := from; n < to; n++ {
			all.Go(func() {
				guard := sqlstore.Statement{SQL: `INSERT INTO numbers (n) VALUES ($1) ON CONFLICT DO NOTHING`, Args: []any{n}}
				if ok, err := db.Write(t.Context(), []sqlstore.Statement{guard}); err != nil || ok != (from == 0 || n >= 100) {
					t.Errorf("writing %d gave %v and %v", n, ok, err)
				}
			})
		}
		all.Wait()
	}
	writeAll(0, 100)
	writeAll(50, 150)
	var rows, transactions int
	check(t, db.pool.QueryRow(t.Context(), `SELECT count(*), count(DISTINCT tx) FILTER (WHERE n < 100) FROM numbers`).
		Scan(&rows, &transactions))
	if rows != 150 || transactions == 100 {
		t.Errorf("there are %d rows, and the first 100 took %d transactions", rows, transactions)
	}
}

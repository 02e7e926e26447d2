package main

import (
	"database/sql"
	"sync"

	_ "modernc.org/sqlite"

	"github.com/errand-go/errand/bench/workload"
)

// A store commits rows to SQLite. Those that arrive during one commit share the next.
type store struct {
	db      *sql.DB
	insert  *sql.Stmt
	writing sync.Mutex

	mu      sync.Mutex
	waiting [][]byte
}

func openStore(path string) *store {
	db := workload.Must(sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"))
	workload.Must(db.Exec(`CREATE TABLE steps (data BLOB)`))
	return &store{db: db, insert: workload.Must(db.Prepare(`INSERT INTO steps VALUES ($1)`))}
}

// commit returns once a row is durable. A nil store keeps nothing.
func (s *store) commit(row []byte) {
	if s == nil {
		return
	}
	s.mu.Lock()
	s.waiting = append(s.waiting, row)
	s.mu.Unlock()

	s.writing.Lock()
	defer s.writing.Unlock()
	switch rows := s.take(); len(rows) {
	case 0: // an earlier commit had it
	case 1:
		workload.Must(s.insert.Exec(rows[0]))
	default:
		tx := workload.Must(s.db.Begin())
		insert := tx.Stmt(s.insert)
		for _, row := range rows {
			workload.Must(insert.Exec(row))
		}
		workload.Check(tx.Commit())
	}
}

func (s *store) take() (rows [][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows, s.waiting = s.waiting, nil
	return rows
}

package sqlite

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

// A statement that went through a whole table would make each turn dearer as the store grows.
func TestNoStatementOfAConversationScansATable(t *testing.T) {
	ctx := t.Context()
	db, err := open(ctx, filepath.Join(t.TempDir(), "runs.db"))
	if err != nil {
		t.Fatal(err)
	}
	store := &Store{sqlstore.New(db)}
	defer store.Close()
	runner := &errand.Runner{Agent: &errand.Agent{Model: errandtest.Say("So it is.")}, Store: store}
	for range 2 {
		in := errand.Input{Prompt: "And?", Conversation: "c", Labels: map[string]string{"customer": "7"}}
		res, err := runner.Run(ctx, in)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := store.Events(ctx, res.Run, 0); err != nil {
			t.Fatal(err)
		}
	}

	statements := slices.Collect(maps.Keys(db.prepared))
	for query := range db.queries.Range {
		statements = append(statements, query.(string))
	}
	scan := regexp.MustCompile(`^SCAN (errand_\w+|a|p|l)\b|AUTOMATIC`)
	for _, statement := range statements {
		plan := sqlstore.Statement{SQL: "EXPLAIN QUERY PLAN " + statement, Args: make([]any, 20)}
		err := db.Query(ctx, plan, func(row sqlstore.Row) error {
			var step string
			err := row.Scan(new(int), new(int), new(int), &step)
			if scan.MatchString(step) {
				t.Errorf("%s, in\n%s", step, statement)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

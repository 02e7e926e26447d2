//go:build integration

package postgres

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
)

// pooledPlace returns the URL of a new, empty schema behind PgBouncer. That takes no search_path,
// so the schema is that of a user of its own, whose default isolation is the strictest.
func pooledPlace(t testing.TB) string {
	u, err := url.Parse(os.Getenv("ERRAND_TEST_PGBOUNCER"))
	if err != nil || u.Host == "" {
		t.Fatal("ERRAND_TEST_PGBOUNCER is not set: run .ci/integration pgbouncer")
	}
	server, user := os.Getenv("ERRAND_TEST_POSTGRES"), "test_"+strings.ToLower(rand.Text())
	execute(t, server, strings.ReplaceAll(`CREATE USER NAME PASSWORD 'NAME'; CREATE SCHEMA AUTHORIZATION NAME;
		ALTER USER NAME SET default_transaction_isolation = 'serializable'`, "NAME", user))
	t.Cleanup(func() { execute(t, server, "DROP SCHEMA "+user+" CASCADE") })
	u.User = url.UserPassword(user, user)
	return u.String()
}

func TestIntegrationStoreBehindPgBouncer(t *testing.T) {
	t.Parallel()
	pooled := engine
	pooled.Place = pooledPlace
	pooled.Run(t)
}

func TestIntegrationPooledSessionsAreLeftAsTheyWere(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	place := pooledPlace(t)
	owner, sender := opened(t, place), opened(t, place)
	w := journaltest.Start(t, owner, "r", nil)
	notified := w.Watch()
	check(t, sender.Post(ctx, "r", journal.Letter{ID: "l"}))
	select {
	case <-notified:
	case <-ctx.Done():
		t.Fatal("the owner did not hear of the letter")
	}
	w.Append(journaltest.Read("l"))
	for range 10 { // the pooler takes its sessions in turn
		got := execute(t, place, `SHOW default_transaction_isolation; SELECT pg_listening_channels();
			SELECT name FROM pg_prepared_statements`)
		if got != "serializable" {
			t.Fatalf("another client finds %q", got)
		}
	}
}

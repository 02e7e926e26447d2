//go:build integration

package conformance_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	dbossdk "github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/engine/dbos"
	"github.com/errand-go/errand/engine/prefect"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/postgres"
)

func TestIntegrationPostgreSQL(t *testing.T) { conform(t, "postgres", 8) }
func TestIntegrationTemporal(t *testing.T)   { conform(t, "temporal", 8) }
func TestIntegrationDBOS(t *testing.T)       { conform(t, "dbos", 4) }
func TestIntegrationPrefect(t *testing.T)    { conform(t, "prefect", 4) }

func init() {
	backends["postgres"] = &backend{place: newSchema, open: openPostgres}
	backends["dbos"] = &backend{
		place: newSchema, open: openPostgres, connect: connectDBOS, serve: serveDBOS, shown: shownByDBOS,
		cancel: cancelInDBOS,
	}
	backends["prefect"] = &backend{
		place: newSchema, open: openPostgres, shown: shownByPrefect, cancel: cancelInPrefect,
		connect: func(r *rig, runner *errand.Runner) *errand.Runner {
			return prefect.NewRunner(&prefect.Client{URL: server(r, "PREFECT")}, runner)
		},
		serve: func(ctx context.Context, _ setup, runner *errand.Runner) error {
			return prefect.Serve(ctx, &prefect.Client{URL: os.Getenv("ERRAND_TEST_PREFECT")}, runner)
		},
	}
}

// server returns the address of a server, without which a test fails.
func server(t testing.TB, name string) string {
	address := os.Getenv("ERRAND_TEST_" + name)
	if address == "" {
		t.Fatalf("ERRAND_TEST_%s is not set: run .ci/integration %s", name, strings.ToLower(name))
	}
	return address
}

func newSchema(t testing.TB) string {
	url, schema := server(t, "POSTGRES"), "test_"+strings.ToLower(rand.Text())
	conn, err := pgx.Connect(t.Context(), url)
	if err == nil {
		defer conn.Close(t.Context())
		_, err = conn.Exec(t.Context(), "CREATE SCHEMA "+schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	return url + "&search_path=" + schema
}

func openPostgres(ctx context.Context, url string) (journal.Store, error) {
	return postgres.Open(ctx, url)
}

// dbosConfig gives each test a DBOS of its own, since a worker that starts recovers all of its executor's workflows.
func dbosConfig(s setup, logger *slog.Logger) dbossdk.Config {
	return dbossdk.Config{
		AppName: "test", ApplicationVersion: "1", DatabaseURL: os.Getenv("ERRAND_TEST_POSTGRES"), DatabaseSchema: s.ID,
		Logger: logger,
	}
}

func dbosClient(r *rig) dbossdk.Client {
	c, err := dbossdk.NewContext(context.Background(), dbosConfig(r.setup, r.client.Logger))
	r.must(err)
	r.Cleanup(func() { r.must(dbossdk.Shutdown(c, time.Minute)) })
	return c
}

func connectDBOS(r *rig, runner *errand.Runner) *errand.Runner {
	return dbos.NewRunner(dbosClient(r), runner)
}

func serveDBOS(ctx context.Context, s setup, runner *errand.Runner) error {
	c, err := dbossdk.NewContext(context.Background(), dbosConfig(s, runner.Logger))
	if err == nil {
		err = dbos.Register(c, runner)
	}
	if err == nil {
		err = dbossdk.Launch(c)
	}
	if err != nil {
		return err
	}
	<-ctx.Done()
	return dbossdk.Shutdown(c, time.Minute)
}

func dbosWorkflow(r *rig) (dbossdk.Client, string) {
	c := dbosClient(r)
	found, err := dbossdk.ListWorkflows(c, dbossdk.WithFilterWorkflowIDPrefix("errand:"+r.ID+":"))
	if err != nil || len(found) != 1 {
		r.Fatalf("got %d workflows, %v; want one", len(found), err)
	}
	return c, found[0].ID
}

func shownByDBOS(r *rig) (titles []string) {
	steps, err := dbossdk.GetWorkflowSteps(dbosWorkflow(r))
	r.must(err)
	for _, step := range steps[1:] {
		titles = append(titles, step.StepName)
	}
	return titles
}

func cancelInDBOS(r *rig) { r.must(dbossdk.CancelWorkflow(dbosWorkflow(r))) }

type prefectRecord struct{ ID, Name string }

func askPrefect(r *rig, path, body string, out any) {
	for {
		resp, err := http.Post(server(r, "PREFECT")+path, "application/json", bytes.NewBufferString(body))
		r.must(err)
		defer resp.Body.Close()
		if resp.StatusCode/100 == 2 {
			r.must(json.NewDecoder(resp.Body).Decode(out))
			return
		} else if resp.StatusCode != http.StatusServiceUnavailable {
			r.Fatalf("%s: %s", path, resp.Status)
		}
	}
}

func shownByPrefect(r *rig) (titles []string) {
	var tasks []prefectRecord
	askPrefect(r, "/task_runs/filter", `{"flow_runs": {"name": {"any_": ["`+r.ID+`"]}},
		"task_runs": {"state": {"type": {"any_": ["COMPLETED"]}}}, "sort": "EXPECTED_START_TIME_ASC"}`, &tasks)
	for _, task := range tasks {
		titles = append(titles, task.Name)
	}
	return titles
}

func cancelInPrefect(r *rig) {
	var flowRuns []prefectRecord
	askPrefect(r, "/flow_runs/filter", `{"flow_runs": {"name": {"any_": ["`+r.ID+`"]}}}`, &flowRuns)
	askPrefect(r, "/flow_runs/"+flowRuns[0].ID+"/set_state", `{"state": {"type": "CANCELLING"}}`, new(struct{}))
}

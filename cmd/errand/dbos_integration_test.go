//go:build unix && integration

package main

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/errand-go/errand/errandtest"
)

func postgresURL(t *testing.T) *url.URL {
	u, err := url.Parse(os.Getenv("ERRAND_TEST_POSTGRES"))
	if err != nil || u.Host == "" {
		t.Fatal("ERRAND_TEST_POSTGRES is not set: run .ci/integration")
	}
	return u
}

func TestIntegrationCommandsSetUpDBOSTogether(t *testing.T) {
	t.Parallel()
	alone := newDBOSDatabase(t)
	p := newProject(t, lone, errandtest.Say("done"))
	run := p.run(0, "run", "agents.yaml", "go", "--json").report().Run
	p.env = append(p.env, "DBOS_SYSTEM_DATABASE_URL="+alone)
	p.run(0, "show", run, "--engine", "dbos")
	want := dbosIndexes(t, alone)
	for range 3 {
		database := newDBOSDatabase(t)
		runTogetherOnDBOS(t, database)
		if got := dbosIndexes(t, database); len(got) == 0 || !slices.Equal(got, want) {
			t.Fatalf("got the indexes %q; want %q", got, want)
		}
	}
}

// runTogetherOnDBOS starts a worker and a client for each of three agents, all at once.
func runTogetherOnDBOS(t *testing.T, database string) {
	p := newProject(t, lone, errandtest.Say("done"))
	p.env = append(p.env, "DBOS_SYSTEM_DATABASE_URL="+database)
	var workers, clients []*process
	for i := range 3 {
		file := fmt.Sprintf("%d.yaml", i)
		p.write(file, fmt.Sprintf("%sname: agent%d", lone, i))
		workers = append(workers, p.command("worker", file, "--engine", "dbos").start())
		clients = append(clients, p.command("run", file, "go", "--engine", "dbos").start())
	}
	for _, client := range clients {
		contains(t, client.exits(0).stdout.String(), "done")
	}
	for _, worker := range workers {
		if text := worker.signal(syscall.SIGTERM).exits(0).stderr.String(); strings.Count(text, "\n") != 1 {
			t.Errorf("want only the worker's first line, in %q", text)
		}
	}
}

// newDBOSDatabase returns the URL of a database that does not exist yet.
func newDBOSDatabase(t *testing.T) string {
	u := postgresURL(t)
	u.Path = "dbos_" + strings.ToLower(rand.Text())
	return u.String()
}

func dbosIndexes(t *testing.T, database string) (names []string) {
	conn, err := pgx.Connect(t.Context(), database)
	if err == nil {
		defer conn.Close(t.Context())
		err = conn.QueryRow(t.Context(), `SELECT array_agg(relname::text ORDER BY relname)
			FROM pg_index JOIN pg_class ON oid = indexrelid
			WHERE relnamespace = 'dbos'::regnamespace AND indisvalid`).Scan(&names)
	}
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func TestIntegrationDBOSReportsAWrongPassword(t *testing.T) {
	t.Parallel()
	u := postgresURL(t)
	u.User = url.UserPassword("errand", "mistyped")
	p := newProject(t, lone, echo)
	p.env = append(p.env, "DBOS_SYSTEM_DATABASE_URL="+u.String())
	c := p.run(2, "worker", "agents.yaml", "--engine", "dbos").says("password authentication failed")
	if text := c.stderr.String(); strings.Contains(text, "mistyped") {
		t.Errorf("the password is in %q", text)
	}
}

func TestIntegrationADBOSWorkerCanBeStoppedWhileItStarts(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone+`mcp: {mute: {command: sh, args: [-c, "echo up > started; cat > /dev/null"]}}`, echo)
	p.env = append(p.env, "DBOS_SYSTEM_DATABASE_URL="+newDBOSDatabase(t))
	worker := p.command("worker", "agents.yaml", "--engine", "dbos").start()
	eventually(t, "the MCP server has started", func() bool { return p.read("started") != "" })
	worker.signal(syscall.SIGTERM).exits(143)
}

//go:build unix

package main

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"
)

func TestEngineMistakes(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone, echo)
	p.run(2, "run", "agents.yaml", "go", "--engine", "airflow").says("temporal, dbos, prefect")
	p.run(2, "worker", "agents.yaml").says("--engine")
	p.run(2, "run", "agents.yaml", "go", "--engine", "dbos", "--root", ".").says("errand worker")
	for engine, variable := range map[string]string{
		"temporal": "TEMPORAL_ADDRESS", "dbos": "DBOS_SYSTEM_DATABASE_URL", "prefect": "PREFECT_API_URL",
	} {
		p.run(2, "worker", "agents.yaml", "--engine", engine).says(variable)
		p.run(2, "run", "agents.yaml", "go", "--engine", engine).says(variable)
	}
	for _, password := range []string{"se%zzcret", "se/cret", "se@cret", "se#cret"} {
		c := p.command("worker", "agents.yaml", "--engine", "dbos")
		c.Env = append(c.Env, "DBOS_SYSTEM_DATABASE_URL=postgres://user:"+password+"@127.0.0.1:1/db")
		if text := c.start().exits(2).says("percent-encode").stderr.String(); strings.Contains(text, "cret") {
			t.Errorf("the password is in %q", text)
		}
	}
	for address, want := range map[string]string{
		"sqlite:unsupported.db": "postgres:// URL",
		"postgresql+psycopg://user:secret@127.0.0.1:1/db?sslmode=disable": "postgres:// URL",
		"host=127.0.0.1 port=1 password = secret sslmode=mistyped":        "postgres:// URL",
		"postgres://user:secret@127.0.0.1:1/db?sslmode=mistyped":          "sslmode",
		"postgresql://user:secret@127.0.0.1:1/db":                         "connection refused",
	} {
		c := p.command("worker", "agents.yaml", "--engine", "dbos")
		c.Env = append(c.Env, "DBOS_SYSTEM_DATABASE_URL="+address, "PGHOST="+p.dir)
		text := c.start().exits(2).says("connecting to dbos", want).stderr.String()
		if strings.Contains(text, "level=ERROR") || strings.Contains(text, "secret") {
			t.Errorf("want the error once and without the password, in %q", text)
		}
	}
	if runs := p.runs(); len(runs) > 0 {
		t.Errorf("runs were stored: %+v", runs)
	}
}

func TestADBOSDatabaseThatIsDownIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	var tries atomic.Int32
	go func() {
		for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
			tries.Add(1)
			conn.Close()
		}
	}()
	p := newProject(t, lone, echo)
	p.env = append(p.env, "DBOS_SYSTEM_DATABASE_URL=postgres://user@"+server.Addr().String()+"/db?sslmode=disable")
	p.run(2, "run", "agents.yaml", "go", "--engine", "dbos").says("failed to connect")
	if n := tries.Load(); n == 0 || n > 5 {
		t.Errorf("the server was tried %d times; want the error at once", n)
	}
}

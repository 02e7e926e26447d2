//go:build unix

package main

import (
	"strings"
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
	c := p.command("worker", "agents.yaml", "--engine", "dbos")
	c.Env = append(c.Env, "DBOS_SYSTEM_DATABASE_URL=sqlite:unsupported.db")
	if text := c.start().exits(2).says("connecting to dbos").stderr.String(); strings.Contains(text, "level=ERROR") {
		t.Errorf("want the error once, in %q", text)
	}
	if runs := p.runs(); len(runs) > 0 {
		t.Errorf("runs were stored: %+v", runs)
	}
}

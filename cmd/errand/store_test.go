//go:build unix

package main

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"github.com/errand-go/errand/errandtest"
)

func TestWhereTheStoreIs(t *testing.T) {
	t.Parallel()
	p := newProject(t, lone, errandtest.Say("hello"))
	private := func(name string) {
		t.Helper()
		if info, err := os.Stat(p.path(name)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	p.run(0, "run", "agents.yaml", "go")
	private("state/errand")
	private("state/errand/runs.db")

	p.env = append(p.env, "ERRAND_STORE=from-env.db")
	if len(p.runs()) != 0 || p.read("from-env.db") != "" {
		t.Error("listing made or found a store")
	}
	p.run(0, "run", "agents.yaml", "go", "--store", "from-flag.db")
	first, second := p.run(0, "run", "agents.yaml", "first", "--json").report(), p.run(0, "run", "agents.yaml", "second",
		"--json").report()
	private("from-flag.db")
	if runs := p.runs(); len(runs) != 2 || runs[0].Run != second.Run || runs[0].Status != "completed" {
		t.Errorf("%+v", runs)
	}
	contains(t, p.run(0, "rm", second.Run, "--json").stdout.String(), `"removed":true`)
	if list := p.run(0, "runs").stdout.String(); !strings.Contains(list, first.Run) || strings.Contains(list, second.Run) {
		t.Error(list)
	}
	if out := p.run(2, "runs", "--store", "mysql://user:secret@127.0.0.1/db").says(
		"postgres://").stderr.String(); strings.Contains(out, "secret") {
		t.Error(out)
	}
}

func TestADamagedOrNewerStoreIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t, payments, paying(pay("the mill")))
	id := p.run(3, "run", "agents.yaml", "go", "--json", "--store", "good.db").report().Run
	good := p.read("good.db")
	newer := []byte(good)
	binary.BigEndian.PutUint32(newer[60:], 99) // SQLite's user_version

	for _, test := range []struct{ name, content, want string }{
		{"text", strings.Repeat("not a database\n", 100), "damaged"},
		{"cut short", good[:len(good)/2], "damaged"},
		{"altered", strings.ReplaceAll(good, "the mill", "the mole"), "damaged"},
		{"newer", string(newer), "newer"},
	} {
		p.write(test.name, test.content)
		commands := [][]string{
			{"show", id}, {"resume", id, "--approve", "all"}, {"cancel", id}, {"run", "agents.yaml", "go", "--continue", id},
		}
		for _, args := range commands {
			if r := p.run(2, append(args, "--json", "--store", test.name)...).says(test.want).report(); r.Error.Kind != "store" {
				t.Errorf("%s, %q: %+v", test.name, args, r.Error)
			}
		}
		p.run(2, "runs", "--store", test.name).says(test.want)
		if p.read(test.name) != test.content || p.payments() > 0 {
			t.Errorf("%s: the store was changed or acted on", test.name)
		}
	}
}

//go:build unix && integration

package main

import (
	"crypto/rand"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/errand-go/errand/errandtest"
)

// engineVariables are, for each engine, the variable that the command reads, and the one that has its value.
var engineVariables = map[string][2]string{
	"temporal": {"TEMPORAL_ADDRESS", "ERRAND_TEST_TEMPORAL"},
	"dbos":     {"DBOS_SYSTEM_DATABASE_URL", "ERRAND_TEST_POSTGRES"},
	"prefect":  {"PREFECT_API_URL", "ERRAND_TEST_PREFECT"},
}

func TestIntegrationEngines(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for engine, variables := range engineVariables {
		tests[engine] = func(t *testing.T) {
			address := os.Getenv(variables[1])
			if address == "" {
				t.Fatalf("%s is not set: run .ci/integration", variables[1])
			}
			model, name := paying(pay("mill")), "Lead_"+rand.Text()[:8]
			slow, asked := hangOnce(errandtest.Say("unwanted"))
			model["other"] = slow
			p := newProject(t, strings.Replace(payments, "name: lead", "name: "+name, 1), model)
			p.write("other.yaml", lone+"instructions: other\nname: other_"+name)
			p.env = append(p.env, variables[0]+"="+address)
			worker := p.command("worker", "agents.yaml", "--engine", engine).start()
			other := p.command("worker", "other.yaml", "--engine", engine).start()

			r := p.run(3, "run", "agents.yaml", "go", "--json", "--engine", engine).report()
			contains(t, p.run(0, "show", r.Run, "--engine", engine).stdout.String(), "suspended", "Engine:   "+engine)
			p.write("agents.yaml", "only the worker has the agent")
			contains(t, p.run(0, "resume", r.Run, "--approve", "all").stdout.String(), "paid")
			p.run(2, "resume", r.Run, "--approve", r.Pending[0].ID, "--engine", engine).says("refused")

			p.write("items.txt", "a\nb\n")
			p.write("agents.yaml", lone+"name: "+name)
			p.run(3, "run", "agents.yaml", "--each", "items.txt", "--engine", engine).says("0 of 2 done, 0 failed, 2 waiting")

			client := p.command("run", "other.yaml", "go", "--json", "--engine", engine).start()
			await(t, asked)
			if r := client.signal(os.Interrupt).exits(130).report(); r.Status != "cancelled" {
				t.Errorf("after Ctrl-C the run is %s", r.Status)
			}
			worker.signal(syscall.SIGTERM).exits(0)
			other.signal(os.Interrupt).exits(0)

			client = p.command("run", "other.yaml", "go", "--engine", engine).start()
			eventually(t, "the run is queued", func() bool {
				return strings.Contains(p.run(0, "runs").stdout.String(), "waiting for")
			})
			client.signal(syscall.SIGTERM).exits(143)
			p.run(0, "cancel", p.runs()[0].Run, "--engine", engine).says("is cancelled")
			if n := p.payments(); n != 1 {
				t.Errorf("it paid %d times", n)
			}
		}
	}
	together(t, tests)
}

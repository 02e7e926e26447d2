// Command durable measures what it costs errand and its peers to keep their work in a database.
// Run it from the folder above: go run ./durable -postgres URL
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/errand-go/errand/bench/setup"
	"github.com/errand-go/errand/bench/workload"
)

type system struct {
	name    string
	command []string
}

func main() {
	postgres := flag.String("postgres", "", "the URL of a database for tests; without one, SQLite alone is measured")
	rounds := flag.Int("rounds", 3, "processes for each figure; the median is reported")
	flag.Parse()
	errand := workload.Must(setup.Go("systems/errand/durable"))
	python := workload.Must(setup.Python("systems/langgraph"))

	fmt.Print("| 200 turns on SQLite | CPU, s | Store, MB |\n|---|---|---|\n")
	compare(*rounds, "", "| %s | %.2f | %.1f |\n",
		system{"errand", []string{errand, "conversation"}},
		system{"LangGraph with DeltaChannel", []string{python, "systems/langgraph/conversation.py"}})
	if *postgres != "" {
		fmt.Print("\n| 64 runs at once on PostgreSQL | Steps a second | CPU of the client, ms a step |\n|---|---|---|\n")
		compare(*rounds, *postgres, "| %s | %.0f | %.3f |\n",
			system{"errand", []string{errand, "steps"}}, system{"DBOS", []string{errand, "dbos"}})
	}
}

// compare takes the systems in turn, and prints a row for each. A system is given a database, or else
// a new file, and prints two figures.
func compare(rounds int, database, row string, systems ...system) {
	figures := make([][2][]float64, len(systems))
	for range rounds {
		for i, sys := range systems {
			dir := workload.Must(os.MkdirTemp("bin", "store"))
			place := database
			if place == "" {
				place = filepath.Join(dir, "runs.db")
			}
			cmd := exec.Command(sys.command[0], sys.command[1], place)
			cmd.Stderr = os.Stderr
			var a, b float64
			out, err := cmd.Output()
			if _, unread := fmt.Sscan(string(out), &a, &b); err != nil || unread != nil {
				log.Fatalf("%s printed %q: %v", sys.name, out, err)
			}
			figures[i][0], figures[i][1] = append(figures[i][0], a), append(figures[i][1], b)
			workload.Check(os.RemoveAll(dir))
		}
	}
	for i, sys := range systems {
		fmt.Printf(row, sys.name, median(figures[i][0]), median(figures[i][1]))
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// Command bills runs errand and its peers against a fake Messages API that caches prefixes, and prints
// what each is billed. Run it from the folder above: go run ./bills
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"

	"github.com/errand-go/errand/bench/setup"
	"github.com/errand-go/errand/bench/workload"
)

type system struct {
	name       string
	command    []string
	strategies []string
}

func main() {
	alone := flag.Bool("alone", false, "leave out the peers")
	flag.Parse()
	systems := []system{{"errand", []string{workload.Must(setup.Go("systems/errand/bills"))}, []string{""}}}
	if !*alone {
		harness := []string{workload.Must(setup.Python("systems/harness")), "systems/harness/bills.py"}
		systems = append(systems,
			system{"Eino", []string{workload.Must(setup.Go("systems/eino/bills"))}, []string{"summarize", "clear"}},
			system{"pydantic-ai-harness", harness, []string{"summarize", "in-context", "clear"}})
	}
	fmt.Print("| Siblings | Bill, thousands | Seconds |\n|---|---|---|\n")
	for _, sys := range systems {
		s := &server{latency: 300 * time.Millisecond}
		sys.run(s, 2*workload.Siblings+2, "-w", "siblings")
		fmt.Printf("| %s | %.0f | %.1f |\n", sys.name, s.bill/1000, s.took.Seconds())
	}
	fmt.Print("\n| Job | Bill, thousands | Mean context, thousands | Summaries |\n|---|---|---|---|\n")
	for _, sys := range systems {
		for _, strategy := range sys.strategies {
			s := &server{job: true}
			sys.run(s, workload.JobCalls+1, "-w", "job", "-strategy", strategy)
			sum := 0
			for _, tokens := range s.contexts {
				sum += tokens
			}
			fmt.Printf("| %s %s | %.0f | %.1f | %d |\n",
				sys.name, strategy, s.bill/1000, float64(sum)/1000/float64(len(s.contexts)), s.summaries)
		}
	}
}

// run runs a system against a server, and checks that it made the workload's requests.
func (sys system) run(s *server, requests int, args ...string) {
	s.cache = cache{}
	listener := httptest.NewServer(s)
	cmd := exec.Command(sys.command[0], append(append(sys.command[1:], "-url", listener.URL), args...)...)
	cmd.Stderr = os.Stderr
	err := cmd.Run()
	listener.Close()
	if err != nil || len(s.contexts) != requests {
		log.Fatalf("%s %v made %d requests, not %d: %v", sys.name, args, len(s.contexts), requests, err)
	}
}

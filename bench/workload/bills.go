package workload

import (
	"flag"
	"log"
	"strings"
)

// The workloads whose bills are compared. systems/harness/bills.py has the same figures.
const (
	Siblings  = 50
	JobCalls  = 300
	Window    = 128_000
	Threshold = Window * 85 / 100 // where errand compacts
	Claude    = "claude-sonnet-5-5"
)

// Fetch is the input of their one tool.
type Fetch struct {
	N int `json:"n"`
}

// Prose returns text of a size in bytes.
func Prose(size int) string { return strings.Repeat("all is well ", size/12+1)[:size] }

// A Bill is what a system is asked to do for one.
type Bill struct {
	URL      string
	Job      bool   // or else the siblings
	Strategy string // for compaction, if the system has several
	Rules    string // the instructions of the agent that fetches
	Result   string
}

// ReadBill reads the command line.
func ReadBill() Bill {
	b := Bill{Rules: Prose(80_000), Result: Prose(200)}
	flag.StringVar(&b.URL, "url", "", "the loopback fake")
	flag.StringVar(&b.Strategy, "strategy", "", "how to compact")
	w := flag.String("w", "", "siblings or job")
	flag.Parse()
	if !strings.Contains(b.URL, "://127.0.0.1:") {
		log.Fatal("-url must be the loopback fake")
	}
	if *w == "job" {
		b.Job, b.Rules, b.Result = true, System, Prose(4000)
	}
	return b
}

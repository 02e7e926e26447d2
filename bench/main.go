// Command bench runs errand and its peers on the same workloads, side by side, and prints
// a table of their costs. Run it on Linux, from this folder: go run .
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand-go/errand/bench/setup"
)

var (
	systems = flag.String("systems", "errand,errand+sqlite,eino,fantasy,genkit,python,floor,floor+sqlite",
		"what to measure")
	workloads = flag.String("w", "W1,W1s,W2,W3,W4,blocked,queued,suspended", "the workloads")
	protocols = flag.String("protocols", "h1,h2", "h1 is HTTP/1.1, and h2 TLS with HTTP/2")
	rounds    = flag.Int("rounds", 3, "processes for each figure; the cheapest is reported")

	goPeers = []string{"eino", "fantasy", "genkit"}
	// only lists the workloads of systems that do not run all of them.
	only = map[string][]string{
		"python": {"W1", "W3"}, "errand+sqlite": {"W1", "W2", "W3"},
		"floor": {"W1", "W1s", "W2", "W3", "W4"}, "floor+sqlite": {"W1", "W2", "W3"},
	}
	// folders has the systems whose folder is not their name.
	folders = map[string]string{"errand+sqlite": "errand", "floor": "errand/floor", "floor+sqlite": "errand/floor"}
)

func main() {
	flag.Parse()
	if err := bench(); err != nil {
		log.Fatal(err)
	}
}

func bench() error {
	bin, err := filepath.Abs("bin")
	if err != nil {
		return err
	}
	names := strings.Split(*systems, ",")
	if err := build(names); err != nil {
		return err
	}
	mock := exec.Command(programs["mock"], filepath.Join(bin, "cert.pem"))
	out, err := mock.StdoutPipe()
	if err != nil {
		return err
	}
	if err := mock.Start(); err != nil {
		return err
	}
	defer mock.Process.Kill() //nolint:errcheck // it may have ended
	var h1, h2 string
	if _, err := fmt.Fscan(bufio.NewReader(out), &h1, &h2); err != nil {
		return fmt.Errorf("the mock did not start: %w", err)
	}
	for protocol := range strings.SplitSeq(*protocols, ",") {
		fmt.Printf("\n| %s | %s | best Go peer ÷ errand |\n%s|\n", protocol, strings.Join(names, " | "),
			strings.Repeat("|---", len(names)+2))
		for w := range strings.SplitSeq(*workloads, ",") {
			if protocol == "h2" && w[0] != 'W' {
				continue
			}
			if err := row(bin, map[string]string{"h1": h1, "h2": h2}[protocol], w, names); err != nil {
				return err
			}
		}
	}
	return nil
}

// programs has the path of the mock, and of each system or its interpreter.
var programs = map[string]string{}

func build(names []string) (err error) {
	programs["mock"], err = setup.Go("mock")
	for _, name := range names {
		if err == nil && name == "python" {
			programs[name], err = setup.Python("systems/python")
		} else if err == nil {
			programs[name], err = setup.Go("systems/" + cmp.Or(folders[name], name))
		}
	}
	return err
}

// row measures one workload, taking the systems in turn so that they share the machine's moods.
func row(bin, url, w string, names []string) error {
	best := map[string]float64{}
	for round := range *rounds {
		for _, name := range names {
			some, limited := only[name]
			if limited && !slices.Contains(some, w) || name != "errand" && (w == "queued" || w == "suspended") ||
				best[name] > 3000 && round > 0 { // it takes seconds, so once will do
				continue
			}
			value, err := measure(bin, url, w, name)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", name, w, err)
			}
			if old, ok := best[name]; !ok || value < old {
				best[name] = value
			}
		}
	}
	unit, peer := "ms", math.Inf(1)
	if w[0] != 'W' {
		unit = "KB"
	}
	fmt.Printf("| %s, %s ", w, unit)
	for _, name := range names {
		value, ok := best[name]
		fmt.Print("| ")
		if ok {
			fmt.Printf("%.*f ", max(0, 2-int(math.Floor(math.Log10(value)))), value)
		}
		if ok && slices.Contains(goPeers, name) {
			peer = min(peer, value)
		}
	}
	fmt.Print("| ")
	if !math.IsInf(peer, 1) && best["errand"] > 0 {
		fmt.Printf("%.1fx ", peer/best["errand"])
	}
	fmt.Println("|")
	return nil
}

func measure(bin, url, w, name string) (float64, error) {
	args := []string{programs[name], "-url", url, "-cert", filepath.Join(bin, "cert.pem"), "-w", w}
	if name == "python" {
		args = slices.Insert(args, 1, "systems/python/main.py")
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stderr = os.Stderr
	if strings.HasSuffix(name, "+sqlite") {
		dir, err := os.MkdirTemp(bin, "store")
		if err != nil {
			return 0, err
		}
		defer os.RemoveAll(dir)
		cmd.Env = append(os.Environ(), "BENCH_SQLITE="+filepath.Join(dir, "runs.db"))
	}
	out, err := cmd.Output()
	if err != nil {
		return 0, err
	}
	var result struct{ Value float64 }
	err = json.Unmarshal(out, &result)
	return result.Value, err
}

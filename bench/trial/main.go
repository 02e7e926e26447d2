// Command trial gives tasks to a real model through the errand command, and counts the right answers.
// It shows whether a small model can use errand's own tools. docs/local-model.md says how to run it.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
)

var (
	errand = flag.String("errand", "errand", "the command to try")
	server = flag.String("server", "http://127.0.0.1:8080", "a server of Chat Completions, without /v1")
	model  = flag.String("model", "smollm2", "the model's name on that server")
	half   = flag.String("half", "tuned", "the tasks: tuned or untuned")
	only   = flag.String("run", "", "a regular expression that chooses tasks by name")
	teams  = flag.String("teams", "trial/teams", "the folder of the agent files")
)

func main() {
	flag.Parse()
	if err := trial(); err != nil {
		log.Fatal(err)
	}
}

func trial() error {
	tasks, known := halves[*half]
	if !known {
		return fmt.Errorf("there is no half %q", *half)
	}
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	target, err := url.Parse(*server)
	if err != nil {
		return err
	}
	byTeam := map[string][]task{}
	for _, t := range tasks {
		if chosen.MatchString(t.name) {
			byTeam[t.team] = append(byTeam[t.team], t)
		}
	}
	// The server batches the teams' requests, and each team's tasks reuse its cached prompts.
	var wg sync.WaitGroup
	var tried, right atomic.Int32
	for _, tasks := range byTeam {
		wg.Go(func() {
			for _, t := range tasks {
				tried.Add(1)
				if t.try(target) {
					right.Add(1)
				}
			}
		})
	}
	wg.Wait()
	fmt.Printf("%d of %d right\n", right.Load(), tried.Load())
	return nil
}

// try runs a task, and prints its transcript to standard error and its verdict to standard output.
func (t task) try(server *url.URL) (right bool) {
	var transcript bytes.Buffer
	proxy := httptest.NewServer(transcriber(server, &transcript))
	r, err := t.run(proxy.URL)
	proxy.Close()
	fmt.Fprintf(os.Stderr, "\n# %s\n%s", t.name, &transcript)
	if err != nil {
		log.Fatalf("%s: %v", t.name, err)
	}
	right = r.Status == "completed" && regexp.MustCompile("(?i)"+t.answer).MatchString(r.Output)
	verdict := "wrong"
	if right {
		verdict = "right"
	}
	fmt.Printf("%-10s %s %2d requests  %.120q\n", t.name, verdict, r.Usage.Requests, r.Output+r.Error.Message)
	return right
}

// A result is what errand run --json prints.
type result struct {
	Status, Output string
	Error          struct{ Message string }
	Usage          struct {
		Requests int
		Tokens   int `json:"input_tokens"`
	}
}

func (t task) run(baseURL string) (r result, err error) {
	state, err := os.MkdirTemp("", "trial")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(state)
	store := filepath.Join(state, "runs.db")
	cmd := exec.Command(*errand, "run", filepath.Join(*teams, t.team+".yaml"), t.prompt, "--json", "--no-stream",
		"--model", "openai-chat:"+*model, "--root", filepath.Join(*teams, "files"), "--store", store)
	cmd.Env = append(os.Environ(), "OPENAI_BASE_URL="+baseURL+"/v1", "OPENAI_API_KEY=")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output() // a run that fails still prints its result
	if json.Unmarshal(out, &r) != nil || r.Usage.Tokens == 0 {
		return r, errors.Join(err, fmt.Errorf("errand did not reach the model: %s%s", out, &stderr))
	}
	return r, nil
}

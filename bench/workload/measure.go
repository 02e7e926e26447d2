package workload

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Args is the input of every ordinary tool; Task is the input of a subagent.
type Args struct {
	Query string `json:"query"`
	Path  string `json:"path"`
	Limit int    `json:"limit"`
}
type Task struct {
	Request string `json:"request"`
}

// What every agent and tool is told.
const (
	Desc   = "Searches the project for a query under a path and returns up to limit matching lines."
	System = "You are a careful assistant. Use the tools to answer, and keep the answer short."
	Prompt = "Find where the config is loaded."
)

// Spec describes an agent for a system to build once, outside the measurement.
type Spec struct {
	Model  string
	Tools  []string
	Tool   func(Args) string
	Child  *Spec // exposed as the tool "child"
	Stream bool
	Hold   string // how the children of a memory workload are held: "blocked", "queued" or "suspended"
}

// Run runs an agent to its final text.
type Run func(ctx context.Context, prompt string) (string, error)

var (
	// URL and Client reach the mock.
	URL    string
	Client *http.Client
	// Serial marks a system that cannot run thousands of tool calls at once.
	Serial bool

	deltas, toolCalls atomic.Int64
)

// Delta must be called with each streamed piece of text.
func Delta(s string) {
	if s != "" {
		deltas.Add(1)
	}
}

// Check stops the program on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must is Check for a function with a result.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

func spec(model string, tools, resultSize int) *Spec {
	const line = "config.go:42:\tif err := load(\"app.yaml\"); err != nil { return }\n"
	result := strings.Repeat(line, resultSize/len(line)+1)[:resultSize]
	s := &Spec{Model: model, Tool: func(a Args) string {
		if a.Limit == 5 {
			toolCalls.Add(1)
		}
		return result
	}}
	for i := range tools {
		s.Tools = append(s.Tools, fmt.Sprint("tool_", i))
	}
	return s
}

// Main measures one workload and prints one line of JSON.
func Main(build func(*Spec) Run) {
	flag.StringVar(&URL, "url", "", "the loopback mock")
	w := flag.String("w", "W1", "workload")
	cert := flag.String("cert", "", "the mock's certificate, for https")
	prof := flag.String("prof", "", "write a CPU profile")
	reps := flag.Int("reps", 4, "batches; the cheapest is reported")
	flag.Parse()
	if !strings.Contains(URL, "://127.0.0.1:") {
		log.Fatal("-url must be the loopback mock")
	}
	tr := &http.Transport{MaxConnsPerHost: 64, MaxIdleConnsPerHost: 64, ForceAttemptHTTP2: true}
	if *cert != "" {
		tr.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		tr.TLSClientConfig.RootCAs.AppendCertsFromPEM(Must(os.ReadFile(*cert)))
	}
	Client = &http.Client{Transport: tr}

	var s *Spec
	var want [3]int64 // requests, tool calls, deltas
	switch *w {
	case "W1", "W1s":
		s, want = spec("short", 10, 200), [3]int64{3, 4, 0}
		s.Stream = *w == "W1s"
		if s.Stream {
			want[2] = 40
		}
	case "W2":
		s, want = spec("long", 10, 4096), [3]int64{101, 100, 0}
	case "W3":
		s, want = spec("fan", 0, 0), [3]int64{2 + 2*Fan, Fan, 0}
		s.Child = spec("child", 10, 200)
	case "W4":
		s, want = spec("stream", 0, 0), [3]int64{1, 0, 10000}
		s.Stream = true
	case "blocked", "queued", "suspended":
		hold(build, *w)
		return
	default:
		log.Fatal("unknown workload")
	}
	run, script := build(s), Scripts[s.Model]
	final := script[len(script)-1].Text()
	once := func() {
		if got := Must(run(context.Background(), Prompt)); got != final {
			log.Fatalf("wrong answer %.80q", got)
		}
	}
	once() // warm up
	if *prof != "" {
		Check(pprof.StartCPUProfile(Must(os.Create(*prof))))
		defer pprof.StopCPUProfile()
	}
	best := map[string]float64{}
	for range *reps {
		runtime.GC()
		stats()
		toolCalls.Store(0)
		deltas.Store(0)
		n, c0 := int64(0), CPU()
		for t0 := time.Now(); time.Since(t0) < 200*time.Millisecond; n++ {
			once()
		}
		c := CPU() - c0
		st := stats()
		if got := [3]int64{st.Requests, toolCalls.Load(), deltas.Load()}; got != [3]int64{
			n * want[0], n * want[1], n * want[2],
		} {
			log.Fatalf("%d runs did %v, want %v each", n, got, want)
		}
		f := float64(n)
		if ms := c.Seconds() * 1e3 / f; len(best) == 0 || ms < best["value"] {
			best = map[string]float64{"value": ms, "sentKB": float64(st.Bytes) / f / 1024}
		}
	}
	Check(json.NewEncoder(os.Stdout).Encode(best))
}

// CPU returns the time that this process has used.
func CPU() time.Duration {
	var u syscall.Rusage
	Check(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// stats reads and resets the mock's counters.
func stats() (s struct{ Requests, Bytes int64 }) {
	res := Must(Client.Get(URL + "/stats"))
	defer res.Body.Close()
	Must(fmt.Fscan(res.Body, &s.Requests, &s.Bytes))
	return s
}

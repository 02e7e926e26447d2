package provider_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/sqlite"
)

var (
	longSteps = flag.Int("steps", 100, "the calls of a long job, and the turns of a long conversation")
	everyCase = flag.Bool("every", false, "do long work in every case on every API, instead of in one case on each")
)

const (
	longWindow = 32_000
	longFact   = "The door code is 7491."
)

// A longRun is long work against a host with a small window. Its process dies in its first summary.
type longRun struct {
	*testing.T
	*host
	known, summarizes bool

	path      string
	runner    *errand.Runner
	dead      atomic.Bool
	summaries int
	fetched   map[int]int
}

// A mortal store takes no more events once its process is dead.
type mortal struct {
	journal.Store
	dead *atomic.Bool
}

type mortalLease struct {
	journal.Lease
	dead *atomic.Bool
}

func (m mortal) Create(ctx context.Context, run string, events []journal.Event) (journal.Lease, error) {
	lease, err := m.Store.Create(ctx, run, events)
	return mortalLease{lease, m.dead}, err
}

func (l mortalLease) Append(ctx context.Context, events []journal.Event) error {
	if l.dead.Load() {
		return journal.ErrLost
	}
	return l.Lease.Append(ctx, events)
}

type pageNumber struct {
	N int `json:"n"`
}

// restart makes a runner that shares nothing with the last but the store's file.
func (l *longRun) restart() {
	store, err := sqlite.Open(l.Context(), l.path)
	if err != nil {
		l.Fatal(err)
	}
	l.Cleanup(func() { store.Close() })
	l.dead.Store(false)
	fetch := errand.NewTool("fetch", "Fetches a page", func(_ context.Context, p pageNumber) (string, error) {
		l.fetched[p.N]++
		half := strings.Repeat("all is well ", 166)
		if p.N == 1 {
			half += longFact
		}
		return fmt.Sprintf("Page %d. %s%s", p.N, half, half), nil
	})
	agent := &errand.Agent{Model: l.open(endpoint{url: l.url}, "unlisted"), Tools: []errand.Tool{fetch}}
	agent.Limits.Requests, agent.Budget.Requests = errand.None, errand.None
	if l.known {
		agent.Model, agent.Context.Window = l.client(), longWindow
	}
	l.runner = &errand.Runner{Agent: agent, Store: mortal{store, &l.dead}}
}

// say has a turn, through any death of its process, and returns the answer.
func (l *longRun) say(prompt string) string {
	res, err := l.runner.Run(l.Context(), errand.Input{Prompt: prompt, Conversation: "c"})
	if errors.Is(err, journal.ErrLost) {
		l.restart()
		res, err = l.runner.Resume(l.Context(), res.Run)
	}
	if err != nil {
		l.Fatalf("%v; the host refused: %v", err, l.breaches)
	}
	return res.Output
}

// play is a model that knows nothing but what it is sent. It fetches pages up to the one that the prompt names.
func (l *longRun) play(_ tree, sent transcript) move {
	if strings.HasSuffix(sent.text, "the summary alone.") {
		l.summaries++
		l.dead.Store(l.summaries == 1)
		if !l.summarizes {
			return move{calls: []wireCall{{name: "fetch", args: `{"n":1}`}}}
		}
		return move{text: strings.Repeat("All is well. ", 150)}
	}
	var last string
	if n := len(sent.results); n > 0 {
		last = sent.results[n-1].text
	}
	var wanted, read int
	prompt := sent.text[strings.LastIndex(sent.text, "Please"):]
	_, _ = fmt.Sscanf(last, "Page %d", &read) // the first request has no result
	_, err := fmt.Sscanf(prompt, "Please read to page %d", &wanted)
	switch {
	case err == nil && read < wanted:
		return move{calls: []wireCall{{name: "fetch", args: fmt.Sprintf(`{"n":%d}`, read+1)}}}
	case !strings.HasPrefix(prompt, "Please recall"):
		return move{text: strings.Repeat("So it is. ", 300)}
	case strings.HasPrefix(last, "[id "):
		return move{text: last}
	}
	return move{calls: []wireCall{{name: "recall", args: `{"pattern":"door code"}`}}}
}

// eachLongRun has work done for each API, with the window known or not, and with summaries that succeed or fail.
func eachLongRun(t *testing.T, pages int, work func(*longRun)) {
	turn := pages
	eachAPI(t, func(t *testing.T, a api) {
		turn++
		for i := range 4 {
			l := &longRun{known: i%2 == 0, summarizes: i < 2}
			if !*everyCase && i != turn%4 {
				continue
			}
			t.Run(fmt.Sprintf("known %v, summarizes %v", l.known, l.summarizes), func(t *testing.T) {
				t.Parallel()
				l.T, l.host, l.path, l.fetched = t, newHost(t, a, l.play), filepath.Join(t.TempDir(), "runs.db"), map[int]int{}
				l.window = longWindow
				l.restart()
				work(l)
				l.restart()
				if answer := l.say("Please recall the code."); !strings.Contains(answer, longFact) {
					t.Errorf("it recalls %q", answer)
				}
				for page := 1; page <= pages; page++ {
					if l.fetched[page] != 1 {
						t.Fatalf("page %d was fetched %d times", page, l.fetched[page])
					}
				}
				if len(l.breaches) > 0 || l.summaries < 2 || l.overflows > 1 || l.known && l.overflows > 0 {
					t.Errorf("%d summaries, %d overflows, and the breaches %v", l.summaries, l.overflows, l.breaches)
				}
			})
		}
	})
}

func TestALongJobFitsASmallWindow(t *testing.T) {
	calls := max(*longSteps, 150) // with fewer, stubs are enough
	eachLongRun(t, calls, func(l *longRun) {
		l.say(fmt.Sprintf("Please read to page %d.", calls))
		l.Logf("%.1f%% of the input came from the cache, with %d summaries", 100*l.bill.readShare(), l.summaries)
		// Bedrock caches only for a model that is known to take its marks.
		if (l.known || l.name != "bedrock") && l.bill.readShare() < 0.9 {
			l.Fail()
		}
	})
}

func TestALongConversationFitsASmallWindow(t *testing.T) {
	eachLongRun(t, 1, func(l *longRun) {
		l.say("Please read to page 1.")
		for range *longSteps - 1 {
			l.say("Please go on.")
		}
	})
}

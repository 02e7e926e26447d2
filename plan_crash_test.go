package errand_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

// A world counts what has happened outside the processes that work on a plan.
type world struct {
	mu       sync.Mutex
	random   *rand.Rand
	alive    int // the only process whose acts count
	mended   bool
	requests map[string]int // that were answered
	effects  map[string]int
}

func (w *world) pause() {
	w.mu.Lock()
	d := time.Duration(1+w.random.IntN(1000)) * time.Millisecond
	w.mu.Unlock()
	time.Sleep(d)
}

func (w *world) count(process int, counts map[string]int, what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if process == w.alive {
		counts[what]++
	}
}

func (w *world) act(process int, what string) (string, error) {
	w.pause()
	w.count(process, w.effects, what)
	w.pause()
	return "done", nil
}

func filed(req *chat.Request) bool {
	results := et.LastResults(req)
	return len(results) > 0 && results[0].Outcome == chat.Success
}

// plan reads each of n documents, files it with an agent that at times needs approval, and reports on all.
// Until the world is mended, every 50th cannot be read and every 70th cannot be filed.
func (w *world) plan(process, n int) *errand.Agent {
	model := func(name string, reply func(doc int, req *chat.Request) chat.Model) chat.Model {
		return et.Then(func(req *chat.Request) chat.Model {
			w.pause()
			doc := must(strconv.Atoi(req.Messages[0].Text()))
			if !w.mended && (name == "read" && doc%50 == 0 || filed(req) && doc%70 == 0) {
				return et.Status(400)
			}
			w.count(process, w.requests, fmt.Sprint(name, doc, "/", len(req.Messages)))
			return reply(doc, req)
		})
	}
	say := func(doc int, _ *chat.Request) chat.Model { return et.Say(strconv.Itoa(doc)) }
	file := tool("file", func(_ context.Context, in args) (string, error) {
		return w.act(process, fmt.Sprint("file", in.N))
	})
	file.Validate = errand.Validator(func(_ context.Context, in args) error {
		if in.N%20 == 0 {
			return errand.NeedApproval(nil)
		}
		return nil
	})
	filer := agent("filer", model("file", func(doc int, req *chat.Request) chat.Model {
		if !filed(req) {
			return et.Call("file", args{N: doc})
		}
		return say(doc, req)
	}), file)
	type work = func(context.Context, int) (int, error)
	stage := func(ctx context.Context, name string, docs []int, each work) (good []int, _ error) {
		items, err := errand.Map(ctx, name, docs, 0, each)
		for _, item := range items {
			if item.Err == nil {
				good = append(good, item.Value)
			}
		}
		return good, err
	}
	return planOf(func(ctx context.Context) (int, error) {
		docs := make([]int, n)
		for i := range docs {
			docs[i] = i + 1
		}
		docs, err := stage(ctx, "read", docs, func(ctx context.Context, doc int) (int, error) {
			return errand.CallAgent[int](ctx, agent("reader", model("read", say)), doc)
		})
		if err != nil {
			return 0, err
		}
		docs, err = stage(ctx, "file", docs, func(ctx context.Context, doc int) (int, error) {
			if _, err := errand.CallAgent[int](ctx, filer, doc); err != nil {
				return 0, err
			}
			_, err := errand.Do(ctx, fmt.Sprint("mail", doc), doc, func(context.Context, int) (string, error) {
				return w.act(process, fmt.Sprint("mail", doc))
			})
			return doc, err
		})
		if err != nil {
			return 0, err
		}
		return errand.CallAgent[int](ctx, agent("writer", model("write", say)), len(docs))
	})
}

// decide is a person who looks in the world before approving a repeat.
func (w *world) decide(pending []errand.Pending) (decisions []errand.Decision) {
	for _, p := range pending {
		number := strings.Trim(string(p.Args[strings.LastIndexAny(string(p.Args), ":")+1:]), "}")
		if p.Repeat && w.effects[map[string]string{"do": "mail", "file": "file"}[p.Tool]+number] > 0 {
			decisions = append(decisions, errand.Supply(p.ID, "done", nil))
		} else if w.random.IntN(4) > 0 {
			decisions = append(decisions, errand.Approve(p.ID))
		}
	}
	return decisions
}

// finish takes a run to its end, killing its process at random moments. It returns the last runner.
func (w *world) finish(
	t *testing.T, r *errand.Runner, live *errand.Run, n int,
) (_ *errand.Runner, _ *errand.Result, kills int) {
	for {
		w.mu.Lock()
		life := time.Duration(w.random.IntN(20 * n * int(time.Millisecond)))
		w.mu.Unlock()
		time.Sleep(life)
		synctest.Wait()
		w.mu.Lock()
		w.alive++
		w.mu.Unlock()
		r = crashed(t, r)
		r.Agent = w.plan(w.alive, n)
		live.Leave()
		if _, err := live.Wait(); errors.Is(err, errand.ErrLeft) {
			kills++
		} else if res := must(must(r.Attach(t.Context(), "r")).Snapshot(t.Context())); !res.Resumable {
			return r, completed(t)(res, err), kills
		}
		time.Sleep(time.Minute) // until what was left behind has ended
		pending := must(r.Store.Get(t.Context(), "r")).Pending
		live = must(r.Reopen(t.Context(), "r", w.decide(pending)...))
	}
}

func TestAPlanThatIsKilledAtRandomDoesEverythingOnce(t *testing.T) {
	for seed, n := range []int{500, 75, 75, 75, 75, 75} {
		subtest(t, fmt.Sprint(seed), func(t *testing.T) {
			w := &world{random: rand.New(rand.NewPCG(uint64(seed), 0)), requests: map[string]int{}, effects: map[string]int{}}
			once := func(effects int) {
				t.Helper()
				equal(t, len(w.effects), effects)
				for _, counts := range []map[string]int{w.requests, w.effects} {
					for what, times := range counts {
						if times != 1 {
							t.Errorf("%s was made %d times", what, times)
						}
					}
				}
			}
			r := durable(w.plan(0, n))
			r, res, kills := w.finish(t, r, must(r.Start(t.Context(), begin)), n)
			unread, unfiled := n/50, n/70-n/350
			equal(t, res.Output, strconv.Itoa(n-unread-unfiled))
			equal(t, kills > 2, true)
			once(2*(n-unread) - unfiled)

			w.mended = true
			_, res, _ = w.finish(t, r, must(r.ReopenFailed(t.Context(), "r")), n)
			equal(t, res.Output, strconv.Itoa(n))
			once(2 * n)
		})
	}
}

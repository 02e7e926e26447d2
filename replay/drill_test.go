package replay_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

// A firm is a scripted tree that runs the same each time, unless one of its steps is given a fault.
type firm struct {
	agent *errand.Agent
	store *mortal

	fault  replay.Fault
	at     string // the step, as "lead/payer pay 0", or with "model" for a request
	mu     sync.Mutex
	counts map[string]int
	ids    map[string]string // the step of each call
	struck bool
	bodies []string            // as "lead/payer: pay"
	told   map[string][]string // the results and messages that each agent's model was sent
}

func newFirm(change func(lead, clerk, payer *errand.Agent)) *firm {
	f := &firm{
		store: &mortal{Store: new(journal.Memory)}, counts: map[string]int{}, ids: map[string]string{},
		told: map[string][]string{},
	}
	read, mail, pay := f.tool("read"), f.tool("mail"), f.tool("pay")
	read.Idempotent, read.Timeout, pay.Approval, pay.Timeout = true, 5*time.Second, true, 5*time.Second
	call := func(tool string) chat.Model { return et.Call(tool, "{}") }
	clerk := &errand.Agent{Name: "clerk", Tools: []errand.Tool{read, mail}, Model: f.model(300*time.Millisecond,
		et.Together(call("read"), call("mail")), et.Say("filed"))}
	payer := &errand.Agent{
		Name:  "payer",
		Tools: []errand.Tool{pay},
		Model: f.model(700*time.Millisecond, call("pay"), et.Say("paid")),
	}
	f.agent = &errand.Agent{
		Name: "lead", Tools: []errand.Tool{read}, Subagents: []errand.Subagent{{Agent: clerk}, {Agent: payer}},
		Model: f.model(100*time.Millisecond, call("read"), et.Background("clerk", "File it"), et.Delegate("payer", "Pay it"),
			call("wait_tasks"), et.Say("done")),
	}
	change(f.agent, clerk, payer)
	return f
}

// strikes reports whether a step, of which this may be a later attempt, is to fail.
func (f *firm) strikes(ctx context.Context, what string) bool {
	call := errand.CallFrom(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	id := call.Agent + " " + what
	if f.ids[id] == "" {
		kind, _, _ := strings.Cut(what, "#")
		f.ids[id] = fmt.Sprint(call.Agent, " ", kind, " ", f.counts[call.Agent+kind])
		f.counts[call.Agent+kind]++
	}
	strikes := f.ids[id] == f.at && f.fault != replay.Denial && (!f.struck || f.fault == replay.Outage)
	f.struck = f.struck || strikes
	return strikes
}

func (f *firm) tool(name string) errand.Tool {
	return errand.NewTool(name, "", func(ctx context.Context, _ struct{}) (string, error) {
		call := errand.CallFrom(ctx)
		f.mu.Lock()
		f.bodies = append(f.bodies, call.Agent+": "+name)
		f.mu.Unlock()
		strikes := f.strikes(ctx, name+"#"+call.ID)
		takes := time.Second + time.Duration(name[0])*time.Millisecond
		if strikes && f.fault == replay.ToolTimeout {
			takes = 100 * time.Hour
		}
		select {
		case <-time.After(takes):
		case <-ctx.Done():
			return "", ctx.Err()
		}
		switch err := errors.New("a drill's " + string(f.fault)); {
		case !strikes:
		case f.fault == replay.ToolFailure:
			return "", errand.Fail("%v", err)
		case f.fault == replay.ToolPanic:
			panic(err)
		case f.fault == replay.ProcessDeath:
			f.store.dead.Store(true)
		default:
			return "", err
		}
		return name + " worked", nil
	})
}

func (f *firm) model(takes time.Duration, turns ...chat.Model) chat.Model {
	return chat.ModelFunc(func(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
		last, agent := req.Messages[len(req.Messages)-1], errand.CallFrom(ctx).Agent
		f.mu.Lock()
		f.told[agent] = append(f.told[agent], anonymous(last.Text()))
		for _, r := range last.Results() {
			f.told[agent] = append(f.told[agent], anonymous(r.Text))
		}
		f.mu.Unlock()
		attempt, strikes := errand.CallFrom(ctx).Attempt, f.strikes(ctx, fmt.Sprint("model#", len(req.Messages)))
		if attempt == 1 {
			select {
			case <-time.After(takes):
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		if strikes && f.fault != replay.ProcessDeath {
			return f.fault.Reply(ctx, req)
		}
		f.store.dead.CompareAndSwap(false, strikes)
		return et.Script(turns...).Reply(ctx, req)
	})
}

var taskID = regexp.MustCompile(`\b[0-9a-f]{8}\b`)

func anonymous(text string) string { return taskID.ReplaceAllString(text, "ID") }

// run runs the firm for at most an hour, and resumes it if its process dies.
func (f *firm) run(t *testing.T) (*errand.Result, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	runner := &errand.Runner{Agent: f.agent, Store: noLetters{f.store}, Logger: quiet}
	runner.Approver = func(_ context.Context, p errand.Pending) errand.Decision {
		time.Sleep(50 * time.Millisecond)
		switch {
		case f.fault == replay.Denial:
			return errand.Deny(p.ID, "")
		case p.Metadata != nil: // a hook asks
			return errand.Decision{}
		}
		return errand.Approve(p.ID)
	}
	res, err := runner.Run(ctx, errand.Input{Prompt: "Settle it"})
	if f.store.dead.Swap(false) {
		return runner.Resume(ctx, res.Run)
	}
	return res, err
}

// noLetters is the store of a process that is dead, and has not only lost its lease.
type noLetters struct{ journal.Store }

func (noLetters) Post(context.Context, string, journal.Letter) error { return journal.ErrClosed }

// stepName names a finding's step as a firm does.
func stepName(rec *replay.Recording, f replay.Finding) string {
	step, n := rec.Events()[f.Step-1], 0
	for _, e := range rec.Events()[:f.Step-1] {
		if e.Task == step.Task && e.Kind == journal.Requested && f.Tool == "" {
			n++
		}
	}
	if f.Tool == "" {
		return fmt.Sprint(f.Agent, " model ", n)
	}
	return f.Agent + " " + f.Tool + " 0"
}

var firms = map[string]func(lead, clerk, payer *errand.Agent){
	"by default":             func(_, _, _ *errand.Agent) {},
	"with crashes passed on": func(lead, _, _ *errand.Agent) { lead.Crashes = errand.Propagate },
	"with no retries": func(lead, _, _ *errand.Agent) {
		lead.Backoff.Retries, lead.Subagents[1].Retries = errand.None, errand.None
	},
	"with agents' timeouts": func(_, clerk, payer *errand.Agent) {
		clerk.Timeout, payer.Timeout = 10*time.Second, 4*time.Second
	},
	"with errors shown": func(lead, _, _ *errand.Agent) {
		lead.RevealErrors, lead.Subagents[1].OnFailure = true, "Pay later."
	},
	"with no request to lose": func(lead, _, payer *errand.Agent) {
		lead.Context.NoCompact, payer.Limits.Requests = true, 2
	},
	"with a hook on errors": func(lead, _, _ *errand.Agent) {
		lead.Hooks.OnToolError = func(_ context.Context, call *errand.Call, _ error) error {
			return map[string]error{
				"read": errand.Transient(errors.New("again")), "mail": errand.Fail("no mail today"),
				"pay": errand.NeedApproval("again?"),
			}[call.Tool]
		}
	},
}

func TestEachFaultGoesInARealRunWhereTheDrillSaid(t *testing.T) {
	tried, seen := 0, map[string]bool{}
	for name, change := range firms {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sound := newFirm(change)
				res, err := sound.run(t)
				if err != nil {
					t.Fatal(err)
				}
				rec, ran := export(t, sound.store, res.Run), len(sound.bodies)
				findings, err := replay.Drill(t.Context(), sound.agent, rec)
				if err != nil || len(sound.bodies) != ran || len(sound.ids) != 13 {
					t.Fatalf("%v, with %q and %v", err, sound.bodies, sound.ids)
				}
				for _, finding := range findings {
					f := newFirm(change)
					f.fault, f.at = finding.Fault, stepName(rec, finding)
					if wrong := f.contradicts(t, finding, sound); wrong != "" {
						t.Errorf("at %s, %s:\n%+v", f.at, wrong, finding)
					}
					tried++
					seen[string(finding.Fault)], seen[string(finding.HeardBy)], seen[string(finding.Run)] = true, true, true
					seen["repeats"], seen["loses"] = seen["repeats"] ||
						len(finding.Repeated) > 0, seen["loses"] ||
						len(finding.Lost) > 0
				}
			})
		})
	}
	t.Logf("%d findings were tried", tried)
	const all = "rate limit,outage,rejected key,overflow,cut stream,tool failure,tool error," +
		"tool panic,tool timeout,denial," +
		"subagent crash,process death,nobody,model,parent,person,caller,ends,stops,hangs,suspends,goes on,repeats,loses"
	for want := range strings.SplitSeq(all, ",") {
		if !seen[want] {
			t.Errorf("no finding has %q", want)
		}
	}
}

// contradicts runs the firm with its fault, and returns how that differs from a finding.
func (f *firm) contradicts(t *testing.T, finding replay.Finding, sound *firm) string {
	res, err := f.run(t)
	news := map[string][]string{}
	for agent, told := range f.told {
		news[agent] = slices.DeleteFunc(
			slices.Clone(told),
			func(text string) bool { return slices.Contains(sound.told[agent], text) },
		)
	}
	var ok bool
	switch finding.Run {
	case replay.Ends, replay.Stops:
		ok = res.Status == journal.Failed && res.Resumable == (finding.Run == replay.Stops) &&
			finding.HeardBy == replay.Caller && anonymous(err.Error()) == anonymous(finding.Told)
	case replay.Hangs:
		ok = errors.Is(err, context.DeadlineExceeded) && res.Status == journal.Cancelled
	case replay.Suspends:
		ok = len(res.Pending) == 1 && res.Pending[0].Tool == finding.Tool && finding.HeardBy == replay.Person
	case replay.GoesOn:
		ok = slices.Contains(news[finding.Listener], anonymous(finding.Told)) &&
			(finding.HeardBy == replay.Model) == (finding.Listener == finding.Agent)
		if finding.HeardBy == replay.Nobody {
			ok = res.Output == "done" && (len(news[finding.Agent]) == 0 || finding.Fault == replay.Overflow)
		}
	}
	if !ok {
		return fmt.Sprintf("the run is %s with %v, and its models were newly told %q", res.Status, err, news)
	}
	var again []string
	for i, body := range f.bodies {
		if slices.Contains(f.bodies[:i], body) {
			again = append(again, body)
		}
	}
	if !slices.Equal(again, finding.Repeated) {
		return fmt.Sprintf("%q ran again", again)
	}
	var interrupted []string
	for _, task := range append(res.Tasks, errand.Task{Path: "lead", Messages: res.Messages}) {
		if task.Status == journal.Cancelled {
			interrupted = append(interrupted, task.Path)
		}
		for _, m := range task.Messages {
			for _, r := range m.Results() {
				if r.Outcome == chat.Interrupted && r.Name != "task" && r.Name != "wait_tasks" &&
					!strings.Contains(r.Text, "before it could") {
					interrupted = append(interrupted, task.Path+": "+r.Name)
				}
			}
		}
	}
	if slices.Sort(interrupted); finding.Run != replay.Hangs &&
		!slices.Equal(interrupted, slices.Sorted(slices.Values(finding.Lost))) {
		return fmt.Sprintf("%q were lost", interrupted)
	}
	return ""
}

func drillFirm(t *testing.T, name string) (findings []replay.Finding) {
	synctest.Test(t, func(t *testing.T) {
		f := newFirm(firms[name])
		res, _ := f.run(t)
		var err error
		if findings, err = replay.Drill(t.Context(), f.agent, export(t, f.store, res.Run)); err != nil {
			t.Fatal(err)
		}
	})
	return findings
}

func TestGroupsComeWorstFirstWithTheSettingThatWouldChangeThem(t *testing.T) {
	findings := drillFirm(t, "with crashes passed on")
	groups, steps := replay.Grouped(findings), 0
	var order []replay.Fate
	for _, g := range groups {
		order, steps = append(order, g.Run), steps+len(g.Steps)*len(g.Faults)
		switch {
		case g.Run != replay.GoesOn && g.Setting == "":
			t.Errorf("nothing would change %+v", g)
		case g.Run == replay.Ends && g.Agent == "lead/payer" && !strings.Contains(g.Setting, "Contain"):
			t.Errorf("%+v", g)
		case g.Listener != "" && !strings.Contains(g.Note, "cannot say what the model would do next"):
			t.Errorf("%+v", g)
		}
	}
	want := []replay.Fate{replay.Ends, replay.Hangs, replay.Stops, replay.GoesOn}
	if !slices.Equal(slices.Compact(order), want) || steps < len(findings) || len(groups) > len(findings)/2 {
		t.Errorf("%d findings make %d groups, in the order %q", len(findings), len(groups), order)
	}
}

func TestADrillOfAnyRunCallsNothingAndHasAFindingForEachFault(t *testing.T) {
	fates := map[replay.Fate]int{}
	for seed := range uint64(*worlds / 40) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(*firstSeed+seed, 100*time.Millisecond)
			runs := w.converse(t, 1+int(seed%2))
			called := w.called.Load()
			findings, err := replay.Drill(t.Context(), w.agent, export(t, w.store, runs[len(runs)-1]))
			if err != nil || w.called.Load() != called {
				t.Fatalf("%v, with %d calls", err, w.called.Load()-called)
			}
			for _, f := range findings {
				fates[f.Run]++
				if f.HeardBy == "" || f.Run == "" || f.Agent == "" || f.Run == replay.Unknown && f.Note == "" ||
					(f.Told == "") != (f.HeardBy == replay.Nobody || f.HeardBy == replay.Unheard) {
					t.Errorf("%+v", f)
				}
			}
		})
	}
	t.Log(fates)
}

package page_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/internal/pagetest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui/page"
)

// A desk is a page, as its operator's browser reaches it.
type desk struct {
	*testing.T
	*page.Page
	runner *errand.Runner
	bank   *pagetest.Bank
}

// atDesk runs a test on a fake clock. If agent is nil, it is that of package pagetest.
func atDesk(t *testing.T, agent *errand.Agent, test func(*desk)) {
	root := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		d := &desk{T: t, bank: new(pagetest.Bank)}
		if agent == nil {
			agent = pagetest.Agent(d.bank, root)
		}
		d.runner = &errand.Runner{
			Agent: agent, Store: new(journal.Memory), Stream: true, Logger: slog.New(slog.DiscardHandler),
		}
		d.Page = page.New(d.runner, func(r *http.Request) string { return r.Header.Get("User") }, nil)
		test(d)
		if err := d.Shutdown(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

// call makes a request as ann, with headers as names and values, checks its status, and lets runs go on.
func (d *desk) call(status int, request, body string, headers ...string) string {
	d.Helper()
	method, target, _ := strings.Cut(request, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header.Set("User", "ann")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	if w.Code != status {
		d.Errorf("%s gave %d, not %d: %.300s", request, w.Code, status, w.Body)
	}
	synctest.Wait()
	return w.Body.String()
}

// confirmed makes a request that is asked about, agrees, and returns the question.
func (d *desk) confirmed(request, body string) string {
	d.Helper()
	question := strings.TrimSpace(d.call(428, request, body))
	d.call(200, request+"&confirmed="+url.QueryEscape(question), body)
	return question
}

func get[T any](d *desk, target string) (v T) {
	d.Helper()
	if err := json.Unmarshal([]byte(d.call(200, "GET /api/"+target, "")), &v); err != nil {
		d.Fatal(err)
	}
	return v
}

func (d *desk) run(in errand.Input) *errand.Result {
	res, _ := d.runner.Run(d.Context(), in) // it may be meant to fail
	return res
}

func (d *desk) has(text string, parts ...string) {
	d.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			d.Errorf("there is no %s in %.2000s", part, text)
		}
	}
}

type troubleList struct {
	Causes []struct {
		Name, What, Reader string
		Count              int
	}
}

// troubles returns a run's failures, retries and cancellations.
func (d *desk) troubles(run string) string {
	return fmt.Sprint(get[struct {
		Troubles struct{ Failures, Retries, Cancellations troubleList }
	}](d, "run?run="+run).Troubles)
}

func TestOnlyWhoIsSignedInOnThisSiteGetsIn(t *testing.T) {
	atDesk(t, nil, func(d *desk) {
		d.call(200, "GET /", "", "User", "")
		d.call(200, "GET /static/main.js", "", "User", "")
		d.call(401, "GET /api/conversations", "", "User", "")
		d.call(401, "POST /api/send", `{"text":"hi"}`, "User", "")
		d.call(403, "POST /api/send", `{"text":"hi"}`, "Sec-Fetch-Site", "same-site")
		d.call(403, "POST /api/send", `{"text":"hi"}`, "Origin", "https://other.test")
		d.has(d.call(200, "GET /api/conversations", ""), `"conversations":[]`)
	})
}

func TestMistakesChangeNothing(t *testing.T) {
	atDesk(t, nil, func(d *desk) {
		res := d.run(errand.Input{Prompt: "pay"})
		decide, id := "POST /api/decide?run="+res.Run, res.Pending[0].ID
		d.call(400, "POST /api/send", `{"text":" "}`)
		d.call(404, "POST /api/send", `{"conversation":"none","text":"hi"}`)
		d.call(413, "POST /api/send", `{"text":"`+strings.Repeat("x", 32<<20)+`"}`)
		for _, target := range []string{
			"row?row=99&run=" + res.Run, "entry?index=99&run=" + res.Run, "request?step=1&run=" + res.Run,
			"conversations?label=x", "conversations?since=soon", "trends?days=9999",
		} {
			d.call(400, "GET /api/"+target, "")
		}
		for _, target := range []string{"run", "run?run=none", "conversation", "request?run=none"} {
			d.call(404, "GET /api/"+target, "")
		}
		d.call(400, decide, `{"id":"`+id+`","verdict":"approve","args":""}`)
		d.call(409, decide, `{"id":"`+id+`","verdict":"approve","args":"null"}`)
		d.call(409, decide, `{"id":"`+id+`","verdict":"supply","text":"done"}`)
		d.call(428, decide+"&confirmed=yes", `{"id":"`+id+`","verdict":"approve","text":"no"}`)
		d.call(200, decide, `{"id":"`+id+`","verdict":"deny"}`)
		d.call(409, decide, `{"id":"`+id+`","verdict":"approve"}`)
		if paid := d.bank.Paid(); len(paid) > 0 {
			d.Errorf("it paid %q", paid)
		}
	})
}

func TestAnotherAgentsRunIsDecidedButNotResumed(t *testing.T) {
	atDesk(t, nil, func(d *desk) {
		other := *d.runner
		other.Agent = new(*other.Agent)
		other.Agent.Name = "other"
		res, _ := other.Run(d.Context(), errand.Input{Prompt: "many 1"})
		d.call(200, "POST /api/decide?run="+res.Run, `{"id":"`+res.Pending[0].ID+`","verdict":"approve"}`)
		d.call(409, "POST /api/resume?run="+res.Run, "{}")
		d.call(409, "POST /api/send", `{"conversation":"`+res.Conversation+`","text":"hi"}`)
		if len(d.bank.Paid()) > 0 {
			d.Error("the page resumed it")
		}
		if res, err := other.Resume(d.Context(), res.Run); res.Output != "paid 0" {
			d.Errorf("the decision was not recorded: %v", err)
		}
		d.has(d.call(200, "GET /api/row?row=1&run="+res.Run, ""), "Approved by ann")
	})
}

func TestAMessageToAChatClientsThreadBranches(t *testing.T) {
	atDesk(t, nil, func(d *desk) {
		res := d.run(errand.Input{Prompt: "hi", Labels: map[string]string{journal.ThreadLabel: "t"}})
		sent := d.call(200, "POST /api/send", `{"id":"next","conversation":"`+res.Conversation+`","text":"more"}`)
		branch, _ := d.runner.Store.Get(d.Context(), "next")
		if strings.Contains(sent, res.Conversation) {
			d.Errorf("it went to the thread: %s", sent)
		}
		d.has(d.call(200, "GET /api/conversation?id="+branch.Conversation, ""), `"source":"`+res.Run, "3 messages")
	})
}

func TestAMessageGoesIntoAChatClientsTurnOnlyOnceThatIsAgreed(t *testing.T) {
	atDesk(t, nil, func(d *desk) {
		in := errand.Input{ID: "r", Conversation: "c", Prompt: "hang", Labels: map[string]string{journal.ThreadLabel: "t"}}
		if _, err := d.runner.Start(d.Context(), in); err != nil {
			d.Fatal(err)
		}
		const message = `{"conversation":"c","text":"is this a fraud?"}`
		d.call(428, "POST /api/send", message)
		if history := d.call(200, "GET /api/row?run=r", ""); strings.Contains(history, "fraud") {
			d.Errorf("it went to the user's thread unasked: %s", history)
		}
		d.has(d.confirmed("POST /api/send?", message), "goes into that thread")
		time.Sleep(time.Minute)
		d.has(d.call(200, "GET /api/row?run=r", ""), "fraud")
		d.confirmed("POST /api/cancel?run=r", `{"task":"root"}`)
		time.Sleep(time.Minute)
	})
}

func TestACardKeepsItsPurposeThroughTheTurnsThatTakeItOver(t *testing.T) {
	atDesk(t, nil, func(d *desk) {
		first := d.run(errand.Input{Prompt: "many 1", Conversation: "c"})
		for range 3 {
			d.call(200, "POST /api/send", `{"conversation":"c","text":"any news?","keep":true}`)
		}
		d.has(d.call(200, "POST /api/cards", `{}`), `"task":"many 1"`, `"waits":true`, `"origin":"`+first.Run)
		d.call(200, "POST /api/decide?run="+first.Run, `{"id":"`+first.Pending[0].ID+`","verdict":"approve"}`)
		have := fmt.Sprintf(`{"have":[{"run":%q,"key":{"origin":%[1]q,"task":"root","call":%q}}]}`,
			first.Run, first.Pending[0].Call)
		d.has(d.call(200, "POST /api/cards", have), "Approved by ann. It ran: paid 0", `"over":true`)
		if _, err := journal.Remove(d.Context(), d.runner.Store, journal.Removal{Conversation: "c"}); err != nil {
			d.Fatal(err)
		}
		d.has(d.call(200, "POST /api/cards", have), "has been removed")
	})
}

func TestARunThatCannotBeReadHidesNoOtherCard(t *testing.T) {
	atDesk(t, nil, func(d *desk) {
		d.run(errand.Input{Prompt: "many 1"})
		journaltest.Start(d.T, d.runner.Store, "broken", nil, journaltest.Parked("p")).Release()
		d.has(d.call(200, "POST /api/cards", `{"limit":5}`), `"unread":["broken"]`, `"tool":"pay"`)
	})
}

func TestTheListPagesThroughEveryConversationWithItsTotals(t *testing.T) {
	atDesk(t, nil, func(d *desk) {
		for i := range 360 {
			d.run(errand.Input{Prompt: fmt.Sprint("turn ", i), Conversation: fmt.Sprint("c", i%120)})
		}
		seen := map[string]bool{}
		for before, pages := "", 0; pages == 0 || before != ""; pages++ {
			page := get[struct {
				Before        string
				Conversations []struct {
					ID, Title string
					Turns     int
					Usage     chat.Usage
				}
			}](d, "conversations?before="+before)
			for _, c := range page.Conversations {
				if seen[c.ID] || c.Turns != 3 || c.Usage.InputTokens != 2700 || c.Title != "turn "+c.ID[1:] {
					d.Fatalf("this is repeated or wrong: %+v", c)
				}
				seen[c.ID] = true
			}
			before = page.Before
		}
		if len(seen) != 120 {
			d.Errorf("it listed %d of 120", len(seen))
		}
	})
}

// A slowSearch takes a second over any search that does not begin at the newest run.
type slowSearch struct{ journal.Store }

func (s slowSearch) List(ctx context.Context, f journal.Filter) ([]journal.Summary, error) {
	if f.Text != "" && f.Before != "" {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return s.Store.List(ctx, f)
}

func TestASlowSearchShowsWhatItHasAndGoesOn(t *testing.T) {
	atDesk(t, nil, func(d *desk) {
		for _, id := range []string{"a", "b", "c"} {
			d.run(errand.Input{Prompt: "needle", ID: id, Conversation: id})
		}
		d.Page = page.New(&errand.Runner{Store: slowSearch{d.runner.Store}}, func(*http.Request) string { return "ann" }, nil)
		var pages []string
		for before := ""; before != "" || pages == nil; {
			found := get[struct {
				Before        string
				Partial       bool
				Conversations []struct{ ID string }
			}](d, "conversations?search=needle&before="+before)
			before, pages = found.Before, append(pages, fmt.Sprint(found.Conversations, found.Partial))
		}
		if got := fmt.Sprint(pages); got != "[[{c}] true [{b}] true [{a}] true [] false]" {
			d.Errorf("the pages are %s", got)
		}
	})
}

func TestEachFailureIsListedOnce(t *testing.T) {
	low := &errand.Agent{
		Name: "low", Model: et.Call("boom", "{}"), Tools: []errand.Tool{failing("boom", errors.New("boom"))},
	}
	mid := &errand.Agent{
		Name: "mid", Model: et.Delegate("low", "go"), Subagents: []errand.Subagent{{Agent: low, Crashes: errand.Propagate}},
	}
	lead := &errand.Agent{
		Name: "lead", Subagents: []errand.Subagent{{Agent: mid}},
		Tools: []errand.Tool{failing("find", errand.Fail("not found")), hanging("slow", time.Second)},
		Model: et.Script(
			et.InOrder(et.Status(429), et.Status(503), et.Status(503), et.Delegate("mid", "go")),
			et.Together(et.Call("find", "{}"), et.Call("find", "{}"), et.Call("slow", "{}")), et.Say(""), et.Say("done")),
	}
	atDesk(t, lead, func(d *desk) {
		const want = "{{[{low crashed lead 1} {find failed lead 2} {slow interrupted lead 1}]} " +
			"{[{lead request retried  1} {lead request retried  2} {lead unusable reply lead 1}]} {[]}}"
		if got := d.troubles(d.run(errand.Input{Prompt: "go"}).Run); got != want {
			d.Errorf("they are\n%s, not\n%s", got, want)
		}
	})
}

func TestAReplyThatWasCutOffDoesNotReadAsAnAnswer(t *testing.T) {
	cutOff := et.Give(chat.Reply{Parts: []chat.Part{chat.TextPart("Pay the")}, Stop: chat.CutOff})
	atDesk(t, &errand.Agent{Model: et.InOrder(et.Status(503), cutOff, et.Say("Pay nothing."))}, func(d *desk) {
		d.run(errand.Input{Prompt: "go", Conversation: "c"})
		turns := get[struct {
			Turns []struct{ Entries []struct{ Kind, Text string } }
		}](d, "conversation?id=c").Turns
		if got := fmt.Sprint(turns); got != "[{[{prompt go} {aside Pay the} {request Pay nothing.}]}]" {
			d.Errorf("the chat is %s", got)
		}
	})
}

func TestAMessageIsDeliveredOnlyByARequestThatHoldsIt(t *testing.T) {
	lead := &errand.Agent{Model: et.InOrder(et.Status(503), et.Hang())}
	atDesk(t, lead, func(d *desk) {
		d.call(200, "POST /api/send", `{"id":"r","text":"go"}`)
		d.call(200, "POST /api/message?run=r", `{"task":"root","text":"hurry"}`)
		time.Sleep(time.Minute) // the request is sent again as it was
		d.has(d.call(200, "GET /api/row?run=r", ""), `"retried"`, `"writing"`, "not delivered yet")
		d.has(d.confirmed("POST /api/cancel?run=r", `{"task":"root"}`), "ends for good")
		d.has(d.call(200, "GET /api/row?run=r", ""), `"undelivered"`)
	})
}

func TestUpdatesAddUpToTheWholeDrawing(t *testing.T) {
	type update struct {
		Seq  int
		Rows []json.RawMessage
	}
	atDesk(t, nil, func(d *desk) {
		d.call(200, "POST /api/send", `{"id":"r","text":"crowd"}`)
		rows, seq, updates := map[int]string{}, 0, 0
		for range 30 {
			u := get[update](d, fmt.Sprint("run?run=r&after=", seq))
			for _, row := range u.Rows {
				var r struct{ Key int }
				_ = json.Unmarshal(row, &r)
				rows[r.Key] = string(row)
			}
			seq, updates = u.Seq, updates+min(len(u.Rows), 1)
			time.Sleep(time.Millisecond)
		}
		for key, row := range get[update](d, "run?run=r").Rows {
			if rows[key] != string(row) {
				d.Errorf("the updates gave\n%s, not\n%s", rows[key], row)
			}
		}
		if updates < 3 || updates > 20 || len(rows) != 201 {
			d.Errorf("%d updates had rows, %d in all", updates, len(rows))
		}
	})
}

func TestAPlanShowsItsItemsAndRerunsThoseThatFailed(t *testing.T) {
	var mended atomic.Bool
	checker := &errand.Agent{Name: "checker", Model: et.Then(func(req *chat.Request) chat.Model {
		if req.Messages[0].Text() == "b" && !mended.Load() {
			return et.Status(400)
		}
		return et.Say("fine")
	})}
	plan := errand.NewPlan("audit", func(ctx context.Context, _ string) (int, error) {
		items, err := errand.Map(ctx, "ledger", []string{"a", "b"}, 0, func(ctx context.Context, in string) (string, error) {
			return errand.CallAgent[string](ctx, checker, in)
		})
		return len(items), err
	})
	atDesk(t, plan, func(d *desk) {
		res := d.run(errand.Input{Prompt: "go"})
		if got := d.troubles(res.Run); got != "{{[{checker crashed  1}]} {[]} {[]}}" {
			d.Errorf("its troubles are %s", got)
		}
		conversation := "GET /api/conversation?id=" + res.Conversation
		d.has(d.call(200, conversation, ""), `"canRetry":true`, `"name":"ledger"`, `"kind":"output"`)
		mended.Store(true)
		d.call(200, "POST /api/retry?run="+res.Run, "{}")
		after := d.call(200, "GET /api/run?run="+res.Run, "")
		d.has(after, "and was run again")
		if strings.Contains(after, `"status":"failed"`) || strings.Contains(after, "canRetry") {
			d.Errorf("an item is still failed: %s", after)
		}
	})
}

func TestTrendsPutEachRunInItsDay(t *testing.T) {
	atDesk(t, nil, func(d *desk) {
		d.run(errand.Input{Prompt: "crowd"})
		time.Sleep(48 * time.Hour)
		d.run(errand.Input{Prompt: "pay"})
		d.has(d.call(200, "GET /api/trends?days=4", ""), `"all":{"failedTasks":[0,3,0,1],"failedCalls":[0,0,0,1]`)
		d.has(d.call(200, "GET /api/trends?days=1", ""), `"runs":1,`)
	})
}

func TestAMessageThatIsSentAgainArrivesOnce(t *testing.T) {
	for request, body := range map[string]string{
		"POST /api/message?run=r": `{"id":"%s","task":"root","text":"pay it"}`,
		"POST /api/send":          `{"id":"%s","conversation":"c","text":"pay it","again":true}`,
	} {
		work := errand.NewTool("work", "", func(context.Context, struct{}) (string, error) {
			time.Sleep(time.Minute)
			return "done", nil
		})
		lead := &errand.Agent{Tools: []errand.Tool{work}, Model: et.InOrder(et.Call("work", `{}`), et.Say("paid"))}
		atDesk(t, lead, func(d *desk) {
			run, err := d.runner.Start(d.Context(), errand.Input{ID: "r", Conversation: "c", Prompt: "go"})
			if err != nil {
				d.Fatal(err)
			}
			synctest.Wait()
			for _, id := range []string{"first", "first", "second"} {
				d.call(200, request, fmt.Sprintf(body, id))
			}
			res, err := run.Wait()
			if n := strings.Count(fmt.Sprint(res.Messages), "pay it"); n != 2 || err != nil {
				d.Errorf("%s: two messages arrived %d times, with error %v", request, n, err)
			}
			d.run(errand.Input{Conversation: "c", Prompt: "thanks"})
			d.call(200, request, fmt.Sprintf(body, "second"))
			if runs, err := d.runner.Store.List(d.Context(), journal.Filter{}); len(runs) != 2 {
				d.Errorf("%s: a message that had been read left %d turns, not 2, with error %v", request, len(runs), err)
			}
		})
	}
}

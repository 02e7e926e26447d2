package errand_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// A counting store knows how many turns each read of a history returned.
type counting struct {
	disk
	read []int
}

func (c *counting) History(ctx context.Context, run string, turns int) ([][]errand.Event, error) {
	history, err := c.disk.History(ctx, run, turns)
	c.read = append(c.read, len(history))
	return history, err
}

// obeying does what the last message names, and answers a result with its text. Otherwise it talks at length.
func obeying(orders map[string]chat.Model) chat.Model {
	return et.Then(func(req *chat.Request) chat.Model {
		last := req.Messages[len(req.Messages)-1]
		switch {
		case last.Role == chat.Tool:
			return answerWithResult
		case orders[last.Text()] != nil:
			return orders[last.Text()]
		}
		return et.Say(strings.Repeat("So it is. ", 200))
	})
}

// talk has a turn of conversation "c" for each prompt, and returns the last result.
func talk(t *testing.T, r *errand.Runner, prompts ...string) (res *errand.Result) {
	t.Helper()
	for _, prompt := range prompts {
		res = completed(t)(r.Run(t.Context(), errand.Input{Prompt: prompt, Conversation: "c"}))
	}
	return res
}

func chatter(turns int) []string { return strings.Fields(strings.Repeat("And? ", turns)) }

func TestATurnReadsOnlyWhatItsModelCanBeSent(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 8000}
		model.work = obeying(map[string]chat.Model{"Read.": callPage(1), "Recall.": recall(`{"pattern":"door code"}`)})
		store := new(counting)
		r := &errand.Runner{Agent: agent("a", model, pager(2000)), Store: store}
		talk(t, r, "Read.")
		res := talk(t, r, chatter(100)...)
		for _, turns := range store.read {
			if turns > 16 {
				t.Fatalf("a turn read %d of those before it", turns)
			}
		}
		equal(t, model.overflows, 1)
		equal(t, len(model.summaries) < 15, true)
		equal(t, len(res.Messages) < 34, true)
		has(t, asJSON(res.Messages), "SUMMARY")
		lacks(t, asJSON(res.Messages), fact)
		equal(t, asJSON(must(must(r.Attach(t.Context(), res.Run)).Snapshot(t.Context())).Messages), asJSON(res.Messages))

		res = talk(t, r, "Recall.")
		has(t, res.Output, fact)
		equal(t, asJSON(must(must(r.Attach(t.Context(), res.Run)).Snapshot(t.Context())).Messages), asJSON(res.Messages))

		turns, setups := 0, map[string]bool{}
		for turn, err := range r.Transcript(t.Context(), res.Run) {
			turns++
			for _, e := range ofKind(must(store.Events(t.Context(), must(turn, err).Run, 0)), journal.PieceStored) {
				equal(t, setups[e.Piece.ID], false)
				setups[e.Piece.ID] = true
			}
		}
		equal(t, turns, 102)
		equal(t, len(setups) > 1, true)
	})
}

func TestWhatDroppedTurnsLeftCanStillBeUsed(t *testing.T) {
	bubble(t, func(t *testing.T) {
		write := tool("write", func(ctx context.Context, _ args) (string, error) {
			errand.SetNote(ctx, "key", "noted long ago")
			return "ok", nil
		})
		read := tool("read", func(ctx context.Context, _ args) (string, error) { return errand.Note(ctx, "key"), nil })
		child := agent("child", et.Then(func(req *chat.Request) chat.Model { return et.Say("I had: " + textOf(req)) }))
		orders := map[string]chat.Model{
			"Write.": call("write"), "Read.": call("read"), "Delegate.": et.Delegate("child", "first"),
			"Continue.": et.Call("task", `{"subagent_type":"child","continue_task":"last","description":"again"}`),
			"Make.":     et.Call("task", `{"subagent_type":"made","instructions":"Be made.","description":"Hello."}`),
			"Reuse.":    et.Delegate("made", "Hello."), "Hello.": et.Say("made answer"),
		}
		r := durable(over(agent("a", &narrow{window: 8000, known: true, work: obeying(orders)}, write, read), child))
		r.Agent.Improvise = new(errand.Improvise)
		id := talk(t, r, "Write.", "Make.", "Delegate.").Tasks[0].ID
		orders["Check."] = et.Call("check_task", `{"task_id":"`+id+`"}`)
		orders["Wait."] = et.Call("wait_tasks", `{"task_ids":["`+id+`"]}`)
		for _, c := range [][2]string{
			{"Read.", "noted long ago"}, {"Check.", "I had: first"}, {"Wait.", "Subagent: child"}, {"Reuse.", "made answer"},
			{"Continue.", "I had: firstI had: firstagain"}, {"Continue.", "firstagainagain"}, {"Read.", "noted long ago"},
		} {
			talk(t, r, chatter(30)...)
			res := talk(t, r, c[0])
			has(t, res.Output, c[1])
			equal(t, asJSON(must(must(r.Attach(t.Context(), res.Run)).Snapshot(t.Context())).Tasks), asJSON(res.Tasks))
		}
	})
}

func TestAContinuedRunIsNotCompactedAgain(t *testing.T) {
	for name, store := range map[string]journal.Store{"with a store": new(disk), "without one": nil} {
		subtest(t, name, func(t *testing.T) {
			model := &narrow{window: 8000, work: reading(60)}
			r := &errand.Runner{Agent: unbounded(agent("a", model, pager(2000))), Store: store}
			res := completed(t)(r.Run(t.Context(), errand.Input{Prompt: "go"}))
			model.work = obeying(map[string]chat.Model{"Hi.": et.Say("Hi."), "Recall.": recall(`{"pattern":"door code"}`)})
			summaries := len(model.summaries)
			for _, prompt := range []string{"Hi.", "Hi.", "Recall."} {
				res = completed(t)(r.Run(t.Context(), errand.Input{Prompt: prompt, Continue: res}))
				equal(t, len(asJSON(res.Messages)) < 40_000, true)
			}
			has(t, res.Output, fact)
			equal(t, len(model.summaries)-summaries+model.overflows, 1)
		})
	}
}

func TestAContinuedSubagentKeepsItsCompaction(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model := &narrow{window: 8000, known: true, work: reading(40, et.Say("read"), recall(`{"id":"p1"}`), answerWithResult)}
		lead := obeying(map[string]chat.Model{
			"Delegate.": et.Delegate("child", "first"),
			"Continue.": et.Call("task", `{"subagent_type":"child","continue_task":"last","description":"again"}`),
		})
		r := durable(over(agent("a", lead), agent("child", model, pager(2000))))
		talk(t, r, "Delegate.")
		summaries := len(model.summaries)
		has(t, talk(t, r, "Continue.").Output, fact)
		has(t, textOf(model.last()), fmt.Sprint("SUMMARY ", summaries))
		equal(t, model.overflows, 0)
	})
}

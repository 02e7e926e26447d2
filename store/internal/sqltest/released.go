package sqltest

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqltest/shop"
)

// CheckRuns checks that the finished, suspended and crashed runs of [shop.Fill] are whole, and go on.
func CheckRuns(t *testing.T, store journal.Store) {
	for _, want := range []struct {
		run         string
		status      journal.Status
		output, ran string
	}{
		{"finished", journal.Completed, "ship:success", ""},
		{"suspended", journal.Suspended, "ship:success", "checkout pay ship"},
		{"crashed", journal.Running, "ship:interrupted", ""},
	} {
		s := &shop.Shop{Shipped: func() {}}
		list, err := store.List(t.Context(), journal.Filter{
			Status: want.status, Labels: map[string]string{"shop": "é"}, Text: "SELL",
		})
		if err != nil || len(list) != 1 || list[0].Run != want.run || list[0].Failures != 2 {
			t.Fatalf("%s is listed as %+v: %v", want.run, list, err)
		}
		var decisions []errand.Decision
		for _, p := range list[0].Pending {
			decisions = append(decisions, errand.Approve(p.ID))
		}
		res, err := s.Runner(store).Resume(t.Context(), want.run, decisions...)
		if err != nil && (list[0].Resumable || !errors.Is(err, errand.ErrRefused)) {
			t.Fatalf("%s: %v", want.run, err)
		}
		clerk := res.Tasks[1].Messages
		got := fmt.Sprintf("%s|%s|%d %d|%s|%s|%s|%v", res.Output, strings.Join(s.Ran, " "), res.Usage.Requests,
			reportedTokens(t, store, want.run),
			res.Tasks[0].Failure.Public, clerk[1].Parts[0].Native.Data, clerk[2].Results()[0].Details,
			res.Messages[0].Parts[1].File.Data)
		equal(t, want.run, got, want.output+"|"+want.ran+`|9 7|the model returned HTTP 503|{"signature":"c2ln"}|[0]|[1 2]`)
		equal(t, "its conversation", res.Conversation, list[0].Conversation)
	}
}

// reportedTokens returns a run's input tokens, but for those that are estimates.
func reportedTokens(t *testing.T, store journal.Store, run string) (tokens int) {
	events, err := store.Events(t.Context(), run, 0)
	is(t, "Events", err, nil)
	for _, e := range events {
		if u := e.Tokens(); u.Estimated == 0 {
			tokens += u.InputTokens
		}
	}
	return tokens
}

// CheckConversations checks that the continued runs and the thread of [shop.Fill] are conversations, and go on.
func CheckConversations(t *testing.T, store journal.Store) {
	ctx, desk := t.Context(), shop.Desk(store)
	first, err := store.Get(ctx, "ask")
	is(t, "Get", err, nil)
	branch, err := store.Get(ctx, "branch")
	is(t, "Get", err, nil)
	say := func(conversation, prompt string) *errand.Result {
		res, err := desk.Run(ctx, errand.Input{Conversation: conversation, Prompt: prompt})
		is(t, "Run", err, nil)
		return res
	}
	equal(t, "the next turn", say(first.Conversation, "four").Output, "ask two three four")
	equal(t, "the branch's next turn", say(branch.Conversation, "leaf").Output, "ask branch leaf")
	last := say(first.Conversation, "again")
	equal(t, "the continued task", strings.Contains(last.Output, "first second"), true)

	var transcript []string
	for turn, err := range desk.Transcript(ctx, last.Run) {
		is(t, "Transcript", err, nil)
		transcript = append(transcript, fmt.Sprint(turn.Turn, turn.Messages[0].Text(), len(turn.Messages)))
	}
	equal(t, "the transcript", strings.Join(transcript, " "), "5again4 4four2 3three2 2two2 1ask4")

	handler := shop.Chat(store)
	shop.Send(handler, "hello", "edited", "more")
	runs, err := store.List(ctx, journal.Filter{Limit: 1})
	is(t, "List", err, nil)
	thread := runs[0].Conversation
	run, err := desk.Attach(ctx, runs[0].Run)
	is(t, "Attach", err, nil)
	clients, _ := run.Wait()
	_, err = desk.Run(ctx, errand.Input{Continue: clients, Prompt: "which the client must not see"})
	is(t, "Run", err, nil)
	say(thread, "backend")
	shown := httptest.NewRecorder()
	handler.ServeHTTP(shown, httptest.NewRequest(http.MethodGet, "/t/messages", nil))
	texts := regexp.MustCompile(`"text":"[^"]*"`).FindAllString(shown.Body.String(), -1)
	equal(t, "the thread", strings.NewReplacer(`"text":`, "", `"`, "").Replace(strings.Join(texts, "|")),
		"hello|hello|edited|hello edited|more|hello edited more|backend|hello edited more backend")
	removed, err := journal.Remove(ctx, store, journal.Removal{Conversation: thread})
	is(t, "Remove", err, nil)
	equal(t, "runs removed with the thread", len(removed), 6)

	is(t, "Delete of a turn that others build on", store.Delete(ctx, "two"), journal.ErrContinued)
	removed, err = journal.Remove(ctx, store, journal.Removal{Conversation: first.Conversation})
	is(t, "Remove", err, nil)
	equal(t, "runs removed", len(removed), 7)
}

// Upgrade tests the migration of the store that restore puts at a new place, which [shop.Fill] wrote in format 1.
// beat gives that store the heartbeat of a live process.
func (e Engine) Upgrade(t *testing.T, restore func(t *testing.T) string, beat func(t *testing.T, place string)) {
	check := func(t *testing.T, place string) {
		store, _ := e.open(t, place)
		CheckRuns(t, store)
		CheckConversations(t, store)
	}
	t.Run("OpensWhole", func(t *testing.T) { check(t, restore(t)) })
	t.Run("IsRefusedWhileInUse", func(t *testing.T) {
		place := restore(t)
		beat(t, place)
		before := e.Snapshot(t, place)
		_, err := e.Open(t.Context(), place)
		is(t, "Open", err, journal.ErrOwned)
		equal(t, "unchanged", e.Snapshot(t, place) == before, true)
	})
	t.Run("SurvivesAKill", func(t *testing.T) {
		for delay := time.Millisecond; delay < 50*time.Millisecond; delay += delay / 2 {
			place := restore(t)
			p := spawn(t, "opener", place)
			is(t, "gate", p.gate.Close(), nil)
			time.Sleep(delay)
			_ = p.Process.Kill() // it may have finished
			_ = p.Wait()
			check(t, place)
		}
	})
	t.Run("IsDoneOnce", func(t *testing.T) {
		place := restore(t)
		var openers sync.WaitGroup
		for range 8 {
			openers.Go(func() {
				if db, err := e.Open(t.Context(), place); err != nil || db.Close() != nil {
					t.Errorf("Open: %v", err)
				}
			})
		}
		openers.Wait()
		check(t, place)
	})
}

// current has the checks of released stores pass on one that this version wrote.
func (e Engine) current(t *testing.T) {
	place := e.Place(t)
	store, _ := e.open(t, place)
	is(t, "Fill", shop.Fill(t.Context(), store), nil)
	store, _ = e.open(t, place)
	CheckRuns(t, store)
	CheckConversations(t, store)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

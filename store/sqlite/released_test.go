package sqlite_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/sqlite"
)

var addStore = flag.Bool("add-store", false, "write testdata's store for the current format, if there is none")

// A shop is the agents whose runs are in testdata. Its script must not change.
type shop struct {
	mu      sync.Mutex
	ran     []string
	shipped func() // called inside the ship tool
}

func (s *shop) runner(store journal.Store) *errand.Runner {
	tool := func(name string, body func(context.Context) (string, error)) errand.Tool {
		return errand.NewTool(name, "", func(ctx context.Context, _ struct{}) (string, error) {
			s.mu.Lock()
			s.ran = append(s.ran, name)
			s.mu.Unlock()
			return body(ctx)
		})
	}
	pay := tool("pay", func(context.Context) (string, error) { return "paid", nil })
	stock := tool("stock", func(ctx context.Context) (string, error) {
		if errand.CallFrom(ctx).Attempt == 1 {
			return "", errand.Transient(errors.New("busy"))
		}
		return "", errand.Fail("none left").With([]int{0})
	})
	checkout := tool("checkout", func(ctx context.Context) (string, error) {
		out, err := pay.Call(ctx, nil)
		return out.Text, err
	})
	ship := tool("ship", func(context.Context) (string, error) { s.shipped(); return "shipped", nil })
	pay.Approval, checkout.Idempotent = true, true

	signed := et.Give(chat.Reply{
		Parts: []chat.Part{{Kind: chat.KindReasoning, Text: "hm", Native: &chat.Native{Provider: "test", Data: []byte(`{"signature":"c2ln"}`)}}},
		Usage: chat.Usage{InputTokens: 7, OutputTokens: 3},
	})
	report := et.Then(func(req *chat.Request) chat.Model {
		r := et.LastResults(req)[0]
		return et.Say(fmt.Sprint(r.Name, ":", r.Outcome))
	})
	clerk := &errand.Agent{
		Name: "clerk", Tools: []errand.Tool{stock, checkout, ship}, MoreInstructions: func(context.Context) (string, error) { return "Be brief.", nil },
		Model: et.Script(et.Together(signed, et.Call("stock", nil)), et.Call("checkout", nil), et.Call("ship", nil), report),
	}
	return &errand.Runner{Store: store, Logger: slog.New(slog.DiscardHandler), Agent: &errand.Agent{
		Name: "lead", Backoff: errand.Backoff{Delay: time.Millisecond, Retries: 1},
		Subagents: []errand.Subagent{{Agent: &errand.Agent{Name: "scout", Model: et.Status(503)}}, {Agent: clerk}},
		Model: et.Script(et.Background("scout", "look"), et.Call("wait_tasks", nil), et.Delegate("clerk", "sell"),
			et.Then(func(req *chat.Request) chat.Model { return et.Say(et.LastResults(req)[0].Text) })),
	}}
}

func TestEveryReleasedStoreOpensAndResumes(t *testing.T) {
	if *addStore {
		writeStore(t, fmt.Sprintf("testdata/format%d.db", journal.Version))
	}
	for version := 1; version <= journal.Version; version++ {
		data, err := os.ReadFile(fmt.Sprintf("testdata/format%d.db", version))
		path := filepath.Join(t.TempDir(), "runs.db")
		if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
			t.Fatal(err)
		}
		store, err := sqlite.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		for _, want := range []struct {
			run         string
			status      journal.Status
			output, ran string
		}{
			{"finished", journal.Completed, "ship:success", ""},
			{"suspended", journal.Suspended, "ship:success", "checkout pay ship"},
			{"crashed", journal.Running, "ship:interrupted", ""},
		} {
			s := &shop{shipped: func() {}}
			list, err := store.List(t.Context(), journal.Filter{ID: want.run, Labels: map[string]string{"shop": "é"}})
			if err != nil || len(list) != 1 || list[0].Status != want.status {
				t.Fatalf("format %d lists %s as %+v: %v", version, want.run, list, err)
			}
			var decisions []errand.Decision
			for _, p := range list[0].Pending {
				decisions = append(decisions, errand.Approve(p.ID))
			}
			res, err := s.runner(store).Resume(t.Context(), want.run, decisions...)
			if err != nil && (list[0].Resumable || !errors.Is(err, errand.ErrRefused)) {
				t.Fatalf("format %d, %s: %v", version, want.run, err)
			}
			clerk := res.Tasks[1].Messages
			got := fmt.Sprintf("%s|%s|%d %d|%s|%s|%s|%v", res.Output, strings.Join(s.ran, " "), res.Usage.Requests, res.Usage.InputTokens,
				res.Tasks[0].Failure.Public, clerk[1].Parts[0].Native.Data, clerk[2].Results()[0].Details, res.Messages[0].Parts[1].File.Data)
			if want := want.output + "|" + want.ran + `|9 7|the model returned HTTP 503|{"signature":"c2ln"}|[0]|[1 2]`; got != want {
				t.Errorf("format %d gives\n%s, want\n%s", version, got, want)
			}
		}
	}
}

func writeStore(t *testing.T, path string) {
	if _, err := os.Stat(path); err == nil {
		t.Fatalf("%s exists, and must never change", path)
	}
	store, err := sqlite.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range []string{"finished", "suspended", "crashed"} {
		s := &shop{shipped: func() {}}
		if id == "crashed" {
			s.shipped = func() { store.Close() }
		}
		r := s.runner(store)
		res, _ := r.Run(t.Context(), errand.Input{
			ID: id, Prompt: "sell one", Labels: map[string]string{"shop": "é"}, Files: []chat.File{{MediaType: "image/png", Data: []byte{1, 2}}},
		})
		if id != "suspended" {
			_, err = r.Resume(t.Context(), id, errand.Approve(res.Pending[0].ID))
		}
		if (err != nil) != (id == "crashed") || slices.Contains(s.ran, "ship") == (id == "suspended") {
			t.Fatalf("%s ran %v: %v", id, s.ran, err)
		}
	}
	if err := os.RemoveAll(path + "-owners"); err != nil {
		t.Fatal(err)
	}
}

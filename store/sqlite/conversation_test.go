package sqlite

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// researcher answers each prompt through a subagent that reads what page returns.
func researcher(store journal.Store, page func() string) *errand.Runner {
	read := errand.NewTool("read", "", func(context.Context, struct{}) (string, error) { return page(), nil })
	sub := &errand.Agent{Name: "sub", Tools: []errand.Tool{read}, Model: et.Script(et.Call("read", nil), et.Say("found"))}
	lead := et.Then(func(req *chat.Request) chat.Model {
		if last := req.Messages[len(req.Messages)-1]; last.Role == chat.User {
			return et.Delegate("sub", last.Text())
		}
		return et.Say("done")
	})
	return &errand.Runner{
		Store: store, Agent: &errand.Agent{Name: "lead", Model: lead, Subagents: []errand.Subagent{{Agent: sub}}},
	}
}

var turns = flag.Int("turns", 300, "the length of the conversation whose size is tested")

func TestAConversationTakesUnderTwiceWhatWasSaid(t *testing.T) {
	t.Parallel()
	const page = 20_000
	path := engine.Place(t)
	store := must(Open(t.Context(), path))
	defer store.Close()
	runner := researcher(store, func() string { return strings.Repeat("word ", page/5) })
	for range *turns {
		must(runner.Run(t.Context(), errand.Input{Conversation: "c", Prompt: "look"}))
	}
	size := len(snapshot(t, path))
	t.Logf("%d turns: %d bytes, or %.2f times what the subagents read", *turns, size, float64(size)/float64(*turns*page))
	if size >= 2**turns*page {
		t.Errorf("the store's files have %d bytes", size)
	}
}

func TestRemovedTextIsInNoFileOfAnOpenStore(t *testing.T) {
	t.Parallel()
	const conversations = 150
	path, random := engine.Place(t), rand.New(rand.NewPCG(1, 2))
	store, peer := must(Open(t.Context(), path)), must(Open(t.Context(), path))
	defer store.Close()
	defer peer.Close()
	secret := func(n int) string { return fmt.Sprintf("secret<%d>", n) }
	for range 10 * conversations { // mixed, so that rows move between pages as their neighbours go
		n := random.IntN(conversations)
		runner := researcher(store, func() string { return strings.Repeat(secret(n), random.IntN(150)) })
		must(runner.Run(t.Context(), errand.Input{
			Conversation: secret(n), Prompt: strings.Repeat(secret(n), 1+random.IntN(30)),
			Labels: map[string]string{"user": secret(n)},
		}))
	}
	for _, n := range random.Perm(conversations) {
		if !strings.Contains(snapshot(t, path), secret(n)) {
			t.Fatalf("%s is gone too soon", secret(n))
		}
		must(journal.Remove(t.Context(), peer, journal.Removal{Conversation: secret(n)}))
		if strings.Contains(snapshot(t, path), secret(n)) {
			t.Errorf("%s is still in the files", secret(n))
		}
	}
}

// BenchmarkTurn times one more turn of a conversation that has so many.
func BenchmarkTurn(b *testing.B) {
	for _, turns := range []int{10, 100, 1000} {
		store := must(Open(b.Context(), engine.Place(b)))
		defer store.Close()
		runner := researcher(store, func() string { return strings.Repeat("word ", 4000) })
		var last *errand.Result
		for range turns {
			last = must(runner.Run(b.Context(), errand.Input{Conversation: "c", Prompt: "look"}))
		}
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			for b.Loop() { // each is a branch, so that the conversation does not grow
				must(runner.Run(b.Context(), errand.Input{Continue: last, Prompt: "look"}))
			}
		})
	}
}

func TestTheNextRemovalFinishesAScrubThatWasCutShort(t *testing.T) {
	t.Parallel()
	path := engine.Place(t)
	store := must(Open(t.Context(), path))
	defer store.Close()
	must(researcher(store, func() string { return "secret" }).Run(t.Context(),
		errand.Input{Conversation: "c", Prompt: "x"}))
	db := must(sql.Open("sqlite", path))
	defer db.Close()
	reader := must(db.Query(`SELECT 1 FROM errand_appends`))
	reader.Next()
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := journal.Remove(brief, store, journal.Removal{Conversation: "c"}); err == nil {
		t.Fatal("a reader did not hold up the removal")
	}
	reader.Close()
	must(journal.Remove(t.Context(), store, journal.Removal{Conversation: "c"}))
	if strings.Contains(snapshot(t, path), "secret") {
		t.Error("the text is still in the files")
	}
}

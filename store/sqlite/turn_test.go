//go:build unix

package sqlite_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/store/sqlite"
)

// BenchmarkLongConversation times the turns of a conversation in a 32k window, from a given turn on,
// and a turn that searches all of it. Give it a fixed count, as with -benchtime 100x.
func BenchmarkLongConversation(b *testing.B) {
	store, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "runs.db"))
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	answer := errandtest.Say(strings.Repeat("So it is. ", 300))
	model := errandtest.Then(func(req *chat.Request) chat.Model {
		if req.Messages[len(req.Messages)-1].Text() == "Search." {
			return errandtest.Call("recall", `{"pattern":"door code"}`)
		}
		return answer
	})
	runner := &errand.Runner{Agent: &errand.Agent{Model: model, Context: errand.Context{Window: 32_000}}, Store: store}
	turns := 0
	say := func(b *testing.B, prompt string) {
		turns++
		if _, err := runner.Run(b.Context(), errand.Input{Prompt: prompt, Conversation: "c"}); err != nil {
			b.Fatal(err)
		}
	}
	for _, from := range []int{100, 1000} {
		for turns < from {
			say(b, "And?")
		}
		for _, prompt := range []string{"And?", "Search."} {
			b.Run(fmt.Sprint(from, "/", prompt), func(b *testing.B) {
				before := cpu(b)
				for b.Loop() {
					say(b, prompt)
				}
				b.ReportMetric((cpu(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
	}
}

func cpu(b *testing.B) time.Duration {
	u := usage(b)
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

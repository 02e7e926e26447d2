package fallback_test

import (
	"context"
	"errors"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/fallback"
	"github.com/errand-go/errand/provider/openai"
)

// model streams text, if any, and then fails with kind, if any. It uses one token.
func model(text string, kind chat.ErrorKind) chat.Model {
	return chat.ModelFunc(func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
		if text != "" && req.OnDelta != nil {
			req.OnDelta(chat.Delta{Kind: chat.KindText, Text: text})
		}
		if kind != "" {
			return nil, &chat.Error{Kind: kind, Usage: chat.Usage{InputTokens: 1}}
		}
		return &chat.Reply{Parts: []chat.Part{chat.TextPart(text)}, Usage: chat.Usage{InputTokens: 1}}, nil
	})
}

func TestMovesOnUnlessTheCallerMustAct(t *testing.T) {
	for _, c := range []struct {
		first, second, want chat.ErrorKind
		tokens              int
	}{
		{"", chat.Setup, "", 1},
		{chat.Transient, "", "", 2},
		{chat.RateLimited, "", "", 2},
		{chat.Quota, "", "", 2},
		{chat.Overflow, "", "", 2},
		{chat.Setup, "", chat.Setup, 1},
		{chat.Invalid, "", chat.Invalid, 1},
		{chat.Quota, chat.Transient, chat.Transient, 2},
		{chat.RateLimited, chat.Quota, chat.RateLimited, 2},
		{chat.Quota, chat.Overflow, chat.Quota, 2},
		{chat.Transient, chat.Setup, chat.Setup, 2},
	} {
		reply, err := fallback.New(model("a", c.first), model("b", c.second)).Reply(t.Context(), &chat.Request{})
		got, failed := errors.AsType[*chat.Error](err)
		if !failed {
			got = &chat.Error{Usage: reply.Usage}
		}
		if got.Kind != c.want || got.Usage.InputTokens != c.tokens {
			t.Errorf("%+v: got %+v", c, *got)
		}
	}
}

func TestNeverJoinsTwoModelsText(t *testing.T) {
	m, streamed := fallback.New(model("Hel", chat.Quota), model("Hello", "")), ""
	req := &chat.Request{Memo: new(chat.Memo), OnDelta: func(d chat.Delta) { streamed += d.Text }}
	for range 2 { // after a success the first model has its turn again
		streamed = ""
		_, err := m.Reply(t.Context(), req)
		if e, ok := errors.AsType[*chat.Error](err); !ok || !e.Temporary() || streamed != "Hel" {
			t.Fatalf("got %v after %q, want a transient error after the first model's text", err, streamed)
		}
		streamed = ""
		if _, err := m.Reply(t.Context(), req); err != nil || streamed != "Hello" {
			t.Fatalf("the retry gave %v after %q", err, streamed)
		}
	}
}

func TestCancellationAsksNoOtherModel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	first := chat.ModelFunc(func(ctx context.Context, _ *chat.Request) (*chat.Reply, error) {
		cancel()
		return nil, ctx.Err()
	})
	if _, err := fallback.New(first, model("b", "")).Reply(ctx, &chat.Request{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestChecksEveryModel(t *testing.T) {
	good := model("a", "")
	for _, models := range [][]chat.Model{nil, {good, nil}, {good, openai.Config{BaseURL: "nowhere"}.Chat("m")}} {
		if e, ok := errors.AsType[*chat.Error](fallback.New(models...).(chat.Checker).Check()); !ok || e.Kind != chat.Setup {
			t.Errorf("%v passed its check", models)
		}
	}
}

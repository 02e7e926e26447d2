package fallback_test

import (
	"context"
	"errors"
	"reflect"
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
		{chat.Quota, chat.Overflow, chat.Overflow, 2},
		{chat.BadFile, "", "", 2},
		{chat.BadFile, chat.Quota, chat.BadFile, 2},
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

// priced gives a model a price for input.
type priced struct {
	chat.Model
	input float64
}

func (p priced) Info() chat.Info {
	return chat.Info{Window: int(p.input), Tiers: []chat.Tier{{Prices: chat.Prices{Input: p.input}}}}
}

func TestEachModelAfterTheFirstHasAShare(t *testing.T) {
	down := func(price float64) chat.Model { return priced{model("", chat.Transient), price} }
	up := priced{model("a", ""), 9}
	share := func(price float64) chat.Share {
		return chat.Share{Usage: chat.Usage{InputTokens: 1}, Tiers: priced{input: price}.Info().Tiers}
	}
	unpriced := chat.Share{Usage: chat.Usage{InputTokens: 1}}
	for name, c := range map[string]struct {
		model chat.Model
		want  []chat.Share
	}{
		"first answers": {fallback.New(priced{up, 1}, down(2)), nil},
		"third answers": {fallback.New(down(1), model("", chat.Quota), up), []chat.Share{unpriced, share(9)}},
		"all fail":      {fallback.New(down(1), down(2)), []chat.Share{share(2)}},
		"nested": {
			fallback.New(fallback.New(down(1), down(2)), fallback.New(down(3), up)),
			[]chat.Share{share(2), share(3), share(9)},
		},
	} {
		reply, err := c.model.Reply(t.Context(), &chat.Request{})
		if e, ok := errors.AsType[*chat.Error](err); ok {
			reply = &chat.Reply{Usage: e.Usage, Fallbacks: e.Fallbacks}
		}
		if !reflect.DeepEqual(reply.Fallbacks, c.want) || reply.Usage.InputTokens != 1+len(c.want) ||
			chat.Describe(c.model).Window != 1 || chat.Describe(c.model).Fallbacks == nil {
			t.Errorf("%s: got %+v", name, reply)
		}
	}
}

func TestARetryThatSkipsTheFirstModelIsNotBilledToIt(t *testing.T) {
	m := fallback.New(priced{model("Hel", chat.Quota), 1}, priced{model("Hello", ""), 2})
	req := &chat.Request{Memo: new(chat.Memo), OnDelta: func(chat.Delta) {}}
	if _, err := m.Reply(t.Context(), req); err == nil {
		t.Fatal("the first try succeeded")
	}
	reply, err := m.Reply(t.Context(), req)
	if err != nil || len(reply.Fallbacks) != 1 || reply.Fallbacks[0].Usage != reply.Usage {
		t.Errorf("got %+v, %v", reply, err)
	}
}

package provider_test

import (
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
)

// A block is a piece of a request, in the order in which a model reads them: tools, instructions, messages.
type block struct {
	tokens    int    // of the request up to here, at four bytes of JSON each
	prefix    uint64 // stands for the request up to here
	bound     uint64 // likewise, but without its reasoning
	marked    bool   // for the cache
	signature string // of a Claude's reasoning
}

var hashSeed = maphash.MakeSeed()

// blocksOf returns a request's blocks, after an empty one.
func blocksOf(api string, body tree) []block {
	blocks, size := []block{{}}, 0
	add := func(role string, t tree) {
		b := blocks[len(blocks)-1]
		if t.has("cachePoint") {
			blocks[len(blocks)-1].marked = true
			return
		}
		t, b.marked = unmarked(t)
		text := role + t.String()
		size += len(text)
		b.tokens, b.prefix = size/4, 31*b.prefix+maphash.String(hashSeed, text)
		b.signature = t.str("signature") + t.str("reasoningContent.reasoningText.signature")
		if b.signature == "" {
			b.bound = 31*b.bound + maphash.String(hashSeed, text)
		}
		blocks = append(blocks, b)
	}
	for _, t := range slices.Concat(body.list("tools"), body.list("toolConfig.tools"), body.list("system"),
		body.list("systemInstruction.parts")) {
		add("", t)
	}
	for _, m := range body.list("messages|input|contents") {
		inner := m.list("content|parts")
		if len(inner) == 0 || api == "openai-chat" {
			inner = []tree{m}
		}
		for _, t := range inner {
			add(m.str("role"), t)
		}
	}
	if api == "openai-responses" { // it marks the end by itself, and reads this member last
		blocks[len(blocks)-1].marked = true
		add("", body.at("instructions"))
	}
	return blocks
}

// unmarked returns a block without its mark for the cache, and whether it had one.
func unmarked(t tree) (tree, bool) {
	if !t.has("cache_control|prompt_cache_breakpoint") {
		return t, false
	}
	members := maps.Clone(t.v.(map[string]any))
	delete(members, "cache_control")
	delete(members, "prompt_cache_breakpoint")
	return tree{members}, true
}

// sign returns the signature of a reply's reasoning. It names the reply, the last reasoning before it, and its prefix.
func sign(api string, blocks []block, reply int) string {
	previous := "none"
	for _, b := range blocks {
		if fields := strings.Fields(b.signature); len(fields) > 1 {
			previous = fields[1]
		}
	}
	return fmt.Sprint(thoughtSignature(api), " ", reply, " ", previous, " ", blocks[len(blocks)-1].bound)
}

// reviewBinding refuses what the newest Claudes do: reasoning after a change, or after a gap in the reasoning.
func reviewBinding(blocks []block) error {
	previous, marks := "", 0
	for _, b := range blocks {
		if b.marked {
			marks++
		}
		fields := strings.Fields(b.signature)
		if len(fields) != 4 {
			continue
		}
		if fields[3] != fmt.Sprint(b.bound) || previous != "" && fields[2] != previous {
			return errors.New("Invalid `signature` in `thinking` block. The block is bound to a different conversation.")
		}
		previous = fields[1]
	}
	if marks > 4 {
		return errors.New("a maximum of 4 blocks with cache_control may be provided")
	}
	return nil
}

// A prefixCache holds the time from which each prefix can be read.
type prefixCache map[uint64]time.Time

const leastCached = 1024 // tokens

// charge returns a request's input tokens. Chat Completions and Gemini cache every prefix, and charge nothing
// for it. The others cache up to each mark, and Claude looks for a prefix only 20 blocks back from one.
func (c prefixCache) charge(api string, blocks []block, latency time.Duration) chat.Usage {
	automatic, reach := api == "openai-chat" || api == "google", 20
	if api == "openai-responses" {
		reach = len(blocks)
	}
	now, written := time.Now(), 0
	u := chat.Usage{InputTokens: blocks[len(blocks)-1].tokens}
	for i, mark := range blocks {
		if !mark.marked && !automatic || mark.tokens < leastCached {
			continue
		}
		for _, b := range blocks[max(0, i+1-reach) : i+1] {
			if from, ok := c[b.prefix]; ok && from.Before(now) {
				u.CacheReadTokens = max(u.CacheReadTokens, b.tokens)
			}
		}
		if _, ok := c[mark.prefix]; !ok {
			c[mark.prefix] = now.Add(latency)
		}
		written = mark.tokens
	}
	if !automatic {
		u.CacheWriteTokens = written - u.CacheReadTokens
	}
	return u
}

// A bill is all that a host has served.
type bill struct{ chat.Usage }

// cost is in uncached input tokens.
func (b bill) cost() float64 {
	return float64(b.InputTokens) - 0.9*float64(b.CacheReadTokens) + 0.25*float64(b.CacheWriteTokens) +
		5*float64(b.OutputTokens)
}

// readShare is the part of the input that came from the cache.
func (b bill) readShare() float64 { return float64(b.CacheReadTokens) / float64(b.InputTokens) }

func TestSiblingsWriteTheirPrefixOnce(t *testing.T) {
	const siblings, prefix = 50, 20_000
	eachAPI(t, func(t *testing.T, a api) {
		h := newHost(t, a, func(_ tree, sent transcript) move {
			switch {
			case len(sent.results) > 0:
				return move{text: "Done."}
			case !strings.Contains(sent.text, "Delegate."):
				return move{calls: []wireCall{{name: "clock"}}}
			}
			var m move
			for i := range siblings {
				args := fmt.Sprintf(`{"subagent_type":"worker","description":"Check item %d."}`, i)
				m.calls = append(m.calls, wireCall{name: "task", args: args})
			}
			return m
		})
		h.latency = 200 * time.Millisecond
		worker := &errand.Agent{
			Name: "worker", Description: "Works", Instructions: strings.Repeat("rule", prefix),
			Tools: []errand.Tool{tool("clock")},
		}
		lead := &errand.Agent{Model: h.client(), Subagents: []errand.Subagent{{Agent: worker}}}
		res, err := lead.Run(t.Context(), "Delegate.")
		if err != nil || h.replies != 2*siblings+2 || res.Usage.CacheReadTokens != h.bill.CacheReadTokens {
			t.Fatalf("%d replies and %+v: %v", h.replies, res.Usage, err)
		}
		// In the ideal the prefix is written once and read ever after, and nothing else is cached.
		ideal := h.bill
		ideal.CacheWriteTokens, ideal.CacheReadTokens = min(prefix, h.bill.CacheWriteTokens), (2*siblings-1)*prefix
		if ratio := h.bill.cost() / ideal.cost(); ratio > 1.1 {
			t.Errorf("the bill is %.2f times the ideal: %+v", ratio, h.bill)
		}
	})
}

func TestAConversationIsReadFromTheCache(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		h := newHost(t, a, func(_ tree, sent transcript) move {
			if len(sent.results) == 120 {
				return move{text: "Done."}
			}
			return move{calls: slices.Repeat([]wireCall{{name: "clock"}}, 30)} // more blocks than Claude looks back
		})
		agent := &errand.Agent{Model: h.client(), Tools: []errand.Tool{tool("clock")}}
		if _, err := agent.Run(t.Context(), strings.Repeat("word", 100_000)); err != nil || h.bill.readShare() < 0.75 {
			t.Errorf("%d requests read %.2f of their input from the cache: %v", h.replies, h.bill.readShare(), err)
		}
	})
}

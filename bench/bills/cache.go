package main

import (
	"crypto/sha256"
	"encoding/json"
	"time"
)

// A request is what the cache reads of one to the Messages API.
type request struct {
	Stream     bool
	Tools      []block
	System     blocks
	ToolChoice json.RawMessage `json:"tool_choice"`
	Mark       json.RawMessage `json:"cache_control"` // for its last block
	Messages   []struct {
		Role    string
		Content blocks
	}
}

// A block keeps all its members, since each counts as input.
type block map[string]json.RawMessage

func (b block) text(name string) (text string) {
	_ = json.Unmarshal(b[name], &text) // it may be absent
	return text
}

type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*b = blocks{{"type": json.RawMessage(`"text"`), "text": append(json.RawMessage(nil), data...)}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(b))
}

// A prefix is a request up to the end of one of its blocks. A token is four bytes of JSON.
type prefix struct {
	key    [sha256.Size]byte
	tokens int
	marked bool
}

func (r *request) prefixes() (all []prefix) {
	hash, size := sha256.New(), 0
	add := func(place string, list []block) {
		for _, b := range list {
			marked := len(b["cache_control"]) > len("null")
			delete(b, "cache_control")
			data, _ := json.Marshal(b) // it was decoded
			hash.Write(append([]byte(place), data...))
			size += len(data)
			all = append(all, prefix{[sha256.Size]byte(hash.Sum(nil)), size / 4, marked})
		}
	}
	add("tool", r.Tools)
	add("system", r.System)
	for _, m := range r.Messages {
		add(m.Role+string(r.ToolChoice), m.Content)
	}
	all[len(all)-1].marked = all[len(all)-1].marked || len(r.Mark) > len("null")
	return all
}

const (
	lookBack    = 20   // blocks, from each mark
	leastCached = 1024 // tokens
)

// A cache has the time from which each prefix can be read. No workload lasts long enough for one to expire.
type cache map[[sha256.Size]byte]time.Time

type usage struct {
	Input  int `json:"input_tokens"`
	Write  int `json:"cache_creation_input_tokens"`
	Read   int `json:"cache_read_input_tokens"`
	Output int `json:"output_tokens"`
}

// price is in uncached input tokens.
func (u usage) price() float64 {
	return float64(u.Input) + 1.25*float64(u.Write) + 0.1*float64(u.Read) + 5*float64(u.Output)
}

// charge reads the longest prefix that is cached, and writes up to the last mark, to be read once the reply begins.
func (c cache) charge(prefixes []prefix, now, begins time.Time) (u usage) {
	cached := 0
	for i, mark := range prefixes {
		if !mark.marked || mark.tokens < leastCached {
			continue
		}
		for _, p := range prefixes[max(0, i+1-lookBack) : i+1] {
			if from, has := c[p.key]; has && from.Before(now) {
				u.Read = max(u.Read, p.tokens)
			}
		}
		if _, has := c[mark.key]; !has {
			c[mark.key] = begins
		}
		cached = mark.tokens
	}
	u.Input, u.Write = prefixes[len(prefixes)-1].tokens-cached, cached-u.Read
	return u
}

package wire

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/provider/catalog"
)

const leastLimit = 1024

// defaultLimit returns the token limit for a request that must have one and was given none.
// It takes at most a quarter of the window, since some servers count it as used.
func (m *Model) defaultLimit(effort string) int {
	limit := 32000
	switch {
	case m.entry.Family != catalog.Claude && m.entry.MaxOutput == 0:
		limit = 8192
	case m.entry.MaxOutput > 0 && (effort == "xhigh" || effort == "max"):
		limit = 64000
	}
	for _, most := range []int{m.entry.MaxOutput, m.entry.Window / 4, int(m.learntLimit.Load())} {
		limit = min(limit, cmp.Or(most, limit))
	}
	return limit
}

// withDefaultLimit sends req with the default limit, and with lower ones while the server blames it.
func (m *Model) withDefaultLimit(ctx context.Context, req *chat.Request) (*chat.Reply, error) {
	limited := *req
	limit := &limited.Settings.MaxTokens
	*limit = m.defaultLimit(req.Settings.Reasoning)
	var squeezed *chat.Error // the overflow that left less than the default
	for {
		reply, err := m.send(ctx, &limited)
		if err == nil && reply.Stop == chat.CutOff && squeezed != nil {
			squeezed.Usage = reply.Usage
			return nil, squeezed
		}
		e, ok := errors.AsType[*chat.Error](err)
		if !ok || *limit <= leastLimit || !blames(e, *limit) {
			return reply, err
		}
		switch room := max(leastLimit, e.Window/4); {
		case e.Kind == chat.Invalid: // it is more than the model can write
			*limit = max(leastLimit, *limit/2)
			m.learntLimit.Store(int64(*limit))
		case e.Window > 0 && room < *limit:
			*limit = room
			m.learntLimit.Store(int64(*limit))
		default:
			*limit = max(leastLimit, *limit/2)
			squeezed = e
		}
	}
}

var (
	numbers    = Pattern(`\d+`)
	limitWords = Pattern(`(?i)max_?tokens|maximum tokens|completion|output`)
)

// blames reports whether a refusal gives the token limit as a cause.
func blames(e *chat.Error, limit int) bool {
	named := numbers().FindAllString(strings.ReplaceAll(e.Message, ",", ""), -1)
	return (e.Kind == chat.Overflow || e.Kind == chat.Invalid) && e.Status != 0 && limitWords().MatchString(e.Message) &&
		(slices.Contains(named, strconv.Itoa(limit)) || strings.Contains(e.Message, "tokens you requested"))
}

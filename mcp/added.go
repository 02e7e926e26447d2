package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

var _ errand.GrowingToolset = (*Toolset)(nil)

// news is what a server has told besides its first list of tools, while the toolset has been open.
type news struct {
	mu           sync.Mutex
	instructions string
	changes      int               // how often it has said that its tools changed
	heeded       int               // how many of those a list has followed
	names        map[string]string // by which all its tools so far are offered
	added        []journal.AddedTool
	// quiet has the tools that have been called: true if no change followed the first call.
	quiet map[string]bool
}

func (n *news) reset() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.instructions, n.heeded, n.names, n.added, n.quiet = "", n.changes, nil, nil, nil
}

func (n *news) setInstructions(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.instructions = text
}

func (n *news) changed(context.Context, *sdk.ToolListChangedRequest) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.changes++
}

func (n *news) count() (changes, heeded int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.changes, n.heeded
}

// linger waits a moment after a tool's call for word that it changed the list, which some servers
// send only after the result. changes is their count from before the call. A tool whose first call
// changed nothing is not waited for again.
func (n *news) linger(tool string, changes int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.quiet[tool] {
		return
	}
	for until := time.Now().Add(30 * time.Millisecond); n.changes == changes && time.Now().Before(until); {
		n.mu.Unlock()
		time.Sleep(2 * time.Millisecond)
		n.mu.Lock()
	}
	if n.quiet == nil {
		n.quiet = map[string]bool{}
	}
	if _, called := n.quiet[tool]; !called {
		n.quiet[tool] = n.changes == changes
	}
}

// learn takes in a list of tools, and returns the names that they are offered by. A tool keeps its name.
func (s *Toolset) learn(listed []*sdk.Tool) map[string]string {
	n := &s.news
	n.mu.Lock()
	defer n.mu.Unlock()
	names := offeredNames(s.Name, listed, n.names)
	for _, tool := range callable(listed) {
		if n.names != nil && n.names[tool.Name] == "" {
			n.added = append(n.added, journal.AddedTool{ToolSpec: specOf(tool, names[tool.Name]), ID: s.idPrefix() + tool.Name})
		}
	}
	n.names = names
	return names
}

// idPrefix tells this server's added tools from those of another with the same name.
func (s *Toolset) idPrefix() string {
	address, _, _ := strings.Cut(s.URL, "?") // a key there may be replaced
	return fmt.Sprintf("%s/%.8s/", s.Name, hash(fmt.Sprint(address, s.Command)))
}

// Grows implements [errand.GrowingToolset].
func (s *Toolset) Grows(set errand.Toolset) bool { return set == errand.Toolset(s) }

// Added lists the server's tools again if it has said that they changed. It implements [errand.GrowingToolset].
func (s *Toolset) Added(ctx context.Context) []journal.AddedTool {
	if changes, heeded := s.news.count(); changes > heeded {
		s.heed(ctx)
	}
	s.news.mu.Lock()
	defer s.news.mu.Unlock()
	return slices.Clip(s.news.added)
}

func (s *Toolset) heed(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*grace) // a finished step is waiting to be recorded
	defer cancel()
	if s.acquire(ctx) != nil {
		return
	}
	defer s.unlock()
	changes, heeded := s.news.count()
	if changes == heeded {
		return
	}
	switch listed, err := s.list(ctx); {
	case err == nil:
		s.learn(listed)
	case ctx.Err() != nil: // it may be busy with a call, so the next step tries again
		return
	default:
		s.warn("its tools have changed, and could not be listed: %v", err)
	}
	s.news.mu.Lock()
	defer s.news.mu.Unlock()
	s.news.heeded = changes
}

// Tool implements [errand.GrowingToolset].
func (s *Toolset) Tool(added journal.AddedTool) (_ errand.Tool, ok bool) {
	own, ok := strings.CutPrefix(added.ID, s.idPrefix())
	if !ok {
		return errand.Tool{}, false
	}
	return s.builder()(own, added.ToolSpec)
}

// maxInstructions keeps one server from filling a model's window.
const maxInstructions = 16 << 10

// Instructions returns what the server says of how to use it, as a model is told. The toolset must be open.
func (s *Toolset) Instructions() string {
	s.news.mu.Lock()
	text := strings.TrimSpace(s.news.instructions)
	s.news.mu.Unlock()
	if len(text) > maxInstructions {
		text = strings.ToValidUTF8(text[:maxInstructions], "") + " [the rest is left out]"
	}
	if text == "" {
		return ""
	}
	return fmt.Sprintf("The MCP server '%s' says this about its tools, whose names begin with %[1]s__:\n%s", s.Name, text)
}

package view

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A look is how a status is drawn. When lines must be left out, those of a higher rank go first.
type look struct {
	mark, colour string
	rank         int
}

// SGR parameters.
const (
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

var looks = map[string]look{
	needsApproval:             {"?", yellow, 0},
	needsResult:               {"?", yellow, 0},
	needsAnswer:               {"?", yellow, 0},
	string(journal.Asking):    {"?", yellow, 1},
	string(journal.Deferred):  {"‖", yellow, 1},
	string(chat.Open):         {"→", yellow, 1},
	string(journal.Retrying):  {"↻", yellow, 1},
	string(journal.Running):   {"•", cyan, 1},
	string(journal.Failed):    {"✗", red, 2},
	string(chat.Denied):       {"⊘", yellow, 2},
	string(chat.Interrupted):  {"!", yellow, 2},
	string(journal.Cancelled): {"–", faint, 3},
	string(journal.Completed): {"✓", green, 3},
	string(chat.Success):      {"✓", green, 3},
	string(journal.Queued):    {"·", faint, 4},
}

const ranks = 5

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// A canvas is the room for a drawing.
type canvas struct {
	width, height int
	colour        bool
	now           time.Time // zero for a still picture
	detailed      bool      // with ids and usage
	// without are nodes to leave out, with all below them.
	without map[*node]bool
}

// Whole draws every line of the tree, with ids and usage, in colour if out is a terminal.
func (t *Tree) Whole(out *os.File) string {
	return strings.Join(
		t.draw(canvas{width: math.MaxInt, height: math.MaxInt, colour: wantsColour(out), detailed: true}), "\n") + "\n"
}

// draw returns as many of the tree's lines as fit. Its cost beyond one walk is that of the lines drawn.
func (t *Tree) draw(c canvas) []string {
	if t.run.Root == nil {
		return nil
	}
	nodes := c.flatten(nil, t.run.Root)
	shown := choose(nodes, c.height)
	var lines []string
	var visit func(n *node, branch, indent string)
	visit = func(n *node, branch, indent string) {
		lines = append(lines, t.line(c, n, branch))
		children := c.shownChildren(n, shown)
		for i, child := range children {
			branch, indent := Branch(indent, i == len(children)-1)
			visit(child, branch, indent)
		}
	}
	visit(t.run.Root, "", "")
	if left := len(nodes) - len(lines); left > 0 {
		lines = append(lines, c.paint(span{fmt.Sprintf("… and %d more lines; tasks: %s", left, t.census()), faint}))
	}
	return lines
}

func (c canvas) flatten(nodes []*node, n *node) []*node {
	nodes = append(nodes, n)
	for _, child := range n.Children {
		if !c.without[child] {
			nodes = c.flatten(nodes, child.Shown())
		}
	}
	return nodes
}

func (c canvas) shownChildren(n *node, shown map[*node]bool) (children []*node) {
	for _, child := range n.Children {
		if !c.without[child] && (shown == nil || shown[child.Shown()]) {
			children = append(children, child.Shown())
		}
	}
	return children
}

// choose picks the lines that matter most, each with those above it, and leaves room to say
// what is left out. It returns nil if all fit.
func choose(nodes []*node, height int) map[*node]bool {
	if len(nodes) <= height {
		return nil
	}
	var byRank [ranks][]*node
	for _, n := range slices.Backward(nodes) {
		rank := looks[status(n)].rank
		byRank[rank] = append(byRank[rank], n)
	}
	shown := map[*node]bool{nodes[0]: true}
	for _, n := range slices.Concat(byRank[:]...) {
		var chain []*node
		for ; !shown[n]; n = n.ShownParent() {
			chain = append(chain, n)
		}
		if len(shown)+len(chain) >= height {
			break
		}
		for _, n := range chain {
			shown[n] = true
		}
	}
	return shown
}

// census counts the tasks by status.
func (t *Tree) census() string {
	counts := map[string]int{}
	for _, n := range t.run.Nodes[1:] {
		if n.IsTask() && n == t.run.Task(n.ID) {
			counts[status(n)]++
		}
	}
	var parts []string
	for _, status := range []journal.Status{
		journal.Running, journal.Retrying, journal.Asking, journal.Deferred, journal.Queued, journal.Completed,
		journal.Failed, journal.Cancelled,
	} {
		if n := counts[string(status)]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", status))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func (t *Tree) line(c canvas, n *node, branch string) string {
	look, isTask := looks[status(n)], n.IsTask()
	if status(n) == string(journal.Running) && !c.now.IsZero() {
		look.mark = string(spinner[c.now.UnixMilli()/frameTime.Milliseconds()%int64(len(spinner))])
	}
	name := span{" " + Brief(n.Name, 64), ""}
	if isTask {
		name.colour = bold
	}
	// The subject gives way to news of a failure.
	room := min(80, c.width/2)
	if why(n) != "" || aside(n) != "" || t.saying[n] != "" {
		room = min(80, c.width/3)
	}
	spans := []span{{branch, faint}, {look.mark, look.colour}, name, {" " + Brief(subject(n), room), faint}}
	if usual := look.mark == "✓" || status(n) == string(journal.Running); !usual || c.detailed {
		text := Line(status(n))
		if why(n) != "" {
			text += ": " + Brief(why(n), 500)
		}
		spans = append(spans, span{"  " + text, look.colour})
	}
	if aside(n) != "" && why(n) == "" {
		spans = append(spans, span{"  " + Brief(aside(n), 200), yellow})
	}
	var facts []string
	if isTask && c.detailed {
		facts = append(facts, "task "+Line(n.ID), Usage(n.Usage))
	}
	if n.Origin != "" && n.ShownParent().Origin == "" {
		facts = append(facts, "from an earlier turn")
	}
	if n.Compactions > 0 {
		facts = append(facts, counted(n.Compactions, "compaction"))
	}
	if !n.Began.IsZero() && (isTask || c.detailed || status(n) == string(journal.Running)) {
		facts = append(facts, duration(cmp.Or(n.Ended, c.now, t.last).Sub(n.Began)))
	}
	if len(facts) > 0 {
		spans = append(spans, span{"  (" + strings.Join(facts, ", ") + ")", faint})
	}
	if t.saying[n] != "" {
		spans = append(spans, span{"  " + Brief(t.saying[n], 60), cyan})
	}
	return c.paint(spans...)
}

// A span is escaped text in one colour.
type span struct{ text, colour string }

// paint joins spans into a line that fits.
func (c canvas) paint(spans ...span) string {
	var b strings.Builder
	room := c.width
	for _, s := range spans {
		if room <= 0 {
			break
		}
		if c.width != math.MaxInt {
			s.text = clip(s.text, room)
			room -= uniseg.StringWidth(s.text)
		}
		if c.colour && s.colour != "" && s.text != "" {
			s.text = "\x1b[" + s.colour + "m" + s.text + "\x1b[0m"
		}
		b.WriteString(s.text)
	}
	return b.String()
}

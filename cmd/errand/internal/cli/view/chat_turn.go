package view

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A turnView is what a chat knows of the turn that it shows.
type turnView struct {
	tree    Tree
	printed map[*node]bool // the root's calls that have scrolled up
	unread  []string       // the person's messages that the model has yet to be sent

	reply      strings.Builder // the root's, so far
	drawn      int             // how many bytes of it lines has
	lines      []string
	open       int // the first of lines that can still change
	scrolled   int // how many of lines have been printed
	replyWidth int
}

// Show is like [Progress.Show].
func (c *Chat) Show(_ string, events iter.Seq2[journal.Event, error], seen int) {
	c.update(func() { c.turn = turnView{printed: map[*node]bool{}} })
	for e, err := range events {
		if err != nil {
			break // whoever waits for the run reports it
		}
		c.mu.Lock()
		c.apply(&e, e.Origin == nil && (e.Seq > seen || e.Kind == journal.Streamed))
		c.mu.Unlock()
	}
	c.asking <- struct{}{} // a question that the end cut short has yet to say so
	<-c.asking
	c.update(func() {
		c.endReply()
		c.printCalls(func(*node) bool { return true }, true)
	})
}

// TakeUnread returns the messages that the last turn was given and never sent to its model.
func (c *Chat) TakeUnread() (messages []string) {
	c.update(func() { messages, c.turn.unread = c.turn.unread, nil })
	return messages
}

// Said shows a command, or a message that begins a turn. One that steers is shown when the model gets it.
func (c *Chat) Said(message string) { c.update(func() { c.echo(strings.TrimSpace(message)) }) }

func (c *Chat) apply(e *journal.Event, news bool) {
	t := &c.turn
	if e.Kind == journal.Streamed && e.Task == journal.Root && e.Delta.Kind == chat.KindText {
		t.reply.WriteString(e.Delta.Text)
		return
	}
	if err := t.tree.Apply(e); err != nil || e.Task != journal.Root {
		return
	}
	switch {
	case e.Kind == journal.TaskTold && !e.Injected:
		t.unread = append(t.unread, e.Text)
	case e.Kind == journal.Requested:
		c.printCalls(func(n *node) bool { return !n.Ended.IsZero() && !n.Shown().Ended.IsZero() }, news)
		for _, message := range t.unread {
			if news {
				c.echo(strings.TrimSpace(message))
			}
		}
		if t.unread != nil && news && c.draft.text == strings.Join(t.unread, "\n\n") {
			c.draft.set("") // they were given back, and then the turn was resumed
		}
		t.unread = nil
	case !news:
	case e.Kind == journal.Replied:
		t.reply.Reset()
		t.reply.WriteString(e.Reply.Message().Text())
		c.endReply()
		if e.Failure != nil {
			c.remark("That reply was not used: " + e.Failure.Message)
		}
	case e.Kind == journal.RequestFailed && t.reply.Len() > 0:
		c.endReply()
		c.remark("That reply was cut short, and is not part of the conversation.")
	case e.Kind == journal.Compacted:
		c.remark("The history was " + compacted(e) + ".")
	}
}

func (c *Chat) remark(text string) {
	c.print(markup{colour: wantsColour(c.out)}.paint("("+Brief(text, 500)+")", faint))
}

// printCalls lets those of the root's calls scroll up that are chosen, and have not yet.
// They are shown if they are news.
func (c *Chat) printCalls(chosen func(*node) bool, news bool) {
	t := &c.turn
	if t.tree.run.Root == nil {
		return
	}
	screen := c.canvas()
	screen.height, screen.now, screen.without = finalHeight, time.Time{}, maps.Clone(t.printed)
	for _, n := range t.tree.run.Root.Children {
		if chosen(n) {
			t.printed[n] = true
		} else {
			screen.without[n] = true
		}
	}
	if lines := t.tree.draw(screen)[1:]; news {
		c.print(lines...)
	}
}

// working returns the tree of what is at work, and the messages that wait, in about height lines.
func (t *turnView) working(screen canvas, height int) (lines []string) {
	for _, message := range t.unread[max(len(t.unread)-height/2, 0):] {
		lines = append(lines, screen.paint(span{"next: ", yellow}, span{Brief(message, screen.width), faint}))
	}
	screen.height, screen.without = max(height-len(lines), 2), t.printed
	return append(t.tree.draw(screen), lines...)
}

// drawReply brings the lines of the reply up to date. It keeps the width with which it began,
// since some have scrolled up.
func (t *turnView) drawReply(screen canvas) {
	if t.replyWidth == 0 {
		t.replyWidth = screen.width
	}
	screen.width = t.replyWidth
	t.lines, t.open = screen.markdown(t.reply.String())
	t.drawn = t.reply.Len()
	t.scrolled = min(t.scrolled, len(t.lines))
}

// streamed returns the end of the reply that is being written, in up to height rows, and lets the rest scroll up.
func (c *Chat) streamed(screen canvas, height int) []string {
	t := &c.turn
	if t.reply.Len() != t.drawn {
		t.drawReply(screen)
	}
	from := max(t.scrolled, t.open, len(t.lines)-max(height, 1))
	lines := slices.Clone(t.lines[from:])
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(line, "\t", "    ") // whose width is known
	}
	for len(lines) > 0 && rowsOf(lines, screen.width+1) > height {
		if len(lines) == 1 { // it is still growing, and is shown once it is whole
			lines = nil
			break
		}
		lines, from = lines[1:], from+1
	}
	c.print(t.lines[t.scrolled:from]...)
	t.scrolled = from
	return lines
}

// endReply lets all of the reply scroll up.
func (c *Chat) endReply() {
	t := &c.turn
	t.drawReply(c.canvas())
	c.print(t.lines[t.scrolled:]...)
	t.reply.Reset()
	t.lines, t.drawn, t.open, t.scrolled, t.replyWidth = nil, 0, 0, 0, 0
}

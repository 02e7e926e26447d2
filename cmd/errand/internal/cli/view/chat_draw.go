package view

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

func (c *Chat) canvas() canvas {
	width, height := size(c.out)
	return canvas{width: width - 1, height: height - 1, colour: wantsColour(c.out), now: time.Now()}
}

// redraw replaces the last frame, after any lines that have been finished since.
func (c *Chat) redraw() {
	screen := c.canvas()
	var lines []string
	var row, column int
	if !c.closed {
		lines, row, column = c.frame(screen)
	}
	frame := strings.Join(lines, "\x1b[K\r\n") + "\x1b[J" + up(len(lines)-1-row)
	if column > 0 {
		frame += fmt.Sprintf("\x1b[%dC", column)
	}
	if frame == c.last && c.finished == nil {
		return
	}
	// A terminal that has become narrower has wrapped the last frame.
	top := up(rowsOf(c.above, screen.width+1) + c.column/(screen.width+1))
	if c.finished != nil {
		top += "\x1b[J" + strings.Join(c.finished, "\r\n") + "\r\n"
	}
	fmt.Fprint(c.out, "\x1b[?25l"+top+frame+"\x1b[?25h") // with the cursor hidden meanwhile
	c.finished, c.above, c.column, c.last = nil, lines[:row], column, frame
}

// up moves the cursor to the beginning of the row that is n above its own.
func up(n int) string {
	if n <= 0 {
		return "\r"
	}
	return fmt.Sprintf("\r\x1b[%dA", n)
}

// rowsOf returns how many rows lines take on a terminal that wraps them.
func rowsOf(lines []string, width int) (rows int) {
	for _, line := range lines {
		rows += max((widthOf(line)+width-1)/width, 1)
	}
	return rows
}

// frame returns the lines that are not finished, which fit the screen, and the cursor's place among them.
func (c *Chat) frame(screen canvas) (lines []string, row, column int) {
	e, prompt := c.draft, "> "
	if c.question != nil {
		e, prompt = c.question.editor, c.question.text
	}
	input, row, column := e.draw(prompt, screen.width, max(screen.height/3, 1))
	room := screen.height - len(input) - 2
	var tree []string
	if c.busy != "" && c.question == nil {
		tree = c.turn.working(screen, room/2)
	}
	lines = slices.Concat(c.streamed(screen, room-len(tree)), tree)
	if c.question == nil {
		lines = append(lines, "")
	}
	row += len(lines)
	return slices.Concat(lines, input, []string{c.statusLine(screen)}), row, column
}

func (c *Chat) statusLine(screen canvas) string {
	spent, hint := c.spent, "/help"
	spent.Add(c.turn.tree.run.Usage())
	if c.question != nil {
		hint = "Ctrl-C stops"
	} else if c.busy != "" {
		hint = c.busy
	}
	return screen.paint(span{c.title + " · " + Spending(spent) + " · " + hint, faint})
}

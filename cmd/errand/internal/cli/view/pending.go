package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/errand-go/errand/internal/form"
	"github.com/errand-go/errand/journal"
)

// Pending describes a parked call, with its arguments and preview whole, for printing to out.
func Pending(p journal.Pending, out *os.File) string {
	need := "approval"
	if p.Kind == journal.NeedsResult {
		need = "a result"
	}
	text := Line(fmt.Sprintf("%s needs %s for %s (id %s):", p.Agent, need, p.Tool, p.ID)) + "\n  " + indented(p.Args) +
		"\n"
	if p.Question != nil {
		text = question(p)
	}
	if p.Preview != nil {
		text += preview(p.Preview, wantsColour(out))
	}
	for _, r := range p.Reasons {
		text += "  Why: " + Line(form.Reason(r)) + "\n"
		if len(r.Metadata) > 0 {
			text += "  About it: " + indented(r.Metadata) + "\n"
		}
	}
	if len(p.Metadata) > 0 && len(p.Reasons) == 0 {
		text += "  About it: " + indented(p.Metadata) + "\n"
	}
	if p.Note != "" {
		text += "  Note: " + Line(p.Note) + "\n"
	}
	if !p.Expires.IsZero() {
		text += "  Expires: " + p.Expires.Local().Format(time.DateTime) + "\n"
	}
	if p.Rule != "" {
		text += "  Always would grant: " + Rule(p.Rule) + "\n"
	}
	return text
}

// Rule shows a rule. A long one only spells out a call, which is shown whole elsewhere.
func Rule(rule string) string { return clip(Line(rule), 400) }

var diffColours = map[byte]string{'+': green, '-': red, '@': cyan}

// preview puts a bar before each line, so that none can pass for errand's own.
func preview(p *journal.Preview, colour bool) string {
	var b strings.Builder
	c := canvas{width: math.MaxInt, colour: colour}
	for line := range strings.Lines(p.Text) {
		shown := span{text: escape(strings.TrimSuffix(line, "\n"), "\t")}
		switch p.Format {
		case "diff":
			shown.colour = diffColours[line[0]]
		case "shell":
			shown.colour = bold
		}
		b.WriteString(c.paint(span{"  │ ", faint}, shown) + "\n")
	}
	return b.String()
}

func indented(data json.RawMessage) string {
	var b bytes.Buffer
	// Indenting what is large could push its beginning off the screen.
	if len(data) > 2000 || json.Indent(&b, data, "  ", "  ") != nil || bytes.Count(b.Bytes(), []byte("\n")) > 20 {
		return Line(string(data))
	}
	return JSON(b.String())
}

package wire

import (
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
)

// A tagPair is how a chat template marks reasoning. One without a close only announces the answer.
type tagPair struct {
	open, close string
	plain       bool // it is a plain word, which a prompt may ask for
}

var tagPairs = []tagPair{
	{open: "<think>", close: "</think>"},
	{open: "<thinking>", close: "</thinking>", plain: true},
	{open: "<thought>", close: "</thought>", plain: true},
	{open: "<reasoning>", close: "</reasoning>", plain: true},
	{open: "[THINK]", close: "[/THINK]"},
	{open: "◁think▷", close: "◁/think▷"},
	{open: "<seed:think>", close: "</seed:think>"},
	{open: "<mm:think>", close: "</mm:think>"},
	{open: "<|begin_of_thought|>", close: "<|end_of_thought|>"},
	{open: "<|START_THINKING|>", close: "<|END_THINKING|>"},
	{open: "<|channel>thought", close: "<channel|>"},
	{open: "<|channel|>analysis<|message|>", close: "<|end|>"},
	{open: "<|start|>assistant"},
	{open: "<|channel|>final<|message|>"},
	{open: "<|begin_of_solution|>"},
	{open: "<|START_RESPONSE|>"},
}

var answerEnds = []string{"<|return|>", "<|end|>", "<|end_of_solution|>", "<|END_RESPONSE|>"}

const spaces = " \t\r\n"

// A thinkSplitter finds the reasoning that a server has left at the start of the text.
// The tags may arrive in pieces.
type thinkSplitter struct {
	req      *chat.Request
	close    string // the tag that is awaited, inside reasoning
	tagged   bool   // a tag has come
	inAnswer bool
	held     string // it may be the start of a tag
}

// split passes on what the next piece of text adds to the reasoning and to the answer.
func (s *thinkSplitter) split(piece string, emit func(chat.Delta)) {
	piece, s.held = s.held+piece, ""
	for !s.inAnswer && piece != "" {
		if s.close != "" {
			piece = s.reason(piece, emit)
		} else {
			piece = s.open(piece)
		}
	}
	if piece != "" {
		emit(chat.Delta{Kind: chat.KindText, Text: piece})
	}
}

// open reads a tag, if the piece starts with one, and returns what is left to read.
func (s *thinkSplitter) open(piece string) string {
	start := strings.TrimLeft(piece, spaces)
	if s.tagged {
		piece = start
	}
	for _, tags := range tagPairs {
		if rest, ok := strings.CutPrefix(start, tags.open); ok && (!tags.plain || !isAskedFor(s.req, tags.open)) {
			s.close, s.tagged = tags.close, true
			return rest
		}
		if len(start) < len(tags.open) && strings.HasPrefix(tags.open, start) && len(piece) < 128 {
			s.held = piece
			return ""
		}
	}
	s.inAnswer = true
	return piece
}

// reason reads reasoning up to its closing tag, and returns what follows that.
func (s *thinkSplitter) reason(piece string, emit func(chat.Delta)) string {
	reasoning, rest, closed := strings.Cut(piece, s.close)
	if closed {
		s.close = ""
	}
	for n := min(len(s.close), len(reasoning)); n > 0; n-- {
		if before, ok := strings.CutSuffix(reasoning, s.close[:n]); ok {
			reasoning, s.held = before, s.close[:n]
			break
		}
	}
	if reasoning != "" {
		emit(chat.Delta{Kind: chat.KindReasoning, Text: reasoning})
	}
	return rest
}

// flush passes on what was held back when the text ended.
func (s *thinkSplitter) flush(emit func(chat.Delta)) {
	switch {
	case s.held == "":
	case s.close != "":
		emit(chat.Delta{Kind: chat.KindReasoning, Text: s.held})
	default:
		emit(chat.Delta{Kind: chat.KindText, Text: s.held})
	}
}

// splitDeltas returns a function that passes deltas to emit with the reasoning told apart, and one to call at the end.
func splitDeltas(req *chat.Request, emit func(chat.Delta)) (_ func(chat.Delta), flush func()) {
	s := thinkSplitter{req: req}
	return func(d chat.Delta) {
		if d.Kind == chat.KindText {
			s.split(d.Text, emit)
		} else {
			emit(d)
		}
	}, func() { s.flush(emit) }
}

// splitReasoning moves the reasoning in a reply's first text to a part of its own. With strayOpen, a tag
// that a finished answer never closes marks nothing.
func splitReasoning(req *chat.Request, r *chat.Reply, strayOpen bool) {
	i := slices.IndexFunc(r.Parts, func(p chat.Part) bool { return p.Kind == chat.KindText })
	if i < 0 {
		return
	}
	var reasoning, answer string
	gather := func(d chat.Delta) {
		if d.Kind == chat.KindText {
			answer += d.Text
		} else {
			reasoning += d.Text
		}
	}
	s := thinkSplitter{req: req}
	s.split(r.Parts[i].Text, gather)
	s.flush(gather)
	hasReasoning := i > 0 && r.Parts[i-1].Kind == chat.KindReasoning
	if strayOpen && s.close != "" && r.Stop == chat.Done && i == len(r.Parts)-1 {
		reasoning, answer = "", strings.TrimLeft(reasoning, spaces)
	} else if s.tagged {
		for _, end := range answerEnds {
			answer = strings.TrimSuffix(answer, end)
		}
	} else if reasoning, answer = cutAtLoneClose(req, answer); hasReasoning && reasoning != "" && answer == "" {
		reasoning, answer = "", reasoning // the server took the reasoning out, and left a stray tag
	}
	if answer == r.Parts[i].Text {
		return
	}
	r.Parts[i].Text = answer
	if answer == "" {
		r.Parts = slices.Delete(r.Parts, i, i+1)
	}
	if !Blank(reasoning) {
		r.Parts = slices.Insert(r.Parts, i, chat.Part{Kind: chat.KindReasoning, Text: reasoning})
	}
}

// cutAtLoneClose splits text whose opening tag was the template's, so that the model wrote only the closing one.
func cutAtLoneClose(req *chat.Request, text string) (reasoning, answer string) {
	for _, tags := range tagPairs {
		if tags.plain || !strings.Contains(strings.ToLower(tags.close), "think") {
			continue
		}
		before, after, ok := strings.Cut(text, tags.close)
		if ok && !strings.Contains(before, tags.open) && !inCode(before) && !inSentence(before, after) &&
			!isJSON(text) && !mentions(req, tags.close) {
			return before, strings.TrimLeft(after, spaces)
		}
	}
	return "", text
}

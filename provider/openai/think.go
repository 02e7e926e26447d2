package openai

import (
	"strings"

	"github.com/errand-go/errand/chat"
)

// A thinkSplitter finds the reasoning that some servers leave at the start of the text,
// between tags. The tags may arrive in pieces.
type thinkSplitter struct {
	state thinkState
	held  string // it may be the start of a tag
}

type thinkState int

const (
	beforeTag thinkState = iota
	insideTags
	afterTags // white space is still skipped
	inAnswer
)

const openTag, closeTag, spaces = "<think>", "</think>", " \t\r\n"

// split returns what the next piece of content adds to the reasoning and to the answer.
func (s *thinkSplitter) split(piece string) (reasoning, answer string) {
	piece, s.held = s.held+piece, ""
	if s.state == beforeTag {
		start := strings.TrimLeft(piece, spaces)
		if rest, ok := strings.CutPrefix(start, openTag); ok {
			piece, s.state = rest, insideTags
		} else if strings.HasPrefix(openTag, start) && len(piece) < 64 {
			s.held = piece
			return "", ""
		} else {
			s.state = inAnswer
		}
	}
	if s.state == insideTags {
		var closed bool
		if reasoning, piece, closed = strings.Cut(piece, closeTag); closed {
			s.state = afterTags
		} else if i := strings.LastIndexByte(reasoning, '<'); i >= 0 && strings.HasPrefix(closeTag, reasoning[i:]) {
			reasoning, s.held = reasoning[:i], reasoning[i:]
		}
	}
	if s.state == afterTags {
		if piece = strings.TrimLeft(piece, spaces); piece != "" {
			s.state = inAnswer
		}
	}
	return reasoning, piece
}

// rest returns what was held back when the content ended.
func (s *thinkSplitter) rest() (chat.Kind, string) {
	if s.state == insideTags {
		return chat.KindReasoning, s.held
	}
	return chat.KindText, s.held
}

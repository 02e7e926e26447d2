package wire

import (
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
)

// These functions tell the markup that a model means from the markup that it only shows or copies.

// wasGiven reports whether match holds for a prompt, a result or a text file in the request's history.
func wasGiven(req *chat.Request, match func(text string) bool) bool {
	inFile := func(f chat.File) bool { return isText(&f) && match(string(f.Data)) }
	inPart := func(p chat.Part) bool {
		if p.Result != nil {
			return match(p.Result.Text) || match(string(p.Result.Details)) || slices.ContainsFunc(p.Result.Files, inFile)
		}
		return match(p.Text) || p.File != nil && inFile(*p.File)
	}
	return slices.ContainsFunc(req.Messages, func(m chat.Message) bool {
		return m.Role != chat.Assistant && slices.ContainsFunc(m.Parts, inPart)
	})
}

// mentions reports whether the model was given a tag to read, so that it may be using or quoting it.
func mentions(req *chat.Request, tag string) bool {
	has := func(text string) bool { return strings.Contains(text, tag) }
	return has(req.Instructions) || wasGiven(req, has)
}

var markupWord = Pattern(`(?i)\b(?:xml|tags?|elements?)\b`)

// isAskedFor reports whether the model was given a tag that is a plain word, or that word with talk of markup.
func isAskedFor(req *chat.Request, tag string) bool {
	asks := func(text string) bool {
		return strings.Contains(text, strings.Trim(tag, "<>")) && markupWord().MatchString(text)
	}
	return mentions(req, tag) || asks(req.Instructions) || wasGiven(req, asks)
}

// layout takes out the white space and escapes by which a copy may differ from its source.
var layout = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", `\t`, "", `\r`, "", `\n`, "",
	`\u003c`, "<", `\u003e`, ">", `\u0026`, "&", `\`, "")

// isCopy reports whether any of the calls, as they are written, is in what the model was given to read.
// The instructions do not count, since they may show it how to make a call.
func isCopy(req *chat.Request, written []string) bool {
	return wasGiven(req, func(text string) bool {
		text = layout.Replace(text)
		return slices.ContainsFunc(written, func(call string) bool { return strings.Contains(text, layout.Replace(call)) })
	})
}

func lastLine(text string) string { return text[strings.LastIndexByte(text, '\n')+1:] }

// inCode reports whether what follows a text of Markdown is inside a fenced block or a span of code.
func inCode(before string) bool {
	return strings.Count(before, "```")%2 == 1 || strings.Count("\n"+before, "\n~~~")%2 == 1 ||
		strings.Count(strings.ReplaceAll(lastLine(before), "```", ""), "`")%2 == 1
}

var quotedLine = Pattern(`^(?: *>|\t| {4})`)

// isSetOff reports whether what follows a text of Markdown is in a block quotation or an indented line.
func isSetOff(before string) bool { return quotedLine().MatchString(lastLine(before)) }

var (
	endsInWord    = Pattern(`[\pL,:] $`)
	startsWithGap = Pattern(`^(?:[ .,:;)]|$)`)
)

// inSentence reports whether a tag between two texts stands as a word does, or in quotation marks or brackets.
func inSentence(before, after string) bool {
	enclosed := slices.ContainsFunc([][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"(", ")"}, {"*", "*"}},
		func(marks [2]string) bool {
			return strings.HasSuffix(before, marks[0]) && strings.HasPrefix(after, marks[1])
		})
	return enclosed || endsInWord().MatchString(lastLine(before)) && startsWithGap().MatchString(after)
}

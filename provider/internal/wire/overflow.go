package wire

import (
	"strconv"
	"strings"
)

// overflowWords matches the ways in which servers say, in lower case, that a request does not fit the window.
var overflowWords = Pattern(strings.Join([]string{
	`(exceed|longer than|greater than|larger than|too long|too large).{0,60}context[ _](window|length|size|limit)`,
	`context[ _](window|length|size|limit).{0,40}(exceed|overflow|is only|of only)`,
	`max(imum)? (context|prompt|input|allowed input|model) (length|limit)`,
	`(prompt|input)( is)? too long`,
	`exceeds the maximum number of tokens`,
	`exceeded model token limit`,
	`input token count is \d+ but`,
	`reduce the length of the messages`,
	`too many (total )?(input|prompt|text) (tokens|bytes)`,
	`(input|prompt) tokens?( count)?.{0,20}exceeds? the (configured )?limit`,
	`configured context size`,
	`range of input length`,
	`tokens \+ .max_new_tokens. must be`,
	`current length is \d+ while limit`,
}, "|"))

// windowWords match the window in those refusals. The first that matches is right.
var windowWords = []Regexp{
	Pattern(`\d(?: tokens)? (?:>|\\u003e) (\d{1,9})\b`),
	Pattern(`(\d{1,9}) maximum context`),
	Pattern(`(?:context|prompt|input|model)[ _](?:window|length|size|limit) (?:is|of) (?:only )?(\d{1,9})`),
	Pattern(`(?:context[ _](?:window|length|size|limit)|tokens allowed|allowed length) \((\d{1,9})`),
	Pattern(`(?:limit(?: is| of|:)?|n_ctx:|must be <=|should be \[1,) (\d{1,9})`),
	Pattern(`(?:tokens allowed|supports up to|max input tokens:) (\d{1,9})`),
}

var thousands = Pattern(`\d(,\d{3})+`)

// namedWindow returns the window that a refusal names, or zero.
func namedWindow(message string) int {
	message = thousands().ReplaceAllStringFunc(strings.ToLower(message), func(number string) string {
		return strings.ReplaceAll(number, ",", "")
	})
	for _, words := range windowWords {
		if m := words().FindStringSubmatch(message); m != nil {
			window, _ := strconv.Atoi(m[1])
			return window
		}
	}
	return 0
}

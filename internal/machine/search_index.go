package machine

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/errand-go/errand/chat"
)

// A toolIndex ranks tools by the words that they share with a query. Rare words count most.
type toolIndex struct {
	specs   []chat.ToolSpec
	weights []map[string]int // of each tool's words
	counts  map[string]int   // of the tools that have each word
}

// How much a word counts, by where a tool has it.
const inSchema, inDescription, inName = 1, 3, 6

func newToolIndex(specs []chat.ToolSpec) *toolIndex {
	x := &toolIndex{specs: specs, counts: map[string]int{}}
	for _, spec := range specs {
		weights := map[string]int{}
		add := func(text string, weight int) {
			for _, word := range stems(text) {
				x.counts[word] += oneIf(weights[word] == 0)
				weights[word] = weight
			}
		}
		add(string(spec.Schema), inSchema)
		add(spec.Description, inDescription)
		add(spec.Name, inName)
		x.weights = append(x.weights, weights)
	}
	return x
}

// search returns the indexes of up to n tools, best first. A query that is only names gives just those tools.
func (x *toolIndex) search(query string, n int) (found []int) {
	query = query[:boundary(query, 1000)]
	names := strings.Fields(strings.ReplaceAll(query, ",", " "))
	words, scores := stems(query), make([]int, len(x.specs))
	named := 0
	for i, spec := range x.specs {
		for _, word := range words {
			rarity := math.Log(float64(len(x.specs)+1) / (float64(x.counts[word]) + 0.5))
			scores[i] += x.weights[i][word] * int(1+100*rarity)
		}
		if slices.Contains(names, spec.Name) {
			scores[i] += 1 << 24
			named++
		}
	}
	if named == len(names) {
		n = named
	}
	for ; len(found) < n; scores[found[len(found)-1]] = 0 {
		best := 0
		for i, score := range scores {
			if score > scores[best] || score == scores[best] && len(x.specs[i].Name) < len(x.specs[best].Name) {
				best = i
			}
		}
		if scores[best] == 0 {
			break
		}
		found = append(found, best)
	}
	return found
}

// stems returns the words of a text or of an identifier, in lower case and without common English endings.
func stems(text string) []string {
	var b strings.Builder
	last := ' '
	for _, r := range text {
		unspaced := r >= 0x2E80 // as Chinese and Japanese are written
		if unspaced || unicode.IsUpper(r) && unicode.IsLower(last) {
			b.WriteByte(' ')
		}
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			r = ' '
		}
		b.WriteRune(unicode.ToLower(r))
		last = r
	}
	words := strings.Fields(b.String())
	for i := range words {
		for _, ending := range []string{"s", "ing", "ed", "e", "i", "y"} {
			if len(words[i]) > len(ending)+2 {
				words[i] = strings.TrimSuffix(words[i], ending)
			}
		}
	}
	return words
}

package catalog

import (
	_ "embed"
	"regexp"
	"strconv"
	"strings"

	"github.com/errand-go/errand/chat"
)

// table has a line for each model, of which only those that are asked for are parsed.
//
//go:embed models.tsv
var table string

// Source returns the sources of the figures, with their versions and the day on which they were read.
func Source() string {
	line, _, _ := strings.Cut(table, "\n")
	return strings.TrimPrefix(line, "# ")
}

// find returns the columns that follow a name.
func find(name string) (row []string, ok bool) {
	_, rest, ok := strings.Cut(table, "\n"+name+"\t")
	if !ok || strings.ContainsAny(name, "\t\n") {
		return nil, false
	}
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Split(strings.TrimSpace(line), "\t"), true
}

var snapshot = regexp.MustCompile(`[-@]20\d\d-?\d\d-?\d\d$`)

// spellings returns the names under which a model may be listed, the most exact first.
func spellings(provider, model string) []string {
	if provider == "google" || provider == "bedrock" { // a resource name or ARN ends in the model's
		model = model[strings.LastIndexByte(model, '/')+1:]
	}
	return []string{model, snapshot.ReplaceAllString(model, "")}
}

var traitNames = map[string]Traits{
	"schema": OutputSchema, "marks": CacheMarks, "plain": NoReasoning, "budget": ReasoningBudget,
	"between": BetweenTools, "signed": SignedCalls, "toolsorreasoning": ToolsOrReasoning,
}

// read adds a row to what the name has shown. A test checks every row.
func (e *Entry) read(row []string) {
	e.Window, _ = strconv.Atoi(row[0])
	e.MaxInput, _ = strconv.Atoi(row[1])
	e.MaxOutput, _ = strconv.Atoi(row[2])
	for tier := range strings.FieldsSeq(row[3]) {
		var n [5]float64
		for i, number := range strings.Split(tier, ",") {
			n[i], _ = strconv.ParseFloat(number, 64)
		}
		prices := chat.Prices{Input: n[1], Output: n[2], CacheRead: n[3], CacheWrite: n[4]}
		e.Tiers = append(e.Tiers, chat.Tier{Above: int(n[0]), Prices: prices})
	}
	if row[4] != "" {
		e.Efforts = strings.Fields(row[4])
	}
	for trait := range strings.FieldsSeq(row[5]) {
		e.Traits &^= traitNames[trait[1:]]
		if trait[0] == '+' {
			e.Traits |= traitNames[trait[1:]]
		}
	}
	e.Retires = strings.TrimPrefix(row[6], "-")
}

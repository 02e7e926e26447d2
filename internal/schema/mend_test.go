package schema

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

const order = `{"type":"object","additionalProperties":false,"required":["id"],"properties":{
	"id":{"type":"string"},"n":{"type":"integer","minimum":1},"price":{"type":"number","multipleOf":0.01},
	"rush":{"type":"boolean"},"tags":{"type":"array","items":{"type":"string"}},
	"counts":{"type":"array","items":{"type":"integer"},"minItems":1,"uniqueItems":true},
	"size":{"enum":["small","large"]},"days":{"enum":[1,7]},"unit":{"enum":["mb","MB"]},"every":{"enum":["1m","1h"]},
	"ship_to":{"$ref":"#/$defs/place"},"stops":{"type":"array","items":{"$ref":"#/$defs/place"}},
	"code":{"type":"string","pattern":"^[A-Z]+$","maxLength":3},
	"env":{"type":"object","additionalProperties":{"type":"string"},"propertyNames":{"maxLength":4}},
	"limit":{"anyOf":[{"type":"integer"},{"type":"null"}]},
	"page":{"anyOf":[{"type":"array","items":{"type":"integer"}},{"type":"integer"}]},
	"key":{"anyOf":[{"type":"integer"},{"type":"string"}]},
	"pair":{"anyOf":[{"properties":{"a":{"type":"integer"}}},{"properties":{"b":{"type":"integer"}}}]},
	"shape":{"oneOf":[{"properties":{"is":{"const":"box"},"side":{"type":"integer"}}},
		{"properties":{"is":{"const":"label"},"side":{"type":"string"}}}]}},
	"$defs":{"place":{"type":"object","required":["zip_code"],"properties":{"zip_code":{"type":"integer"}}}}}`

// with returns arguments for order that have the given members too.
func with(members string) string { return strings.TrimSuffix(`{"id":"x",`+members, ",") + "}" }

var readings = map[string]string{
	`"n":"2"`:                          `"n":2`,
	`"n":" 2 "`:                        `"n":2`,
	`"n":"\"2\""`:                      `"n":2`,
	`"n":5.0`:                          `"n":5`,
	`"n":"1e3"`:                        `"n":1000`,
	`"n":"9007199254740993"`:           `"n":9007199254740993`,
	`"n":[2]`:                          `"n":2`,
	`"price":"19.99"`:                  `"price":19.99`,
	`"rush":"true"`:                    `"rush":true`,
	`"rush":"False"`:                   `"rush":false`,
	`"tags":"[\"a\"]"`:                 `"tags":["a"]`,
	`"tags":"['a','it\\'s']"`:          `"tags":["a","it's"]`,
	`"tags":"a"`:                       `"tags":["a"]`,
	`"tags":[12]`:                      `"tags":["12"]`,
	`"counts":"[\"1\",2.0]"`:           `"counts":[1,2]`,
	`"counts":"3"`:                     `"counts":[3]`,
	`"size":"Large"`:                   `"size":"large"`,
	`"every":" 1m"`:                    `"every":"1m"`,
	`"days":"7"`:                       `"days":7`,
	`"ship_to":"{\"zip_code\":\"1\"}"`: `"ship_to":{"zip_code":1}`,
	`"shipTo":{"ZipCode":"1"}`:         `"ship_to":{"zip_code":1}`,
	`"stops":{"zip_code":1}`:           `"stops":[{"zip_code":1}]`,
	`"limit":"3"`:                      `"limit":3`,
	`"limit":"null"`:                   `"limit":null`,
	`"page":"3"`:                       `"page":3`,
	`"shape":{"is":"box","side":"2"}`:  `"shape":{"is":"box","side":2}`,
	`"shape":{"is":"label","side":2}`:  `"shape":{"is":"label","side":"2"}`,

	// Placeholders.
	`"n":null,"tags":null,"ship_to":null,"size":null`: ``,
	`"n":"","size":"","code":"","tags":""`:            ``,
	`"n":"null","rush":"None","size":"undefined"`:     ``,
	`"unheard_of":null`:                               ``,

	// Valid neighbours stay as they are spelt, and in order.
	`"price":5.00,"n":5.0,"key":"2","tags":["\u0061"],"limit":null`: `"price":5.00,"n":5,"key":"2","tags":["\u0061"],"limit":null`,
	`"price":19.99,"pair":{"a":"1"},"n":"1"`:                        `"price":19.99,"pair":{"a":"1"},"n":1`,
}

func TestAValueWithOneClearReadingIsMended(t *testing.T) {
	s := parsed(t, order)
	for given, want := range readings {
		if got, ok := s.Mend([]byte(with(given))); !ok || string(got) != with(want) {
			t.Errorf("%s became %s: %s", given, got, s.Check(got))
		}
	}
}

func TestAnIntegerIsValidHoweverItIsSpelt(t *testing.T) {
	if got := parsed(t, order).Check([]byte(with(`"n":5.0,"limit":1e3`))); got != "" {
		t.Error(got)
	}
}

var refusals = map[string]string{
	`"n":-5`:                   `n must be at least 1, not -5.`,
	`"n":"-5","rush":"true"`:   `n must be at least 1, not -5.`,
	`"n":0`:                    `n must be at least 1, not 0.`,
	`"n":2.5`:                  `n must be an integer, not 2.5.`,
	`"n":"007"`:                `n must be an integer, not "007".`,
	`"n":"1,000"`:              `n must be an integer, not "1,000".`,
	`"n":"none"`:               `n must be an integer, not "none".`,
	`"n":[1,2]`:                `n must be an integer, not [1,2].`,
	`"price":19.999`:           `price must be a multiple of 0.01, not 19.999.`,
	`"rush":1`:                 `rush must be a boolean, not 1.`,
	`"tags":"a, b"`:            `tags must be an array, not "a, b".`,
	`"tags":"ls -l"`:           `tags must be an array, not "ls -l".`,
	`"tags":"[\"a\",\"b"`:      `tags must be an array, not "[\"a\",\"b".`,
	`"tags":[3.1,null]`:        `tags.0 must be a string, not 3.1; tags.1 must be a string, not null.`,
	`"counts":[]`:              `counts must have at least 1 item, not 0.`,
	`"counts":[1,1]`:           `counts must not repeat an item, but items 0 and 1 are equal.`,
	`"size":"None"`:            `size must be "small" or "large", not "None".`,
	`"every":"1M"`:             `every must be "1m" or "1h", not "1M".`,
	`"tags":0`:                 `tags must be an array, not 0.`,
	`"counts":0`:               `counts must be an array, not 0.`,
	`"unit":"Mb"`:              `unit must be "mb" or "MB", not "Mb".`,
	`"code":"abcd"`:            `code must be text that matches ^[A-Z]+$, not "abcd"; code must have at most 3 characters, not 4.`,
	`"env":{"HOME":null}`:      `env.HOME must be a string, not null.`,
	`"env":{"SHELL":"sh"}`:     `the name "SHELL" is not allowed.`,
	`"ship_to":{}`:             `a value is required for "ship_to.zip_code".`,
	`"pair":{"a":"1","b":"2"}`: `pair.a must be an integer, not "1", or pair.b must be an integer, not "2".`,
	`"n":1,"n":2`:              `not valid JSON: duplicate object member name "n"`,
	`"n":1e99999999`:           `not valid JSON: the number 1e99999999 is out of range`,

	`"ship_to":{"zip_code":null}`:     `a value is required for "ship_to.zip_code".`,
	`"shape":{"is":"box","side":"x"}`: `shape.side must be an integer, not "x".`,
	`"n":` + strings.Repeat("[", 900): `not valid JSON: it is nested more than 200 levels deep`,
}

func TestAnAmbiguousValueIsRefusedInPlainWords(t *testing.T) {
	s := parsed(t, order)
	for given, want := range refusals {
		text := []byte(with(given))
		if got, ok := s.Mend(text); ok || string(got) != string(text) {
			t.Errorf("%.50s became %s", given, got)
		}
		if got := s.Check(text); got != want {
			t.Errorf("%.50s: got %s\nwant %s", given, got, want)
		}
	}
}

func TestTheArgumentsAsAWhole(t *testing.T) {
	s := For(reflect.TypeFor[struct {
		Path  string `json:"file_path"`
		Input *int   `json:"input,omitempty"`
	}]())
	for given, want := range map[string]string{
		`{"arguments":{"file_path":"a"}}`:  `{"file_path":"a"}`,
		`{"properties":{"filePath":"a"}}`:  `{"file_path":"a"}`,
		`{"input":{"file_path":"a"}}`:      `a value is required for "file_path"; input must be null or an integer, not {"file_path":"a"}.`,
		`{"file_path":"a","filePath":"b"}`: `there is no field "filePath" (use only file_path and input).`,
		`{"file_path":"a"} x`:              `not valid JSON: there is more after the value`,
		`{"file_path":"a`:                  `not valid JSON: it ends before it is complete`,
	} {
		got, ok := s.Mend([]byte(given))
		if !ok {
			got = []byte(s.Check(got))
		}
		if string(got) != want {
			t.Errorf("%s: got %s", given, got)
		}
	}
}

var notObjects = map[string]string{
	`"{\"a\":1}"`:                     `{"a":1}`,
	`"\"{\\\"a\\\":1}\""`:             `{"a":1}`,
	"```json\n{\"a\":1}\n```":         `{"a":1}`,
	`[{"a":1}]`:                       `{"a":1}`,
	`{"a":[1,],"b":",]",}`:            `{"a":[1],"b":",]"}`,
	"{\"a\":\"x\n\ty\"}":              `{"a":"x\n\ty"}`,
	`{'a':True,'b':None,'c':'"True'}`: `{"a":true,"b":null,"c":"\"True"}`,

	`{"a":1`: "", `{"a":"x`: "", `{"a":[1,`: "", `"{\"a\":1"`: "", "```json\n{\"a\":1\n```": "", `{,}`: "",
	`{"a":1}{"a":2}`: "", `{"a":1,"a":2}`: "", `{"a":"C:\new\dir"}`: "", `[{},{}]`: "", `"a"`: "", `{a:1}`: "",
	"{\"a\":\"x\\\ny\"}": "", "not this: ```json\n{}\n```": "",
}

func TestArgumentsThatAreNoObjectAreReadButNeverCompleted(t *testing.T) {
	for given, want := range notObjects {
		if got, ok := Arguments(given); ok != (want != "") || ok && string(got) != want {
			t.Errorf("%s: got %s, %v", given, got, ok)
		}
	}
}

// In these answers, ~ stands for a backquote.
var answers = map[string]string{
	` {"n": 4} `:                             `{"n": 4}`,
	`{"n":"4"}`:                              `{"n":4}`,
	`"{\"n\":4}"`:                            `{"n":4}`,
	`~~~json {"n":4}~~~`:                     `{"n":4}`,
	"Here it is:\n\n~~~json\n{\"n\":4}\n~~~": `{"n":4}`,
	"See [1].\r\n~~~\r\n{\"n\":4}\r\n~~~\r\nAll {ok}?":  `{"n":4}`,
	"~~~sh\nwc\n~~~\ngave\n~~~JSON\n{\"n\":4}\n~~~":     `{"n":4}`,
	"So:\n~~~json\n{\"n\":4,\"s\":\"~~~x~~~\"}\n~~~":    `{"n":4,"s":"~~~x~~~"}`,
	"The result: {\"n\":4}":                             `{"n":4}`,
	"Done.\n{\"n\":4}\nAnything else?":                  `{"n":4}`,
	"~~~json\n{\"n\":4}\n~~~\nor\n~~~json\n{}\n~~~":     `it holds several blocks of JSON. Give only one.`,
	"~~~json\n{\"n\":4}\n~~~\nNo:\n~~~json\n{\"n\":":    `not valid JSON`,
	"~~~json\n{\"n\":4}\n~~~\nNo, I mean:\n{\"n\":5}":   `it holds several blocks of JSON. Give only one.`,
	"Either:\n{\"n\":4}\nor:\n{\"n\":5}":                `not valid JSON`,
	"I could not count, so {\"n\":0} would be a guess.": `not valid JSON`,
	"Here:\n{\"list\":[\n{\"n\":4}":                     `not valid JSON`,
	"Here:\n~~~json\n{\"n\":\"four\"}\n~~~":             `n must be an integer, not "four".`,
}

func TestAnAnswerIsItsOneBlockOfJSON(t *testing.T) {
	s := parsed(t, `{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}`)
	for given, want := range answers {
		text, mismatch := s.Answer(strings.ReplaceAll(given, "~", "`"))
		if got := strings.ReplaceAll(string(text), "`", "~") + mismatch; !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s", given, got)
		}
	}
	if text, mismatch := parsed(t, `{"enum":["yes","no"]}`).Answer("Yes\n"); string(text) != `"yes"` {
		t.Errorf("a choice without quotes: got %s%s", text, mismatch)
	}
}

// FuzzMend checks that what is accepted is valid, and that what was valid is not changed.
func FuzzMend(f *testing.F) {
	for _, cases := range []map[string]string{readings, refusals} {
		for given := range cases {
			f.Add(with(given))
		}
	}
	s := Parse(json.RawMessage(order))
	f.Fuzz(func(t *testing.T, given string) {
		valid := s.judge([]byte(given)).err == nil
		got, ok := s.Mend([]byte(given))
		if ok && s.Check(got) != "" || valid && !ok || (valid || !ok) && string(got) != given {
			t.Errorf("%s became %s, %v", given, got, ok)
		}
	})
}

func FuzzLenient(f *testing.F) {
	for _, cases := range []map[string]string{notObjects, answers} {
		for given := range cases {
			f.Add(strings.ReplaceAll(given, "~", "`"))
		}
	}
	s := Parse(json.RawMessage(`{"type":"object"}`))
	f.Fuzz(func(t *testing.T, given string) {
		if got, ok := Arguments(given); ok && s.Check(got) != "" {
			t.Errorf("the arguments %q became %s", given, got)
		}
		if got, mismatch := s.Answer(given); mismatch == "" && s.Check(got) != "" {
			t.Errorf("the answer %q became %s", given, got)
		}
		if s.Check([]byte(given)) != "" {
			return
		}
		whole := strings.TrimSpace(given)
		for end := range min(len(whole), 200) {
			if got, ok := Arguments(whole[:end]); ok {
				t.Errorf("%q was cut off, and became %s", whole[:end], got)
			}
		}
	})
}

func BenchmarkMend(b *testing.B) {
	s := Parse(json.RawMessage(order))
	for name, members := range map[string]string{
		"valid": `"n":2,"tags":["a"]`, "quoted": `"n":"2","tags":"[\"a\"]"`,
		"10000 valid":  `"stops":[` + strings.Repeat(`{"zip_code":1},`, 9999) + `{"zip_code":1}]`,
		"10000 quoted": `"stops":[` + strings.Repeat(`{"zip_code":"1"},`, 9999) + `{"zip_code":1}]`,
	} {
		text := []byte(with(members))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, ok := s.Mend(text); !ok {
					b.Fatal(s.Check(text))
				}
			}
		})
	}
}

package rule

import (
	"path"
	"strings"
	"testing"

	"github.com/errand-go/errand/journal"
)

func rules(t *testing.T, texts ...string) (l List) {
	for _, text := range texts {
		r, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		l = append(l, r)
	}
	return l
}

func TestPatterns(t *testing.T) {
	const command, path = journal.Command, journal.Path
	for _, c := range []struct {
		kind            journal.TargetKind
		pattern, text   string
		covers, catches bool
	}{
		{command, "go test *", "go test", true, true},
		{command, "go test *", "go test ./a/b -v", true, true},
		{command, "go test *", "go testing", false, false},
		{command, "git diff:*", "git diff HEAD", true, true},
		{command, "git diff:*", "git difftool", false, false},
		{command, "rm *", "RM x", false, true},
		{command, `ls \*`, "ls a", false, false},
		{command, "git * main", "git push origin main", true, true},
		{path, "*.pem", "a/b/key.pem", true, true},
		{path, "*.pem", "key.PEM", false, true},
		{path, "*.pem", "/home/key.pem", true, true},
		{path, "./README.md", "docs/README.md", false, false},
		{path, "docs/*", "docs/a/b.md", false, true},
		{path, "docs/**", "docs/a/b.md", true, true},
		{path, "docs/**", "docs", false, true},
		{path, "docs/**", "x/docs/a.md", false, false},
		{path, "docs/**", "docs2/a.md", false, false},
		{path, "./docs/", "docs/a/b.md", true, true},
		{path, "a/**/b", "a/b", true, true},
		{path, "a/**/b", "a/xb", false, false},
		{path, "secrets", "a/secrets/key", false, true},
		{path, "/private/**", "private/x", false, true},
		{path, "/private", "a/private/x", false, false},
		{path, "/", "a/b", false, true},
		{path, "./", "a/b", true, true},
		{path, ".", "a/b", false, true},
		{path, "private//x", "private/x", true, true},
		{path, "pub/../private/./x", "private/x", true, true},
		{path, "private/.", "private/x", false, true},
		{path, "private/.", "a/private/x", false, false},
		{path, "private/{x,y}", "private/y", true, true},
		{path, "private/{x,y}", "private/z", false, false},
		{path, "{a,b/{c,d}}/*.{go,md}", "b/d/e.md", true, true},
		{path, ".env{,.local}", "a/.env", true, true},
		{path, "{{name}}/*", "{{name}}/a", true, true},
		{path, `\{a,b}`, "{a,b}", true, true},
		{path, `\{a,b}`, "a", false, false},
		{path, strings.Repeat("{a,b}", 100), "c", false, true},
		{path, "private/?", "private/é", true, true},
		{path, "private/??", "private/é", false, false},
		{path, "./a?b", "a/b", false, false},
		{path, `a\?`, "ab", false, false},
		{path, "app/[id]/*", "app/[id]/a", true, true},
		{path, "key[0-9]", "key1", false, true},
		{command, "ls ? {a,b}", "ls x a", false, false},
		{"", "*.go.dev", "pkg.go.dev", true, true},
		{"", "*.go.dev", "go.dev.evil", false, false},
	} {
		l, s := rules(t, "t("+c.pattern+")"), &journal.Subject{Targets: []journal.Target{{Kind: c.kind, Text: c.text}}}
		if _, caught := l.Catch(s); l.Cover(s) != c.covers || caught != c.catches {
			t.Errorf("%q on %q: covers %v, catches %v", c.pattern, c.text, l.Cover(s), caught)
		}
	}
}

func TestEveryTargetMustBeCovered(t *testing.T) {
	echo := journal.Target{Kind: journal.Command, Text: "echo $HOME", Spelled: []journal.Span{{From: 5, To: 10}}}
	s := &journal.Subject{Text: "ls; echo $HOME", Targets: []journal.Target{
		{Kind: journal.Command, Text: "ls"}, echo, {Kind: journal.Command, Text: "rm x", Hidden: true},
	}}
	for texts, want := range map[string]bool{
		"t(ls)": false, "t(ls),t(echo *)": false, "t(*)": false, "t(ls*)": false,
		"t(ls),t(echo $HOME)": true, "t(ls),t(echo $HOME *)": true, "t(ls; echo $HOME)": true, "t": true,
	} {
		if rules(t, strings.Split(texts, ",")...).Cover(s) != want {
			t.Errorf("%s: want %v", texts, want)
		}
	}
	for _, text := range []string{"t(rm *)", "t(echo *)"} {
		if _, caught := rules(t, text).Catch(s); !caught {
			t.Errorf("%s does not catch it", text)
		}
	}
	if rules(t, "t(*)").Cover(&journal.Subject{Text: "x", Targets: []journal.Target{{Text: "x", Opaque: true}}}) {
		t.Error("a wildcard covers an opaque target")
	}
}

func TestMistakesAreRefused(t *testing.T) {
	for _, text := range []string{"", "(x)", "a b", "t(", "t()", "t(x) y", "t(*" + strings.Repeat("x", 1000) + ")"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%.20q is taken", text)
		}
	}
	if r := rules(t, "tracker__delete_*")[0]; !r.Names("tracker__delete_all") || r.Names("tracker__list") {
		t.Error("a wildcard in a tool's name is misread")
	}
}

func FuzzTheNarrowestRuleNamesOneCall(f *testing.F) {
	f.Add("rm *", "rm x")
	f.Add(`a\*`, `a\b`)
	f.Add("git diff:*", "git diff")
	f.Add("./{a,b}", "a")
	f.Add("./a?", "ab")
	f.Add(`a/\{b,c}`, `a/\b`)
	f.Fuzz(func(t *testing.T, text, other string) {
		if text == "" || text != strings.TrimSpace(text) {
			t.Skip()
		}
		command := func(text string) *journal.Subject {
			return &journal.Subject{Text: text, Targets: []journal.Target{{Kind: journal.Command, Text: text}}}
		}
		file := func(text string) *journal.Subject {
			name := path.Join("d", path.Clean("/"+text), "f")
			return &journal.Subject{Text: name, Targets: []journal.Target{{Kind: journal.Path, Text: name}}}
		}
		for _, subject := range []func(string) *journal.Subject{command, file} {
			granted, another := subject(text), subject(other)
			l := rules(t, Narrowest("t", granted))
			if !l.Cover(granted) || another.Text != granted.Text && l.Cover(another) {
				t.Errorf("%q covers %q, or not %q", l[0].Text, another.Text, granted.Text)
			}
		}
	})
}

func TestWhichRulesSuspectACommandOfWhichOnlyTheStartIsKnown(t *testing.T) {
	s := &journal.Subject{Targets: []journal.Target{{Kind: journal.Command, Text: "git ", Hidden: true, Opaque: true}}}
	for pattern, want := range map[string]bool{
		"git push *": true, "git push:*": true, "GIT": true, "* --force": true, "rm *": false, "gitk": false, "g": false,
	} {
		rules := List{{Tool: "shell", Pattern: pattern}}
		if _, caught := rules.Catch(s); caught || len(rules.Suspect(s)) > 0 != want {
			t.Errorf("%s: caught is %v, and suspected is not %v", pattern, caught, want)
		}
	}
}

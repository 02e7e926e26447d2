// Package script reads a command line into the targets that rules match.
//
// It errs one way: what it cannot read for certain is Opaque, and what could change the meaning
// of a command is Spelled.
package script

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/errand-go/errand/journal"
)

// maxScript bounds a command line that is parsed, and maxTargets the text of its targets together.
const maxScript, maxTargets = 128 << 10, 2 << 20

// Subject returns a command line as rules see it. shell is the path of the program that runs it.
func Subject(shell, line string) journal.Subject {
	text := strings.Trim(line, " \t\n")
	if strings.HasSuffix(text, `\`) { // which gave a meaning to what was trimmed
		text = line
	}
	r := reader{found: &found{hiddenTexts: map[string]bool{}}}
	if strings.HasSuffix(strings.ToLower(shell), "cmd.exe") {
		r.windows(text)
	} else {
		r.script(path.Base(shell), line)
	}
	if r.changesFolder && r.usesFolder { // rules name files from the root
		r.add(spelled(text))
	}
	if r.unknown {
		r.targets = append(r.targets, journal.Target{Kind: journal.Command, Text: text, Opaque: true})
	}
	return journal.Subject{Text: text, Targets: r.targets}
}

// found is what is known of a command line so far.
type found struct {
	targets     []journal.Target
	hiddenTexts map[string]bool
	size        int
	unknown     bool // it could run anything
	// usesFolder says that it runs, or redirects to, a relative path.
	changesFolder, usesFolder bool
}

// A reader reads one script, which may be inside another.
type reader struct {
	*found
	source, shell string
	inside        bool // of something that a rule has to spell out, so that its targets are hidden
}

func (r reader) add(p phrase) {
	if r.inside {
		r.hide(p.text)
	} else {
		r.keep(journal.Target{Kind: journal.Command, Text: p.text, Spelled: p.spelled})
	}
}

func (r reader) hide(text string) {
	if !r.hiddenTexts[text] {
		r.hiddenTexts[text] = true
		r.keep(journal.Target{Kind: journal.Command, Text: text, Hidden: true})
	}
}

func (r reader) keep(t journal.Target) {
	r.size += len(t.Text)
	if r.full() {
		r.unknown = true
		return
	}
	r.targets = append(r.targets, t)
}

func (r reader) full() bool { return r.size > maxTargets }

func (r reader) unknownIf(doubt bool) { r.unknown = r.unknown || doubt }

func (r reader) text(n syntax.Node) string {
	end := min(int(n.End().Offset()), len(r.source))
	return r.source[min(int(n.Pos().Offset()), end):end]
}

// misread finds what the parser and the shells may read differently: control characters, a line that
// is continued within a word, and one that is continued where a comment or a here-document may be.
var misread = regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f]|[^ \t]\\\n|#.*\\\n|<<(?s:.*)\\\n`)

// script reads a whole script, as the named shell would.
func (r reader) script(shell, source string) {
	r.source, r.shell = source, shell
	if len(source) > maxScript || r.full() {
		r.unknown = true
		return
	}
	r.hide(strings.TrimSpace(source))
	language := syntax.LangBash
	if shell != "bash" {
		language = syntax.LangPOSIX
		r.unknownIf(strings.Contains(source, "$'")) // which only some of them take for a quote
	}
	r.unknownIf(misread.MatchString(source))
	file, err := syntax.NewParser(syntax.Variant(language), syntax.KeepComments(true)).Parse(strings.NewReader(source), "")
	if err != nil { // the shell would still run the lines before the mistake
		r.unknown = true
		return
	}
	r.walk(file)
}

// walk reads the statements under a node, and looks for the ways in which text can become code.
func (r reader) walk(node syntax.Node) {
	syntax.Walk(node, func(n syntax.Node) bool {
		if r.full() {
			return false
		}
		r.unknownIf(r.evaluates(n))
		switch n := n.(type) {
		case *syntax.Stmt:
			return r.statement(n)
		case *syntax.CmdSubst, *syntax.ProcSubst:
			return r.walkInside(n)
		case *syntax.BinaryCmd:
			if n.Op == syntax.Pipe || n.Op == syntax.PipeAll { // for a rule such as "curl * | sh"
				r.hide(r.text(n.X) + " | " + r.text(n.Y))
			}
		}
		return true
	})
}

// walkInside walks a node whose targets are hidden. It returns true if its caller's walk can do that.
func (r reader) walkInside(n syntax.Node) bool {
	if r.inside {
		return true
	}
	r.inside = true
	r.walk(n)
	return false
}

// statement adds a statement's own targets, and reports whether its parts are still to be walked.
func (r reader) statement(s *syntax.Stmt) bool {
	switch c := s.Cmd.(type) {
	case *syntax.CallExpr:
		r.simple(nil, c, s.Redirs)
		return true
	case nil, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.IfClause, *syntax.WhileClause:
		if files := r.redirections(s.Redirs); len(files) > 0 {
			r.add(join(files))
		}
		return true
	case *syntax.TimeClause:
		if c.Stmt == nil {
			break
		}
		if call, ok := c.Stmt.Cmd.(*syntax.CallExpr); ok && len(call.Assigns) == 0 {
			r.simple([]word{literal("time")}, call, slices.Concat(c.Stmt.Redirs, s.Redirs))
			return r.walkInside(s)
		}
	}
	// The rest assign, expand or define something: for, case, [[, export, a function.
	r.add(join(append([]phrase{spelled(r.text(s.Cmd))}, r.redirections(s.Redirs)...)))
	return r.walkInside(s)
}

// simple adds a simple command: its assignments, its words and then its redirections.
func (r reader) simple(words []word, call *syntax.CallExpr, redirections []*syntax.Redirect) {
	var phrases []phrase
	for _, a := range call.Assigns {
		phrases = append(phrases, r.assignment(a))
	}
	for _, w := range call.Args {
		words = append(words, r.word(w))
	}
	if len(words) > 0 {
		r.hide(r.text(call))
		r.command(words)
		if words[0].known && (strings.Contains(words[0].value, "=") || syntax.IsKeyword(words[0].value)) &&
			words[0].value != "time" {
			words[0].phrase = spelled(quote(words[0].value)) // so that it looks like no assignment or keyword
		}
	}
	for _, w := range words {
		phrases = append(phrases, w.phrase)
	}
	r.add(join(append(phrases, r.redirections(redirections)...)))
}

func (r reader) assignment(a *syntax.Assign) phrase {
	if a.Name != nil && a.Value != nil && a.Index == nil && !a.Append {
		return spelled(a.Name.Value + "=" + r.word(a.Value).text)
	}
	return spelled(r.text(a))
}

var (
	descriptor = regexp.MustCompile(`^([0-9]|-)$`)
	delimiter  = regexp.MustCompile(`^(\w+|'\w+'|"\w+")$`)
)

// redirections returns those that a rule has to spell out: all but those to /dev/null and between descriptors.
func (r reader) redirections(all []*syntax.Redirect) (phrases []phrase) {
	for _, redirect := range all {
		from, to := "", r.word(redirect.Word)
		if redirect.N != nil {
			from = redirect.N.Value
		}
		r.unknownIf(from != "" && !descriptor.MatchString(from)) // {name}> assigns, and sh reads 10> as two words
		text := from + redirect.Op.String() + " " + to.text
		switch op := redirect.Op; {
		case op == syntax.Hdoc || op == syntax.DashHdoc:
			r.unknownIf(!delimiter.MatchString(r.text(redirect.Word)))
			text = from + op.String() + r.text(redirect.Word) + "\n"
			if redirect.Hdoc != nil {
				text += r.text(redirect.Hdoc)
			}
		case op == syntax.WordHdoc:
		case !to.known:
			r.unknownIf(op == syntax.DplOut) // whose word bash expands twice
			r.usesFolder = true
		case to.value == "/dev/null", (op == syntax.DplIn || op == syntax.DplOut) && descriptor.MatchString(to.value):
			continue
		default:
			r.unknownIf(op == syntax.DplOut && !plain(to.value))
			r.usesFolder = r.usesFolder || !path.IsAbs(to.value)
		}
		phrases = append(phrases, spelled(text))
	}
	return phrases
}

var (
	// Arithmetic takes a variable's value for an expression, in which a subscript can run a command.
	constant      = regexp.MustCompile(`^[-+*/%<>=!&|^?:()\s0-9@]*$`)
	numericTests  = []string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
	plainDeclared = regexp.MustCompile(`^-[frxp]+$`)
)

// evaluates reports whether a node can run code that its syntax does not show.
func (r reader) evaluates(node syntax.Node) bool {
	varies := func(nodes ...syntax.Node) bool {
		return slices.ContainsFunc(nodes, func(n syntax.Node) bool { return n != nil && !constant.MatchString(r.text(n)) })
	}
	switch n := node.(type) {
	case *syntax.Comment:
		at := int(n.Pos().Offset())
		return at > 0 && at <= len(r.source) && !strings.Contains(" \t\n", r.source[at-1:at])
	case *syntax.CmdSubst:
		return n.TempFile || n.ReplyVar || n.Backquotes && strings.ContainsAny(r.text(n), `\'#`)
	case *syntax.ParamExp:
		return n.Excl || varies(n.Index) || n.Slice != nil && varies(n.Slice.Offset, n.Slice.Length) ||
			n.Exp != nil && n.Exp.Op == syntax.OtherParamOps || strings.ContainsAny(r.text(n), `\'<>`)
	case *syntax.ArithmExp:
		return varies(n.X)
	case *syntax.ArithmCmd:
		return varies(n.X)
	case *syntax.Assign:
		return varies(n.Index) || n.Name != nil && evaluated.MatchString(n.Name.Value)
	case *syntax.WordIter:
		return evaluated.MatchString(n.Name.Value)
	case *syntax.ArrayElem:
		return varies(n.Index)
	case *syntax.UnaryTest:
		return n.Op == syntax.TsVarSet && !syntax.ValidName(r.text(n.X))
	case *syntax.BinaryTest:
		return slices.Contains(numericTests, n.Op.String()) && varies(n.X, n.Y)
	case *syntax.DeclClause:
		return slices.ContainsFunc(n.Args, func(a *syntax.Assign) bool {
			return a.Name == nil && !plainDeclared.MatchString(r.text(a)) ||
				n.Variant.Value != "export" && a.Value != nil && strings.Contains(r.text(a), "(")
		})
	case *syntax.ExtGlob, *syntax.LetClause, *syntax.CStyleLoop, *syntax.CoprocClause:
		return true
	}
	return false
}

// evaluated matches the variables whose values bash runs, or takes for arithmetic.
var evaluated = regexp.MustCompile(`^(PS4|ENV|BASH.*|S?RANDOM|OPTIND|HISTCMD|SECONDS|PROMPT_COMMAND)$`)

var (
	plainWindows    = regexp.MustCompile(`^[\w ./\\:+-]+$`)
	windowsWrappers = []string{"cmd", "call", "start", "if", "for", "powershell", "pwsh", "wsl", "forfiles", "runas"}
)

// windows reads a line for cmd.exe, of which only plain words are understood.
func (r reader) windows(line string) {
	words := strings.Fields(line)
	if !plainWindows.MatchString(line) || len(words) == 0 {
		r.unknown = true
		return
	}
	r.add(phrase{text: strings.Join(words, " ")})
	r.unknownIf(strings.Contains(words[0], "/")) // which begins an option there
	program := path.Base(strings.ReplaceAll(strings.ToLower(words[0]), `\`, "/"))
	words[0] = strings.TrimSuffix(program, path.Ext(program))
	r.hide(strings.Join(words, " "))
	r.unknownIf(slices.Contains(windowsWrappers, words[0]))
	if words[0] == "git" {
		var args []word
		for _, w := range words[1:] {
			args = append(args, literal(w))
		}
		r.git(args)
	}
}

package script

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/errand-go/errand/journal"
)

// A wrapper is a program that runs the command in its arguments.
type wrapper struct {
	flags    string // the letters of options that take no value
	valued   string // and of those that take one
	long     string // long options, with = after those that take a value
	operands int    // before the command
}

// wrappers have only the options that leave the command as it is. With any other, it is unknown.
var wrappers = map[string]wrapper{
	"--":      {}, // after the keyword time
	"builtin": {},
	"busybox": {},
	"command": {flags: "p"},
	"doas":    {flags: "n", valued: "u"},
	"env":     {flags: "iv", valued: "u", long: "ignore-environment unset="},
	"exec":    {flags: "cl"},
	"ionice":  {flags: "t", valued: "cn"},
	"nice":    {flags: "0123456789", valued: "n", long: "adjustment="},
	"nohup":   {},
	"setsid":  {flags: "cfw", long: "fork wait"},
	"stdbuf":  {valued: "ioe", long: "input= output= error="},
	"sudo":    {flags: "EHknS", valued: "gu", long: "non-interactive user= group="},
	"time":    {flags: "pv", valued: "f"},
	"timeout": {flags: "v", valued: "ks", long: "foreground preserve-status kill-after= signal=", operands: 1},
	"xargs":   {flags: "0rtx", valued: "adILnPs", long: "null no-run-if-empty max-args= max-procs= delimiter="},
}

var (
	// unreadable run commands, or change what later ones mean, in ways that are not followed here.
	unreadable = strings.Fields(`alias bind chroot chrt compgen complete csh declare enable export fc fish flock hash
		history ksh let local ltrace mapfile nsenter parallel readarray readonly runuser script setpriv shopt strace su
		taskset tcsh trap typeset unshare watch zsh`)
	gitOptions = wrapper{flags: "hpPv", valued: "Cc", long: `attr-source= bare config-env= exec-path git-dir=
		glob-pathspecs help html-path icase-pathspecs info-path list-cmds literal-pathspecs man-path namespace= no-advice
		no-lazy-fetch no-optional-locks no-pager no-replace-objects noglob-pathspecs paginate super-prefix= version
		work-tree=`}
	shellOptions = regexp.MustCompile(`^-[celuvx]+$`)
	setOptions   = regexp.MustCompile(`^([-+][euvx]*o?|--|pipefail|errexit|nounset|xtrace)$`)
)

// command adds the hidden targets of a command, and of those that it runs. It marks the
// words that name those as spelled, so that "timeout *" allows no other program.
func (r reader) command(words []word) {
	if !words[0].known || r.full() {
		r.unknown = true
		return
	}
	program, args := words[0].value, words[1:]
	name := path.Base(program)
	r.spellings(program, args)
	r.spellings(name, args)
	r.usesFolder = r.usesFolder || strings.Contains(program, "/") && !path.IsAbs(program)
	switch name {
	case "cd", "pushd", "popd":
		r.changesFolder = true
	case "sh", "bash", "dash", "ash":
		r.shellCommand(name, args)
	case "source", ".":
		r.scriptFile(args)
	case "eval":
		r.code(r.shell, args)
	case "find":
		r.find(args)
	case "git":
		r.git(args)
	case "set":
		r.unknownIf(slices.ContainsFunc(args, func(w word) bool { return !w.known || !setOptions.MatchString(w.value) }))
	case "jobs":
		r.unknownIf(slices.ContainsFunc(args, func(w word) bool { return !w.known || strings.Contains(w.value, "x") }))
	case "read", "unset", "getopts":
		r.variables(args)
	case "printf", "wait":
		if len(args) > 0 && (strings.HasPrefix(args[0].value, "-") || !args[0].known && args[0].value == "") {
			r.variables(args)
		}
	case "test", "[":
		for i, w := range args {
			if w.known && w.value == "-v" {
				r.variables(args[i+1 : min(i+2, len(args))])
			}
			r.unknownIf(strings.Contains(w.value, "["))
		}
	default:
		r.unknownIf(slices.Contains(unreadable, name))
		if w, ok := wrappers[name]; ok {
			r.wrapped(name, w, args)
		}
	}
}

// spellings adds a command with and without quotes and, if it has an expansion, how it begins.
func (r reader) spellings(program string, args []word) {
	texts, values := []string{program}, []string{program}
	begun := false
	for _, w := range args {
		if !w.known && !begun {
			begun = true
			r.begins(strings.Join(append(values, w.value), " "))
		}
		texts = append(texts, w.text)
		if w.known {
			values = append(values, w.value)
		} else {
			values = append(values, w.text)
		}
	}
	r.hide(strings.Join(texts, " "))
	r.hide(strings.Join(values, " "))
}

// begins adds a command of which only the start is known.
func (r reader) begins(start string) {
	r.keep(journal.Target{Kind: journal.Command, Text: start, Hidden: true, Opaque: true})
}

// git adds a command of git's without the options before its subcommand. If those are
// unknown or define an alias, it could be any subcommand.
func (r reader) git(args []word) {
	at, ok := gitOptions.skip(args)
	if ok {
		r.spellings("git", args[at:])
	}
	isAlias := func(w word) bool { return strings.Contains(strings.ToLower(w.value), "alias.") }
	if !ok || slices.ContainsFunc(args[:at], isAlias) {
		r.begins("git ")
	}
}

// skip returns where a program's options and operands end, and false if that is not certain.
func (w wrapper) skip(args []word) (at int, ok bool) {
	long := strings.Fields(w.long)
	for at < len(args) && strings.HasPrefix(args[at].value, "-") {
		option := args[at].value
		at++
		if option == "--" {
			break
		}
		name, isLong := strings.CutPrefix(option, "--")
		name, _, hasValue := strings.Cut(name, "=")
		rest := strings.TrimLeft(option[1:], w.flags)
		switch {
		case isLong && slices.Contains(long, name), !isLong && rest == "" && option != "-":
			continue
		case isLong && slices.Contains(long, name+"="):
		case !isLong && rest != "" && strings.Contains(w.valued, rest[:1]):
			hasValue = len(rest) > 1
		default:
			return 0, false
		}
		if !hasValue {
			at++
		}
	}
	at = min(at+w.operands, len(args))
	return at, allKnown(args[:at])
}

func allKnown(words []word) bool {
	return !slices.ContainsFunc(words, func(w word) bool { return !w.known })
}

func (r reader) wrapped(name string, w wrapper, args []word) {
	if name == "command" && len(args) > 0 && args[0].known && strings.EqualFold(args[0].value, "-v") {
		return // it only looks a name up
	}
	at, ok := w.skip(args)
	if !ok {
		r.unknown = true
		return
	}
	for ; (name == "env" || name == "sudo") && at < len(args) && strings.Contains(args[at].value, "="); at++ {
		variable, _, _ := strings.Cut(args[at].value, "=")
		r.unknownIf(!args[at].known || evaluated.MatchString(variable))
		args[at].spell()
	}
	if at == len(args) {
		return
	}
	if name != "xargs" {
		r.run(args[at:])
		return
	}
	for i, option := range args[:at] {
		if _, mark, found := strings.Cut(option.value, "I"); found && strings.HasPrefix(option.value, "-") {
			if mark == "" {
				mark = args[i+1].value
			}
			fillIn(args[at:], mark)
		}
	}
	words := append(slices.Clone(args[at:]), word{}) // for what its input adds
	r.run(words)
	copy(args[at:], words)
}

// run reads a command that another runs.
func (r reader) run(words []word) {
	words[0].spell()
	r.command(words)
}

// fillIn makes unknown the words in which a program replaces a mark.
func fillIn(words []word, mark string) {
	for i := range words {
		if before, _, found := strings.Cut(words[i].value, mark); found {
			words[i].value, words[i].known = before, false
		}
	}
}

func (r reader) find(args []word) {
	for i := 0; i < len(args); i++ {
		r.unknownIf(!args[i].known && (args[i].value == "" || args[i].value[0] == '-')) // it could be an action
		switch args[i].value {
		case "-delete":
			args[i].spell()
		case "-fprint", "-fprint0", "-fprintf", "-fls":
			args[i].spell()
			args[min(i+1, len(args)-1)].spell()
		case "-exec", "-execdir", "-ok", "-okdir":
			r.changesFolder = r.changesFolder || strings.HasSuffix(args[i].value, "dir")
			end := i + 1
			for end < len(args) && args[end].value != ";" && (args[end].value != "+" || args[end-1].value != "{}") {
				end++
			}
			// The word may only be a value, as after -name, so the words that follow are looked at again.
			if words := slices.Clone(args[i+1 : end]); len(words) > 0 {
				fillIn(words, "{}")
				r.run(words)
				for j, w := range words {
					args[i+1+j].phrase = w.phrase
				}
			}
		}
	}
}

func (r reader) shellCommand(shell string, args []word) {
	hasCode := false
	for len(args) > 0 && args[0].known && shellOptions.MatchString(args[0].value) {
		hasCode = hasCode || strings.Contains(args[0].value, "c")
		args = args[1:]
	}
	switch {
	case len(args) == 0, strings.HasPrefix(args[0].value, "+"), strings.HasPrefix(args[0].value, "-"):
		r.unknown = true
	case hasCode:
		r.code(shell, args[:1])
	default:
		r.scriptFile(args)
	}
}

// scriptFile reads a command that a shell takes from a file, which counts as a program.
func (r reader) scriptFile(args []word) {
	if len(args) == 0 {
		return
	}
	file := "/" + args[0].value
	r.unknownIf(strings.HasPrefix(args[0].value, "-"))
	r.unknownIf(strings.Contains(file, "/dev/") || strings.Contains(file, "/proc/"))
	r.usesFolder = r.usesFolder || !path.IsAbs(args[0].value)
	r.run(args)
}

// code reads words that a shell runs as a script.
func (r reader) code(shell string, words []word) {
	r.unknownIf(!allKnown(words))
	values := make([]string, len(words))
	for i := range words {
		words[i].spell()
		values[i] = words[i].value
	}
	r.inside = true
	r.script(shell, strings.Join(values, " "))
}

// variables reads the arguments of a builtin that takes the names of variables. That is an
// assignment, and a subscript in a name can run a command.
func (r reader) variables(args []word) {
	for i, w := range args {
		args[i].spell()
		name := strings.TrimPrefix(w.value, "-v")
		r.unknownIf(!w.known || strings.Contains(name, "[") || syntax.ValidName(name) && evaluated.MatchString(name))
	}
}

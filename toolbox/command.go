package toolbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/process"
)

// A Command describes a tool that runs a program, without a shell and in its own process group.
//
// The program gets the call's arguments as a JSON object on its standard input, and
// ERRAND_IDEMPOTENCY_KEY in its environment. If it exits with 0, its standard output is the
// result. Otherwise the call has failed, with the status and the ends of standard output and standard error.
type Command struct {
	Name, Description string
	// Parameters is the JSON Schema of an object. The default is none.
	Parameters json.RawMessage
	// Args are the program and its arguments. In an argument, {{name}} stands for that parameter:
	// a string as it is, and any other value as JSON. An argument whose parameter has no value
	// and no default is left out. A value that would become a flag is refused, unless it follows "--".
	Args []string
	// Dir is where the program runs, and what its path is relative to.
	Dir string
	// Env is added to a basic environment: PATH, HOME, the locale and the temporary folder.
	Env map[string]string
}

var placeholder = regexp.MustCompile(`\{\{ *([\pL_][\pL\pN_-]*) *\}\}`)

// Tool returns the tool, or what is wrong with Args.
func (c Command) Tool() (errand.Tool, error) {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return errand.Tool{}, errors.New("the command names no program")
	}
	if placeholder.MatchString(c.Args[0]) {
		return errand.Tool{}, errors.New("a parameter cannot choose the program")
	}
	var schema struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	_ = json.Unmarshal(c.Parameters, &schema) // a bad schema is reported with the agent's other mistakes
	t := template{args: c.Args, defaults: map[string]json.RawMessage{}}
	for _, match := range placeholder.FindAllStringSubmatch(strings.Join(c.Args, "\n"), -1) {
		property, ok := schema.Properties[match[1]]
		if !ok {
			return errand.Tool{}, fmt.Errorf("%s is not among the properties of its parameters", match[0])
		}
		var p struct {
			Default json.RawMessage `json:"default"`
		}
		_ = json.Unmarshal(property, &p) // it may be just true
		t.defaults[match[1]] = p.Default
	}
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return errand.Tool{}, err
	}
	tool := errand.RawTool(c.Name, c.Description, c.Parameters,
		func(ctx context.Context, input json.RawMessage) (errand.Content, error) {
			args, err := t.fill(input)
			if err != nil {
				return errand.Content{}, err
			}
			cmd := process.Spec{Args: args, Dir: dir, Env: withKey(ctx, c.Env)}.Command()
			if ext := strings.ToLower(filepath.Ext(cmd.Path)); runtime.GOOS == "windows" && len(t.defaults) > 0 &&
				(ext == ".bat" || ext == ".cmd") {
				return errand.Content{}, &errand.ConfigError{
					Err: errors.New("a batch file would run its arguments as commands: have it read standard input"),
				}
			}
			stdout, stderr := &process.Capture{Head: 15 << 20, Tail: 1 << 20}, &process.Capture{Tail: failureBytes}
			state, err := process.Run(ctx, cmd, append(input[:len(input):len(input)], '\n'), stdout, stderr)
			switch {
			case err != nil && ctx.Err() != nil:
				return errand.Content{}, errand.Fail("%s", lastWords(stdout, stderr))
			case err != nil:
				return errand.Content{}, startError(ctx, err)
			case !state.Success():
				return errand.Content{}, exitError(state, lastWords(stdout, stderr))
			}
			return errand.Content{Text: stdout.String()}, nil
		})
	tool.Validate = func(_ context.Context, input json.RawMessage) error {
		_, err := t.fill(input)
		return err
	}
	tool.Preview = func(_ context.Context, input json.RawMessage) (errand.Preview, error) {
		args, err := t.fill(input)
		for i, arg := range args {
			args[i] = process.ShellWord(arg)
		}
		line := strings.Join(args, " ")
		if t.omits(input) { // the person must still see all that the program is given
			line += " <<< " + process.ShellWord(string(input))
		}
		return errand.Preview{Format: "shell", Text: line}, err
	}
	return tool, nil
}

// failureBytes is how much a failed call shows of the end of each output.
const failureBytes = 4 << 10

// lastWords returns the ends of a command's standard output and standard error.
func lastWords(stdout, stderr *process.Capture) string {
	end := &process.Capture{Tail: failureBytes}
	_, _ = io.WriteString(end, stdout.String()) // which cannot fail
	return strings.TrimSpace(strings.TrimSpace(end.String()) + "\n" + stderr.String())
}

// A template is a command line with placeholders.
type template struct {
	args     []string
	defaults map[string]json.RawMessage
}

func (t template) fill(input json.RawMessage) ([]string, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(input, &values); err != nil {
		return nil, errand.Retry("%v", err)
	}
	args := make([]string, 0, len(t.args))
	flagsOver := false
	for _, arg := range t.args {
		missing := false
		filled := placeholder.ReplaceAllStringFunc(arg, func(match string) string {
			name := strings.Trim(match, "{} ")
			value := values[name]
			if isNull(value) {
				value = t.defaults[name]
			}
			missing = missing || isNull(value)
			text := string(value)
			_ = json.Unmarshal(value, &text) // which changes only a string
			return text
		})
		switch {
		case missing:
			continue
		case strings.ContainsRune(filled, 0):
			return nil, errand.Retry("the value for %s cannot hold a NUL character", placeholder.FindString(arg))
		case !flagsOver && strings.HasPrefix(filled, "-") && !strings.HasPrefix(arg, "-"):
			return nil, errand.Retry("the value for %s cannot begin with '-', which would make it a flag",
				placeholder.FindString(arg))
		}
		args = append(args, filled)
		flagsOver = flagsOver || arg == "--"
	}
	return args, nil
}

// omits reports whether some of the input reaches the program only on its standard input.
func (t template) omits(input json.RawMessage) bool {
	var values map[string]json.RawMessage
	_ = json.Unmarshal(input, &values) // fill reports that
	for name := range values {
		if _, filled := t.defaults[name]; !filled {
			return true
		}
	}
	return false
}

func isNull(value json.RawMessage) bool { return value == nil || string(value) == "null" }

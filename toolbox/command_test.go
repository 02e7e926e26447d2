package toolbox_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/toolbox"
)

func script(t *testing.T, script string, args ...string) errand.Tool {
	needUnix(t)
	tool, err := toolbox.Command{
		Name: "run", Args: append([]string{"sh", "-c", script, "sh"}, args...), Env: map[string]string{"OWN": "own"},
		Parameters: []byte(`{"type":"object","properties":{"a":{},"b":{},"c":{"default":7}}}`),
	}.Tool()
	check(t, err)
	return tool
}

func TestCommandArgumentsStayText(t *testing.T) {
	tool := script(t, `printf '<%s>' "$@"`, "{{a}}", "--b={{ b }}", "{{c}}", "{{.Name}}")
	succeeds(t, tool, `{"a":"$(x); 'y' {{b}}","b":"-z"}`, "<$(x); 'y' {{b}}><--b=-z><7><{{.Name}}>")
	succeeds(t, tool, `{"a":12345678901234567890,"c":[true]}`, "<12345678901234567890><[true]><{{.Name}}>")
	succeeds(t, tool, `{"a":"","b":null}`, "<><7><{{.Name}}>")
	fails(t, tool, `{"a":"--force"}`, "flag")
	fails(t, tool, `{"a":"--","c":"-f"}`, "flag")
	fails(t, tool, `{"a":"x\u0000"}`, "NUL")
	fails(t, tool, `{"a":"`+strings.Repeat("x", 3<<20)+`"}`, "too long")
	fails(t, script(t, "", "{{a}}{{b}}"), `{"a":"","b":"-f"}`, "flag")
	fails(t, script(t, "", "{{a}}-f"), `{"a":""}`, "flag")
	succeeds(t, script(t, `printf '<%s>' "$@"`, "--", "{{a}}"), `{"a":"-f"}`, "<--><-f>")
}

func TestCommandGetsItsInputAndLittleEnvironment(t *testing.T) {
	t.Setenv("TEST_SECRET", "secret")
	succeeds(t, script(t, "cat"), `{"a":1}`, "{\"a\":1}\n")
	const show = `printf %s $OWN,$TEST_SECRET,${PATH:+path},${ERRAND_IDEMPOTENCY_KEY##*:}`
	succeeds(t, script(t, show), `{}`, "own,,path,1")
	succeeds(t, shell(t.TempDir(), map[string]string{"OWN": "own"}), `{"command":"`+show+`"}`, "own,,path,1")
	succeeds(t, script(t, "printf unread"), `{"a":"`+strings.Repeat("x", 1<<20)+`"}`, "unread")
}

func TestHowACommandEnds(t *testing.T) {
	succeeds(t, script(t, `printf 'out\377'; echo noise >&2`), `{}`, "out\uFFFD")
	fails(t, script(t, "echo why >&2; exit 3"), `{}`, "exit status 3\nwhy")
	fails(t, script(t, "echo FAIL: TestX; echo why >&2; exit 1"), `{}`, "exit status 1\nFAIL: TestX\nwhy")
	fails(t, script(t, "kill -9 $$"), `{}`, "killed")
	fails(t, shell(folder(t, map[string]string{"here": ""}), nil), `{"command":"ls; echo why >&2; false"}`,
		"exit status 1\nhere\nwhy")

	slow := script(t, "sleep 60")
	slow.Timeout = 20 * time.Millisecond
	if r := call(t, slow, `{}`); r.Outcome != chat.Interrupted {
		t.Errorf("a timeout gave %+v", r)
	}
	missing, err := toolbox.Command{Name: "run", Args: []string{"./missing"}}.Tool()
	check(t, err)
	if _, err := run(context.Background(), missing, `{}`); !errors.As(err, new(*errand.ConfigError)) {
		t.Errorf("a missing program gave %v", err)
	}
}

func TestOutputIsBounded(t *testing.T) {
	const flood = "echo start; yes | head -c 20000000; echo end"
	for limit, r := range map[int]*chat.Result{
		16 << 20: call(t, script(t, flood), `{}`),
		4096:     call(t, script(t, "exec >&2; "+flood+"; false"), `{}`),
	} {
		if len(r.Text) > limit+100 || !strings.Contains(r.Text, "bytes left out") ||
			!strings.HasSuffix(strings.TrimSpace(r.Text), "end") {
			t.Errorf("with a limit of %d there are %d bytes: %.100q", limit, len(r.Text), r.Text)
		}
	}
}

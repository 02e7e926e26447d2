//go:build unix

package mcp_test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

func TestServerThatStopsReadingIsReplaced(t *testing.T) {
	for name, size := range map[string]int{"small call": 1, "call that fills the pipe": 100 << 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := overStdio(t)
			f.Timeout = 20 * time.Second
			f.Adjust = func(name string, tool *errand.Tool) {
				if name == "a_b" {
					tool.Timeout = time.Second
				}
			}
			r := results(t, f, calls("pid"), errandtest.Then(func(req *chat.Request) chat.Model {
				pid, err := strconv.Atoi(errandtest.LastResults(req)[0].Text)
				if err != nil || pid <= 1 || syscall.Kill(pid, syscall.SIGSTOP) != nil {
					t.Error("the server could not be stopped")
				}
				return errandtest.Call("test__a_b", map[string]string{"a": strings.Repeat("x", size)})
			}), calls("echo"))
			is(t, r[1], chat.Interrupted, "timed out")
			is(t, r[2], chat.Success)
			if f.count("start") != 2 {
				t.Errorf("the server was started %d times", f.count("start"))
			}
		})
	}
}

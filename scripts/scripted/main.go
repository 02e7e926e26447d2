// Scripted runs a command with OPENAI_BASE_URL set to a scripted model on loopback.
//
//	scripted ANSWER COMMAND [ARGUMENT...]
//
// An agent that has subagents delegates to the first, and passes on what it says. Any other gives ANSWER.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "scripted:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: scripted ANSWER COMMAND [ARGUMENT...]")
	}
	server := httptest.NewServer(errandtest.Handler(errandtest.Then(func(req *chat.Request) chat.Model {
		if results := errandtest.LastResults(req); len(results) > 0 {
			return errandtest.Say(results[0].Text)
		}
		if name := firstSubagent(req); name != "" {
			return errandtest.Delegate(name, req.Messages[0].Text())
		}
		return errandtest.Say(args[0])
	})))
	defer server.Close()
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Env = append(os.Environ(), "OPENAI_BASE_URL="+server.URL+"/v1", "OPENAI_API_KEY=scripted")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

func firstSubagent(req *chat.Request) string {
	for _, tool := range req.Tools {
		var schema struct {
			Properties struct {
				Subagent struct{ Enum []string } `json:"subagent_type"`
			}
		}
		if tool.Name == "task" && json.Unmarshal(tool.Schema, &schema) == nil && len(schema.Properties.Subagent.Enum) > 0 {
			return schema.Properties.Subagent.Enum[0]
		}
	}
	return ""
}

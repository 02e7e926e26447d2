//go:build integration

package main

import (
	"crypto/rand"
	"os"
	"syscall"
	"testing"
)

func TestIntegrationChatOnEngines(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for engine, variables := range engineVariables {
		tests[engine] = func(t *testing.T) {
			address := os.Getenv(variables[1])
			if address == "" {
				t.Fatalf("%s is not set: run .ci/integration", variables[1])
			}
			model := new(partner)
			p := newProject(t, chatting+"name: chat_"+rand.Text()[:8], model)
			p.env = append(p.env, variables[0]+"="+address)
			worker := p.command("worker", "agents.yaml", "--engine", engine).start()
			term := p.onTerminal("chat", "agents.yaml", "--engine", engine).idle().say("hello", "Heard")
			term.press("write one\r").expect("Approve?").say("a", "It says:")
			term.press("wait here\r")
			eventually(t, "the model is asked", func() bool {
				model.mu.Lock()
				defer model.mu.Unlock()
				return len(model.heard) == 3
			})
			term.press("\x03").expect("is kept").idle().say("write two", "It says:").press("\x04").exits(0)
			if got := p.read("note.txt"); got != "two\n" {
				t.Errorf("the file has %q", got)
			}
			worker.signal(syscall.SIGTERM).status()
		}
	}
	together(t, tests)
}

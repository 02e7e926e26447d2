package agentfile_test

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand/agentfile"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/internal/mcptest"
)

func TestServersLoginAndQuestionsAreSetInTheFile(t *testing.T) {
	t.Setenv("TEST_SECRET", "shh")
	p := withSubagent("")
	p.files["agents.yaml"] += `
mcp:
  db:
    url: https://db.example.com/mcp
    elicitation: false
    oauth: {client_id: ours, client_secret: "${TEST_SECRET}", scopes: read, callback_port: 8765}`
	servers := agentfile.Servers(p.must(t))
	if len(servers) != 1 {
		t.Fatalf("there are %d servers", len(servers))
	}
	if o := servers[0].OAuth; !servers[0].NoQuestions || o.ClientID != "ours" || o.ClientSecret != "shh" ||
		len(o.Scopes) != 1 || o.CallbackPort != 8765 {
		t.Errorf("got %+v", servers[0])
	}
}

func TestSubagentGainsOnlyTheAddedToolsThatItMayHave(t *testing.T) {
	web := httptest.NewServer(mcptest.Handler(mcptest.Growing(func(string) {}), false))
	defer web.Close()
	p := withSubagent("disallowedTools: mcp__db__extra.pay")
	p.files["agents.yaml"] += "\nmcp: {db: {url: '" + web.URL + "'}}"
	lead := p.must(t)
	lead.Model = errandtest.Script(errandtest.Call("db__enable", "{}"), errandtest.Then(func(*chat.Request) chat.Model {
		time.Sleep(300 * time.Millisecond) // for word of the change, however busy the machine is
		return errandtest.Delegate(lead.Subagents[0].Agent.Name, "go")
	}), errandtest.Say("done"))
	sub := errandtest.Script(errandtest.Say("done"))
	lead.Subagents[0].Agent.Model = sub
	if _, err := lead.Run(t.Context(), "go"); err != nil {
		t.Fatal(err)
	}
	var added []string
	for _, spec := range sub.Requests()[0].Tools {
		if strings.Contains(spec.Name, "extra") {
			added = append(added, spec.Name)
		}
	}
	equal(t, "added tools", strings.Join(added, " "), "db__extra_read")
}

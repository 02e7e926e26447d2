package folder_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand-go/errand/agentfile"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// ask runs the agent file over a real folder, with scripted models.
func ask(t *testing.T, reader chat.Model) (answer string, readerStatus journal.Status) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "hours.txt"), []byte("Opens at 9.\nCloses at 17.\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	lead := errandtest.Script(errandtest.Delegate("reader", "When does it close?"), passOn)
	model := errandtest.Then(func(req *chat.Request) chat.Model {
		if req.Tools[0].Name == "task" {
			return lead
		}
		return reader
	})
	agent, err := agentfile.Load("agents.yaml", &agentfile.Options{
		Root: root, OpenModel: func(string) (chat.Model, error) { return model, nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	res, err := agent.Run(t.Context(), "When does the shop close?")
	if err != nil {
		t.Fatal(err)
	}
	return res.Output, res.Tasks[0].Status
}

var passOn = errandtest.Then(func(req *chat.Request) chat.Model {
	return errandtest.Say(errandtest.LastResults(req)[0].Text)
})

func TestTheReaderFindsTheAnswer(t *testing.T) {
	answer, status := ask(t, errandtest.Script(errandtest.Call("grep", `{"pattern": "Opens"}`),
		errandtest.Call("read", `{"path": "hours.txt"}`), passOn))
	if !strings.Contains(answer, "Closes at 17.") || status != journal.Completed {
		t.Errorf("the reader is %s, and the answer %q", status, answer)
	}
}

func TestTheLeadHearsOfAFailedReader(t *testing.T) {
	if answer, status := ask(t, errandtest.Status(400)); !strings.Contains(answer, "could not finish") ||
		status != journal.Failed {
		t.Errorf("the reader is %s, and the answer %q", status, answer)
	}
}

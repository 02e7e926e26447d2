package main

import (
	"net/http/httptest"
	"os"

	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

func Example() {
	report := et.Then(func(req *chat.Request) chat.Model {
		var text string
		for _, r := range et.LastResults(req) {
			text += r.Text + " "
		}
		return et.Say(text)
	})
	lead := et.Script(et.Delegate("clerk", "Price tea and cake"), report)
	clerk := et.Script(et.Together(et.Call("price", query{"tea"}), et.Call("price", query{"cake"})), report)
	server := httptest.NewServer(et.Handler(et.Then(func(req *chat.Request) chat.Model {
		if req.Tools[0].Name == "price" {
			return clerk
		}
		return lead
	})))
	defer server.Close()
	if os.Setenv("OPENAI_BASE_URL", server.URL) != nil || os.Setenv("OPENAI_API_KEY", "test") != nil {
		return
	}
	main()
	// Output: 3.5 cake is not on the menu
}

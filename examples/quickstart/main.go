// Command quickstart is the README's example. It needs OPENAI_API_KEY, or OPENAI_BASE_URL for a compatible server.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/provider/openai"
)

type query struct {
	Item string `json:"item" jsonschema:"the item to look up"`
}

func price(_ context.Context, in query) (float64, error) {
	if price, ok := map[string]float64{"tea": 3.5, "coffee": 4}[in.Item]; ok {
		return price, nil
	}
	return 0, errand.Fail("%s is not on the menu", in.Item) // the model sees this, and goes on
}

func main() {
	clerk := &errand.Agent{Name: "clerk", Description: "Looks up prices",
		Tools: []errand.Tool{errand.NewTool("price", "Gives an item's price", price)}}
	lead := &errand.Agent{Model: openai.Chat("gpt-5.5"), Subagents: []errand.Subagent{{Agent: clerk}}}

	res, err := lead.Run(context.Background(), "What do tea and cake cost together?")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Output)
}

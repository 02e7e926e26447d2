package page_test

import (
	"net/http"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui/page"
)

// operatorOf stands for the program's own login. It returns "" for anybody who may not operate it.
func operatorOf(*http.Request) string { return "" }

func ExampleNew() {
	runner := &errand.Runner{Agent: new(errand.Agent), Store: new(journal.Memory), Stream: true}
	http.Handle("/ops/", http.StripPrefix("/ops", page.New(runner, operatorOf, nil)))
}

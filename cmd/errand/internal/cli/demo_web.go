package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/cmd/errand/internal/demo"
	"github.com/errand-go/errand/cmd/errand/internal/web"
	"github.com/errand-go/errand/journal"
)

// serveDemo starts the demo behind the web page, and keeps nothing.
func serveDemo(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	runner := &errand.Runner{
		Agent: demo.Agent(700 * time.Millisecond), Store: new(journal.Memory), Stream: true,
		Logger: slog.New(slog.DiscardHandler),
	}
	server, signals := web.New(web.Config{Runner: runner, Token: rand.Text(), Suggestion: demo.Prompt}), watchSignals(ctx)
	run, err := server.Start(ctx, demo.Prompt)
	if err != nil {
		return err
	}
	page := link(listener, url.Values{"token": {server.Token}, "run": {run}})
	notef("%s\n\nOpen this link, and press Ctrl-C when you are done:", demo.Introduction)
	fmt.Println(page)
	if view.IsTerminal(os.Stdout) {
		openBrowser(page)
	}
	return serve(signals, listener, server)
}

package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/exec"
	"runtime"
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
		opener := map[string]string{"darwin": "open", "windows": "explorer"}[runtime.GOOS]
		go func() { _ = exec.Command(cmp.Or(opener, "xdg-open"), page).Run() }() // if there is none, the link serves
	}
	return serve(signals, listener, server)
}

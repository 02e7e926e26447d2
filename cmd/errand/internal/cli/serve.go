package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/cmd/errand/internal/web"
	"github.com/errand-go/errand/internal/httpbody"
	"github.com/errand-go/errand/internal/machine"
)

type serveOptions struct {
	options
	source source
	addr   string
	hosts  []string
	wait   time.Duration
}

func serveCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve FILE",
		Short: "Serve an agent to a web page, chat clients and MCP clients",
		Long: `Serve the agent of a file: a web page for its operator at /, AG-UI at /agui, the Vercel AI
stream at /vercel, and MCP at /mcp. Requests need "Authorization: Bearer TOKEN", where the
token is $ERRAND_TOKEN, or else one that is made and printed as a link.

It expires approvals on time, and picks up the unfinished runs of the same file and --root. Ctrl-C and
SIGTERM leave the runs under way to be resumed.`,
		Example:           "  errand serve agents.yaml\n  ERRAND_TOKEN=… errand serve agents.yaml --addr :7337 --host agents.example.com",
		Args:              arguments(1, 1),
		ValidArgsFunction: completeAgentFile,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args[0]) },
	}
	o.bindStore(cmd)
	o.source.bind(cmd)
	cmd.Flags().StringVar(&o.addr, "addr", "127.0.0.1:7337", "the `HOST:PORT` to listen on")
	cmd.Flags().StringArrayVar(&o.hosts, "host", nil,
		"a `NAME` to answer to, besides localhost and IP addresses (can be repeated)")
	cmd.Flags().DurationVar(&o.wait, "mcp-wait", 0,
		"the `DURATION` after which an MCP client gets a ticket for a run that is still at work (default 50s)")
	return cmd
}

func (o *serveOptions) run(ctx context.Context, file string) error {
	o.source.file = file
	agent, err := o.source.load()
	if err == nil {
		err = agent.Check(ctx)
	}
	if err != nil {
		return err
	}
	labels, err := o.source.labels()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", o.addr)
	if err != nil {
		return misuse("%w (choose another --addr)", err)
	}
	defer listener.Close()
	s, err := o.openStore(ctx, true)
	if err != nil {
		return err
	}
	defer s.Close()
	runner := o.source.runner(agent, s)
	defer addTelemetry(ctx, runner)()

	given := strings.TrimSpace(os.Getenv("ERRAND_TOKEN"))
	host, _, _ := net.SplitHostPort(o.addr) // it was listened on
	server := web.New(web.Config{
		Runner: runner, RunnerFor: o.source.runners(runner),
		Own:    map[string]string{labelFile: labels[labelFile], labelRoot: labels[labelRoot]},
		Labels: labels, Engine: machine.LabelEngine, Token: cmp.Or(given, rand.Text()), Hosts: append(o.hosts, host),
		MCPWait: o.wait,
	})
	signals, place := watchSignals(ctx), url.Values{}
	if given == "" {
		place.Set("token", server.Token)
	}
	notef("Serving %s, with /agui, /vercel and /mcp, at", file)
	fmt.Println(link(listener, place))
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		notef("warning: other machines can connect, and the token travels unencrypted unless a proxy adds TLS")
	}
	return serve(signals, listener, server)
}

// link returns the page's URL. A browser sends its fragment to no server.
func link(listener net.Listener, fragment url.Values) string {
	addr := *listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	return strings.TrimSuffix("http://"+addr.String()+"/#"+fragment.Encode(), "#")
}

// serve serves until a signal comes, and then leaves the runs under way.
func serve(signals *signals, listener net.Listener, server *web.Server) error {
	h := &http.Server{
		Handler: server, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: httpbody.Patience, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	serving, stop := context.WithCancelCause(signals.any)
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() { stop(h.Serve(listener)) })
	work.Go(func() { server.Sweeper().Run(serving) })
	<-serving.Done()

	leaving, cancel := context.WithTimeout(context.WithoutCancel(serving), 15*time.Second)
	defer cancel()
	if err := server.Shutdown(leaving); err != nil {
		notef("warning: some runs did not stop in time, and will be resumed as after a crash")
	}
	closing, cancel := context.WithTimeout(leaving, time.Second) // for the streams' last events
	defer cancel()
	if h.Shutdown(closing) != nil {
		_ = h.Close() // its listener is already closed
	}
	if signals.any.Err() != nil {
		return reported{context.Cause(serving)}
	}
	return context.Cause(serving)
}

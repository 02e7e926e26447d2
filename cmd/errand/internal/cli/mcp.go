package cli

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/agentfile"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/mcp"
)

func mcpCommand() *cobra.Command {
	var noBrowser bool
	login := onServer(&cobra.Command{
		Use:   "login FILE SERVER",
		Short: "Sign in to an MCP server of an agent file, with OAuth",
		Long: `Sign in to a server in the browser. The login is kept where only this user can read it, is
refreshed as needed, and serves every file that names the same URL.

If the browser is on another machine, it ends at an address that it cannot open. Paste that here.`,
		Example: "  errand mcp login agents.yaml tracker",
	}, func(ctx context.Context, server *mcp.Toolset) error {
		err := server.Login(ctx, func(page string) error {
			notef("To log in to %s, open this page:", server.Name)
			fmt.Println(view.Line(page))
			if !noBrowser && view.IsTerminal(os.Stderr) {
				openBrowser(page)
			}
			go relayPasted(ctx, page)
			return nil
		})
		if err == nil {
			notef("Logged in to %s.", server.Name)
		}
		return err
	})
	login.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the page to open")
	logout := onServer(&cobra.Command{Use: "logout FILE SERVER", Short: "Forget the login to an MCP server"},
		func(ctx context.Context, server *mcp.Toolset) error {
			found, err := server.Logout(ctx)
			if found {
				notef("Logged out of %s.", server.Name)
			} else if err == nil {
				notef("There was no login to %s.", server.Name)
			}
			return err
		})
	group := &cobra.Command{Use: "mcp", Short: "Log in to MCP servers, and out"}
	group.AddCommand(login, logout)
	return group
}

// onServer has a command act on the server that its arguments name. Subagents may each have one of that name.
func onServer(cmd *cobra.Command, act func(context.Context, *mcp.Toolset) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = arguments(2, 2), completeAgentFile
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		servers, err := serversNamed(args[0], args[1])
		ctx := watchSignals(cmd.Context()).any
		for i := 0; i < len(servers) && err == nil; i++ {
			err = act(ctx, servers[i])
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	return cmd
}

func serversNamed(file, name string) (servers []*mcp.Toolset, err error) {
	agent, err := agentfile.Load(file, &agentfile.Options{ // no model is asked, and a subagent's file may name none
		Model: "unused", OpenModel: func(string) (chat.Model, error) { return chat.ModelFunc(nil), nil },
		Warn: func(text string) { notef("warning: %s", text) },
	})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, s := range agentfile.Servers(agent) {
		same := func(other *mcp.Toolset) bool { return other.URL == s.URL && other.OAuth.ClientID == s.OAuth.ClientID }
		if s.URL == "" {
			continue
		}
		names = append(names, strconv.Quote(s.Name))
		if s.Name == name && !slices.ContainsFunc(servers, same) {
			servers = append(servers, s)
		}
	}
	switch {
	case names == nil:
		return nil, misuse("%s has no MCP server with a URL", file)
	case servers == nil:
		return nil, misuse("%s has no MCP server %q with a URL, only %s", file, name, strings.Join(names, ", "))
	}
	return servers, nil
}

// openBrowser does its best. The page has been printed too.
func openBrowser(page string) {
	cmd := exec.Command("xdg-open", page)
	switch runtime.GOOS {
	case "darwin":
		cmd = exec.Command("open", page)
	case "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", page)
	}
	go func() { _ = cmd.Run() }()
}

// relayPasted visits the address that a browser elsewhere was sent back to, once it is pasted on standard input.
func relayPasted(ctx context.Context, page string) {
	u, _ := url.Parse(page) // it has been checked
	callback := u.Query().Get("redirect_uri") + "?"
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		pasted := strings.TrimSpace(lines.Text())
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, pasted, nil)
		if err == nil && strings.HasPrefix(pasted, callback) {
			if resp, err := http.DefaultClient.Do(req); err == nil {
				resp.Body.Close()
				if resp.StatusCode == http.StatusOK {
					return
				}
			}
		}
		if pasted != "" {
			notef("That is not the address of this login, which starts with %s", callback)
		}
	}
}

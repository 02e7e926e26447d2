package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// An engine is a connection to a durable engine, for one agent.
type engine struct {
	client func(*errand.Runner) *errand.Runner
	// serve works on runs until ctx ends.
	serve func(ctx context.Context, r *errand.Runner) error
	close func()
}

// engines are the values of --engine, each with the variable that says where it is.
var engines = map[string]struct {
	variable string
	connect  func(ctx context.Context, address, agent string, logger *slog.Logger) (*engine, error)
}{
	"temporal": {"TEMPORAL_ADDRESS", connectTemporal},
	"dbos":     {"DBOS_SYSTEM_DATABASE_URL", connectDBOS},
	"prefect":  {"PREFECT_API_URL", connectPrefect},
}

const noEngine = "none"

// An engineName is the value of --engine.
type engineName string

func (e *engineName) String() string { return string(*e) }
func (e *engineName) Type() string   { return "string" }

func (e *engineName) Set(name string) error {
	if _, known := engines[name]; !known && name != noEngine {
		return errors.New("an engine is temporal, dbos, prefect or none")
	}
	*e = engineName(name)
	return nil
}

func (e *engineName) bind(cmd *cobra.Command, usage string) {
	cmd.Flags().Var(e, "engine", usage)
	_ = cmd.RegisterFlagCompletionFunc("engine",
		cobra.FixedCompletions(slices.Sorted(maps.Keys(engines)), cobra.ShellCompDirectiveNoFileComp)) // it was just added
}

func (e engineName) chosen() bool { return e != "" && e != noEngine }

func (e engineName) connect(ctx context.Context, agent string) (*engine, error) {
	kind := engines[string(e)]
	address := os.Getenv(kind.variable)
	if address == "" {
		return nil, misuse("the engine %s is found through $%s, which is not set", e, kind.variable)
	}
	// An SDK's complaint about such a URL would quote its password.
	if _, rest, isURL := strings.Cut(address, "://"); isURL {
		if u, err := url.Parse(address); err != nil || strings.Count(rest, "@") > 1 ||
			u.User == nil && strings.Contains(rest, "@") {
			return nil, misuse("$%s is not a valid URL: percent-encode any special characters in its password", kind.variable)
		}
	}
	connection, err := kind.connect(ctx, address, cmp.Or(agent, machine.Unnamed),
		slog.New(warningsOnly{slog.Default().Handler()}))
	if err != nil {
		return nil, misuse("connecting to %s, at $%s: %w", e, kind.variable, err)
	}
	return connection, nil
}

// refuseWorkerFlags refuses flags that change the agent, since a worker would not heed them.
func (e engineName) refuseWorkerFlags(s *source) error {
	if e.chosen() && (s.model != "" || s.root != "") {
		return misuse(`on %s the agent is the worker's: give --model and --root to "errand worker"`, e)
	}
	return nil
}

// drive is [driver.drive], on the engine if one is chosen.
func (e engineName) drive(d *driver, begin func(context.Context) (*errand.Run, error)) (*errand.Result, error) {
	if !e.chosen() {
		return d.drive(begin)
	}
	connection, err := e.connect(d.any, d.runner.Agent.Name)
	if err != nil {
		return nil, err
	}
	defer connection.close()
	d.runner = connection.client(d.runner)
	res, err := d.drive(begin)
	if errors.Is(err, errand.ErrLeft) {
		err = fmt.Errorf("%w; if it never began, check that the workers of %s have the same store", err, e)
	}
	if res == nil || d.interrupted.Err() == nil || d.terminated() {
		return res, err
	}
	// Ctrl-C has only ended the wait.
	ctx := context.WithoutCancel(d.interrupted)
	run, err := d.runner.Attach(ctx, res.Run)
	if err == nil {
		if err = run.Cancel(ctx, journal.Root, true); err == nil || errors.Is(err, errand.ErrRefused) {
			return run.Wait()
		}
	}
	return res, err
}

// describe returns the line of "show" that says whether the engine has a run in hand, if one is chosen.
func (e engineName) describe(ctx context.Context, s journal.Store, run *journal.Summary) (string, error) {
	if !e.chosen() {
		return "", nil
	}
	connection, err := e.connect(ctx, run.Agent)
	if err != nil {
		return "", err
	}
	defer connection.close()
	has, err := connection.client(&errand.Runner{Store: s}).Engine.Has(ctx, run.Agent, run.Run)
	if err != nil {
		return "", fmt.Errorf("asking %s about the run: %w", e, err)
	} else if has {
		return fmt.Sprintf("Engine:   %s, which has the run in hand\n", e), nil
	}
	return fmt.Sprintf("Engine:   %s, which has no work for the run\n", e), nil
}

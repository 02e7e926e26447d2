package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/postgres"
	"github.com/errand-go/errand/store/sqlite"
)

// options are the flags of every command that uses the store.
type options struct {
	store  string
	json   bool
	engine engineName // on the commands that take it
	// again has the other flags that the command which resumes the run will need.
	again string
}

func (o *options) bindStore(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.store, "store", "", "a SQLite file's `PATH`, or a postgres:// URL (default $ERRAND_STORE, else in the user's state folder)")
}

func (o *options) bind(cmd *cobra.Command) {
	o.bindStore(cmd)
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
}

// A store is an open store, to be closed.
type store interface {
	journal.Store
	Close() error
}

// absentStore stands in for a file that does not exist: it has no runs.
type absentStore struct{ journal.Memory }

func (*absentStore) Close() error { return nil }

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+]+://`)

// openStore opens the chosen store. A file that does not exist is made only if create is set.
func (o *options) openStore(ctx context.Context, create bool) (store, error) {
	s, err := openStore(ctx, cmp.Or(o.store, os.Getenv("ERRAND_STORE")), create)
	if err != nil {
		return nil, &errand.Failure{Kind: journal.StoreFailure, Message: err.Error(), Err: &errand.ConfigError{Err: err}}
	}
	return s, nil
}

func openStore(ctx context.Context, place string, create bool) (_ store, err error) {
	switch scheme := urlScheme.FindString(place); {
	case scheme == "postgres://", scheme == "postgresql://":
		return postgres.Open(ctx, place)
	case scheme != "":
		return nil, fmt.Errorf("a store is a file's path or a postgres:// URL, not a %s URL", scheme)
	case place == "":
		if place, err = stateFolder(); err != nil {
			return nil, fmt.Errorf("there is no place for the store, so give --store: %w", err)
		}
		place = filepath.Join(place, "errand", "runs.db")
	}
	if _, err := os.Stat(place); !create && errors.Is(err, fs.ErrNotExist) {
		return new(absentStore), nil
	}
	return sqlite.Open(ctx, place)
}

func stateFolder() (string, error) {
	switch folder := os.Getenv("XDG_STATE_HOME"); {
	case filepath.IsAbs(folder):
		return folder, nil
	case runtime.GOOS == "darwin":
		return os.UserConfigDir() // Library/Application Support
	case runtime.GOOS == "windows":
		return os.UserCacheDir() // %LocalAppData%
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// storeFailure marks an error as the store's, unless it already has a meaning.
func storeFailure(err error) error {
	if err == nil || kindOf(err) != "" {
		return err
	}
	return &errand.Failure{Kind: journal.StoreFailure, Message: "store: " + err.Error(), Err: err}
}

// findRun returns the summary of one run.
func findRun(ctx context.Context, s journal.Store, id string) (*journal.Summary, error) {
	found, err := s.List(ctx, journal.Filter{ID: id, Limit: 1})
	if err != nil {
		return nil, storeFailure(err)
	}
	if id == "" || len(found) == 0 {
		return nil, fmt.Errorf(`%w: %q (see "errand runs", and check --store)`, journal.ErrNotFound, id)
	}
	return &found[0], nil
}

// loadRun returns a stored run as it stands.
func loadRun(ctx context.Context, s journal.Store, id string) (*errand.Result, error) {
	run, err := (&errand.Runner{Store: s}).Attach(ctx, id)
	if err != nil {
		return nil, err
	}
	return run.Snapshot(ctx)
}

// ownerPatience is a little longer than a dead process counts as the owner of its runs.
const ownerPatience = 6500 * time.Millisecond

// outwaitOwner waits until a run's owner is gone or has shown that it lives.
func outwaitOwner(ctx context.Context, s journal.Store, run *journal.Summary) error {
	if !run.Live {
		return nil
	}
	notef("run %s has an owner: waiting a few seconds to see whether that process is alive", view.Line(run.Run))
	wait, cancel := context.WithTimeout(ctx, ownerPatience)
	defer cancel()
	if err := s.Wait(wait, run.Run, run.Seq); wait.Err() == nil {
		return storeFailure(err)
	}
	return context.Cause(ctx)
}

// completeRun offers the ids of the stored runs that match a filter.
func (o *options) completeRun(filter journal.Filter) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		s, err := o.openStore(cmd.Context(), false)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		defer s.Close()
		filter.Limit = 200
		runs, _ := s.List(cmd.Context(), filter) // a shell has nowhere to show the error
		for _, run := range runs {
			if strings.HasPrefix(run.Run, prefix) && shellWord(run.Run) == run.Run {
				ids = append(ids, cobra.CompletionWithDesc(run.Run, view.Line(string(run.Status)+": "+run.Prompt)))
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

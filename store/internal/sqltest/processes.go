package sqltest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/store/internal/sqlstore"
)

const (
	roleVariable  = "ERRAND_TEST_ROLE"
	placeVariable = "ERRAND_TEST_PLACE"
	rounds        = 3
)

// Main runs the tests, or plays the part of a process that one of them started.
func (e Engine) Main(m *testing.M) {
	role := map[string]func(context.Context, journal.Store) error{
		"racer": race, "owner": own, "opener": func(context.Context, journal.Store) error { return nil },
	}[os.Getenv(roleVariable)]
	if role == nil {
		os.Exit(m.Run())
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin) // its end is the signal to start
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	db, err := e.Open(ctx, os.Getenv(placeVariable))
	if err == nil {
		store := sqlstore.New(db)
		err = errors.Join(role(ctx, store), store.Close())
	}
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type process struct {
	*exec.Cmd
	gate   io.Closer
	lines  *bufio.Scanner
	stderr strings.Builder
}

// spawn starts a process, which opens the store once its gate is closed.
func spawn(t *testing.T, role, place string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), os.Args[0])}
	p.Env = append(os.Environ(), roleVariable+"="+role, placeVariable+"="+place)
	p.Stderr = &p.stderr
	stdout, err := p.StdoutPipe()
	is(t, "pipe", err, nil)
	p.gate, err = p.StdinPipe()
	is(t, "pipe", err, nil)
	is(t, "start", p.Start(), nil)
	p.lines = bufio.NewScanner(stdout)
	p.lines.Scan()
	return p
}

func create(ctx context.Context, store journal.Store) (journal.Lease, error) {
	return store.Create(ctx, "r", []journal.Event{
		{Seq: 1, Kind: journal.RunStarted, Run: &journal.RunStart{Version: journal.Version, ID: "r"}},
	})
}

// race posts letters to a run, and after each takes a turn as its owner, who reads all that have come.
func race(ctx context.Context, store journal.Store) error {
	if lease, err := create(ctx, store); err == nil {
		if err := lease.Release(); err != nil {
			return err
		}
	} else if !errors.Is(err, journal.ErrExists) {
		return err
	}
	for round := range rounds {
		if err := store.Post(ctx, "r",
			journal.Letter{ID: fmt.Sprint(os.Getpid(), round, time.Now().UnixNano())}); err != nil {
			return err
		}
		lease, err := store.Claim(ctx, "r")
		for errors.Is(err, journal.ErrOwned) {
			time.Sleep(5 * time.Millisecond)
			if _, err = store.Events(ctx, "r", 0); err == nil {
				lease, err = store.Claim(ctx, "r")
			}
		}
		if err != nil {
			return err
		}
		past, unread := store.Events(ctx, "r", 0)
		letters, err := lease.Letters(ctx)
		var events []journal.Event
		for i, letter := range letters {
			events = append(events, journal.Event{Seq: len(past) + 1 + i, Kind: journal.LetterRead, Letter: letter.ID})
		}
		if err := errors.Join(unread, err, lease.Append(ctx, events), lease.Release()); err != nil {
			return err
		}
	}
	return nil
}

func (e Engine) twentyProcesses(t *testing.T) {
	place := e.Place(t)
	for wave, name := range []string{"new store", "existing store"} {
		var racers []*process
		for range 20 {
			racers = append(racers, spawn(t, "racer", place))
		}
		for _, p := range racers {
			is(t, "start", p.gate.Close(), nil)
		}
		for _, p := range racers {
			if err := p.Wait(); err != nil {
				t.Errorf("%s: %v: %s", name, err, &p.stderr)
			}
		}
		store, _ := e.open(t, place)
		events, err := store.Events(t.Context(), "r", 1)
		is(t, name, errors.Join(err, store.Close()), nil)
		read := map[string]bool{}
		for _, e := range events {
			read[e.Letter] = true
		}
		if want := (wave + 1) * 20 * rounds; len(events) != want || len(read) != want {
			t.Errorf("%s: %d readings of %d letters, want %d of each", name, len(events), len(read), want)
		}
	}
}

// own appends until it is killed, and prints the position of each append that has returned.
func own(ctx context.Context, store journal.Store) error {
	lease, err := create(ctx, store)
	for seq := 2; err == nil; seq++ {
		if err = lease.Append(ctx, []journal.Event{{Seq: seq, Kind: journal.TaskTold}}); err == nil {
			fmt.Println(seq)
		}
		time.Sleep(time.Millisecond)
	}
	return err
}

func (e Engine) killedOwner(t *testing.T) {
	place := e.Place(t)
	owner := spawn(t, "owner", place)
	is(t, "start", owner.gate.Close(), nil)
	store, _ := e.open(t, place)
	var durable int
	var first time.Time
	for owner.lines.Scan() { // which goes on to the last line after the kill
		_, err := fmt.Sscan(owner.lines.Text(), &durable)
		is(t, "scan", err, nil)
		if first.IsZero() {
			first = time.Now()
		}
		if time.Since(first) > sqlstore.Lifetime+time.Second {
			_ = owner.Process.Kill() // it may be dead already
		} else if durable%20 == 0 {
			_, err = store.Claim(t.Context(), "r")
			is(t, "Claim from a live owner", err, journal.ErrOwned)
		}
	}
	_ = owner.Wait()
	if owner.stderr.Len() > 0 {
		t.Fatal(&owner.stderr)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	is(t, "Wait for the owner to lapse", store.Wait(ctx, "r", durable+1), nil)
	lease, err := store.Claim(t.Context(), "r")
	is(t, "Claim", err, nil)
	events, err := store.Events(t.Context(), "r", 0)
	if err != nil || len(events) < durable {
		t.Fatalf("%d events, error %v; want at least %d", len(events), err, durable)
	}
	next := journaltest.Told("taken over")
	next.Seq = len(events) + 1
	is(t, "Append", lease.Append(t.Context(), []journal.Event{next}), nil)
}

package cli

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

// wholeID returns the one of ids that begins with given. If none does, it returns given, which whoever
// looks for that id will report. noun says what the ids are of.
func wholeID(noun, given string, ids []string) (string, error) {
	if given == "" || slices.Contains(ids, given) {
		return given, nil
	}
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !strings.HasPrefix(id, given) })
	slices.Sort(ids)
	const listed = 5
	switch ids = slices.Compact(ids); {
	case len(ids) == 0:
		return given, nil
	case len(ids) == 1:
		return ids[0], nil
	case len(ids) > listed:
		return "", misuse("%q begins the ids of %d %ss: %s, …", given, len(ids), noun, strings.Join(ids[:listed], ", "))
	}
	return "", misuse("%q begins the ids of %d %ss: %s", given, len(ids), noun, strings.Join(ids, ", "))
}

func idsOf[T any](items []T, id func(T) string) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = id(item)
	}
	return ids
}

// isName reports whether somebody chose an id, as "order-12", where errand or a UUID would have random digits.
// No beginning may stand for a name where that could do harm, since "order-1" is a name of its own.
func isName(id string) bool { return !randomID.MatchString(id) }

var randomID = regexp.MustCompile(`^([0-9a-f]{16,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

// wholeRunID returns the id of the stored run that begins with given, or else given.
func wholeRunID(ctx context.Context, s journal.Store, given string) (string, error) {
	if given == "" {
		return given, nil
	}
	if _, err := s.Get(ctx, given); !errors.Is(err, journal.ErrNotFound) {
		return given, nil // any other error comes again when the run is read
	}
	runs, err := s.List(ctx, journal.Filter{})
	if err != nil {
		return "", storeFailure(err)
	}
	ids := idsOf(runs, func(run journal.Summary) string { return run.Run })
	return wholeID("run", given, slices.DeleteFunc(ids, isName))
}

// A purpose is what a command does with a conversation, which decides how freely a beginning stands for its id.
type purpose int

const (
	toRead   purpose = iota
	toChange         // to remove it, or to join or else begin it
)

// minToChange is the shortest beginning by which something is joined or removed. A shorter one, such as "42",
// may well be a name that is new or gone, and would often begin some other id.
const minToChange = 6

// wholeConversationID is like [wholeRunID], for a conversation.
func wholeConversationID(ctx context.Context, s journal.Store, given string, why purpose) (string, error) {
	couldBeRandom := strings.Trim(given, "0123456789abcdef-") == ""
	if given == "" || why == toChange && (!couldBeRandom || len(given) < minToChange) {
		return given, nil
	}
	if turns, err := s.List(ctx, journal.Filter{Conversation: given, Limit: 1}); err != nil || len(turns) > 0 {
		return given, storeFailure(err)
	}
	runs, err := s.List(ctx, journal.Filter{})
	if err != nil {
		return "", storeFailure(err)
	}
	ids := idsOf(runs, func(run journal.Summary) string { return run.Conversation })
	if why == toChange {
		ids = slices.DeleteFunc(ids, isName)
	}
	return wholeID("conversation", given, ids)
}

// wholeCallIDs completes the ids of decisions on some of the pending calls.
func wholeCallIDs(decisions []errand.Decision, pending []errand.Pending) (err error) {
	ids := idsOf(pending, func(p errand.Pending) string { return p.ID })
	for i := range decisions {
		if decisions[i].ID, err = wholeID("call", decisions[i].ID, ids); err != nil {
			return err
		}
	}
	return nil
}

// wholeTaskID returns the id of the task of a run that begins with given, or else given.
func wholeTaskID(ctx context.Context, run *errand.Run, given string) (string, error) {
	if given == journal.Root {
		return given, nil
	}
	res, err := run.Snapshot(ctx)
	if err != nil {
		return "", err
	}
	return wholeID("task", given, idsOf(res.Tasks, func(t errand.Task) string { return t.ID }))
}

// withdraw ends the grant whose id begins with given.
func withdraw(ctx context.Context, runner *errand.Runner, conversation, given string) error {
	grants, err := runner.Grants(ctx, conversation)
	if err != nil {
		return err
	}
	id, err := wholeID("grant", given, idsOf(grants, func(g errand.Grant) string { return g.ID }))
	if err != nil {
		return err
	}
	if err := runner.Withdraw(ctx, conversation, id); err != nil {
		return err
	}
	notef("Grant %s is withdrawn.", id)
	return nil
}

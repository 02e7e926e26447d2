package replay_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
)

func textOf(t testing.TB, rec *replay.Recording) string {
	t.Helper()
	var b strings.Builder
	if _, err := rec.WriteTo(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestAFileHoldsTheJournalWholeWithALineForEachLineOfText(t *testing.T) {
	s := newShop()
	s.Agent.Model = et.Script(et.Call("look", `{"order": 7, "\u00e9\n": [1.50, "a\nb"]}`), et.Say("One\r\n\nTwo\x00\n"))
	res := s.complete(t, errand.Input{Prompt: "go", Labels: map[string]string{"a\nb": "c\nd"}})
	events, _ := s.Store.Events(t.Context(), res.Run, 0)
	text := textOf(t, export(t, s.Store, res.Run))
	if !regexp.MustCompile(`\n +"You run a shop.",\n +"Be kind."\n`).MatchString(text) ||
		!strings.Contains(text, "real prompts") {
		t.Error(text)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), utf16} {
		if rec, err := replay.Read(strings.NewReader(saved)); err != nil || !journal.SameEvents(rec.Events(), events) {
			t.Errorf("%v, from %.20q", err, saved)
		}
	}
}

func TestADamagedOrNewerRecordingIsRefused(t *testing.T) {
	text := textOf(t, record(t, newShop().Agent))
	firstCall := regexp.MustCompile(`(?s)\{\s+"kind": "task_changed".*?\},`)
	for damaged, want := range map[string]error{
		"": journal.ErrDamaged, "[]": journal.ErrDamaged, text[:len(text)/2]: journal.ErrDamaged,
		`{"errand_recording": 1, "turns": []}`: journal.ErrDamaged, `{"errand_recording": 1,
"turns": [[]]}`: journal.ErrDamaged,
		firstCall.ReplaceAllString(text, ""):                       journal.ErrDamaged,
		strings.Replace(text, `"replied"`, `"sang"`, 1):            journal.ErrDamaged,
		strings.Replace(text, `"turn": 1`, `"previous": "old"`, 1): journal.ErrDamaged,
		`{"errand_recording": 2, "turns": "anything"}`:             journal.ErrNewer,
		strings.Replace(text, `"version": 2`, `"version": 3`, 1):   journal.ErrNewer,
	} {
		if _, err := replay.Read(strings.NewReader(damaged)); !errors.Is(err, want) {
			t.Errorf("%v, for %.60q", err, damaged)
		}
	}
}

// tryAll does with a text all that can be done with a recording. It may be refused, but must not panic or hang.
func tryAll(ctx context.Context, agent *errand.Agent, text []byte) {
	rec, err := replay.Read(bytes.NewReader(text))
	if err != nil {
		return
	}
	_, _ = replay.Run(ctx, agent, rec)
	_, _ = rec.Redact(regexp.MustCompile(`work|\d+`))
}

func FuzzRecordings(f *testing.F) {
	lead, _ := office()
	f.Add([]byte(textOf(f, record(f, lead))))
	f.Fuzz(func(t *testing.T, text []byte) { tryAll(t.Context(), lead, text) })
}

func TestARecordingThatLacksAnyOneMemberDoesNoHarm(t *testing.T) {
	member := regexp.MustCompile(`"[a-z_]+":`)
	for seed := range uint64(1 + *worlds/100) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(*firstSeed+seed, 100*time.Millisecond)
			runs := w.converse(t, 1+int(seed%2))
			text, called := []byte(textOf(t, export(t, w.store, runs[len(runs)-1]))), w.called.Load()
			members, r := member.FindAllIndex(text, -1), rand.New(rand.NewPCG(seed, 0))
			for range 20 {
				damaged := bytes.Clone(text)
				damaged[members[r.IntN(len(members))][0]+1] = '_'
				tryAll(t.Context(), w.agent, damaged)
			}
			if w.called.Load() != called {
				t.Error("something was called")
			}
		})
	}
}

type card struct {
	Email  string `json:"email"`
	Number int64  `json:"number"`
}

// bank has secrets in all that a journal holds, and checks them.
func bank() *errand.Agent {
	charge := errand.NewTool("charge", "Charges a card", func(ctx context.Context, c card) (errand.Content, error) {
		errand.SetNote(ctx, c.Email, c.Email)
		receipt := chat.File{MediaType: "text/plain", Name: c.Email + ".txt", Data: []byte("Paid by " + c.Email)}
		return errand.Content{Text: strings.Repeat("Charged "+c.Email+". ", 150), Files: []chat.File{receipt}}, nil
	})
	charge.Approval = true
	charge.Validate = errand.Validator(func(_ context.Context, c card) error {
		if c.Email != "zoë@example.com" {
			return errand.Fail("%s is no customer", c.Email)
		}
		return nil
	})
	zoe, requests := et.Call("charge", card{"zoë@example.com", 4111111111111111}), 0
	return &errand.Agent{
		Instructions: "Escalate to boss@example.com.\nBe brief.", Tools: []errand.Tool{charge},
		Context: errand.Context{Window: 2500},
		MoreInstructions: func(ctx context.Context) (string, error) {
			return "Serve " + errand.CallFrom(ctx).Labels["id"], nil
		},
		Model: et.Then(func(req *chat.Request) chat.Model {
			requests++
			switch {
			case req.Compacting:
				return et.Say("Charged zoë@example.com.")
			case requests == 1:
				return et.Call("charge", card{"bob@example.com", 1})
			case requests < 8:
				return zoe
			}
			return et.Say("Done, zoë@example.com.")
		}),
	}
}

func TestARedactedRecordingHasNoSecretAndStillReplaysAndCatchesChanges(t *testing.T) {
	runner := &errand.Runner{Agent: bank(), Store: new(journal.Memory)}
	runner.Approver = func(_ context.Context, p errand.Pending) errand.Decision { return errand.Approve(p.ID) }
	res, err := runner.Run(t.Context(), errand.Input{
		Prompt: strings.Repeat(
			"x ",
			95,
		) + "zoë@example.com, with PIN: 8642", Labels: map[string]string{"id": "zoë@example.com"},
	})
	if err != nil {
		t.Fatal(err)
	}
	whole := export(t, runner.Store, res.Run)
	rec, err := whole.Redact(
		regexp.MustCompile(`\pL+@example\.com`),
		regexp.MustCompile(`\d{16}`),
		regexp.MustCompile(`PIN: (\d+)`),
	)
	if err != nil {
		t.Fatal(err)
	}
	text := textOf(t, rec)
	if rec, err = replay.Read(strings.NewReader(text)); err != nil || !rec.Redacted() || whole.Redacted() ||
		stepOf(rec, journal.Compacted, 0) == 0 {
		t.Fatal(err)
	}
	files, _ := json.Marshal(rec.Events()[stepOf(rec, journal.CallSettled, 1)-1].Result.Files[0].Name + " " +
		string(rec.Events()[stepOf(rec, journal.CallSettled, 1)-1].Result.Files[0].Data))
	for _, secret := range []string{"zoë", "bob@", "boss", "@exam", "4111111111111111", ": 8642"} {
		if i := strings.Index(text+string(files), secret); i >= 0 {
			t.Errorf("%q is in %q", secret, (text + string(files))[i-40:i+len(secret)])
		}
	}
	if d := differenceOf(t, bank(), rec); d != nil || !strings.Contains(text, "PIN: 9999") {
		t.Error(d)
	}
	changed := bank()
	changed.Instructions += "\nBe kind."
	if d := differenceOf(t, changed, rec); d == nil || !strings.Contains(d.Diff, "+Be kind.") ||
		strings.Contains(d.Diff, "boss") {
		t.Error(d)
	}
	changed = bank()
	changed.Tools[0].Approval, changed.Tools[0].Validate = false, nil
	if d := differenceOf(t, changed, rec); d == nil || d.Step != stepOf(rec, journal.CallStarted, 1) {
		t.Error(d)
	}
}

func TestChosenIDsAndMatchesOutsideAGroupAreRedacted(t *testing.T) {
	s := newShop()
	s.complete(t, errand.Input{Prompt: "Refund 7, key=alpha", ID: "ann@example.com-1", Conversation: "bob@example.com"})
	s.Agent.Model = et.Say("Gladly.")
	res := s.complete(t, errand.Input{Prompt: "pin=bravo", ID: "ann@example.com-2", Conversation: "bob@example.com"})
	rec, err := export(t, s.Store, res.Run).Redact(regexp.MustCompile(`key=(\w+)|pin=(\w+)|\w+@example\.com`))
	if err != nil {
		t.Fatal(err)
	}
	if left := regexp.MustCompile(`.*(alpha|bravo|example).*`).FindAllString(textOf(t, rec), -1); left != nil {
		t.Error(left)
	}
	if d := differenceOf(t, s.Agent, rec); d != nil {
		t.Error(d)
	}
}

func TestAnyRunStillReplaysOnceItIsRedacted(t *testing.T) {
	// The last ones are also among the journal's own words.
	secrets := regexp.MustCompile(`\bann\b|answer \d+|broken|mind this|You are|order|commit|step|left`)
	for seed := range uint64(*worlds / 20) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(*firstSeed+seed, 100*time.Millisecond)
			turns, isPlan := 1+int(seed%2), seed%5 == 4
			if isPlan {
				w.plan()
				turns = 1
			}
			runs := w.converse(t, turns)
			run := runs[len(runs)-1]
			if isPlan {
				if again, err := w.runner().ReopenFailed(t.Context(), run); err == nil {
					w.finish(t, again, false)
				}
			}
			rec, err := export(t, w.store, run).Redact(secrets)
			if err != nil {
				t.Fatal(err)
			}
			if d := differenceOf(t, w.agent, rec); d != nil {
				t.Errorf("seed %d: %v", seed, d)
			}
		})
	}
}

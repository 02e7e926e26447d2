package journal_test

import (
	"errors"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/errand-go/errand/internal/journaltest"
	"github.com/errand-go/errand/journal"
)

func TestDocumentedEventsAreWhatIsStored(t *testing.T) {
	page, err := os.ReadFile("../docs/journal.md")
	if err != nil {
		t.Fatal(err)
	}
	example := regexp.MustCompile("(?s)```json\r?\n(.*?)```").FindSubmatch(page)[1]
	events, err := journal.Decode(example)
	if err != nil {
		t.Fatal(err)
	}
	if err := journal.CheckAppend("order-7", 0, events); err != nil {
		t.Error(err)
	}
	data, err := journal.Encode(events)
	if want := regexp.MustCompile(`\r?\n *`).ReplaceAllString(string(example), ""); err != nil || string(data) != want {
		t.Errorf("error %v\n got %s\nwant %s", err, data, want)
	}
}

func TestRawJSONKeepsItsSpelling(t *testing.T) {
	for _, raw := range []string{
		`{}`, `{"b":1.0e2,"a":12345678901234567890}`, `{"a":"\u00e9\/<\u0000\ud800"}`, `{"a":1,"a":2}`, "\"\xff\"",
	} {
		want := []journal.Event{journaltest.Parked("p")}
		want[0].Pending.Args, want[0].Pending.Metadata = []byte(raw), []byte(raw)
		data, err := journal.Encode(want)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := journal.Decode(data); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s did not come back from %s: %v", raw, data, err)
		}
	}
}

func TestWhateverIsEncodedCanBeDecoded(t *testing.T) {
	for depth := 9995; depth <= 10_000; depth++ { // around the deepest nesting that JSON may have
		e := journaltest.Parked("p")
		e.Pending.Args = []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))
		if data, err := journal.Encode([]journal.Event{e}); err == nil {
			if _, err := journal.Decode(data); err != nil {
				t.Errorf("depth %d: %.80v", depth, err)
			}
		}
	}
}

func TestBrokenJSONIsDamage(t *testing.T) {
	for _, data := range []string{``, `[{"seq":1`, `{"seq":1}`, `[{"seq":"one"}]`, `[]]`} {
		if _, err := journal.Decode([]byte(data)); !errors.Is(err, journal.ErrDamaged) {
			t.Errorf("%q: error %v, want %v", data, err, journal.ErrDamaged)
		}
	}
}

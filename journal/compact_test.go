package journal

import (
	"reflect"
	"testing"
	"time"
)

// Every field is tried, alone and beside every other, so one that is added to Event cannot be forgotten.
func TestCompactEventsComeBackWhole(t *testing.T) {
	set := func(e *Event, field int) {
		switch v := reflect.ValueOf(e).Elem().Field(field); v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
		case reflect.String:
			v.SetString("x")
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		case reflect.Struct:
			e.Time = time.Date(9999, 1, 2, 3, 4, 5, 6, time.FixedZone("east", 3600))
		default:
			v.SetInt(1)
		}
	}
	var log compactLog
	var want []Event
	add := func(e Event) {
		e.Seq = len(want) + 1
		log.add(&e)
		want = append(want, e)
	}
	plain := Event{Kind: CallStarted, Time: time.Unix(1e9, 7).UTC()}
	fields := reflect.TypeFor[Event]().NumField()
	for i := range fields * fields {
		e := plain
		set(&e, i/fields)
		set(&e, i%fields)
		add(e)
	}
	for _, kind := range compactKinds {
		for _, status := range compactStatuses {
			add(Event{Kind: kind, Status: status, Time: plain.Time})
		}
	}
	add(Event{Kind: CallStarted})
	for _, seq := range []int{-1, 0, 1, chunkLen, len(want) - 1, len(want), len(want) + 1} {
		got, want := log.after(seq), want[min(max(seq, 0), len(want)):]
		if len(got) != len(want) {
			t.Fatalf("after %d: %d events, want %d", seq, len(got), len(want))
		}
		for i := range want {
			if !reflect.DeepEqual(got[i], want[i]) {
				t.Fatalf("got  %+v\nwant %+v", got[i], want[i])
			}
		}
	}
}

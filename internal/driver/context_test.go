package driver

import (
	"context"
	"errors"
	"testing"
)

func TestAStepContextEndsWheneverItIsFirstLookedAt(t *testing.T) {
	type key struct{}
	for _, early := range []bool{true, false} {
		c := &stepContext{Context: context.WithValue(context.Background(), key{}, "kept")}
		if c.Err() != nil {
			t.Error("it has ended already")
		}
		if early {
			c.Cancel()
		}
		child, cancel := context.WithCancel(c)
		c.Cancel()
		<-c.Done()
		if !errors.Is(child.Err(), context.Canceled) || !errors.Is(c.Err(), context.Canceled) || !errors.Is(context.Cause(c), context.Canceled) {
			t.Errorf("early %v: got %v, %v and %v", early, child.Err(), c.Err(), context.Cause(c))
		}
		if cancel(); child.Value(key{}) != "kept" {
			t.Error("its values are gone")
		}
	}
}

package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// A labelFlag collects KEY=VALUE pairs. A value may hold anything, commas too.
type labelFlag map[string]string

func (*labelFlag) Type() string   { return "label" }
func (*labelFlag) String() string { return "" }

func (l *labelFlag) Set(pair string) error {
	key, value, found := strings.Cut(pair, "=")
	if !found || key == "" {
		return errors.New("write it as KEY=VALUE")
	}
	if old, set := (*l)[key]; set && old != value {
		return fmt.Errorf("the label %q has two values", key)
	}
	if *l == nil {
		*l = labelFlag{}
	}
	(*l)[key] = value
	return nil
}

var statuses = []string{"running", "suspended", "completed", "failed", "cancelled"}

// A statusFlag is the status of a run.
type statusFlag string

func (*statusFlag) Type() string     { return "status" }
func (s *statusFlag) String() string { return string(*s) }

func (s *statusFlag) Set(status string) error {
	if !slices.Contains(statuses, status) {
		return fmt.Errorf("a status is one of %s", strings.Join(statuses, ", "))
	}
	*s = statusFlag(status)
	return nil
}

// An agoFlag is a time that is given as its age, such as 90m, 24h or 30d.
type agoFlag time.Time

func (*agoFlag) Type() string   { return "age" }
func (*agoFlag) String() string { return "" }

func (a *agoFlag) Set(text string) error {
	const day = 24 * time.Hour
	age, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 64)
		age = time.Duration(min(days, uint64(math.MaxInt64/day))) * day
	}
	if err != nil || age < 0 {
		return errors.New("write an age as 90m, 24h or 30d")
	}
	*a = agoFlag(time.Now().Add(-age))
	return nil
}

// refuseEmpty has a command refuse these flags if they are given as "", as an unset shell variable
// gives them. They would be taken for absent, and so choose more than was meant.
func refuseEmpty(cmd *cobra.Command, flags ...string) {
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range flags {
			if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
				return misuse("--%s is empty", name)
			}
		}
		return nil
	}
}

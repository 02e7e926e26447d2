//go:build !linux

package process

import (
	"context"
	"errors"
	"io"
	"os"
)

// A Jail runs commands within limits, on Linux alone.
type Jail struct{}

var errNoJail = errors.New("the sandbox needs Linux")

// FindJail returns an error.
func FindJail() (*Jail, error) { return nil, errNoJail }

// Run returns an error.
func (*Jail) Run(context.Context, Limits, string, string, map[string]string, io.Writer) (*os.ProcessState, error) {
	return nil, errNoJail
}

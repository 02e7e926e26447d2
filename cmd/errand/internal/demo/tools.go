package demo

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/errand-go/errand"
)

// books has one invoice, saved exchange rates, and a feed of rates that breaks off.
//
//go:embed books
var books embed.FS

type fileArgs struct {
	File string `json:"file"`
}

// read fails in a way that the model can act on, so the model is told.
func read(_ context.Context, in fileArgs) (string, error) {
	data, err := books.ReadFile("books/" + in.File)
	if err != nil {
		return "", errand.Fail("there is no %s", in.File)
	}
	return string(data), nil
}

// liveRates returns an error that nobody planned for, which ends its agent.
func liveRates(context.Context, struct{}) (rates map[string]float64, err error) {
	feed, err := books.Open("books/rates-feed.txt")
	if err != nil {
		return nil, err
	}
	defer feed.Close()
	if err := json.NewDecoder(feed).Decode(&rates); err != nil {
		return nil, fmt.Errorf("reading the feed: %w", err)
	}
	return rates, nil
}

type payment struct {
	Invoice string  `json:"invoice"`
	Dollars float64 `json:"dollars"`
}

// A ledger keeps payments in memory.
type ledger struct {
	mu       sync.Mutex
	payments []payment
}

func (l *ledger) pay(_ context.Context, p payment) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.payments = append(l.payments, p)
	return fmt.Sprintf("Paid $%.2f for %s, as entry %d of the demo's ledger.", p.Dollars, p.Invoice, len(l.payments)), nil
}

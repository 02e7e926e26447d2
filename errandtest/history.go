package errandtest

import (
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/history"
)

// CheckHistory returns why some provider would refuse a history, or nil. Every call must have
// an id of its own and an object for its arguments, and the next message must hold exactly one
// result for each, in call order.
func CheckHistory(messages []chat.Message) error { return history.Check(messages) }

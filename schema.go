package errand

import (
	"bytes"
	"encoding/json"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/internal/schema"
)

// checkArgs returns a [Retry] unless args match a tool's schema.
func checkArgs(s *schema.Schema, args json.RawMessage) error {
	if mismatch := s.Check(args); mismatch != "" {
		return Retry("%s%s", machine.TextInvalid, mismatch)
	}
	return nil
}

func decodeArgs[In any](args json.RawMessage, in *In) error {
	if err := schema.Decode(args, in); err != nil {
		return Retry("%s%v", machine.TextInvalid, err)
	}
	return nil
}

// marshal encodes a user's value for a model, which has no use for HTML escapes.
func marshal(value any) (json.RawMessage, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return bytes.TrimSuffix(b.Bytes(), []byte("\n")), err
}

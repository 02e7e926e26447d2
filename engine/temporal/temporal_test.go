package temporal

import (
	"errors"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func TestSetupMistakesAreRefusedBeforeAnythingIsRegistered(t *testing.T) {
	agent, store := &errand.Agent{Model: errandtest.Say("done")}, new(journal.Memory)
	for name, err := range map[string]error{
		"no store": Register(t.Context(), nil, nil, &errand.Runner{Agent: agent}, nil),
		"no agent": Register(t.Context(), nil, nil, &errand.Runner{Store: store}, nil),
		"no limit on steps": Register(t.Context(), nil, nil, &errand.Runner{Agent: agent, Store: store},
			&Options{StepsPerWorkflow: errand.None}),
	} {
		if _, ok := errors.AsType[*errand.ConfigError](err); !ok {
			t.Errorf("%s: got %v; want a setup error", name, err)
		}
	}
}

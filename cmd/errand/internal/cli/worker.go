package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/machine"
)

type workerOptions struct {
	options
	source source
}

func workerCommand() *cobra.Command {
	var o workerOptions
	cmd := &cobra.Command{
		Use:   "worker FILE --engine temporal|dbos|prefect",
		Short: "Work on an agent's runs for Temporal, DBOS or Prefect",
		Long: `Work on the runs that "errand run --engine" starts for the agent of a file, which is known
by its name. Workers and clients must have the same store. The engine is found through
$TEMPORAL_ADDRESS, $DBOS_SYSTEM_DATABASE_URL or $PREFECT_API_URL.

It also expires approvals on time, and gives the engine the runs that an outage stopped.
Ctrl-C and SIGTERM stop the worker and leave its runs to the next one.`,
		Example:           "  errand worker agents.yaml --engine temporal --store postgres://db/errand",
		Args:              arguments(1, 1),
		ValidArgsFunction: completeAgentFile,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args[0]) },
	}
	o.bindStore(cmd)
	o.source.bind(cmd)
	o.engine.bind(cmd, "the `ENGINE` to work for: temporal, dbos or prefect")
	return cmd
}

func (o *workerOptions) run(ctx context.Context, file string) error {
	if !o.engine.chosen() {
		return misuse("a worker needs --engine temporal, dbos or prefect")
	}
	o.source.file = file
	agent, err := o.source.load()
	if err != nil {
		return err
	}
	s, err := o.openStore(ctx, true)
	if err != nil {
		return err
	}
	defer s.Close()
	connection, err := o.engine.connect(ctx, agent.Name)
	if err != nil {
		return err
	}
	defer connection.close()
	runner := o.source.runner(agent, s)
	defer addTelemetry(ctx, runner)()
	signals := watchSignals(ctx)
	notef("Starting a worker for %s on %s.", cmp.Or(agent.Name, machine.Unnamed), o.engine)
	serving, stop := context.WithCancel(signals.any)
	picked := make(chan error)
	go func() {
		onEngine := map[string]string{machine.LabelEngine: string(o.engine)}
		picked <- connection.client(runner).PickUp(serving, &errand.PickUpOptions{Labels: onEngine})
	}()
	err = connection.serve(serving, runner)
	stop()
	return cmp.Or(err, <-picked)
}

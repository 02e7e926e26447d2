package temporal

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// own holds a run's machine. It has the workflow start each step, and hears of its end by letter.
func (a *activities) own(ctx context.Context, h handover) (driver.End, error) {
	defer heartbeat(ctx)()
	o := &owner{
		activities: a, handover: h, posted: make(chan struct{}, 1),
		awaited: map[machine.Ref]chan *report{}, read: map[string]bool{},
	}
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSending()
	go o.send(sending)
	ctx, cancel := untilStopped(ctx, 0)
	defer cancel()
	end, err := a.Drive(ctx, h.Run, driver.Hooks{Resumed: o.resumed, Execute: o.execute})
	if driver.Lasting(err) {
		err = sdk.NewNonRetryableApplicationError(err.Error(), "store", nil)
	}
	return end, err
}

// An owner is one execution of [activities.own]. It is also the run's lease, to take reports out of the mail.
type owner struct {
	journal.Lease
	*activities
	posted chan struct{}

	mu sync.Mutex
	handover
	outbox  []command
	awaited map[machine.Ref]chan *report
	read    map[string]bool // letters
	stale   []string        // letters that nobody waited for
	local   int             // tools at work in this process
}

// resumed adopts the steps that outlived the last owner. Those that the workflow
// did not list either have their report in the inbox by now, or were never started.
func (o *owner) resumed(ctx context.Context, m *machine.Machine, lease journal.Lease) (journal.Lease, error) {
	o.Lease = lease
	letters, err := lease.Letters(ctx)
	refs := o.InFlight
	for _, letter := range letters {
		if r := decodeReport(letter); r != nil {
			refs = append(refs, r.Step)
		}
	}
	for _, ref := range refs {
		if step, _ := m.Adopt(ref); step != nil { // Resume has found the agent whole
			o.awaited[ref] = make(chan *report, 1)
		}
	}
	return o, err
}

// Letters passes each new report to the step that waits for it.
func (o *owner) Letters(ctx context.Context) ([]journal.Letter, error) {
	letters, err := o.Lease.Letters(ctx)
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, letter := range letters {
		if letter.Report == nil || o.read[letter.ID] {
			continue
		}
		o.read[letter.ID] = true
		if r := decodeReport(letter); r != nil && o.awaited[r.Step] != nil {
			o.awaited[r.Step] <- r
		} else {
			o.stale = append(o.stale, letter.ID)
		}
	}
	return letters, err
}

func (o *owner) execute(ctx context.Context, job *driver.Job, here driver.Execute) *machine.Outcome {
	ref := job.Ref()
	o.mu.Lock()
	answer := o.awaited[ref]
	o.mu.Unlock()
	t := ticket{Run: o.Run, Step: ref, MustAsk: job.MustAsk}
	switch {
	case job.Portable() && answer != nil: // adopted
	case job.Op == machine.RunTool && (!job.Portable() || slices.Contains(o.options.Local, job.Tool.Name)):
		o.countLocal(1)
		defer o.countLocal(-1)
		return here(ctx, job)
	case !job.Portable():
		return here(ctx, job)
	default:
		for answer = o.start(job.Step, t); answer == nil; answer = o.start(job.Step, t) {
			job.Session.LeaveIf(o.idle)
			if !driver.Sleep(ctx, 50*time.Millisecond) {
				return &machine.Outcome{Signal: machine.Lost}
			}
		}
	}
	defer context.AfterFunc(ctx, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.post(command{ticket: t, Stop: true})
	})()
	select {
	case r := <-answer:
		o.mu.Lock()
		stale := o.stale
		o.stale = nil
		delete(o.awaited, ref)
		o.mu.Unlock()
		for _, letter := range stale {
			job.Session.Report(letter, nil, nil)
		}
		job.Session.Report(letterID(ref), job.Step, new(r.Outcome))
		return &r.Outcome
	case <-job.Session.Done():
		return &machine.Outcome{Signal: machine.Lost}
	}
}

func (o *owner) countLocal(n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.local += n
}

// start has the workflow start a step, and returns where its report will come, or nil if it is held back.
func (o *owner) start(step *machine.Step, t ticket) chan *report {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.holds(step) {
		return nil
	}
	o.Steps++
	o.awaited[t.Step] = make(chan *report, 1)
	o.post(command{ticket: t, Title: driver.Title(step)})
	return o.awaited[t.Step]
}

// holds reports whether a step has to wait for the workflow to continue as new, which would end
// its activities. Holding back new requests is enough to bring every task to rest. A local tool
// may be waiting for the slot of one, so none is held while such a tool is at work.
func (o *owner) holds(step *machine.Step) bool {
	return o.Steps >= o.options.StepsPerWorkflow && o.local == 0 && step.Op == machine.Request &&
		o.awaited[step.Ref()] == nil
}

func (o *owner) idle(step *machine.Step) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.holds(step) || step.Op == machine.AskApprover
}

// post queues a command. The caller has the lock.
func (o *owner) post(c command) {
	o.outbox = append(o.outbox, c)
	select {
	case o.posted <- struct{}{}:
	default:
	}
}

// send signals the commands to the workflow, in order, and those that come together as one.
func (o *owner) send(ctx context.Context) {
	const most = 200 // far below Temporal's limit on a payload
	flow := activity.GetInfo(ctx).WorkflowExecution
	for {
		select {
		case <-o.posted:
		case <-ctx.Done():
			return
		}
		o.mu.Lock()
		outbox := o.outbox
		o.outbox = nil
		o.mu.Unlock()
		for commands := range slices.Chunk(outbox, most) {
			for {
				err := o.client.SignalWorkflow(ctx, flow.ID, flow.RunID, stepsSignal, commands)
				if err == nil {
					break
				}
				if !driver.Sleep(ctx, beat) {
					return
				}
				o.Logger.WarnContext(ctx, "Temporal did not take a run's steps; trying again", "run", o.Run, "error", err)
			}
		}
	}
}

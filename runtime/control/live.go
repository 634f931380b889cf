package control

import (
	"context"
	"errors"
	"fmt"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/task"
	"github.com/rowsync/terraform-provider-rowsync/runtime/supervisor"
)

// cutoverReason marks the hold of a task whose work is done, and which may therefore be destroyed.
const cutoverReason = "cutover"

func failure(v view) api.Findings {
	head := api.Finding{Code: api.CodeFailed, Message: fmt.Sprintf("task %q has failed", v.Definition.Name)}
	return append(api.Findings{head}, v.state.Error...)
}

func stopped(v view) error {
	return api.Finding{Code: api.CodeStopped, Message: fmt.Sprintf("task %q is stopped", v.Definition.Name), Remedy: "Start it with `rowsync resume`."}
}

// call has the task's node do an operation, and reports whether it got to the end.
func (c *Control) call(ctx context.Context, v view, call supervisor.Call, each func(supervisor.Reply) error) (bool, error) {
	if v.owner == "" {
		return false, nil
	}
	call.Task, call.Version = v.Definition.Name, v.version()
	err := c.Supervisor.Call(ctx, v.owner, call, each)
	if errors.Is(err, supervisor.ErrAgain) {
		return false, nil
	}
	return true, err
}

// Wait returns once a task has started or caught up, as client.Wait describes.
func (c *Control) Wait(ctx context.Context, name string, until api.WaitFor) error {
	return c.poll(ctx, name, func(v view) (bool, error) {
		batch := v.Definition.Mode.Batch()
		switch status := v.status(); {
		case !v.settled(), status == api.StatusStarting, status == api.StatusRetrying:
			return false, nil
		case status == api.StatusFailed:
			return true, failure(v)
		case until == api.WaitStarted:
			return true, nil
		case status == api.StatusStopped && (!batch || v.state.RunsDone <= v.RunsDropped):
			return true, stopped(v)
		case batch:
			return status != api.StatusQueued && status != api.StatusLoading, nil
		}
		done, err := c.call(ctx, v, supervisor.Call{Operation: supervisor.OpWait}, nil)
		if supervisor.Has(supervisor.Explain(err), api.CodeUnreachable, api.CodeLogin) {
			return false, nil // The stream is about to retry as well.
		}
		return done, err
	})
}

// operate waits for a task that is on its way, and has its node do an operation once.
func (c *Control) operate(ctx context.Context, name string, call supervisor.Call, each func(supervisor.Reply) error) error {
	replied := false
	return c.poll(ctx, name, func(v view) (bool, error) {
		status := v.status()
		if status == api.StatusRetrying {
			return true, append(supervisor.Explain(wrongState("Try again when it works.", "task %q is retrying", name)), v.state.Error...)
		}
		if call.Operation == supervisor.OpCutover && v.settled() {
			switch {
			case v.Definition.Mode.Batch():
				return true, wrongState("Stop the writers, then use `rowsync run` and `rowsync verify`.", "task %q reads no log, so it has no cutover", name)
			case status == api.StatusFailed:
				return true, failure(v)
			case status == api.StatusStopped:
				return true, stopped(v)
			}
		}
		done, err := c.call(ctx, v, call, func(r supervisor.Reply) error {
			replied = replied || r.Verification == nil || !r.Verification.Partial
			return each(r)
		})
		if !done && replied {
			return true, wrongState("Run the command again.", "task %q restarted before the %s had ended", name, call.Operation)
		}
		return done, err
	})
}

// Verify compares a task's tables with their sources.
func (c *Control) Verify(ctx context.Context, name string, options api.VerifyRequest, each func(api.Verification) error) error {
	call := supervisor.Call{Operation: supervisor.OpVerify, Verify: task.VerifyOptions{Table: options.Table, Repair: options.Repair, Progress: options.Progress}}
	return c.operate(ctx, name, call, func(r supervisor.Reply) error { return each(*r.Verification) })
}

// Replay applies a task's rejects again.
func (c *Control) Replay(ctx context.Context, name string) (replay api.Replay, err error) {
	err = c.operate(ctx, name, supervisor.Call{Operation: supervisor.OpReplay}, func(r supervisor.Reply) error {
		replay = *r.Replay
		return nil
	})
	return replay, err
}

// Cutover drains and verifies a task, and holds it if its tables are equal.
func (c *Control) Cutover(ctx context.Context, cmd Command, each func(api.Verification) error) error {
	differs := false
	err := c.operate(ctx, cmd.Task, supervisor.Call{Operation: supervisor.OpCutover}, func(r supervisor.Reply) error {
		differs = differs || r.Verification.Differs()
		return each(*r.Verification)
	})
	if err != nil {
		return err
	}
	if differs {
		return api.Finding{Code: api.CodeDifferent, Message: "the target differs from the source", Remedy: "Run `rowsync verify --repair`, then cut over again."}
	}
	return c.Stop(ctx, cmd, api.StopRequest{Hold: true, Reason: cutoverReason})
}

// Rejects calls each for a task's pending rejects.
func (c *Control) Rejects(ctx context.Context, name string, each func(api.Reject) error) error {
	return c.withSpec(ctx, name, func(spec task.Spec) error { return c.engine.Rejects(ctx, spec, each) })
}

// Conflicts calls each for the entries of a task's conflict log.
func (c *Control) Conflicts(ctx context.Context, name string, each func(api.Conflict) error) error {
	return c.withSpec(ctx, name, func(spec task.Spec) error { return c.engine.Conflicts(ctx, spec, each) })
}

func (c *Control) withSpec(ctx context.Context, name string, use func(task.Spec) error) error {
	v, err := c.find(ctx, name)
	if err != nil {
		return err
	}
	spec, err := c.spec(ctx, v)
	if err != nil {
		return err
	}
	return use(spec)
}

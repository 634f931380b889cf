package task

import (
	"context"
	"slices"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/check"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// Batch makes one run of a task that reads no log. Its errors are as those of Stream.
func (r *Runner) Batch(ctx context.Context, kind RunKind) (result RunResult, err error) {
	started := time.Now()
	r.host.Report(api.StatusStarting)
	err = r.alone(ctx, func(fs flows) (err error) {
		result, err = r.run(ctx, fs[0], kind)
		return err
	})
	result.Rows, result.Duration = r.Progress().RowsLoaded, time.Since(started)
	return result, err
}

func (r *Runner) run(ctx context.Context, f *flow, kind RunKind) (result RunResult, err error) {
	task := &f.state.Task
	if (task.OwesPostLoad || task.OwesPostRun) && kind == Regular {
		kind = Outstanding // The last run's rows are there, and only its statements are tried again.
	}
	// A run that was cut off is repeated whole, so that all tables show one moment of the source.
	if task.Running && task.Full {
		kind = Rebuild
	} else if task.Running {
		kind = max(kind, Regular)
	}
	due, err := f.due(kind)
	if err != nil {
		return result, err
	}
	r.gauges.show(f)
	result.Idle = due == nil && kind == Outstanding && !task.OwesPostLoad && !task.OwesPostRun
	if !result.Idle {
		r.host.Report(api.StatusLoading)
	}
	if due != nil {
		result.Full = len(due) == len(f.outline.Tables) && !slices.ContainsFunc(due, func(t *check.Table) bool { return t.State.Method == ledger.Refresh })
		if err := r.loadDue(ctx, f, due, result.Full); err != nil {
			return result, err
		}
	}
	if task.Running {
		task.Running, task.OwesPostLoad, task.OwesPostRun, task.PostDone = false, task.OwesPostLoad || task.Full, true, nil
		if err := f.save(ctx, "", nil); err != nil {
			return result, err
		}
	}
	if err := r.finish(ctx, f, true); err != nil {
		return result, err
	}
	if err := advanceSequences(ctx, f.session, f.outline.Tables); err != nil {
		return result, err
	}
	return result, f.runPostSQL(ctx)
}

// due returns the tables that a run copies, each marked with its method. That is not stored, as a run that fails
// leaves the previous rows in place and owes nothing.
func (f *flow) due(kind RunKind) (due []*check.Table, err error) {
	o := f.outline
	whole := func(t *check.Table) bool {
		return t.Owed() && t.State.Method != ledger.Refresh || kind == Rebuild || o.Task.Mode != api.IncrementalMode || t.Rules.Incremental == nil
	}
	for _, t := range o.Tables {
		appends := o.Task.ExistingTarget == api.ExistingAppend && !o.Owned(t)
		switch {
		case t.Owed():
		case kind == Outstanding:
			continue
		case f.state.Task.Running && appends && len(t.Table.Key) == 0 && t.State.Run == f.state.Task.Run:
			continue // It has this run's rows, and would get them twice.
		case !slices.ContainsFunc(t.Siblings, whole) && t.State.Cursor != nil:
			t.State.Phase, t.State.Method = ledger.Owed, ledger.Refresh
		case appends || !t.Rules.Deletes() && len(t.Table.Key) > 0:
			t.State.Owe(ledger.Merge)
		case o.Owned(t):
			t.State.Owe(ledger.Replace)
		default:
			return nil, ledger.NotOwned(t.Target, "copying it whole")
		}
		due = append(due, t)
	}
	return due, nil
}

func (r *Runner) loadDue(ctx context.Context, f *flow, due []*check.Table, full bool) error {
	task := &f.state.Task
	if !task.Running {
		task.Run++
	}
	task.Running, task.Full = true, task.Running && task.Full || full
	for _, t := range due {
		t.State.Run = task.Run
	}
	if err := f.ledger.Update(ctx, f.session, "", func() error { return f.ledger.SaveTask(ctx, f.session, *task) }); err != nil {
		return err
	}
	target, err := r.writers(ctx, f)
	if err != nil {
		return err
	}
	adapt, err := f.cursors(ctx, due)
	if err != nil {
		return err
	}
	if err := r.load(ctx, f, target, due, adapt); err != nil {
		return err
	}
	return f.recall(ctx, due)
}

// recall reads the states that a load has stored for its tables.
func (f *flow) recall(ctx context.Context, loaded []*check.Table) error {
	stored, err := f.ledger.State(ctx, f.session)
	if err != nil {
		return err
	}
	f.state.Tables = stored.Tables
	for _, t := range loaded {
		*t.State = *stored.Tables[t.Source]
	}
	return nil
}

package task

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/check"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/stream"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/verify"
)

const (
	// verifyTries is how often a table is compared where writes can make it seem to differ.
	verifyTries = 3
	// alignWithin is how long a stream may rest for a snapshot.
	alignWithin = time.Minute
)

var errBusy = api.Finding{
	Code: api.CodeUnsupported, Message: "a transaction on the source has kept a snapshot from opening for a minute", Remedy: "Verify again once it has ended.",
}

// views are snapshots of a source and a target that should hold the same.
type views struct {
	source, target connector.Snapshot
	// exact is set if the two lie at one position, so that any difference is real.
	exact bool
}

func (v *views) close() {
	for _, snapshot := range []connector.Snapshot{v.source, v.target} {
		if snapshot != nil {
			snapshot.Close()
		}
	}
}

func (v *views) openTarget(ctx context.Context, f *flow, tables []*check.Table) (err error) {
	targets := make([]*connector.Table, len(tables))
	for i, t := range tables {
		targets[i] = t.Map.View
	}
	v.target, err = f.target.Snapshot(ctx, targets)
	return err
}

// verification is one call of Verify.
type verification struct {
	*Runner
	options VerifyOptions
	each    func(api.Verification) error
	// reported has the tables whose outcome is passed on, as a call may be cut short and made again.
	reported map[connector.TableName]bool
}

// Verify compares the contents of the task's tables, and passes on the outcome for each. Beside a stream it compares
// the source at one position with the target at that same position, so writes and lag give no false alarm.
func (r *Runner) Verify(ctx context.Context, options VerifyOptions, each func(api.Verification) error) error {
	v := &verification{Runner: r, options: options, each: each, reported: map[connector.TableName]bool{}}
	switch task := r.spec.Task; {
	case options.Repair && task.Bidirectional:
		return api.Finding{
			Code: api.CodeUnsupported, Message: "a repair of a two-way task would race with the target's own writes",
			Remedy: "Stop writing to the target, apply the task with bidirectional = false, repair, and make it two-way again.",
		}
	case !r.host.Aside:
		return r.within(ctx, v.beside)
	case options.Repair && !task.Mode.Batch():
		return api.Finding{
			Code: api.CodeUnsupported, Message: "a repair would put rows ahead of the checkpoint of a task that is not running", Remedy: "Resume the task first.",
		}
	case options.Repair:
		return r.alone(ctx, func(fs flows) error { return v.apart(ctx, fs[0]) })
	default:
		return r.engine.read(ctx, r.spec, func(fs flows) error {
			if err := fs.survey(ctx, 0, r.spec); err != nil {
				return err
			}
			return v.apart(ctx, fs[0])
		})
	}
}

// tables returns the tables that are still to be compared.
func (v *verification) tables(f *flow) ([]*check.Table, error) {
	tables := slices.DeleteFunc(slices.Clone(f.outline.Tables), func(t *check.Table) bool {
		return v.options.Table != "" && !check.Names(v.options.Table, t.Source)
	})
	if v.options.Table != "" && len(tables) == 0 {
		return nil, api.Finding{Code: api.CodeUnknownTable, Table: v.options.Table, Message: "the task has no such table", Remedy: "Name it as `rowsync status` does."}
	}
	for _, t := range tables {
		if t.Map == nil || t.Actual == nil || t.DDL != nil {
			return nil, append(f.outline.Findings, api.Finding{
				Code: api.CodeTargetShape, Table: t.Target.String(), Message: "the target table is not yet as the mapping says", Remedy: "Run the task first.",
			}).Err()
		}
	}
	return slices.DeleteFunc(tables, func(t *check.Table) bool { return v.reported[t.Source] }), nil
}

// apart compares the two databases as they are now.
func (v *verification) apart(ctx context.Context, f *flow) error {
	tables, err := v.tables(f)
	if err != nil {
		return err
	}
	var writer *apply.Writer
	if v.options.Repair {
		writer = &apply.Writer{Session: f.session}
		if writer.Target, err = v.writers(ctx, f); err != nil {
			return err
		}
	}
	both := views{exact: true}
	defer both.close()
	if both.source, err = f.source.Snapshot(ctx, sourcesOf(tables)); err != nil {
		return err
	}
	if err := both.openTarget(ctx, f, tables); err != nil {
		return err
	}
	_, err = v.compare(ctx, f, both, tables, writer, true)
	return err
}

// beside compares while the stream goes on. It holds the stream only to repair the tables that differ.
func (v *verification) beside(ctx context.Context, rd *round) error {
	if err := v.drain(ctx, rd); err != nil {
		return err
	}
	f := rd.flows[0]
	tables, err := v.tables(f)
	for try := 1; err == nil && len(tables) > 0; try++ {
		repair, both := v.options.Repair && try > 1, views{}
		err = rd.streams[0].Pause(ctx, func(p stream.Paused) error {
			if err := v.align(ctx, rd, p, tables, &both); err != nil || !repair {
				return err
			}
			if !both.exact {
				return api.Finding{Code: api.CodeUnsupported, Message: "the source cannot be read at an exact position while it is written to", Remedy: "Repair when it is quiet, or reload."}
			}
			tables, err = v.compare(ctx, f, both, tables, p.Writer, true)
			return err
		})
		if err == nil && !repair {
			tables, err = v.compare(ctx, f, both, tables, nil, !v.options.Repair && (both.exact || try == verifyTries))
		}
		both.close()
	}
	return err
}

// align opens a view of the source, brings the target to exactly its position, and opens a view of that.
func (v *verification) align(ctx context.Context, rd *round, p stream.Paused, tables []*check.Table, both *views) (err error) {
	f := rd.flows[0]
	var span connector.Span
	// A snapshot may wait for the source's open transactions, and the stream waits with it.
	opening, giveUp := context.WithCancelCause(ctx)
	timer := time.AfterFunc(alignWithin, func() { giveUp(errBusy) })
	both.source, span, err = f.snapshot(opening, tables, loadConnections(v.spec.Task))
	if !timer.Stop() || err != nil {
		return cmp.Or(context.Cause(opening), err)
	}
	both.exact = span.From == span.To && len(rd.flows) == 1
	if _, err := f.source.Log().Barrier(ctx, f.outline.Capture); err != nil {
		return err
	}
	if err := p.AdvanceTo(rd.ctx, span.To); err != nil {
		return err
	}
	return both.openTarget(ctx, f, tables)
}

// compare reports the tables that are equal, and the others too if this is final; else it returns those. With a
// writer it repairs them.
func (v *verification) compare(ctx context.Context, f *flow, both views, tables []*check.Table, w *apply.Writer, final bool) (differing []*check.Table, err error) {
	for _, t := range tables {
		options := verify.Options{Readers: loadConnections(v.spec.Task), Shared: f.outline.Shared(t)}
		if v.options.Progress {
			options.Progress = verify.Partial(t.Source, f.estimate(ctx, t), v.each)
		}
		if w != nil {
			options.Repair = func(ctx context.Context, changes []connector.Change) error { return f.repair(ctx, w, t, changes) }
		}
		result, err := verify.Table(ctx, t.Map, both.source, both.target, options)
		if err != nil {
			return nil, err
		}
		if !final && result.Missing+result.Extra+result.Changed > 0 {
			differing = append(differing, t)
			continue
		}
		v.reported[t.Source] = true
		if err := v.each(result); err != nil {
			return nil, err
		}
	}
	return differing, nil
}

// estimate returns a source table's rows by today's statistics, or zero: it only serves a progress bar.
func (f *flow) estimate(ctx context.Context, t *check.Table) func() int64 {
	return sync.OnceValue(func() int64 {
		today, err := f.source.Describe(ctx, []connector.TableName{t.Source})
		if err != nil || today[0] == nil {
			return 0
		}
		return today[0].EstimatedRows
	})
}

func (f *flow) repair(ctx context.Context, w *apply.Writer, t *check.Table, changes []connector.Change) error {
	if err := f.ledger.RequireOwner(ctx, w.Session, t.Target, "a repair"); err != nil {
		return err
	}
	mark, _, err := f.sites()
	if err != nil {
		return err
	}
	table, batch := applied(t), make([]apply.Change, len(changes))
	table.Rule = nil
	for i, change := range changes {
		batch[i] = apply.Change{Change: change, Table: table, Manner: apply.Replay, Unfit: change.After.Unfit()}
	}
	if err := w.Begin(ctx, mark); err != nil {
		return err
	}
	if _, err := w.Trace(ctx, batch); err != nil {
		return err
	}
	return w.Commit(ctx, "")
}

// Cutover drains the stream, verifies every table and sets the target's sequences. It fails if a table differs, or
// if the source is written to meanwhile.
func (r *Runner) Cutover(ctx context.Context, each func(api.Verification) error) error {
	if err := r.Wait(ctx); err != nil {
		return err
	}
	seen := r.gauges.forward.stream.Seen.Load()
	var failures api.Findings
	err := r.Verify(ctx, VerifyOptions{}, func(result api.Verification) error {
		if result.Missing+result.Extra+result.Changed > 0 {
			failures = append(failures, api.Finding{
				Code: api.CodeDifferent, Table: result.Table, Message: "its contents differ from the source's", Remedy: "Run `rowsync verify --repair`, then cut over again.",
			})
		}
		return each(result)
	})
	if err == nil {
		err = r.within(ctx, r.handOver)
	}
	if err != nil {
		return err
	}
	if r.gauges.forward.stream.Seen.Load() != seen {
		failures = append(failures, api.Finding{
			Code: api.CodeDifferent, Message: "the source is still being written to", Remedy: "Stop its writers, then cut over again.",
		})
	}
	return failures.Err()
}

// quietFor is how long a source must stay unwritten for a cutover.
const quietFor = 2 * time.Second

// handOver gives a writer time to show itself, and drains again, which sets the sequences.
func (r *Runner) handOver(ctx context.Context, rd *round) error {
	select {
	case <-time.After(quietFor):
	case <-ctx.Done():
		return ctx.Err()
	}
	return r.drain(ctx, rd)
}

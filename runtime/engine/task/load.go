package task

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/time/rate"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/check"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/load"
)

// defaultLoadConnections is the default of max_load_connections.
const defaultLoadConnections = 4

// errMoved says that a source table changed between its survey and its snapshot.
var errMoved = errors.New("a source table changed as its load began")

func loadConnections(task api.Task) int {
	if n := task.MaxLoadConnections; n != nil {
		return int(*n)
	}
	return defaultLoadConnections
}

func (f *flow) owed() []*check.Table {
	return slices.DeleteFunc(slices.Clone(f.outline.Tables), func(t *check.Table) bool { return !t.Owed() })
}

func sourcesOf(tables []*check.Table) []*connector.Table {
	sources := make([]*connector.Table, len(tables))
	for i, t := range tables {
		sources[i] = t.Table
	}
	return sources
}

// applied returns a table as its writers need it.
func applied(t *check.Table) *apply.Table {
	table := apply.NewTable(t.Map, t.Rule)
	table.Shared = len(t.Siblings) > 1
	return table
}

// snapshot opens a view of source tables, with its place in the log if the flow reads one.
func (f *flow) snapshot(ctx context.Context, tables []*check.Table, readers int) (connector.Snapshot, connector.Span, error) {
	sources := sourcesOf(tables)
	if f.outline.Streams() {
		return f.source.Log().Snapshot(ctx, f.outline.Capture, sources, readers)
	}
	snapshot, err := f.source.Snapshot(ctx, sources)
	return snapshot, connector.Span{}, err
}

// load loads tables from one snapshot.
func (r *Runner) load(ctx context.Context, f *flow, target *apply.Target, tables []*check.Table, adapt adapter) error {
	wave := load.Wave{
		Piped: f.source.Info().Engine == f.target.Info().Engine, Target: target, Workers: loadConnections(r.spec.Task),
		Open: func(ctx context.Context) (connector.Session, error) { return f.target.Session(ctx, f.owner) },
	}
	if limit := r.spec.Task.MaxLoadRowsPerSecond; limit != nil {
		wave.Limit = rate.NewLimiter(rate.Limit(*limit), max(1, int(*limit)/10))
	}
	var err error
	if wave.Mark, _, err = f.sites(); err != nil {
		return err
	}
	if wave.Snapshot, wave.Span, err = f.snapshot(ctx, tables, wave.Workers); err != nil {
		return err
	}
	defer wave.Snapshot.Close()
	if err := r.confirmShapes(ctx, f, wave.Snapshot, tables); err != nil {
		return err
	}
	var jobs []*load.Job
	byTarget := map[connector.TableName]*load.Job{}
	for _, t := range tables {
		job := byTarget[t.Target]
		if job == nil {
			job = &load.Job{New: t.Create}
			byTarget[t.Target], jobs = job, append(jobs, job)
		}
		if t.State.Unfinished {
			job.Unfinished = t.Design
		}
		state := *t.State
		member := &load.Member{Table: applied(t), State: &state, Progress: r.gauges.startLoad(t)}
		if adapt != nil {
			adapt(t, member, wave.Snapshot)
		}
		job.Members = append(job.Members, member)
	}
	if err := wave.Run(ctx, jobs); err != nil {
		return err
	}
	for name, job := range byTarget {
		r.indexed[name] = job.Indexed
	}
	return nil
}

// takeLoaded brings the outline up to date with its load, which is far quicker than a survey. It reports false if
// anything else has changed that only a survey would notice.
func (f *flow) takeLoaded(ctx context.Context) (same bool, err error) {
	loaded := f.owed()
	before := make([]*connector.Table, len(loaded))
	for i, t := range loaded {
		before[i] = t.Actual
	}
	sameColumns := func(was *connector.Table, t *check.Table) bool {
		keyed := *was
		keyed.Key = t.Actual.Key // The load has added it.
		return check.SameColumns(&keyed, t.Actual)
	}
	if f.noticeTables(ctx) != nil || f.outline.Rebind(ctx, loaded) != nil || !slices.EqualFunc(before, loaded, sameColumns) {
		return false, nil
	}
	err = f.recall(ctx, loaded)
	return err == nil, err
}

// loadBack loads the reverse direction. That comes before the forward load, whose rows must not come back with it.
func (r *Runner) loadBack(ctx context.Context, f *flow) error {
	target, err := r.writers(ctx, f)
	if err != nil {
		return err
	}
	return r.load(ctx, f, target, f.owed(), nil)
}

// confirmShapes makes sure that the snapshot shows the tables as they were surveyed: the log will not tell of a
// change from before it. A load that would go on in another shape starts afresh.
func (r *Runner) confirmShapes(ctx context.Context, f *flow, snapshot connector.Snapshot, tables []*check.Table) error {
	if witness, ok := snapshot.(connector.Witness); ok {
		// A stored definition has no estimates.
		tables = slices.DeleteFunc(slices.Clone(tables), func(t *check.Table) bool { return t.State.Chunks == nil && witness.Shows(t.State.Source) })
	}
	names := make([]connector.TableName, len(tables))
	for i, t := range tables {
		names[i] = t.Source
	}
	today, err := f.source.Describe(ctx, names)
	if err != nil {
		return err
	}
	var moved []*ledger.Table
	for i, t := range tables {
		if !check.SameColumns(t.State.Source, today[i]) {
			state := *t.State
			state.Owe(state.Method)
			moved = append(moved, &state)
			continue
		}
		t.Table.EstimatedRows, t.Table.EstimatedBytes = today[i].EstimatedRows, today[i].EstimatedBytes
	}
	if moved == nil {
		return nil
	}
	if f.outline.Streams() {
		if err := f.ledger.Update(ctx, f.session, "", func() error { return f.ledger.SaveTables(ctx, f.session, moved...) }); err != nil {
			return err
		}
	}
	return &connector.Error{Class: connector.Transient, Err: errMoved}
}

// writers returns what the flow's writers share.
func (r *Runner) writers(ctx context.Context, f *flow) (*apply.Target, error) {
	target := &apply.Target{Ledger: f.ledger, Direction: f.direction, Policy: apply.PolicyOf(r.spec.Task), Counts: &r.gauges.of(f.direction).counts}
	refs, err := f.ledger.RejectRefs(ctx, f.session)
	target.Expect(refs)
	return target, err
}

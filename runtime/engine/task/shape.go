package task

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/check"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/stream"
)

// sites returns the mark of the flow's writes, and the sites of each table's target.
func (f *flow) sites() (connector.Mark, [][]stream.Site, error) {
	pairs := make([][2]connector.TableName, len(f.outline.Tables))
	for i, t := range f.outline.Tables {
		pairs[i] = [2]connector.TableName{t.Source, t.Target}
	}
	return stream.Sites(stream.End{Info: f.source.Info(), Address: f.sourceAddress}, stream.End{Info: f.target.Info(), Address: f.targetAddress}, pairs)
}

// emptyTargets empties the tables that existing_target gives up.
func emptyTargets(ctx context.Context, f *flow) error {
	mark, _, err := f.sites()
	for _, t := range f.outline.Tables {
		if t.Empty && err == nil {
			err = f.session.Empty(ctx, t.Actual, mark)
		}
	}
	return err
}

// shapeTargets creates and alters target tables, and then stores their designs as met.
func shapeTargets(ctx context.Context, f *flow) error {
	o := f.outline
	if o.Forward != nil {
		return nil
	}
	// Tables are created last, as a rename may free the name.
	if err := alterTargets(ctx, f); err != nil {
		return err
	}
	if err := createTargets(ctx, f); err != nil {
		return err
	}
	var shaped []*check.Table
	for _, t := range o.Tables {
		if slices.ContainsFunc(t.Siblings, func(s *check.Table) bool { return s.Create || s.DDL != nil }) {
			shaped = append(shaped, t)
		}
	}
	if err := o.Rebind(ctx, shaped); err != nil {
		return err
	}
	for _, t := range o.Tables {
		state := t.State
		t.DDL, t.Unlink = nil, nil
		state.Design, state.Renames, state.Moved, state.Types = t.Design, nil, false, map[string]connector.Type{}
		for _, column := range t.Map.View.Columns {
			state.Types[column.Name] = column.Type
		}
		if t.Owed() {
			state.Retired = slices.DeleteFunc(slices.Clone(state.Retired), func(name string) bool { return t.Design.Column(name) >= 0 })
		}
	}
	return f.save(ctx, "", nil)
}

// createTargets creates many tables on several sessions, as each one waits for the server's disk.
func createTargets(ctx context.Context, f *flow) error {
	const leastShare = 25
	missing := slices.DeleteFunc(slices.Clone(f.outline.Tables), func(t *check.Table) bool { return !t.Create || t != t.Siblings[0] })
	create := func(ctx context.Context, session connector.Session, tables []*check.Table) error {
		for _, t := range tables {
			if err := createTarget(ctx, session, t); err != nil {
				return fmt.Errorf("creating %s: %w", t.Target, err)
			}
		}
		return nil
	}
	if len(missing) <= leastShare {
		return create(ctx, f.session, missing)
	}
	group, ctx := errgroup.WithContext(ctx)
	for share := range slices.Chunk(missing, max(leastShare, len(missing)/loadConnections(f.outline.Task)+1)) {
		group.Go(connector.Guard(func() error {
			session, err := f.target.Session(ctx, f.owner)
			if err != nil {
				return err
			}
			defer session.Close()
			return create(ctx, session, share)
		}))
	}
	return group.Wait()
}

// createTarget leaves the key for after the rows only in a Fill: every other method may have to find rows by it.
func createTarget(ctx context.Context, session connector.Session, t *check.Table) error {
	if err := session.Create(ctx, t.Design, connector.Bare); err != nil || t.State.Method == ledger.Fill {
		return err
	}
	return session.Create(ctx, t.Design, connector.Keyed)
}

func alterTargets(ctx context.Context, f *flow) error {
	for _, t := range f.outline.Tables {
		for _, statement := range t.Unlink {
			if err := alterTarget(ctx, f, t, statement); err != nil {
				return err
			}
		}
	}
	done := map[string]bool{}
	for _, t := range f.outline.Tables {
		for _, statement := range t.DDL {
			if done[statement] {
				continue // A sibling has the same change.
			}
			done[statement] = true
			if err := alterTarget(ctx, f, t, statement); err != nil {
				return err
			}
		}
	}
	return nil
}

// alterTarget runs DDL. Rows that are about to be replaced make way if they do not fit a new type.
func alterTarget(ctx context.Context, f *flow, t *check.Table, statement string) error {
	err := f.session.Exec(ctx, statement)
	replaced := t.Owed() && (t.State.Method == ledger.Replace || t.State.Method == ledger.Fill)
	if class := connector.ClassOf(err); replaced && (class == connector.Refused || class == connector.Duplicate) {
		t.Empty = true
		if err = emptyTargets(ctx, f); err == nil {
			err = f.session.Exec(ctx, statement)
		}
		t.Empty = false
	}
	if err != nil && !retryable(err) {
		return api.Finding{
			Code: api.CodeSchemaChange, Table: t.Target.String(), Message: fmt.Sprintf("the target refuses `%s`: %v", statement, err),
			Remedy: "Make that change on the target yourself, then resume the task.",
		}
	}
	return err
}

func retryable(err error) bool {
	class := connector.ClassOf(err)
	return class == connector.Transient || class == connector.Login
}

// finish builds what tables still lack once they have their rows: indexes as soon as a table is exact, and foreign
// keys once all tables are level.
func (r *Runner) finish(ctx context.Context, f *flow, level bool) error {
	var unfinished []*check.Table
	for _, t := range f.outline.Tables {
		if !t.State.Unfinished || t.Owed() {
			continue
		}
		stages := []connector.Stage{connector.Keyed, connector.Indexed}
		if f.ahead(t.State.Until) != "" {
			stages = stages[:1]
		} else if r.indexed[t.Target] {
			stages = nil
		}
		for _, stage := range stages {
			if err := f.session.Create(ctx, t.Design, stage); err != nil {
				return fmt.Errorf("indexing %s: %w", t.Target, err)
			}
		}
		unfinished = append(unfinished, t)
	}
	if !level || unfinished == nil {
		return nil
	}
	for _, t := range unfinished {
		delete(r.indexed, t.Target)
		if t.State.Unfinished = false; len(t.Design.ForeignKeys)+len(t.Design.Inherits) == 0 {
			continue
		}
		// The source may hold rows that break its own keys, and those must still arrive.
		if err := f.session.Create(ctx, t.Design, connector.Linked); retryable(err) || ctx.Err() != nil {
			return err
		} else if err != nil {
			r.host.Log.Warn("left out the foreign keys of a target table", "table", t.Target, "error", err)
		}
	}
	return f.save(ctx, "", nil)
}

// advanceSequences keeps the sequences of some target tables ahead of their rows.
func advanceSequences(ctx context.Context, session connector.Session, tables []*check.Table) error {
	if serial := serialTargets(tables); serial != nil {
		return session.AdvanceSequences(ctx, serial)
	}
	return nil
}

func serialTargets(tables []*check.Table) (serial []*connector.Table) {
	for _, t := range tables {
		if !t.Owed() && slices.ContainsFunc(t.Actual.Columns, func(c connector.Column) bool { return c.Serial }) {
			serial = append(serial, t.Actual)
		}
	}
	return serial
}

// runPostSQL runs the statements that are owed, each once.
func (f *flow) runPostSQL(ctx context.Context) error {
	task, spec := &f.state.Task, f.outline.Task
	if !task.OwesPostLoad && !task.OwesPostRun {
		return nil
	}
	lists := []struct {
		attribute  string
		owed       bool
		statements []string
	}{{"post_load_sql", task.OwesPostLoad, spec.PostLoadSQL}, {"post_run_sql", task.OwesPostRun, spec.PostRunSQL}}
	for _, list := range lists {
		for i, statement := range list.statements {
			attribute := fmt.Sprintf("%s[%d]", list.attribute, i)
			digest := ledger.Digest(attribute, statement)
			if !list.owed || slices.Contains(task.PostDone, digest) {
				continue
			}
			if err := f.session.Run(ctx, statement); retryable(err) || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			} else if err != nil {
				return api.Finding{
					Code: api.CodePostSQL, Attribute: attribute, Message: fmt.Sprintf("%s failed: %v, in: %.200s", attribute, err, statement),
					Remedy: "Fix the statement or its cause, then apply or resume the task: it goes on from this statement, without a new load.",
				}
			}
			task.PostDone = append(task.PostDone, digest)
			if err := f.save(ctx, "", nil); err != nil {
				return err
			}
		}
	}
	task.OwesPostLoad, task.OwesPostRun, task.PostDone = false, false, nil
	return f.save(ctx, "", nil)
}

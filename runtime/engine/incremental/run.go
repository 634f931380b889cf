package incremental

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/diff"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// Options say what a run does.
type Options struct {
	// Now is the moment that within_days and delete_lookback_days count from.
	Now time.Time
	// Deletes is set where the task owns the table, so that rows which the source lacks may be deleted.
	Deletes bool
	// Tolerant hands on rows with Unfit values. Without it, the first one is a *mapping.ValueError.
	Tolerant bool

	// capacity lets tests force several passes.
	capacity int
}

// Run hands write the View-shaped changes that bring a target up to the source's snapshot, in bounded batches: first
// deletes, which have the key and may find no row, then inserts, which mean "make the row so". The target is read
// while write runs, so it is a Snapshot and not the Session that writes. It is not used without Options.Deletes.
func Run(ctx context.Context, m *mapping.Map, source connector.Snapshot, target connector.Reader, from Cursor, options Options,
	write func(context.Context, []connector.Change) error,
) error {
	if m.Rules.Incremental == nil {
		return errors.New("the mapping of " + m.Source.String() + " is not incremental")
	}
	place, from, err := cursorOf(m.Plan, from)
	if err != nil {
		return err
	}
	rules := m.Rules.Incremental
	narrower, findings := mapping.ParseFilter(rules.Filter, m.Table, options.Now)
	if err := findings.Err(); err != nil {
		return err
	}
	r := &run{Map: m, options: options, source: source, target: target, cursor: place, scope: scopeOf(m), out: &diff.Batcher{Write: write}}
	r.moved = movedFrom(m.Table.Columns[place], place, from)
	if options.Deletes && m.Rules.Deletes() {
		if err := r.findDeleted(ctx); err != nil {
			return err
		}
	}
	if err := r.copyMoved(ctx, narrower); err != nil {
		return err
	}
	return r.out.Flush(ctx)
}

type run struct {
	*mapping.Map
	options Options
	source  connector.Snapshot
	target  connector.Reader
	out     *diff.Batcher
	// cursor is a place in Table.
	cursor int
	// scope passes the source rows that belong in the target, and moved those that may have changed.
	scope, moved connector.Filter
}

func scopeOf(m *mapping.Map) connector.Filter {
	if applies := m.Rules.Incremental.ApplyLoadFilter; applies != nil && !*applies {
		return nil
	}
	return m.Filter
}

// movedFrom passes ties, and on every run the rows whose cursor says nothing.
func movedFrom(column connector.Column, place int, from Cursor) connector.Filter {
	if from.From == nil {
		return nil
	}
	either := connector.Condition{{Column: place, Op: api.OpGe, Values: []string{from.From.Text}}}
	if !column.NotNull {
		either = append(either, connector.Comparison{Column: place, Op: api.OpIsNull})
	}
	if zero, err := column.Type.Parse("0000-00-00"); err == nil && column.Type.ZeroDates {
		either = append(either, connector.Comparison{Column: place, Op: api.OpEq, Values: []string{zero}})
	}
	return connector.Filter{either}
}

func (r *run) copyMoved(ctx context.Context, narrower connector.Filter) error {
	query := connector.Query{Table: r.Table, Columns: r.Reads, Where: slices.Concat(r.moved, r.scope, narrower)}
	return r.source.Read(ctx, query, func(row connector.Row) error {
		row, err := r.Row(row)
		if err != nil && !r.options.Tolerant {
			return err
		}
		return r.out.Add(ctx, connector.Change{Op: connector.Insert, After: row})
	})
}

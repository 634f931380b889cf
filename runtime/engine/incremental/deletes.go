package incremental

import (
	"context"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/diff"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// findDeleted deletes the target rows whose key is no longer among the source rows in scope.
func (r *run) findDeleted(ctx context.Context) error {
	sourceKeys := connector.Query{Table: r.Table, Columns: r.Table.Places(r.Table.Key), Where: r.scope}
	targetKeys := connector.Query{Table: r.View, Columns: r.View.Places(r.View.Key)}
	days := r.Rules.Incremental.DeleteLookbackDays
	if days == nil {
		return r.compareKeys(ctx, sourceKeys, targetKeys, r.Table.EstimatedRows, r.out)
	}

	since := r.options.Now.AddDate(0, 0, -int(*days))
	recent := func(table *connector.Table, place int) connector.Filter {
		c := mapping.Since(table.Columns[place].Type, since)
		c.Column = place
		return connector.Filter{{c}}
	}
	place := slices.Index(r.Origin, r.cursor)
	if place < 0 || !isTime(r.View.Columns[place].Type) {
		return api.Finding{
			Code: api.CodeTargetShape, Attribute: "table_mappings", Table: r.Source.String(),
			Message: "delete_lookback_days needs the cursor column to be an ordinary date or timestamp column in the target",
			Remedy:  "Make it one, or leave out delete_lookback_days.",
		}
	}
	if err := r.findLeavers(ctx, recent(r.Table, r.cursor)); err != nil {
		return err
	}
	targetKeys.Where = recent(r.View, place)
	if !keepsKey(r.Map) {
		return r.compareKeys(ctx, sourceKeys, targetKeys, r.Table.EstimatedRows, r.out)
	}
	// The source need only show its recent keys too, if each suspect is then looked up: its cursor may have gone back.
	suspects := &diff.Batcher{Write: r.confirm}
	sourceKeys.Where = slices.Concat(r.scope, recent(r.Table, r.cursor))
	if err := r.compareKeys(ctx, sourceKeys, targetKeys, 0, suspects); err != nil {
		return err
	}
	return suspects.Flush(ctx)
}

func (r *run) compareKeys(ctx context.Context, source, target connector.Query, estimatedRows int64, out *diff.Batcher) error {
	d := &diff.Diff{
		Table: r.View, KeysOnly: true, Capacity: r.options.capacity,
		Source: diff.Source(r.Map, r.source, source, 1),
		Target: func(ctx context.Context, visit func(connector.Row) error) error {
			return r.target.Read(ctx, target, visit)
		},
	}
	return d.FindAll(ctx, estimatedRows, diff.Handlers{Extra: func(row connector.Row) error {
		return out.Add(ctx, connector.Change{Op: connector.Delete, Before: diff.Keep(row)})
	}})
}

// findLeavers deletes the rows that a recent change took out of scope, however old their copies in the target are.
func (r *run) findLeavers(ctx context.Context, recent connector.Filter) error {
	if len(r.scope) == 0 {
		return nil
	}
	key := r.Table.Places(r.Table.Key)
	columns := slices.Compact(slices.Sorted(slices.Values(slices.Concat(key, r.scope.Columns()))))
	return r.source.Read(ctx, connector.Query{Table: r.Table, Columns: columns, Where: slices.Concat(r.moved, recent)}, func(row connector.Row) error {
		if r.scope.Match(r.Table, row) {
			return nil
		}
		only := make(connector.Row, len(row))
		for _, place := range key {
			only[place] = row[place]
		}
		if mapped, err := r.Row(only); err == nil { // a key that does not fit is not in the target
			return r.out.Add(ctx, connector.Change{Op: connector.Delete, Before: diff.Keep(mapped)})
		}
		return nil
	})
}

// keepsKey reports whether a target row's key can be looked up at the source as it is.
func keepsKey(m *mapping.Map) bool {
	secret := m.Secret()
	return !slices.ContainsFunc(m.View.Places(m.View.Key), func(place int) bool {
		from := m.Table.Columns[m.Origin[place]]
		return from.Type.Kind != m.View.Columns[place].Type.Kind || slices.Contains(secret, from.Name)
	})
}

// confirm passes on the deletes whose rows the source does not have in scope.
func (r *run) confirm(ctx context.Context, deletes []connector.Change) error {
	suspects := make([]connector.Row, len(deletes))
	for i, suspect := range deletes {
		suspects[i] = suspect.Before
	}
	missing, err := Missing(ctx, r.Map, r.source, suspects)
	for i := 0; err == nil && i < len(deletes); i++ {
		if missing[i] {
			err = r.out.Add(ctx, deletes[i])
		}
	}
	return err
}

// Missing reports, for each View-shaped row, whether the source lacks its key among the rows that belong in the
// target. It looks the keys up where it can, and else reads all of the source's.
func Missing(ctx context.Context, m *mapping.Map, source connector.Reader, rows []connector.Row) ([]bool, error) {
	key := m.View.Places(m.View.Key)
	query := connector.Query{Table: m.Table, Columns: m.Table.Places(m.Table.Key), Where: scopeOf(m)}
	if keepsKey(m) && !slices.ContainsFunc(rows, func(row connector.Row) bool { return !row.Holds(key) }) {
		query.Match = query.Columns
		for _, row := range rows {
			wanted := make(connector.Row, len(m.Table.Columns))
			for _, place := range key {
				wanted[m.Origin[place]] = row[place]
			}
			query.Keys = append(query.Keys, wanted)
		}
	}
	unseen := map[string]bool{}
	for _, row := range rows {
		unseen[m.View.KeyOf(row, key)] = true
	}
	err := source.Read(ctx, query, func(row connector.Row) error {
		row, _ = m.Row(row) // a key that does not fit keeps its text
		delete(unseen, m.View.KeyOf(row, key))
		return nil
	})
	missing := make([]bool, len(rows))
	for i, row := range rows {
		missing[i] = unseen[m.View.KeyOf(row, key)]
	}
	return missing, err
}

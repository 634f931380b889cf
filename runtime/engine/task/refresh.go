package task

import (
	"context"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/check"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/incremental"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/load"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// adapter fits a member of a load to a batch run, once the source's snapshot is open.
type adapter func(*check.Table, *load.Member, connector.Snapshot)

// cursors marks where the next incremental run starts, which must be done before this run's snapshot is opened. Each
// table stores its mark with its rows.
func (f *flow) cursors(ctx context.Context, tables []*check.Table) (adapter, error) {
	if f.outline.Task.Mode != api.IncrementalMode {
		return nil, nil
	}
	maps, previous := make([]*mapping.Map, len(tables)), make([]incremental.Cursor, len(tables))
	places := map[*check.Table]int{}
	for i, t := range tables {
		if maps[i], places[t] = t.Map, i; t.State.Cursor != nil {
			previous[i] = *t.State.Cursor
		}
	}
	next, err := incremental.MarkAll(ctx, f.source, maps, previous)
	now := time.Now()
	return func(t *check.Table, member *load.Member, source connector.Snapshot) {
		if t.Rules.Incremental == nil {
			return
		}
		member.State.Cursor = &next[places[t]]
		if t.Rules.Deletes() {
			member.Missing = func(ctx context.Context, rows []connector.Row) ([]bool, error) {
				return incremental.Missing(ctx, t.Map, source, rows)
			}
		}
		member.Refresh = func(ctx context.Context, write func(context.Context, []connector.Change) error) error {
			options := incremental.Options{Now: now, Deletes: t.Rules.Deletes(), Tolerant: true}
			if !options.Deletes {
				return incremental.Run(ctx, t.Map, source, nil, previous[places[t]], options, write)
			}
			target, err := f.target.Snapshot(ctx, []*connector.Table{t.Map.View})
			if err != nil {
				return err
			}
			defer target.Close()
			return incremental.Run(ctx, t.Map, source, target, previous[places[t]], options, write)
		}
	}, err
}

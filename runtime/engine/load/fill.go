package load

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// planFill returns a unit for each chunk that the table lacks, or none if it is not split. Whichever ends last finishes
// the table.
func (w worker) planFill(ctx context.Context, job *Job) ([]unit, error) {
	m := job.Members[0]
	chunks := make([]connector.Chunk, len(m.State.Chunks))
	for i, stored := range m.State.Chunks {
		chunks[i] = connector.Chunk{From: bound(stored.From), To: bound(stored.To)}
	}
	if len(chunks) == 0 {
		var err error
		if chunks, err = w.startFill(ctx, job); err != nil {
			return nil, err
		}
	}
	if len(chunks) == 1 {
		return nil, nil
	}
	finish := func(ctx context.Context, w worker) error {
		if err := w.Ledger.Update(ctx, w.Session, "", func() error { return w.loaded(ctx, m) }); err != nil {
			return err
		}
		return w.index(ctx, job)
	}
	var units []unit
	var left atomic.Int64
	for i, chunk := range chunks {
		if m.State.Done[i] {
			continue
		}
		left.Add(1)
		units = append(units, func(ctx context.Context, w worker) error {
			job.enter(api.TableLoading)
			if err := w.fillChunk(ctx, m, i, chunk); err != nil || left.Add(-1) > 0 {
				return err
			}
			return finish(ctx, w)
		})
	}
	if units == nil {
		return []unit{finish}, nil
	}
	return units, nil
}

func (w worker) fillChunk(ctx context.Context, m *Member, number int, chunk connector.Chunk) error {
	return w.transact(ctx, func(c *copier) error {
		if err := c.chunk(ctx, m, chunk, ledger.Fill); err != nil || m.State.Chunks == nil {
			return err
		}
		return w.Ledger.FinishChunk(ctx, w.Session, m.State.Source.TableName, number)
	})
}

// startFill empties the table and splits it. It stores the chunks if the load could go on from them after a crash:
// the log must be able to even out rows of two snapshots, and no index may refuse them meanwhile. Their bounds
// are source values, so those of a masked key are never stored.
func (w worker) startFill(ctx context.Context, job *Job) ([]connector.Chunk, error) {
	m := job.Members[0]
	t := m.Table
	chunks, err := w.Snapshot.Split(ctx, t.Table)
	if err != nil {
		return nil, err
	}
	if !job.New {
		if err := w.empty(ctx, m); err != nil {
			return nil, err
		}
	}
	resumable := len(chunks) > 1 && w.Span.From != "" && job.Unfinished != nil && len(t.View.Key) > 0 && t.Rule == nil &&
		!slices.Contains(t.Secret(), t.Table.Key[0]) &&
		!slices.ContainsFunc(chunks, func(c connector.Chunk) bool { return c.Physical != "" }) &&
		!slices.ContainsFunc(t.Table.ForeignKeys, func(k connector.ForeignKey) bool { return k.Cascades() })
	if len(chunks) == 1 && job.New {
		return chunks, nil
	}
	if resumable {
		m.State.From = w.Span.From
		for _, chunk := range chunks {
			m.State.Chunks = append(m.State.Chunks, ledger.Chunk{From: value(chunk.From), To: value(chunk.To)})
		}
	}
	return chunks, w.transact(ctx, func(*copier) error {
		if err := w.ClearRejects(ctx, t, nil); err != nil {
			return err
		}
		if err := w.Ledger.ForgetChunks(ctx, w.Session, t.Table.TableName); err != nil {
			return err
		}
		return w.Ledger.SaveTables(ctx, w.Session, m.State)
	})
}

func (w worker) empty(ctx context.Context, m *Member) error {
	target := m.Table.Target
	if filled, err := connector.HasRows(ctx, w.Session, target); err != nil || !filled {
		return err
	}
	// Emptying is outside any transaction, so the epoch is checked just before.
	if _, err := w.Ledger.Checkpoint(ctx, w.Session); err != nil {
		return err
	}
	if err := w.Ledger.RequireOwner(ctx, w.Session, target.TableName, "starting the load afresh"); err != nil {
		return err
	}
	return w.Session.Empty(ctx, target, w.Mark)
}

func bound(v connector.Value) *string {
	if v.State == connector.Null {
		return nil
	}
	return &v.Text
}

func value(bound *string) connector.Value {
	if bound == nil {
		return connector.Value{}
	}
	return connector.Of(*bound)
}

package load

import (
	"cmp"
	"context"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// batchBytes is the size of the batches of a load that is not piped.
const batchBytes = 3 << 19

// copier writes rows within one transaction.
type copier struct {
	worker
	// tracing is set on the second try, which finds the rows that the target refuses.
	tracing bool
	counted map[*Progress]int64
}

func (c *copier) count(m *Member, rows int64) {
	m.Progress.Rows.Add(rows)
	c.counted[m.Progress] += rows
}

func (c *copier) uncount() {
	for progress, rows := range c.counted {
		progress.Rows.Add(-rows)
	}
}

// member copies all of a source table.
func (c *copier) member(ctx context.Context, m *Member, method ledger.Method) error {
	if method == ledger.Refresh {
		if m.Missing != nil {
			if err := c.Withdraw(ctx, m.Table, m.Missing); err != nil {
				return err
			}
		}
		// A row that gives up a unique value has moved too, and so comes back, unless the run's own filter hides it.
		manner := apply.Replay
		if len(m.Table.Rules.Incremental.Filter) > 0 {
			manner = apply.Overwrite
		}
		return m.Refresh(ctx, func(ctx context.Context, changes []connector.Change) error {
			batch := make([]apply.Change, len(changes))
			for i, change := range changes {
				batch[i] = apply.Change{Change: change, Table: m.Table, Manner: manner, Unfit: change.After.Unfit()}
			}
			return c.write(ctx, m, batch)
		})
	}
	if err := c.ClearRejects(ctx, m.Table, nil); err != nil {
		return err
	}
	return c.chunk(ctx, m, connector.Chunk{}, method)
}

func (c *copier) chunk(ctx context.Context, m *Member, chunk connector.Chunk, method ledger.Method) error {
	t := m.Table
	query := connector.Query{Table: t.Table, Columns: t.Reads, Where: t.Filter, Chunk: chunk}
	template := apply.Change{Change: connector.Change{Op: connector.Insert}, Table: t, Position: c.Span.From}
	switch {
	case method == ledger.Merge && len(t.View.Key) > 0:
		template.Manner = apply.Overwrite
	case method != ledger.Append || !c.tracing:
		// A conflict rule has nothing to decide until some row is in the way.
		template.Table = apply.NewTable(t.Map, nil)
		if exporter, importer, ok := c.pipeEnds(t.Map); ok {
			query.Columns = t.Origin
			return c.pipe(ctx, m, query, exporter, importer)
		}
	}
	return c.rows(ctx, m, query, template)
}

// pipeEnds returns the ends of a pipe, if the table's rows can pass through one undecoded.
func (c *copier) pipeEnds(m *mapping.Map) (connector.Exporter, connector.Importer, bool) {
	exporter, exports := c.Snapshot.(connector.Exporter)
	importer, imports := c.Session.(connector.Importer)
	ok := exports && imports && c.Piped && m.Verbatim && !c.tracing && c.Limit == nil
	for place := 0; ok && place < len(m.Origin); place++ {
		ok = importer.Accepts(m.Table.Columns[m.Origin[place]], m.View.Columns[place])
	}
	return exporter, importer, ok
}

func (c *copier) pipe(ctx context.Context, m *Member, query connector.Query, exporter connector.Exporter, importer connector.Importer) error {
	from, to := io.Pipe()
	defer from.Close()
	exported := make(chan error, 1)
	go func() {
		err := connector.Guard(func() error { return exporter.Export(ctx, query, to) })()
		exported <- err
		to.CloseWithError(err)
	}()
	rows, err := importer.Import(ctx, m.Table.View, from)
	// The end that failed first has the cause.
	select {
	case cause := <-exported:
		err = cmp.Or(cause, err)
	default:
		from.CloseWithError(io.ErrClosedPipe)
		err = cmp.Or(err, <-exported)
	}
	c.count(m, rows)
	return err
}

// rows reads and maps the next batch while the last one is written.
func (c *copier) rows(ctx context.Context, m *Member, query connector.Query, template apply.Change) error {
	// Only the read is cancelled when the other end fails: the session must stay usable for a second try.
	reading, cancel := context.WithCancel(ctx)
	defer cancel()
	batches := make(chan []apply.Change)
	var reader errgroup.Group
	reader.Go(connector.Guard(func() error {
		defer close(batches)
		return c.read(reading, query, template, batches)
	}))
	var err error
	for batch := range batches {
		if err == nil {
			if err = c.write(ctx, m, batch); err != nil {
				cancel()
			}
		}
	}
	return cmp.Or(err, reader.Wait())
}

func (c *copier) read(ctx context.Context, query connector.Query, template apply.Change, batches chan<- []apply.Change) error {
	var batch []apply.Change
	size := 0
	send := func() error {
		select {
		case batches <- batch:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	err := c.Snapshot.Read(ctx, query, func(row connector.Row) (err error) {
		change := template
		if change.After, err = template.Table.Row(row); err != nil {
			if _, change.Unfit = errors.AsType[*mapping.ValueError](err); !change.Unfit {
				return err
			}
		}
		batch = append(batch, change)
		if size += change.Size(); size >= batchBytes || c.Limit != nil && len(batch) >= c.Limit.Burst() {
			err := send()
			batch, size = make([]apply.Change, 0, len(batch)+len(batch)/8), 0
			return err
		}
		return nil
	})
	if err == nil && len(batch) > 0 {
		return send()
	}
	return err
}

func (c *copier) write(ctx context.Context, m *Member, batch []apply.Change) (err error) {
	for left := len(batch); c.Limit != nil && left > 0 && err == nil; left -= c.Limit.Burst() {
		err = c.Limit.WaitN(ctx, min(left, c.Limit.Burst()))
	}
	if err != nil {
		return err
	}
	c.count(m, int64(len(batch)))
	if c.tracing {
		_, err = c.Trace(ctx, batch)
		return err
	}
	if err := c.Write(ctx, batch); err != nil {
		return err
	}
	return c.Session.Flush(ctx)
}

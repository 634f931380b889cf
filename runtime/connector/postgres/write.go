package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

const (
	// copyRows is the number of inserts from which COPY is faster than a prepared statement.
	copyRows = 32
	// maxArrays keeps a set within the server's limit on the width of a select list.
	maxArrays = 1600
	// keptBuffer is the largest parameter buffer that outlives its statement.
	keptBuffer = 4 << 20
)

func (s *session) Write(ctx context.Context, batch *connector.Batch) (err error) {
	batch.Found = 0
	s.guard.note(batch.Table)
	count := either(batch.Op == connector.Insert, len(batch.Rows), len(batch.Keys))
	switch {
	case batch.Op == connector.Truncate:
		s.use(planFreely)
		s.queue("DELETE FROM "+only(batch.Table)+gen.Where(connector.Query{Table: batch.Table, Where: batch.Where}), counting(batch, 0))
	case count == 0:
	case batch.Op == connector.Insert && (count >= copyRows || len(batch.Table.Columns) == 0):
		err = s.copy(ctx, batch)
	case len(batch.Columns)+len(batch.Match) > maxArrays:
		for i := 0; i < count && err == nil; i++ {
			err = s.write(ctx, batch, i, i+1)
		}
	default:
		err = s.write(ctx, batch, 0, count)
	}
	if clear(s.values); cap(s.buf) > keptBuffer {
		s.buf, s.values = nil, nil
	}
	if err != nil {
		return err
	}
	return s.pace(ctx)
}

// counting adds a statement's rows to a batch's Found. A strict statement reports none, having found what it must.
func counting(batch *connector.Batch, strict int) reply {
	return reply{done: func(tag pgconn.CommandTag) error {
		batch.Found += tag.RowsAffected() + int64(strict)
		return nil
	}}
}

// write queues one statement for some of a batch's rows.
func (s *session) write(ctx context.Context, batch *connector.Batch, from, to int) error {
	var rows, keys []connector.Row
	if batch.Op != connector.Delete && batch.Rows != nil {
		rows = batch.Rows[from:to]
	}
	if batch.Op != connector.Insert {
		keys = batch.Keys[from:to]
	}
	st, err := s.statement(ctx, batch, keys, to-from > 1)
	if err != nil {
		return err
	}
	if err := s.bind(st, rows, keys); err != nil {
		return err
	}
	if batch.Op == connector.Insert {
		s.queuePrepared(st.sql, st.types, s.values, reply{})
		return nil
	}
	s.use(st.plan)
	s.queuePrepared(st.sql, st.types, s.values, counting(batch, either(batch.Strict, len(keys), 0)))
	return nil
}

// bind encodes a statement's parameters into s.values.
func (s *session) bind(st *statement, rows, keys []connector.Row) (err error) {
	// Empty values must not be nil, which is NULL. Those that a growing buffer leaves behind stay valid.
	s.buf, s.values = slices.Grow(s.buf[:0], 1), s.values[:0]
	for _, p := range st.parameters {
		from, start := either(p.key, keys, rows), len(s.buf)
		switch {
		case st.set:
			s.buf, err = p.appendArray(s.buf, from)
		case from[0][p.place].State == connector.Null:
			s.values = append(s.values, nil)
			continue
		case len(from[0][p.place].Text) > keptBuffer && from[0][p.place].State == connector.Present && p.verbatim():
			// The driver only reads a parameter, so a very large one is not copied first.
			text := from[0][p.place].Text
			s.values = append(s.values, unsafe.Slice(unsafe.StringData(text), len(text))) //nolint:gosec // as above
			continue
		default:
			s.buf, err = p.append(s.buf, from[0][p.place])
		}
		if err != nil {
			return err
		}
		s.values = append(s.values, s.buf[start:])
	}
	return nil
}

// shape is all that the SQL of a batch depends on.
type shape struct {
	table                *connector.Table
	op                   connector.Op
	set, keyless, strict bool
	// places lists the written columns, the matched ones, and for a keyless batch those that are NULL in some key.
	places string
}

func (s *session) statement(ctx context.Context, batch *connector.Batch, keys []connector.Row, set bool) (*statement, error) {
	var nulls []int
	if batch.Keyless {
		nulls = nullPlaces(keys, batch.Match)
	}
	key := shape{batch.Table, batch.Op, set, batch.Keyless, batch.Strict, s.spellPlaces(batch.Columns, batch.Match, nulls)}
	return s.cached(key, func() (*statement, error) {
		b := newBuilder(batch.Table, set)
		if batch.Op != connector.Insert {
			return b.statement, s.change(ctx, b, batch, nulls)
		}
		b.insert()
		return b.statement, nil
	})
}

func (s *session) spellPlaces(lists ...[]int) string {
	text := s.buf[:0]
	for _, list := range lists {
		text = appendInt(text, len(list), 2)
		for _, place := range list {
			text = appendInt(text, place, 2)
		}
	}
	return string(text)
}

func (s *session) cached(key shape, build func() (*statement, error)) (*statement, error) {
	if st := s.statements[key]; st != nil && (st.expires.IsZero() || time.Now().Before(st.expires)) {
		return st, nil
	}
	st, err := build()
	if err != nil {
		return nil, err
	}
	if len(s.statements) >= 8*maxPrepared {
		clear(s.statements)
	}
	s.statements[key] = st
	return st, nil
}

func nullPlaces(keys []connector.Row, match []int) (places []int) {
	for _, place := range match {
		if slices.ContainsFunc(keys, func(key connector.Row) bool { return key[place].State == connector.Null }) {
			places = append(places, place)
		}
	}
	return places
}

// change writes an update or a delete, with what the catalog must add to the table's description.
func (s *session) change(ctx context.Context, b *builder, batch *connector.Batch, nulls []int) (err error) {
	usable := slices.DeleteFunc(slices.Clone(batch.Match), func(place int) bool { return slices.Contains(nulls, place) })
	path, err := s.db.findPath(ctx, batch.Table, usable, batch.Keyless)
	if err == nil && batch.Keyless && len(path.others) > 0 {
		err = s.sharpen(ctx, batch.Table, &path)
	}
	if err != nil {
		return err
	}
	b.follow(path)
	var stored []string
	if batch.Op == connector.Update && slices.ContainsFunc(batch.Columns, func(place int) bool {
		return columnInfoOf(batch.Table.Columns[place]).Identity == "ALWAYS"
	}) {
		err = s.db.pool.QueryRow(ctx, `SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = $1::text::regclass
			AND attnum > 0 AND NOT attisdropped AND attgenerated = '')`, gen.Table(batch.Table.TableName)).Scan(&stored)
	}
	b.change(batch, path, stored)
	return classify(err)
}

func copyInto(table *connector.Table) string {
	if len(table.Columns) == 0 {
		return fmt.Sprintf("COPY %s FROM STDIN", gen.Table(table.TableName))
	}
	return fmt.Sprintf("COPY %s (%s) FROM STDIN", gen.Table(table.TableName), gen.Columns(table, table.All()))
}

// copy queues a COPY with its data. It uses the text format, which stays right if a column is retyped meanwhile.
func (s *session) copy(ctx context.Context, batch *connector.Batch) (err error) {
	s.queue(copyInto(batch.Table), reply{})
	s.buf = s.buf[:0]
	for i, row := range batch.Rows {
		if s.buf, err = appendCopyRow(s.buf, batch.Table.Columns, row); err != nil {
			s.frontend.Send(&pgproto3.CopyFail{Message: "a value is not known"})
			return err
		}
		if len(s.buf) < 2*sendBytes && i < len(batch.Rows)-1 {
			continue
		}
		s.frontend.Send(&pgproto3.CopyData{Data: s.buf})
		s.unsent, s.buf = s.unsent+len(s.buf), s.buf[:0]
		if err := s.send(ctx); err != nil {
			return err
		}
	}
	s.frontend.Send(&pgproto3.CopyDone{})
	return nil
}

package postgres

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

const beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

// snapshot is an exported snapshot. Each read imports it in a transaction of its own, so that a table is locked only
// while it is read.
type snapshot struct {
	db *database
	// holder keeps the snapshot alive.
	holder  *pgx.Conn
	name    string
	layouts map[connector.TableName]layout
	// fingerprints are those of the tables in the snapshot.
	fingerprints map[connector.TableName]string

	mu     sync.Mutex
	idle   []*session
	closed bool
}

// layout is the storage of a table, as the snapshot sees it. It is nil for a table that the snapshot lacks.
type layout []storage

type storage struct {
	OID, File    uint32
	Pages, Bytes int64
	Foreign      bool
}

var layoutSQL = expand(`
	SELECT wanted.place, {{template "fingerprint"}}, ({{template "tree"}}
		SELECT json_agg(json_build_object('oid', p.oid::int8, 'file', p.relfilenode::int8, 'foreign', p.relkind = 'f',
			'pages', pg_relation_size(p.oid) / current_setting('block_size')::int,
			'bytes', pg_relation_size(p.oid) + coalesce(pg_relation_size(nullif(p.reltoastrelid, 0)), 0)))
		FROM tree JOIN pg_class p ON p.oid = tree.id)
	FROM {{template "named"}}`)

func (db *database) Snapshot(ctx context.Context, tables []*connector.Table) (connector.Snapshot, error) {
	return db.snapshot(ctx, tables, "")
}

// snapshot takes a new snapshot, or takes over one that another connection has exported.
func (db *database) snapshot(ctx context.Context, tables []*connector.Table, exported string) (connector.Snapshot, error) {
	holder, err := db.connect(ctx, lookupsOnly.with(settings{"application_name": readerName}))
	if err != nil {
		return nil, err
	}
	s := &snapshot{db: db, holder: holder, layouts: map[connector.TableName]layout{}, fingerprints: map[connector.TableName]string{}}
	if err := s.open(ctx, tables, exported); err != nil {
		s.Close()
		return nil, classify(err)
	}
	return s, nil
}

func (s *snapshot) open(ctx context.Context, tables []*connector.Table, exported string) error {
	begin := beginReading + either(exported == "", "", "; SET TRANSACTION SNAPSHOT "+literal(exported))
	if _, err := s.holder.Exec(ctx, begin); err != nil {
		return err
	}
	if err := s.holder.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&s.name); err != nil {
		return err
	}
	type found struct {
		Place       int
		Fingerprint string
		Layout      layout
	}
	rows, err := collect(ctx, s.holder, pgx.RowToStructByPos[found], layoutSQL, nameArrays(namesOf(tables))...)
	for _, table := range tables {
		s.layouts[table.TableName] = nil
	}
	for _, row := range rows {
		name := tables[row.Place-1].TableName
		s.layouts[name], s.fingerprints[name] = row.Layout, row.Fingerprint
	}
	return err
}

func (s *snapshot) Shows(table *connector.Table) bool {
	fingerprint, found := s.fingerprints[table.TableName]
	return found && fingerprint == infoOf(table).Fingerprint
}

// preamble returns the statements that enter the snapshot, lock a table, and fail if its storage was replaced since:
// a rewritten table reads as empty in an older snapshot, with no error.
func (s *snapshot) preamble(table *connector.Table) []string {
	statements := []string{beginReading, "SET TRANSACTION SNAPSHOT " + literal(s.name), "SELECT FROM " + only(table) + " LIMIT 0"}
	stored, ok := s.layouts[table.TableName]
	if !ok {
		return statements
	}
	if stored == nil {
		return append(statements, raise(changedSetting))
	}
	files := sqlgen.Join(stored, ", ", func(st storage) string { return fmt.Sprintf("(%d::oid, %d::oid)", st.OID, st.File) })
	return append(statements, fmt.Sprintf(`%s FROM (VALUES %s) v(id, file) WHERE coalesce(pg_relation_filenode(id), 0) <> file
		OR id <> %s::regclass AND id NOT IN (SELECT relid::oid FROM pg_partition_tree(%[3]s))`,
		raise(changedSetting), files, literal(gen.Table(table.TableName))))
}

// with lends a connection to one read, which must end its transaction.
func (s *snapshot) with(ctx context.Context, read func(*session) error) (err error) {
	var reader *session
	s.mu.Lock()
	if last := len(s.idle) - 1; last >= 0 {
		reader, s.idle = s.idle[last], s.idle[:last]
	}
	s.mu.Unlock()
	if reader == nil {
		if reader, err = s.db.newSession(ctx, settings{"application_name": readerName}); err != nil {
			return err
		}
		reader.disposable = true
	}

	err = read(reader)
	s.mu.Lock()
	keep := err == nil && ctx.Err() == nil && !s.closed
	if keep {
		s.idle = append(s.idle, reader)
	}
	s.mu.Unlock()
	if !keep {
		reader.Close()
	}
	return err
}

// stale makes a Transient error of one that says that the table, a column or the snapshot itself is gone.
func stale(err error) error {
	if hasCode(err, "42P01", "42703", "42704", "22023", "55000") {
		return transient(err)
	}
	return err
}

// within runs a read in the snapshot. The errors of the caller's own function pass through untouched.
func (s *snapshot) within(ctx context.Context, table *connector.Table, read func(reader *session, own *error) error) error {
	var own error
	err := s.with(ctx, func(reader *session) error {
		for _, sql := range s.preamble(table) {
			reader.queue(sql, reply{})
		}
		if err := read(reader, &own); err != nil {
			return err
		}
		return reader.commit(ctx)
	})
	return either(own != nil, own, stale(err))
}

func (s *snapshot) Read(ctx context.Context, query connector.Query, each func(connector.Row) error) error {
	return s.within(ctx, query.Table, func(reader *session, own *error) error {
		return reader.Read(ctx, query, func(row connector.Row) error {
			*own = each(row)
			return *own
		})
	})
}

var exportBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// Export takes one round trip. It checks the columns' types too, as the importer cannot tell what the bytes are.
func (s *snapshot) Export(ctx context.Context, query connector.Query, to io.Writer) error {
	table := query.Table
	if query.Columns == nil {
		query.Columns = table.All()
	}
	source := "(" + selectSQL(query, "") + ")"
	whole := query.Where == nil && query.Limit == 0 && query.Chunk == connector.Chunk{} && len(query.Columns) > 0
	generated := slices.ContainsFunc(query.Columns, func(place int) bool { return table.Columns[place].Generated != nil })
	if whole && !generated && !table.View && !partitioned(table) {
		source = gen.Table(table.TableName) + " (" + gen.Columns(table, query.Columns) + ")"
	}
	types := sqlgen.Join(query.Columns, ", ", func(place int) string {
		return literal(table.Columns[place].Name + " " + table.Columns[place].Type.Native)
	})
	statements := append(s.preamble(table),
		fmt.Sprintf(`%s WHERE NOT ARRAY[%s]::text[] <@ ARRAY(SELECT concat(attname, ' ', format_type(atttypid, atttypmod)) COLLATE "default"
			FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0)`, raise(changedSetting), types, literal(gen.Table(table.TableName))),
		string(planFor(query.Chunk)), "COPY "+source+" TO STDOUT (FORMAT binary)", "COMMIT")

	buffer := exportBuffers.Get().(*bufio.Writer)
	buffer.Reset(to)
	defer exportBuffers.Put(buffer)
	defer buffer.Reset(nil)
	err := s.with(ctx, func(reader *session) error {
		_, err := reader.conn.PgConn().CopyTo(ctx, unpadding(buffer, query), strings.Join(statements, "; "))
		return interrupted(ctx, err)
	})
	if _, writeErr := buffer.Write(nil); writeErr != nil {
		return writeErr
	}
	if err != nil {
		return stale(err)
	}
	return buffer.Flush()
}

func (s *snapshot) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, reader := range s.idle {
		reader.Close()
	}
	s.idle, s.closed = nil, true
	hangUp(s.holder.PgConn())
}

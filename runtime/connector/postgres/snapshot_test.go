package postgres

import (
	"bytes"
	"io"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

func (f *fixture) snapshot(tables ...*connector.Table) *snapshot {
	f.t.Helper()
	view, err := f.Snapshot(f.ctx, tables)
	f.must(err)
	f.t.Cleanup(view.Close)
	return view.(*snapshot)
}

func TestTablesThatChangedNeverReadAsEmpty(t *testing.T) {
	for name, change := range map[string]string{
		"rewritten": "ALTER TABLE t ALTER v TYPE bigint",
		"truncated": "TRUNCATE t1",
		"detached":  "ALTER TABLE t DETACH PARTITION t1",
		"replaced":  "ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old)",
		"dropped":   "DROP TABLE t",
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, `CREATE TABLE t (id int, v int) PARTITION BY LIST (id); CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1); INSERT INTO t VALUES (1, 1)`)
			query := connector.Query{Table: f.table("t")}
			view := f.snapshot(query.Table)
			f.exec("CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2)")
			f.must(view.Export(f.ctx, query, io.Discard))
			f.exec(change)
			f.same(connector.Transient, connector.ClassOf(view.Read(f.ctx, query, func(connector.Row) error { return nil })))
			f.same(connector.Transient, connector.ClassOf(view.Export(f.ctx, query, io.Discard)))
		})
	}
}

func TestExportRefusesAStaleDescription(t *testing.T) {
	f := setUp(t, "CREATE TABLE t (v int)")
	table := f.table("t")
	f.exec("ALTER TABLE t ALTER v TYPE real")
	f.same(connector.Transient, connector.ClassOf(f.snapshot(table).Export(f.ctx, connector.Query{Table: table}, io.Discard)))
}

func TestChunksCoverEveryRowOnce(t *testing.T) {
	defer func(bytes, chunks int64) { chunkBytes, resumableChunks = bytes, chunks }(chunkBytes, resumableChunks)
	chunkBytes, resumableChunks = 64<<10, 4
	f := setUp(t, `CREATE TABLE keyless AS SELECT md5(g::text) AS id, g FROM generate_series(1, 10000) g;
		CREATE TABLE keyed (LIKE keyless, PRIMARY KEY (id)); INSERT INTO keyed TABLE keyless;
		CREATE TABLE flat (LIKE keyless, tenant int DEFAULT 1, PRIMARY KEY (tenant, id)); INSERT INTO flat TABLE keyless;
		CREATE TABLE parted (LIKE keyless) PARTITION BY RANGE (g); CREATE TABLE small PARTITION OF parted FOR VALUES FROM (0) TO (900);
		CREATE TABLE large PARTITION OF parted DEFAULT; INSERT INTO parted TABLE keyless`)
	for _, name := range []string{"keyless", "keyed", "flat", "parted"} {
		table := f.table(name)
		view := f.snapshot(table)
		chunks, err := view.Split(f.ctx, table)
		f.must(err)
		if len(chunks) < 8 || (chunks[0].To != nil) != (name == "keyed") {
			t.Errorf("%s has the chunks %v", name, chunks)
		}
		seen, count := map[string]bool{}, 0
		for _, chunk := range chunks {
			f.must(view.Read(f.ctx, connector.Query{Table: table, Chunk: chunk}, func(row connector.Row) error {
				seen[row[0].Text], count = true, count+1
				return nil
			}))
		}
		f.same([]int{10000, 10000}, []int{len(seen), count})
	}
}

func TestFixedTextIsPipedWithoutItsPadding(t *testing.T) {
	f := setUp(t, `CREATE DOMAIN code AS char(30); CREATE TABLE t (a char(20), v text, d code, free bpchar, list char(3)[], z char(1));
		INSERT INTO t VALUES ('', 'x ', 'é', 'y ', '{a}', ' '), (NULL, NULL, NULL, NULL, NULL, NULL), (E' a\t', '', ' b c', '', '{}', 'z');
		CREATE TABLE twin (LIKE t); CREATE TABLE empty (LIKE t)`)
	s := f.session()
	for _, name := range []string{"t", "empty"} {
		var data bytes.Buffer
		f.must(f.snapshot(f.table(name)).Export(f.ctx, connector.Query{Table: f.table(name)}, &data))
		f.same(false, bytes.Contains(data.Bytes(), []byte("    ")))
		_, err := s.(connector.Importer).Import(f.ctx, f.table("twin"), &data)
		f.must(err)
	}
	f.expect(`SELECT array(SELECT t::text FROM t ORDER BY 1) = array(SELECT twin::text FROM twin ORDER BY 1)`, "true")
}

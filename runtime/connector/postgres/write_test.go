package postgres

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

func (f *fixture) write(s connector.Session, batches ...*connector.Batch) error {
	err := s.Begin(f.ctx, "test")
	for _, batch := range batches {
		if err == nil {
			err = s.Write(f.ctx, batch)
		}
	}
	if err == nil {
		err = s.Commit(f.ctx)
	}
	f.must(s.Rollback(f.ctx))
	return err
}

func update(table *connector.Table, keys, values []connector.Row, columns ...int) *connector.Batch {
	batch := &connector.Batch{Table: table, Op: connector.Update, Keys: keys, Rows: values, Columns: columns, Strict: true}
	batch.Keyless, batch.Match = table.Key == nil, either(table.Key == nil, table.All(), table.Places(table.Key))
	return batch
}

func remove(table *connector.Table, keys []connector.Row) *connector.Batch {
	batch := update(table, keys, nil)
	batch.Op = connector.Delete
	return batch
}

func TestIdentityThatIsAlwaysGeneratedCanBeWritten(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text, own text, twice int GENERATED ALWAYS AS (id * 2) STORED);
		INSERT INTO t (v, own) VALUES ('a', 'x'), ('b', 'y'), ('c', 'z')`)
	view := *f.table("t")
	view.Columns = view.Columns[:2]
	f.must(f.write(f.session(), update(&view, rows("1,a 2,b"), rows("11,A 2,B"), 0, 1), update(&view, rows("3,c"), rows("13,c"), 0),
		&connector.Batch{Table: &view, Op: connector.Insert, Rows: rows("7,d")}))
	f.expect("SELECT id, v, coalesce(own, '-'), twice FROM t ORDER BY id", "2|B|y|4 7|d|-|14 11|A|x|22 13|c|z|26")
}

func TestWritesReachPartitionsButNotHeirs(t *testing.T) {
	f := setUp(t, `CREATE TABLE p (id int, v text) PARTITION BY RANGE (id);
		CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10); CREATE TABLE p2 PARTITION OF p DEFAULT;
		INSERT INTO p VALUES (1, 'a'), (2, 'b'), (11, 'a'), (12, 'b');
		CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent);
		INSERT INTO parent VALUES (1), (2); INSERT INTO heir VALUES (1), (2)`)
	s, p := f.session(), f.table("p")
	// Rows of different partitions share their ctids.
	f.must(f.write(s, remove(p, rows("1,a")), update(p, rows("2,b 11,a"), rows("22,b 11,c"), 0, 1), remove(f.table("parent"), rows("1 2"))))
	f.expect("SELECT * FROM p ORDER BY id", "11|c 12|b 22|b")
	f.must(s.Empty(f.ctx, f.table("parent"), ""))
	f.expect("SELECT count(*) FROM heir", "2")
}

func TestKeylessRowsAreMatchedExactly(t *testing.T) {
	for _, index := range []string{"", "CREATE INDEX ON t (n)"} {
		f := setUp(t, `CREATE TABLE t (n numeric, j json, fixed numeric(4,2), pad char(3));
			INSERT INTO t SELECT n, '[]', 1.5, 'a' FROM unnest('{1.0, 1.00, 1.00, 1.000, NULL}'::numeric[]) n;`+index)
		s, table := f.session(), f.table("t")
		f.must(f.write(s, remove(table, rows("1.00,[],1.5,a 1.000,[],1.5,a")), remove(table, rows("NULL,[],1.5,a"))))
		f.expect("SELECT n::text FROM t ORDER BY 1", "1.0 1.00")
		if err := f.write(s, remove(table, rows("1.0,[],1.5,a 1.0,[],1.5,a"))); !errors.Is(err, connector.ErrMismatch) {
			t.Errorf("one row was found twice: %v", err)
		}
	}
}

func TestKeysOfUserTypes(t *testing.T) {
	f := setUp(t, `CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('low', 'high'); CREATE DOMAIN feeling AS mood;
		CREATE TYPE pair AS (a int);
		CREATE TABLE t (c citext, f feeling, a int[], p pair, v int, PRIMARY KEY (c, f, a, p));
		INSERT INTO t VALUES ('Ann', 'low', '{1}', '(1)', 0), ('Bo', 'high', '{}', '(2)', 0)`)
	both, one := rows("ANN,low,{1},(1),1 bo,high,{},(2),2"), rows("bo,high,{},(2),3")
	f.must(f.write(f.session(), update(f.table("t"), both, both, 4), update(f.table("t"), one, one, 4)))
	f.expect("SELECT v FROM t ORDER BY v", "1 3")
}

// The plans are made while the table is empty and has statistics that say so.
func TestSetsReadOnlyTheirRows(t *testing.T) {
	const n = 2000
	for ddl, limit := range map[string]int{", PRIMARY KEY (a)": 2 * n, ", PRIMARY KEY (b, a)": 2 * n, "": 4 * n} {
		f := setUp(t, "CREATE TABLE t (a int, b text, v int"+ddl+") WITH (autovacuum_enabled = off)")
		f.exec("VACUUM ANALYZE t")
		s, table := f.session().(*session), f.table("t")
		batch := update(table, numbered(2, 3), numbered(2, 3), 2)
		batch.Strict = false
		f.must(f.write(s, batch))
		f.exec(fmt.Sprintf("INSERT INTO t SELECT g, g, g FROM generate_series(1, %d) g", n))

		batch.Keys, batch.Rows = numbered(n, 3), numbered(n, 3)
		f.must(f.write(s, batch))
		f.same(int64(n), batch.Found)
		st, err := s.statement(f.ctx, batch, batch.Keys, true)
		f.must(err)
		f.must(s.bind(st, batch.Rows, batch.Keys))
		var plan []string
		f.must(s.Begin(f.ctx, ""))
		s.use(st.plan)
		s.queueOnce("EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) "+st.sql, st.types, s.values, reply{row: func(values [][]byte) error {
			plan = append(plan, string(values[0]))
			return nil
		}})
		var read int
		f.must(s.Flush(f.ctx))
		f.must(s.conn.QueryRow(f.ctx, "SELECT seq_tup_read + coalesce(idx_tup_fetch, 0) FROM pg_stat_xact_user_tables").Scan(&read))
		f.must(s.Rollback(f.ctx))
		text := strings.Join(plan, "\n")
		if read > 2*limit || strings.Contains(text, "Removed by Join Filter") || ddl != "" && !strings.Contains(text, "Index Cond") {
			t.Errorf("%q read %d rows with\n%s", ddl, read, text)
		}
	}
}

func TestNothingIsCutAndErrorsShowNoValue(t *testing.T) {
	f := setUp(t, `CREATE DOMAIN short AS varchar(3); CREATE TYPE mood AS ENUM ('low');
		CREATE TABLE t (v varchar(3), d short, a varchar(3)[], n numeric, e mood, j json, x tsvector, c text CHECK (c IS NULL), u text UNIQUE);
		INSERT INTO t (u) VALUES ('secret')`)
	s, table := f.session(), f.table("t")
	for place, value := range []string{"secret", "secret", "{secret}", "secret", "secret", "secret", "secret:x", "secret", "secret"} {
		for _, count := range []int{1, 2, copyRows} {
			batch := &connector.Batch{Table: table, Op: connector.Insert}
			for range count {
				batch.Rows = append(batch.Rows, make(connector.Row, len(table.Columns)))
			}
			batch.Rows[0][place] = connector.Of(value)
			err := f.write(s, batch)
			if class := connector.ClassOf(err); class != connector.Refused && class != connector.Duplicate || strings.Contains(err.Error(), "secret") {
				t.Errorf("%d rows with a bad %s: class %d, %v", count, table.Columns[place].Name, class, err)
			}
		}
	}
}

func TestWidestTables(t *testing.T) {
	const width = 1000
	columns := make([]string, width)
	for i := range columns {
		columns[i] = fmt.Sprintf("c%d int", i)
	}
	f := setUp(t, "CREATE TABLE t ("+strings.Join(columns, ", ")+")")
	table, all := f.table("t"), numbered(4, width)
	batch := update(table, all[:2], all[2:], table.All()...)
	f.must(f.write(f.session(), &connector.Batch{Table: table, Op: connector.Insert, Rows: all[:2]}, batch))
	f.same(int64(2), batch.Found)
	f.expect("SELECT c0, c999 FROM t ORDER BY 1", "3|3 4|4")
}

func TestTimestampsInBinary(t *testing.T) {
	f := setUp(t, "CREATE TABLE t (id int, at timestamp)")
	values := []string{"-infinity", "4713-01-01 00:00:00 BC", "0001-12-31 23:59:59.5 BC", "1999-12-31 23:59:59.999999", "2028-02-29 00:00:00.001", "294276-12-31 23:59:59.999999", "infinity"}
	batch := &connector.Batch{Table: f.table("t"), Op: connector.Insert, Rows: numbered(len(values), 2)}
	for i, value := range values {
		batch.Rows[i][1].Text = value
	}
	f.must(f.write(f.session(), batch))
	f.expect("SELECT at::text FROM t ORDER BY id", strings.Join(values, " "))
	for _, bad := range []string{"", "0000-00-00 00:00:00", "2027-02-29 00:00:00", "2027-01-01 00:00:00.1234567", "999999-01-01 00:00:00"} {
		if _, ok := putTimestamp(nil, bad); ok {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestSequencesKeepTheirStepAndRange(t *testing.T) {
	f := setUp(t, `CREATE SEQUENCE odd INCREMENT 2; CREATE SEQUENCE down INCREMENT -3; CREATE SEQUENCE low MAXVALUE 100;
		CREATE TABLE t (a int DEFAULT nextval('odd'), b int DEFAULT nextval('down'), c int DEFAULT nextval('low'));
		INSERT INTO t VALUES (10, -7, 5), (3, -2, 5000)`)
	f.must(f.session().AdvanceSequences(f.ctx, []*connector.Table{f.table("t")}))
	f.expect("INSERT INTO t DEFAULT VALUES RETURNING *", "11|-10|6")
}

func TestKeylessRowsAreFoundByTheSharpestIndex(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (a int, b int, c int) WITH (autovacuum_enabled = off); CREATE INDEX ON t (a); CREATE INDEX ON t (b); CREATE INDEX ON t (c);
		INSERT INTO t SELECT g % 2, g, g % 3 FROM generate_series(1, 1000) g`)
	s := f.session()
	f.must(s.Begin(f.ctx, ""))
	f.must(s.Write(f.ctx, remove(f.table("t"), []connector.Row{
		{connector.Of("1"), connector.Of("1"), connector.Of("1")}, {connector.Of("0"), connector.Of("2"), connector.Of("2")},
	})))
	f.must(s.Flush(f.ctx))
	var fetched int
	f.must(s.(*session).conn.QueryRow(f.ctx, "SELECT idx_tup_fetch FROM pg_stat_xact_user_tables").Scan(&fetched))
	f.same(2, fetched)
}

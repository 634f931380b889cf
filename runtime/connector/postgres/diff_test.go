package postgres

import (
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

const (
	plainTable = `CREATE TYPE mood AS ENUM ('low'); CREATE TABLE t (id int PRIMARY KEY, v varchar(3) NOT NULL UNIQUE CHECK (v <> 'no'));
		INSERT INTO t VALUES (0, 'old')`
	moodTable        = `CREATE TYPE mood AS ENUM ('low'); CREATE TABLE t (id int PRIMARY KEY, ms mood[])`
	partitionedTable = `CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
		CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (MINVALUE) TO (10); CREATE TABLE rest PARTITION OF t DEFAULT`
	keyless = `CREATE TABLE t (id int, v text) PARTITION BY LIST (v);
		CREATE TABLE t1 PARTITION OF t FOR VALUES IN ('a', NULL, 'it''s'); CREATE TABLE t9 PARTITION OF t FOR VALUES IN ('z')`
)

// Each step is a transaction, made while nothing reads the log.
func TestAlterationsWhileDown(t *testing.T) {
	for name, c := range map[string]struct{ ddl, steps, want string }{
		"added":                         {plainTable, "INSERT INTO t VALUES (1, 'a') / ALTER TABLE t ADD n int DEFAULT 5 / ALTER TABLE t ALTER n SET DEFAULT 6 / INSERT INTO t VALUES (2, 'b')", "i:1,a altered i:2,b,6"},
		"added within a transaction":    {plainTable, "INSERT INTO t VALUES (1, 'a'); ALTER TABLE t ADD n bool DEFAULT true; INSERT INTO t VALUES (2, 'b', false)", "altered i:1,a,1 i:2,b,0"},
		"added with a volatile default": {plainTable, "ALTER TABLE t ADD n float DEFAULT random()", "reload"},
		"added and vacuumed":            {plainTable, "ALTER TABLE t ADD n int DEFAULT 5 / VACUUM FULL t", "reload"},
		"added twice":                   {plainTable, "ALTER TABLE t ADD n int / INSERT INTO t VALUES (1, 'a', 1) / ALTER TABLE t DROP n, ADD n int", "reload"},
		"dropped and added":             {plainTable, "ALTER TABLE t DROP v / ALTER TABLE t ADD v varchar(3)", "reload"},
		"dropped column":                {plainTable, "INSERT INTO t VALUES (1, 'a') / ALTER TABLE t DROP v / INSERT INTO t VALUES (2)", "i:1,a altered i:2"},
		"renamed":                       {plainTable, "INSERT INTO t VALUES (1, 'a'); ALTER TABLE t RENAME v TO w; ALTER TABLE t RENAME TO u; INSERT INTO u VALUES (2, 'b')", "altered i:1,a i:2,b"},
		"renamed twice":                 {plainTable, "ALTER TABLE t RENAME v TO w / INSERT INTO t VALUES (1, 'a') / ALTER TABLE t RENAME w TO x", "altered reload"},
		"widened":                       {plainTable, "ALTER TABLE t ALTER v TYPE text / INSERT INTO t VALUES (1, 'longer')", "altered i:1,longer"},
		"rewritten":                     {plainTable, "ALTER TABLE t ALTER id TYPE int USING id + 100", "reload"},
		"vacuumed":                      {plainTable, "VACUUM FULL t / TRUNCATE t / CREATE INDEX ON t (v)", "t:"},
		"made optional":                 {plainTable, "ALTER TABLE t ALTER v DROP NOT NULL / INSERT INTO t VALUES (1)", "altered i:1,NULL"},
		"check dropped":                 {plainTable, "ALTER TABLE t DROP CONSTRAINT t_v_check / INSERT INTO t VALUES (1, 'no')", "altered i:1,no"},
		"index dropped":                 {plainTable, "ALTER TABLE t DROP CONSTRAINT t_v_key / INSERT INTO t VALUES (1, 'old')", "altered i:1,old"},
		"key dropped":                   {plainTable, "ALTER TABLE t DROP CONSTRAINT t_pkey", "reload"},
		"table dropped":                 {plainTable, "INSERT INTO t VALUES (1, 'a') / DROP TABLE t", "i:1,a dropped"},
		"table made again":              {plainTable, "DROP TABLE t / CREATE TABLE t (id int PRIMARY KEY)", "reload"},
		"label renamed":                 {moodTable, "ALTER TYPE mood RENAME VALUE 'low' TO 'down'", "reload"},
		"partition born":                {partitionedTable, "CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (11, 'a')", "altered i:11,a"},
		"partition attached":            {partitionedTable, "CREATE TABLE t2 (LIKE t); INSERT INTO t2 VALUES (11); ALTER TABLE t ATTACH PARTITION t2 FOR VALUES FROM (10) TO (20)", "reload"},
		"partition attached empty":      {partitionedTable, "CREATE TABLE t2 (LIKE t) / ALTER TABLE t ATTACH PARTITION t2 FOR VALUES FROM (10) TO (20)", "altered"},
		"partition attached again":      {partitionedTable, "ALTER TABLE t DETACH PARTITION rest / ALTER TABLE t ATTACH PARTITION rest DEFAULT", "reload"},
		"partitions widened":            {partitionedTable, "INSERT INTO t VALUES (1, 'a'); ALTER TABLE t ADD n int DEFAULT 5; INSERT INTO t VALUES (11, 'b', 6)", "altered i:1,a,5 i:11,b,6"},
		"range truncated":               {partitionedTable, "TRUNCATE t1 / TRUNCATE t", "truncate[[{0_not_null_[]}]_[{0_lt_[10]}]] t:"},
		"default truncated":             {partitionedTable, "TRUNCATE rest", "reload"},
		"list truncated":                {keyless, "TRUNCATE t1", "truncate[[{1_is_null_[]}_{1_in_[a_it's]}]]"},
		"keyless partition":             {keyless, "CREATE TABLE t2 PARTITION OF t FOR VALUES IN ('b')", "altered"},
		"keyless partition with rows":   {keyless, "CREATE TABLE t2 PARTITION OF t FOR VALUES IN ('b') / INSERT INTO t VALUES (1, 'b')", "reload"},
	} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, c.ddl).follower("t").attach()
			for step := range strings.SplitSeq(c.steps, " / ") {
				w.exec(step)
			}
			w.sees(c.want)
			if !strings.HasSuffix(c.want, "reload") && !strings.HasSuffix(c.want, "dropped") {
				w.sees("")
			}
		})
	}
}

// The stream has looked at the catalog before these, and must look again before it delivers their rows.
func TestAlterationsWhileStreaming(t *testing.T) {
	for name, c := range map[string]struct{ ddl, steps, want string }{
		"label added":    {moodTable, "ALTER TYPE mood ADD VALUE 'high' / INSERT INTO t VALUES (1, '{low,high}')", "altered i:1,{low,high}"},
		"made optional":  {plainTable, "ALTER TABLE t ALTER v DROP NOT NULL; INSERT INTO t VALUES (1)", "altered i:1,NULL"},
		"partition born": {partitionedTable, "CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (11, 'a')", "altered i:11,a"},
		"no row follows": {plainTable, "ALTER TABLE t ADD n int", "altered"},
	} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, c.ddl).follower("t").attach()
			stream := w.read()
			w.exec("INSERT INTO t SELECT -1, " + either(c.ddl == moodTable, "NULL", "'x'"))
			for delivered := false; !delivered; {
				events, err := stream.Next(w.ctx)
				w.must(err)
				for _, e := range events {
					delivered, w.at = delivered || e.Kind == connector.Commit, either(e.Kind == connector.Commit, e.Position, w.at)
				}
			}
			for step := range strings.SplitSeq(c.steps, " / ") {
				w.exec(step)
			}
			got, err := w.drain(stream)
			w.must(err)
			w.same(c.want, got)
		})
	}
}

func TestRowsBeforeAKeylessPartitionIsPublishedAreNotLost(t *testing.T) {
	w := setUp(t, keyless).follower("t").attach()
	w.exec("CREATE TABLE t2 PARTITION OF t FOR VALUES IN ('b')")
	stream := w.read()
	events, err := stream.Next(w.ctx)
	w.must(err)
	stream.Close()
	w.capture.Tables[0].Table = events[0].Detail.Alterations[0].After
	w.exec("INSERT INTO t VALUES (1, 'b')")
	w.attach().sees("reload")
}

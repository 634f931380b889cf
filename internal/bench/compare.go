package main

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// compare fails unless a contender's target has the contents of its source, and returns the number of rows. Each server
// sums a hash of every row, which takes a fraction of the time of reading them out.
func compare(t T, e entrant) (count int) {
	source, target := e.source.AdminSQL(t), e.target.AdminSQL(t) // Some peers leave the tables to the administrator.
	for _, pool := range []*sql.DB{source, target} {
		pool.SetMaxIdleConns(1)
		defer pool.Close()
	}
	alike, hash := e.source.Engine == e.target.Engine, commonHash
	if alike {
		hash = nativeHash
	}
	for _, table := range e.source.Tables(t) {
		rows := dialects[e.source.Server.Kind].Replace(cmp.Or(e.shows[table], "SELECT * FROM "+table))
		sourceHash, targetHash := hash(t, e.source, table), hash(t, e.target, table)
		var want, got digest
		var both sync.WaitGroup
		var errs [2]error
		both.Go(func() { errs[0] = want.read(source, sourceHash, "("+rows+")") })
		both.Go(func() { errs[1] = got.read(target, targetHash, table) })
		both.Wait()
		testenv.Must(t, errors.Join(errs[:]...))
		if got != want {
			if alike {
				t.Fatalf("%s left different contents in %s: %v, not %v", e.name, table, got, want)
			}
			t.Logf("  comparing %s value by value, as the engines may only spell them differently", table)
			testdb.Equal(t, e.source, e.target, table)
		}
		count += want.rows
	}
	return count
}

type digest struct {
	rows int
	sum  string
}

func (d *digest) read(db *sql.DB, hash, from string) error {
	return db.QueryRow(fmt.Sprintf("SELECT count(*), concat(coalesce(sum(%s), 0)) FROM %s r", hash, from)).Scan(&d.rows, &d.sum)
}

// nativeHash is a quick expression of the row r.
func nativeHash(t T, db *testdb.DB, table string) string {
	if db.Server.Kind == pg {
		return "hashtextextended(r::text, 0)"
	}
	return "crc32(concat_ws(','," + mysqlColumns(t, db, table, "coalesce(crc32(NAME), -1)") + "))"
}

// commonHash is the same in every engine for rows of numbers, text and times.
func commonHash(t T, db *testdb.DB, table string) string {
	if db.Server.Kind != pg {
		return "cast(conv(left(md5(concat_ws('|'," + mysqlColumns(t, db, table, "coalesce(concat(NAME), 'NULL')") + ")), 8), 16, 10) AS unsigned)"
	}
	columns := db.Query(t, `SELECT format(CASE WHEN format_type(atttypid, NULL) LIKE 'timestamp%'
			THEN $$coalesce(to_char(%I, 'YYYY-MM-DD HH24:MI:SS.US'), 'NULL')$$ ELSE $$coalesce(%I::text, 'NULL')$$ END, attname)
		FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 ORDER BY attnum`, table)
	return "('x' || left(md5(concat_ws('|'," + strings.Join(columns, ", ") + ")), 8))::bit(32)::bigint"
}

// mysqlColumns lists an expression of NAME for each column.
func mysqlColumns(t T, db *testdb.DB, table, expression string) string {
	return strings.Join(db.Query(t, "SELECT replace(?, 'NAME', column_name) FROM information_schema.columns "+
		"WHERE table_schema = database() AND table_name = ? ORDER BY ordinal_position", expression, table), ", ")
}

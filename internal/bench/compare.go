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

// compare fails unless a contender's target has the contents of its source, and returns the number of rows. Where both
// are one engine, each sums a hash of every row, which takes a fraction of the time of reading them out.
func compare(t T, e entrant) (count int) {
	source, target := e.source.AdminSQL(t), e.target.AdminSQL(t) // Some peers leave the tables to the administrator.
	for _, pool := range []*sql.DB{source, target} {
		pool.SetMaxIdleConns(1)
		defer pool.Close()
	}
	for _, table := range e.source.Tables(t) {
		var want, got digest
		if e.source.Engine != e.target.Engine {
			testdb.Equal(t, e.source, e.target, table)
			testenv.Must(t, want.read(source, "0", table))
		} else {
			hash, rows := rowHash(t, e.source, table), cmp.Or(e.shows[table], "SELECT * FROM "+table)
			var both sync.WaitGroup
			var errs [2]error
			both.Go(func() { errs[0] = want.read(source, hash, "("+dialects[e.source.Server.Kind].Replace(rows)+")") })
			both.Go(func() { errs[1] = got.read(target, hash, table) })
			both.Wait()
			if err := errors.Join(errs[:]...); err != nil || got != want {
				t.Fatalf("%s left different contents in %s: %v, not %v: %v", e.name, table, got, want, err)
			}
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

// rowHash is an expression of the row r.
func rowHash(t T, db *testdb.DB, table string) string {
	if db.Server.Kind == pg {
		return "hashtextextended(r::text, 0)"
	}
	columns := db.Query(t, "SELECT concat('coalesce(crc32(', column_name, '), -1)') FROM information_schema.columns "+
		"WHERE table_schema = database() AND table_name = ? ORDER BY ordinal_position", table)
	return "crc32(concat_ws(',', " + strings.Join(columns, ", ") + "))"
}

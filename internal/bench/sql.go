package main

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// dialects spell out the words in braces, so that one text serves every engine. Values are made from the number n.
var dialects = map[testdb.Kind]*strings.Replacer{
	pg: strings.NewReplacer(
		"{numbers to}", "(SELECT generate_series(1::bigint, ", "{end}", ") AS n) numbers",
		"{timestamp}", "timestamp(6)", "{time}", "timestamp '2024-01-01 00:00:00' + n * interval '1 second'",
		"{int}", "int", "{uuid}", "uuid", "{some uuid}", "md5(concat(n))::uuid",
		// This does not compress.
		"{long text}", "text", "{64 KiB}", "repeat((SELECT string_agg(md5(concat(n, '-', g)), '') FROM generate_series(1, 256) g), 8)",
		"{masked email}", "encode(sha256(repeat('7', 64)::bytea || sha256((repeat(']', 64) || email)::bytea)), 'hex')",
		"{random}", "random()", "{n =}", "n :=", "{count}", "changes := changes + FOUND::int;"),
	my:    mysqlDialect("(WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < ", ") SELECT n FROM s) numbers"),
	maria: mysqlDialect("(SELECT cast(seq AS signed) AS n FROM seq_1_to_", ") numbers"),
}

func mysqlDialect(numbers, end string) *strings.Replacer {
	return strings.NewReplacer(
		"{numbers to}", numbers, "{end}", end,
		"{timestamp}", "datetime(6)", "{time}", "timestamp '2024-01-01 00:00:00' + interval n second",
		"{int}", "signed", "{uuid}", "binary(16)", "{some uuid}", "unhex(md5(n))",
		"{long text}", "mediumtext", "{64 KiB}", "repeat(md5(n), 2048)",
		"{masked email}", "sha2(concat(repeat('7', 64), unhex(sha2(concat(repeat(']', 64), email), 256))), 256)",
		"{random}", "rand()", "{n =}", "SET n =", "{count}", "SET changes = changes + row_count();")
}

func execute(t T, db *testdb.DB, statements string) {
	db.Exec(t, dialects[db.Server.Kind].Replace(statements))
}

// numbers is a table of n from 1 to last.
func numbers(last int) string { return fmt.Sprintf("{numbers to}%d{end}", last) }

// pick sets n to any number from 1 to last.
func pick(last int) string { return fmt.Sprintf("{n =} 1 + floor({random} * %d);", last) }

// The statements that run a loop from a first to a last i. The final one returns the number of changes.
var (
	postgresLoop = []string{
		"SET synchronous_commit = off",
		`DO $$ DECLARE n bigint; changes bigint := 0; BEGIN FOR i IN {first}..{last} LOOP {body} END LOOP;
			PERFORM set_config('bench.changes', changes::text, false); END $$`,
		"SHOW bench.changes",
	}
	mysqlLoop = []string{
		"SET sql_log_bin = 0",
		`CREATE PROCEDURE loop{first}() BEGIN DECLARE n bigint; DECLARE changes bigint DEFAULT 0; DECLARE i bigint DEFAULT {first};
			SET autocommit = 0; WHILE i <= {last} DO {body} SET i = i + 1; END WHILE; COMMIT; SET @changes = changes; END`,
		"SET sql_log_bin = 1", "CALL loop{first}()", "SET sql_log_bin = 0", "DROP PROCEDURE loop{first}",
		"SELECT @changes",
	}
)

// loop runs a body for count values of i above after, which its sessions share, and returns the rows that {count} has
// seen changed. It runs inside the server and without durability, since making a backlog is not what is measured.
func loop(t T, db *testdb.DB, sessions, after, count int, body string) (changes int) {
	statements := postgresLoop
	if db.Server.Kind != pg {
		statements = mysqlLoop
		defer relax(t, db)()
	}
	pool, counts := db.AdminSQL(t), make([]int, sessions)
	var group errgroup.Group
	for s := range sessions {
		words := strings.NewReplacer("{first}", fmt.Sprint(after+count*s/sessions+1), "{last}", fmt.Sprint(after+count*(s+1)/sessions),
			"{body}", dialects[db.Server.Kind].Replace(body))
		group.Go(func() error {
			ctx := context.Background()
			conn, err := pool.Conn(ctx)
			if err != nil {
				return err
			}
			defer conn.Close()
			for _, statement := range statements[:len(statements)-1] {
				if _, err := conn.ExecContext(ctx, words.Replace(statement)); err != nil {
					return err
				}
			}
			return conn.QueryRowContext(ctx, statements[len(statements)-1]).Scan(&counts[s])
		})
	}
	testenv.Must(t, group.Wait())
	for _, n := range counts {
		changes += n
	}
	return changes
}

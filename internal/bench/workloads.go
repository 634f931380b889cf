package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// scale multiplies every count.
type scale float64

func (s scale) of(n int) int { return int(math.Ceil(float64(n) * float64(s))) }

// writes makes the backlog of a round, and returns how many rows it changed.
type writes func(t T, source *testdb.DB, size scale, round int) int

// data is what a source holds at first.
type data struct {
	fill func(t T, source *testdb.DB, size scale)
	// program is one that fill needs and that does not come with the server.
	program string
}

func both(a, b data) data {
	return data{program: cmp.Or(a.program, b.program), fill: func(t T, db *testdb.DB, size scale) {
		a.fill(t, db, size)
		b.fill(t, db, size)
	}}
}

var pgbenchTables = data{fill: func(t T, db *testdb.DB, size scale) {
	mustRun(t, db.Command("pgbench", "--initialize", "--quiet", fmt.Sprint("--scale=", size.of(20))))
	db.Exec(t, "ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
}}

const (
	indexedRows = 1_000_000
	// insertEvent takes its values from the expression n.
	insertEvent = `INSERT INTO events (account, kind, amount, happened, reference, note, flagged, details)
		SELECT n * 7919 % 100000, 'kind ' || n % 20, n % 100000 / 100.0, timestamptz '2024-01-01 00:00+00' + n * interval '1 second',
			md5(n::text)::uuid, repeat(md5(n::text), 2), n % 7 = 0, jsonb_build_object('n', n, 'tag', 'tag ' || n % 100)`
)

var indexedTable = data{fill: func(t T, db *testdb.DB, size scale) {
	db.Exec(t, `CREATE TABLE events (id bigserial, account int NOT NULL, kind text, amount numeric(12,2), happened timestamptz,
			reference uuid, note text, flagged boolean, details jsonb);`+
		insertEvent+fmt.Sprintf(" FROM generate_series(1::bigint, %d) n;", size.of(indexedRows))+`
		ALTER TABLE events ADD PRIMARY KEY (id); CREATE INDEX ON events (account); CREATE INDEX ON events (happened)`)
}}

var pingTable = data{fill: func(t T, db *testdb.DB, _ scale) { db.Exec(t, "CREATE TABLE ping (id int PRIMARY KEY)") }}

// pgbenchWrites runs pgbench's own transaction.
func pgbenchWrites(t T, db *testdb.DB, size scale, _ int) int {
	branches := size.of(20)
	return loop(t, db, 2, 0, size.of(200_000), pick(branches*100_000)+fmt.Sprintf(`
		DECLARE teller int := ceil(random() * %d); branch int := ceil(random() * %d); delta int := random() * 10000 - 5000;
		BEGIN
		UPDATE pgbench_accounts SET abalance = abalance + delta WHERE aid = n; {count}
		UPDATE pgbench_tellers SET tbalance = tbalance + delta WHERE tid = teller; {count}
		UPDATE pgbench_branches SET bbalance = bbalance + delta WHERE bid = branch; {count}
		INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (teller, branch, n, delta, now()); {count}
		END; COMMIT;`, branches*10, branches))
}

func randomWrites(t T, db *testdb.DB, size scale, _ int) int {
	return loop(t, db, 2, 0, size.of(400_000), pick(size.of(indexedRows))+`
		CASE floor(random() * 3)
		WHEN 0 THEN UPDATE events SET amount = amount + 1, account = account + 1 WHERE id = n;
		WHEN 1 THEN DELETE FROM events WHERE id = n;
		ELSE `+insertEvent+`;
		END CASE; {count} COMMIT;`)
}

func singleInserts(t T, db *testdb.DB, size scale, _ int) int {
	return loop(t, db, 2, 0, size.of(400_000), pick(indexedRows)+insertEvent+"; {count} COMMIT;")
}

var sysbenchTables = data{program: "sysbench", fill: func(t T, db *testdb.DB, size scale) { sysbench(t, db, size, "--rand-seed=1", "prepare") }}

// sysbenchWrites makes four changes in each transaction.
func sysbenchWrites(t T, db *testdb.DB, size scale, round int) int {
	events := size.of(50_000)
	sysbench(t, db, size, "--rand-type=uniform", fmt.Sprint("--rand-seed=", round+2), "--time=0", fmt.Sprint("--events=", events), "run")
	return 4 * events
}

func sysbench(t T, db *testdb.DB, size scale, args ...string) {
	defer relax(t, db)()
	mustRun(t, exec.Command("sysbench", append([]string{
		"oltp_write_only", "--tables=4", fmt.Sprint("--table-size=", size.of(250_000)), "--threads=2",
		"--db-driver=mysql", "--mysql-host=" + db.Host, fmt.Sprint("--mysql-port=", db.Port),
		"--mysql-db=" + db.Name, "--mysql-user=" + db.User, "--mysql-password=" + db.Password,
	}, args...)...))
}

func mustRun(t T, cmd *exec.Cmd) {
	_, err := testenv.Output(cmd)
	testenv.Must(t, err)
}

func tempFile(t T, text string) string {
	path := filepath.Join(testenv.TempDir(t), "file")
	testenv.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

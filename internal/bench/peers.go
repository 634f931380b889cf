package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

var pgDump = contender{name: `pg_dump \| psql`, prepare: func(t T, source, target *testdb.DB) mover {
	return mover{load: func() { pipe(t, dump(source), target.Client()) }}
}}

func dump(source *testdb.DB, args ...string) *exec.Cmd {
	return source.Command("pg_dump", append(args, "--no-owner", "--no-publications")...)
}

var pgcopydb = contender{name: "pgcopydb", program: "pgcopydb", prepare: func(t T, source, target *testdb.DB) mover {
	jobs := fmt.Sprint(runtime.NumCPU())
	cmd := exec.Command("pgcopydb", "clone", "--source", source.URL(), "--target", target.AsAdmin().URL(),
		"--dir", filepath.Join(testenv.TempDir(t), "work"), "--table-jobs", jobs, "--index-jobs", jobs,
		"--no-owner", "--no-acl", "--skip-extensions", "--skip-large-objects")
	// It needs the pg_dump of the server's version.
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(source.Server.Installed.Path)+":"+os.Getenv("PATH"))
	return mover{load: func() { mustRun(t, cmd) }}
}}

var subscription = subscriptionTo("subscription", "ALL TABLES")

// subscriptionTo is PostgreSQL's own logical replication, in binary, with the indexes built after the first copy.
func subscriptionTo(name, tables string) contender {
	return contender{name: name, prepare: func(t T, source, target *testdb.DB) mover {
		admin := func(db *testdb.DB, statement string) { db.Admin(t, strings.ReplaceAll(statement, "NAME", target.Name)) }
		none := func(query string) { poll(t, nil, func() bool { return target.Value(t, query) == "0" }) }
		return mover{
			load: func() {
				pipe(t, dump(source, "--section=pre-data"), target.Client())
				admin(source, "CREATE PUBLICATION NAME FOR "+tables)
				target.Admin(t, fmt.Sprintf("CREATE SUBSCRIPTION %s CONNECTION '%s' PUBLICATION %[1]s WITH (binary = true)", target.Name, source.URL()))
				none("SELECT count(*) FROM pg_subscription_rel WHERE srsubstate NOT IN ('s', 'r')")
				pipe(t, dump(source, "--section=post-data"), target.Client())
			},
			pause: func() {
				none("SELECT count(*) FROM pg_subscription_rel WHERE srsubstate <> 'r'")
				admin(target, "ALTER SUBSCRIPTION NAME DISABLE")
				none("SELECT count(pid) FROM pg_stat_subscription")
			},
			resume: func() { admin(target, "ALTER SUBSCRIPTION NAME ENABLE") },
			end: func() {
				admin(target, "DROP SUBSCRIPTION NAME")
				admin(source, "DROP PUBLICATION NAME")
			},
		}
	}}
}

// dumpOf is the dump program of a MySQL or MariaDB source, piped into the target's client.
func dumpOf(kind testdb.Kind) contender {
	c, args := contender{name: `mysqldump \| mysql`}, []string{"--ssl-mode=DISABLED", "--get-server-public-key", "--set-gtid-purged=OFF"}
	if kind == maria {
		c, args = contender{name: `mariadb-dump \| mysql`, program: "mariadb-dump"}, []string{"--skip-ssl"}
	}
	c.prepare = func(t T, source, target *testdb.DB) mover {
		cmd := source.AsAdmin().Command(strings.Fields(c.name)[0], slices.Concat(args, []string{"--single-transaction", source.Name})...)
		return mover{load: func() { pipe(t, cmd, target.Client()) }}
	}
	return c
}

// replication has the query for a source's position, and the statements that point a replica at it.
var replication = map[testdb.Kind]struct{ position, start string }{
	my: {"SHOW BINARY LOG STATUS", `SET GLOBAL replica_parallel_workers = 0;
		CHANGE REPLICATION FILTER REPLICATE_REWRITE_DB = ((%s, %s));
		CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s',
			GET_SOURCE_PUBLIC_KEY = 1, SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %s`},
	maria: {"SHOW MASTER STATUS", `SET GLOBAL replicate_rewrite_db = '%s->%s';
		CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %d, MASTER_USER = '%s', MASTER_PASSWORD = '%s',
			MASTER_USE_GTID = no, MASTER_LOG_FILE = '%s', MASTER_LOG_POS = %s`},
}

// replicaOf is a server's own replication at its fastest on few cores: one thread, no binlog of its own, no durability.
func replicaOf(kind testdb.Kind) contender {
	c := dumpOf(kind).with(func(t T, source, target *testdb.DB, m *mover) {
		m.resume = func() { target.Admin(t, "START REPLICA") }
		m.end = func() { target.Admin(t, "STOP REPLICA; RESET REPLICA ALL") }
		// The other contenders' targets are on this server too, and are durable.
		m.before, m.after = func() { durable(t, target, 0) }, func() { durable(t, target, 1) }
		// The target is level whenever it is paused.
		m.pause = func() {
			m.end()
			at := strings.Split(source.Value(t, replication[kind].position), "|")
			target.Admin(t, fmt.Sprintf(replication[kind].start,
				source.Name, target.Name, source.Host, source.Port, source.User, source.Password, at[0], at[1]))
		}
	})
	c.name, c.loader = "replica", c.name
	return c
}

var pgloader = contender{name: "pgloader", program: "pgloader", prepare: func(t T, source, target *testdb.DB) mover {
	commands := tempFile(t, fmt.Sprintf(`LOAD DATABASE FROM mysql://%s:%s@%s:%d/%s INTO %s
		WITH workers = 8, concurrency = 1, prefetch rows = 10000, on error stop
		ALTER SCHEMA '%[5]s' RENAME TO 'public';`, source.User, source.Password, source.Host, source.Port, source.Name, target.URL()))
	cmd := exec.Command("pgloader", "--quiet", "--root-dir", testenv.TempDir(t), commands)
	return mover{load: func() { mustRun(t, cmd) }}
}}

// pipe joins two commands as a shell does, with no copy through this process.
func pipe(t T, from, to *exec.Cmd) {
	output, err := from.StdoutPipe()
	testenv.Must(t, err)
	from.Stderr, to.Stdin = os.Stderr, output
	testenv.Must(t, from.Start())
	_, err = testenv.Output(to)
	testenv.Must(t, errors.Join(err, output.Close(), from.Wait()))
}

package sizes

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

const (
	mib = 1 << 20
	// budget is the runtime's peak memory, beside valueCopies of the largest value. MySQL logs an update with two.
	budget      = 256 * mib
	valueCopies = 5
	// Ten times the data may take growth times as long, plus a moment for noise.
	growth = 15
	moment = 2 * time.Second
)

var percent = flag.Int("percent", 100, "run each case at this share of its full size, and at a tenth of that")

// trial is one size of one case, between two servers of a kind.
type trial struct {
	*testing.T
	source, target *testdb.DB
	runtime        *rig.Runtime
	budget         int
	figures        []string
	// times has the duration of each timed step.
	times map[string]time.Duration
}

var cases = []struct {
	name string
	full int
	run  func(*trial, int)
}{
	{"tables", 5000, manyTables},
	{"megabytes", 100, largeValue},
	{"columns", 1000, wideTable},
	{"transaction", 5_000_000, largeTransaction},
	{"backlog", 1_000_000, slowTarget},
	{"rows", 20_000_000, longTable},
	{"tasks", 100, idleTasks},
}

func TestSizes(t *testing.T) {
	if os.Getenv("ROWSYNC_SIZES") == "" {
		t.Skip("it takes long: run `make sizes`")
	}
	report := "| Case | Engine | At a tenth | At full size |\n|---|---|---|---|\n"
	for _, c := range cases {
		for _, kind := range []testdb.Kind{testdb.KindPostgres, testdb.KindMySQL} {
			t.Run(c.name+"/"+string(kind), func(t *testing.T) {
				size := c.full * *percent / 100
				tenth, full := measure(t, kind, max(size/10, 1), c.run), measure(t, kind, size, c.run)
				for step, took := range full.times {
					if small, ok := tenth.times[step]; ok && took > growth*small+moment {
						t.Errorf("ten times the data took %.0f times as long to %s", float64(took)/float64(small), step)
					}
				}
				report += fmt.Sprintf("| %d %s | %s | %s | %s |\n", size, c.name, kind, tenth, full)
			})
		}
	}
	fmt.Print(report)
}

// measure runs a case at one size, on servers and a runtime of its own.
func measure(t *testing.T, kind testdb.Kind, size int, run func(*trial, int)) *trial {
	r := &trial{budget: budget, times: map[string]time.Duration{}}
	t.Run(strconv.Itoa(size), func(t *testing.T) {
		r.T, r.source, r.target, r.runtime = t, database(t, kind), database(t, kind), rig.Serve(t)
		run(r, size)
		peak := r.memory("VmHWM")
		r.figures = append(r.figures, fmt.Sprintf("%d MiB", peak/mib))
		if t.Log(r); peak > r.budget {
			t.Errorf("the peak is over %d MiB", r.budget/mib)
		}
	})
	return r
}

func (r *trial) String() string { return strings.Join(r.figures, ", ") }

// database has the limits on connections, and so on locks, that a server has by default, unless there are many tasks.
func database(t *testing.T, kind testdb.Kind) *testdb.DB {
	connections, senders := "max_connections=100", "max_wal_senders=10"
	if strings.Contains(t.Name(), "/tasks/") {
		connections, senders = "max_connections=1000", "max_wal_senders=200"
	}
	settings := []string{"shared_buffers=512MB", "max_wal_size=2GB", "max_replication_slots=300", connections, senders}
	if kind == testdb.KindMySQL {
		settings = []string{
			"innodb_buffer_pool_size=1G", "innodb_redo_log_capacity=1G", "max_allowed_packet=1G", connections, "cte_max_recursion_depth=10000",
		}
	}
	return testdb.Start(t, kind, testdb.Options{Settings: settings}).Database(t)
}

func (r *trial) proc(file string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", r.runtime.Process.PID(), file))
	testenv.Must(r, err)
	return string(text)
}

func (r *trial) memory(field string) int {
	kib, err := strconv.Atoi(regexp.MustCompile(field + `:\s*(\d+)`).FindStringSubmatch(r.proc("status"))[1])
	testenv.Must(r, err)
	return kib << 10
}

// cpu is the processor time that the runtime has used.
func (r *trial) cpu() time.Duration {
	var user, system time.Duration
	_, err := fmt.Sscan(strings.Join(strings.Fields(r.proc("stat"))[13:15], " "), &user, &system)
	testenv.Must(r, err)
	return (user + system) * 10 * time.Millisecond
}

func (r *trial) pick(postgres, mysql string) string {
	if r.source.Engine == api.Postgres {
		return postgres
	}
	return mysql
}

// series is a table expression with the numbers from 1 to n, a multiple of 1000, in the column g.
func (r *trial) series(n int) string {
	return r.pick(fmt.Sprintf("generate_series(1, %d) g", n), fmt.Sprintf(`(
		WITH RECURSIVE s (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s WHERE i < 999)
		SELECT (a.i * 1000 + b.i) * 1000 + c.i + 1 g FROM s a STRAIGHT_JOIN s b STRAIGHT_JOIN s c
		WHERE a.i <= %[1]d DIV 1000000 AND a.i * 1000 + b.i < %[1]d DIV 1000) series`, n))
}

// catchUp times a step until the task has caught up with it.
func (r *trial) catchUp(name string, step func()) {
	r.Helper()
	began := time.Now()
	step()
	ctx, cancel := context.WithTimeout(r.Context(), time.Hour)
	defer cancel()
	testenv.Must(r, r.runtime.Client.Wait(ctx, rig.TaskName, api.WaitCaughtUp))
	r.times[name] = time.Since(began)
	r.figures = append(r.figures, fmt.Sprintf("%s %.1f s", name, r.times[name].Seconds()))
	r.Logf("%s, with a peak of %d MiB and %v of CPU so far", r.figures[len(r.figures)-1], r.memory("VmHWM")/mib, r.cpu())
}

func (r *trial) load() {
	r.Helper()
	r.catchUp("load", func() {
		testenv.Must(r, r.runtime.Put(rig.Flow{Source: r.source, Target: r.target, Task: api.Task{ManageSource: true}}))
	})
}

// stream writes while the task is stopped, and times the catching up.
func (r *trial) stream(statements ...string) {
	r.Helper()
	r.runtime.CLI("stop", rig.TaskName).Expect(r, 0)
	r.runtime.Await(r, rig.TaskName, api.StatusStopped)
	r.write(statements...)
	r.catchUp("stream", func() { r.runtime.CLI("resume", rig.TaskName).Expect(r, 0) })
}

func (r *trial) write(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		r.source.Exec(r, statement)
	}
}

// equal compares checksums of all rows, which the two servers work out side by side.
func (r *trial) equal(tables ...string) {
	r.Helper()
	for some := range slices.Chunk(tables, 100) {
		var sums []string
		for _, table := range some {
			sums = append(sums, fmt.Sprintf("SELECT '%s', count(*), sum(hash_record_extended(t, 0)) FROM %[1]s t", table))
		}
		query := r.pick(strings.Join(sums, " UNION ALL ")+" ORDER BY 1", "CHECKSUM TABLE "+strings.Join(some, ", ")+" EXTENDED")
		var want, got string
		var both sync.WaitGroup
		both.Go(func() { want = strings.ReplaceAll(r.source.Value(r, query), r.source.Name+".", "") })
		both.Go(func() { got = strings.ReplaceAll(r.target.Value(r, query), r.target.Name+".", "") })
		// MySQL gives NULL for a table that it lacks, and PostgreSQL for one without rows.
		if both.Wait(); got != want || strings.Contains(want, "NULL") {
			r.Fatalf("the target's checksums are\n%s\nand the source's\n%s", got, want)
		}
	}
}

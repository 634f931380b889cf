package sizes

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

const (
	createItem  = "CREATE TABLE item (id bigint PRIMARY KEY, n int, name varchar(40))"
	createSmall = "CREATE TABLE t%[1]d (id int PRIMARY KEY, n int, name varchar(40), made date); INSERT INTO t%[1]d VALUES (1, %[1]d, 'a', NULL)"
)

func (r *trial) items(after, n int) string {
	return fmt.Sprintf("INSERT INTO item SELECT %d + g, g %% 1000, concat('item number ', g) FROM %s", after, r.series(n))
}

// each fills a format with the numbers below n.
func each(n int, format string) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf(format, i)
	}
	return all
}

func manyTables(r *trial, n int) {
	r.write(each(n, createSmall)...)
	r.load()
	r.stream(each(n, "UPDATE t%d SET name = 'b'")...)
	r.equal(each(n, "t%d")...)
}

func largeValue(r *trial, megabytes int) {
	r.budget += valueCopies * megabytes * 1e6
	value := func(text string) string { return fmt.Sprintf("repeat(md5('%s'), %d)", text, megabytes*1e6/32) }
	r.write("CREATE TABLE doc (id int PRIMARY KEY, body "+r.pick("text", "longtext")+")", "INSERT INTO doc VALUES (1, "+value("a")+")")
	r.load()
	r.stream(append(each(8, "INSERT INTO doc VALUES (2 + %d, "+value("b")+")"), "UPDATE doc SET body = "+value("c")+" WHERE id = 1")...)
	r.equal("doc")
}

// wideTable names the row format that the target gets, on which MySQL's checksum of fixed-width rows depends.
func wideTable(r *trial, columns int) {
	r.write("CREATE TABLE wide (id int PRIMARY KEY, "+strings.Join(each(columns-1, "c%d int"), ", ")+")"+r.pick("", " ROW_FORMAT=DYNAMIC"),
		"INSERT INTO wide SELECT g, "+strings.Join(each(columns-1, "g + %d"), ", ")+" FROM "+r.series(20_000))
	r.load()
	r.stream("UPDATE wide SET c0 = -c0")
	r.equal("wide")
}

func largeTransaction(r *trial, rows int) {
	r.write(createItem)
	r.load()
	r.stream(r.items(0, rows))
	r.equal("item")
}

// slowTarget takes a kilobyte a row through a link of 1 MB/s, from a source that gives a hundred times that. Most of
// the backlog would take minutes, so the link is freed once the runtime has had time to read all of it.
func slowTarget(r *trial, rows int) {
	proxy := rig.NewProxy(r, r.target)
	r.target = proxy.DB
	r.write("CREATE TABLE item (id bigint PRIMARY KEY, body text)")
	r.load()
	_, err := proxy.Toxics.AddToxicJson(strings.NewReader(`{"name": "slow", "type": "bandwidth", "stream": "upstream", "attributes": {"rate": 1000}}`))
	testenv.Must(r, err)
	r.write(each(rows/1000, "INSERT INTO item SELECT %d * 1000 + g, repeat('x', 1000) FROM "+r.series(1000))...)
	time.Sleep(15 * time.Second)
	r.catchUp("drain", func() { testenv.Must(r, proxy.Toxics.RemoveToxic(r.Context(), "slow")) })
	r.equal("item")
}

func longTable(r *trial, rows int) {
	// Filling is quicker in two halves at once, with no key on PostgreSQL and no log on MySQL.
	r.write(createItem, r.pick("ALTER TABLE item DROP CONSTRAINT item_pkey", "DO 0"))
	var halves sync.WaitGroup
	for _, after := range []int{0, rows / 2} {
		halves.Go(func() { r.source.Admin(r, r.pick("", "SET sql_log_bin = 0; ")+r.items(after, rows/2)) })
	}
	halves.Wait()
	r.write(r.pick("ALTER TABLE item ADD PRIMARY KEY (id)", "DO 0"))
	r.load()
	r.equal("item")
}

// idleTasks has a table for each task, in one pair of databases.
func idleTasks(r *trial, n int) {
	r.budget = 512 * mib
	r.write(each(n, createSmall)...)
	names := each(n, "t%d")
	for _, name := range names {
		r.runtime.Define(r, rig.Flow{Source: r.source, Target: r.target, Task: api.Task{Name: name}, Mappings: []api.TableMapping{{SourceTable: name}}})
	}
	for _, name := range names {
		r.runtime.Wait(r, name)
	}
	const window = 10 * time.Second
	before := r.cpu()
	time.Sleep(window)
	r.figures = append(r.figures, fmt.Sprintf("idle at %.1f%% of a core", 100*float64(r.cpu()-before)/float64(window)))
	for _, db := range []*testdb.DB{r.source, r.target} {
		connections, err := strconv.Atoi(db.Value(r, r.pick(
			"SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'rowsync%'",
			"SELECT count(*) - 1 FROM information_schema.PROCESSLIST")))
		testenv.Must(r, err)
		r.figures = append(r.figures, fmt.Sprintf("%.1f connections a task to the %s", float64(connections)/float64(n),
			map[*testdb.DB]string{r.source: "source", r.target: "target"}[db]))
	}
	r.equal(names...)
}

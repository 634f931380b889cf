package sqlserver

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/rowsync/terraform-provider-rowsync/internal/scripted"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlbase"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// markPlace is the place of the marks among the change tables.
const markPlace = 3

var markTable = scripted.Table{Name: "loop_mark", Columns: []string{"mark nvarchar(1000)", "id nchar(26)"}}

type capturedRow struct {
	changeRow
	table int
}

// session is the state of a connection.
type session struct {
	snapshot bool
	view     *scripted.State
	marks    []scripted.Write
}

// server scripts a SQL Server database.
type server struct {
	*scripted.Source
	t    *testing.T
	pace pace
	// end is the end of the log, and captured is how far the job has copied it from waiting to changes.
	end              uint64
	captured         lsn
	waiting, changes []capturedRow
	low              [4]lsn
	ddl, garbled     [][]any
	locker           *session

	history               string
	stopped, refusesLocks bool
	disabled, incomplete  [4]bool
	// before runs ahead of each statement.
	before func(query string)
}

func newServer(t *testing.T, seed uint64) *server {
	s := &server{t: t, end: 0xfff0, history: "a", pace: pace{time.Millisecond, time.Millisecond, time.Hour}, before: func(string) {}}
	s.captured = s.next()
	s.low = [4]lsn{s.captured, s.captured, s.captured, s.captured}
	docs := []string{"id int", "title nvarchar(40)"}
	for i := len(docs); i < scripted.Body; i++ {
		docs = append(docs, fmt.Sprintf("n%d smallint", i))
	}
	s.Source = &scripted.Source{
		Server: &scripted.Server{Script: s.answer}, Model: scripted.NewModel(seed, s),
		Catalog: scripted.Catalog{Queries: &catalog, Schema: "dbo", Tables: []scripted.Table{
			{Name: "items", Columns: []string{"id int", "name nvarchar(40)", "amount decimal(10,2)", "at datetime2(6)"}},
			{Name: "docs", Columns: append(docs, []string{"body nvarchar(max)", "body ntext"}[seed%2])},
			{Name: "tally", Columns: []string{"n smallint", "label varchar(10)"}, Keyless: true},
		}},
		Open: func(ctx context.Context, _ connector.Config) (connector.Database, error) {
			return open(ctx, s.pace, func(sqlbase.Dialer) driver.Connector { return s.Server })
		},
	}
	return s
}

func (s *server) next() (l lsn) {
	s.end += 2
	binary.BigEndian.PutUint64(l[2:], s.end)
	return l
}

// Only committed work reaches the change tables.
func (s *server) Begin(*scripted.Transaction)                 {}
func (s *server) Write(*scripted.Transaction, scripted.Write) {}
func (s *server) Undo(*scripted.Transaction, scripted.Write)  {}
func (s *server) Rollback(*scripted.Transaction)              {}
func (s *server) Commit(t *scripted.Transaction)              { s.commit(t.Writes) }

func (s *server) commit(writes []scripted.Write) {
	commit := s.next()
	for i, w := range writes {
		// The sequence does not rise with the command.
		at := order{commit: commit, command: int64(i + 1), sequence: lsn{9: byte(s.IntN(256))}}
		mask := make([]byte, (max(len(w.Before), len(w.After))+7)/8)
		for place := range w.After {
			if w.Before == nil || w.Before[place] != w.After[place] {
				mask[len(mask)-1-place/8] |= 1 << (place % 8)
			}
		}
		operations := [2]int64{opDelete, opInsert}
		if w.Op == connector.Update && w.Before[0] == w.After[0] && s.IntN(5) > 0 {
			operations = [2]int64{opBefore, opAfter}
		}
		for side, row := range []connector.Row{slices.Clone(w.Before), w.After} {
			if at.operation = operations[side]; row == nil {
				continue
			}
			if side == 0 && w.Table == scripted.Docs {
				_, native := s.Tables[w.Table].Column(scripted.Body)
				if native == "ntext" || at.operation == opBefore && w.Before[scripted.Body] == w.After[scripted.Body] {
					row[scripted.Body] = connector.Value{}
				}
			}
			s.waiting = append(s.waiting, capturedRow{changeRow{order: at, mask: string(mask), row: row}, w.Table})
		}
	}
}

// scan is the capture job, which copies whole transactions.
func (s *server) scan() {
	for n := s.IntN(30); len(s.waiting) > 0 && (n > 0 || s.waiting[0].commit == s.captured); n-- {
		s.captured, s.changes, s.waiting = s.waiting[0].commit, append(s.changes, s.waiting[0]), s.waiting[1:]
	}
}

// cleanUp removes the changes that have been captured. It spares heartbeats, which a barrier may be waiting for.
func (s *server) cleanUp() {
	s.changes = slices.DeleteFunc(s.changes, func(r capturedRow) bool { return r.table != markPlace && r.commit.before(s.captured) })
	s.low = [4]lsn{s.captured, s.captured, s.captured, s.captured}
}

// show gives a value as the driver does.
func show(native string, v connector.Value) any {
	switch {
	case v.State == connector.Null:
		return nil
	case strings.HasSuffix(native, "int"):
		return sqlbase.Number(v.Text)
	case strings.HasPrefix(native, "decimal"):
		return []byte(v.Text)
	case strings.HasPrefix(native, "datetime2"):
		at, _ := time.Parse(time.DateTime, v.Text)
		return at
	}
	return v.Text
}

func one(values ...any) [][]any { return [][]any{values} }

func (s *server) table(place int) scripted.Table {
	if place == markPlace {
		return markTable
	}
	return s.Tables[place]
}

func (s *server) answer(conn *scripted.Conn, query string, args []any) ([][]any, error) {
	if conn.State == nil {
		conn.State = &session{}
	}
	own := conn.State.(*session)
	if s.before(query); s.locker == nil {
		s.Run(s.IntN(4))
	}
	if !s.stopped && s.IntN(3) == 0 {
		s.scan()
	}
	if rows, ok := s.Answer(query); ok {
		return rows, nil
	}
	has := func(text string) bool { return strings.Contains(query, text) }
	switch {
	case query == setup, query == "BEGIN", has("sys.masked_columns"):
	case query == aboutQuery:
		return one("guid", "dbo", int64(1), "app"), nil
	case scripted.Is(query, garbledQuery):
		return s.garbled, nil
	case has("recovery_fork_guid"):
		return one(s.history, true, int64(1), int64(0), int64(1), int64(65536), int64(1)), nil
	case has("DATEDIFF(minute"):
		return one(int64(0), int64(1)), nil
	case query == "BEGIN SNAPSHOT":
		own.snapshot = true
	case has("TABLOCK") && s.refusesLocks:
		return nil, mssql.Error{Number: 1222}
	case has("TABLOCK"):
		s.Settle()
		s.locker = own
	case has("INSERT INTO [rowsync].[loop_mark]"):
		own.marks = markWrites(args[1].(string), args[0].(string))
	case query == "COMMIT", query == "ROLLBACK":
		if query == "COMMIT" {
			s.commit(own.marks)
		}
		if *own = (session{}); s.locker == own {
			s.locker = nil
		}
	case has("cdc"):
		return s.cdc(query, args), nil
	default:
		if own.view == nil || !own.snapshot {
			own.view = new(s.Now())
		}
		rows, ok := s.Select(query, args, *own.view, show)
		if !ok {
			s.t.Errorf("the script does not know: %s", query)
			return nil, mssql.Error{Number: 102}
		}
		return rows, nil
	}
	return nil, nil
}

func markWrites(mark, id string) []scripted.Write {
	row := connector.Row{connector.Of(mark), connector.Of(id)}
	return []scripted.Write{
		{Table: markPlace, Change: connector.Change{Op: connector.Insert, After: row}},
		{Table: markPlace, Change: connector.Change{Op: connector.Delete, Before: row}},
	}
}

var (
	changeTable = regexp.MustCompile(`\[cdc\]\.\[i(\d)_CT\]`)
	probe       = regexp.MustCompile(`SELECT (\d+) WHERE EXISTS \(SELECT 1 FROM \[cdc\]\.\[i(\d)_CT\]`)
)

const commitTime = int64(1_798_898_400_000) // 14:00 on 2 January 2027, by a clock that is two hours ahead

func (s *server) cdc(query string, args []any) (rows [][]any) {
	at := func(i int) lsn { return lsnOf(sqlbase.Text(args[i])) }
	instance := func() int { return int(sqlbase.Number(args[0].(string)[1:])) }
	switch has := func(text string) bool { return strings.Contains(query, text) }; {
	case query == capturedQuery:
		return one(slices.Clone(s.captured[:]), int64(120), commitTime)
	case scripted.Is(query, instancesQuery):
		for place, schema := range []string{"dbo", "dbo", "dbo", ledgerSchema} {
			if table := s.table(place); !s.disabled[place] {
				rows = append(rows, []any{schema, table.Name, fmt.Sprint("i", place), slices.Clone(s.low[place][:]), s.incomplete[place], fmt.Sprint(table)})
			}
		}
	case has("k.column_ordinal"):
		for place := range s.table(instance()).Columns {
			name, _ := s.table(instance()).Column(place)
			rows = append(rows, []any{name, int64(place + 1)})
		}
	case has("SELECT start_lsn FROM cdc.change_tables"):
		return one(slices.Clone(s.low[instance()][:]))
	case has("ddl_history"):
		return slices.DeleteFunc(slices.Clone(s.ddl), func(row []any) bool {
			l := lsnOf(sqlbase.Text(row[1]))
			return !at(0).before(l) || at(1).before(l)
		})
	case has("[id] = @p2"):
		for _, r := range s.changes {
			if r.table == markPlace && at(0).before(r.commit) && r.row[1].Text == args[1] {
				return one(r.commit[:])
			}
		}
		return one(nil)
	case probe.MatchString(query):
		for _, m := range probe.FindAllStringSubmatch(query, -1) {
			if slices.ContainsFunc(s.changes, func(r capturedRow) bool {
				return strconv.Itoa(r.table) == m[2] && at(0).before(r.commit) && !at(1).before(r.commit)
			}) {
				rows = append(rows, []any{m[1]})
			}
		}
	case has("TOP (@p6)"):
		return s.page(query, order{at(0), args[1].(int64), at(2), args[3].(int64)}, at(4), args[5].(int))
	default:
		s.t.Errorf("the script does not know: %s", query)
	}
	return rows
}

func (s *server) page(query string, after order, end lsn, limit int) (rows [][]any) {
	place := int(sqlbase.Number(changeTable.FindStringSubmatch(query)[1]))
	table := s.table(place)
	fields := table.Fields(query)
	for _, r := range s.changes {
		if r.table != place || r.compare(after) <= 0 || end.before(r.commit) || len(rows) == limit {
			continue
		}
		values := []any{r.commit[:], r.command, r.sequence[:], r.operation, []byte(r.mask), commitTime}
		for _, field := range fields {
			_, native := table.Column(field)
			values = append(values, show(native, r.row[field]))
		}
		rows = append(rows, values)
	}
	return rows
}

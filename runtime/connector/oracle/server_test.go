package oracle

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/sijms/go-ora/v2/network"

	"github.com/rowsync/terraform-provider-rowsync/internal/scripted"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlbase"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const noRowID = "AAAAAAAAAAAAAAAAAA"

// redoRow is a row of V$LOGMNR_CONTENTS, before it is cut into pieces.
type redoRow struct {
	scn, code                  int
	slot, sequence             int
	record, table, rowID, redo string
	user, info                 string
	undo                       bool
}

type redoFile struct {
	sequence, first, next int
	rows                  []redoRow
	deleted               bool
}

// writer is the server's side of a transaction.
type writer struct {
	slot, sequence int
	// private holds redo back until the commit or a log switch, as a private strand does.
	private bool
	held    []redoRow
}

// mining is the state of a LogMiner session.
type mining struct {
	files      []*redoFile
	start, end int
}

// server scripts an Oracle database.
type server struct {
	*scripted.Source
	t            *testing.T
	scn, written int
	files        []*redoFile
	records      int
	writers      map[*scripted.Transaction]*writer
	started      map[*scripted.Transaction]int
	// commits has the SCN of each of the model's states.
	commits []int
	shares  bool // the next commit may have the SCN of the last

	user, history    string
	threads          int
	common, unlogged bool
	lateRows         int
	// jump is the number of SCNs that lie between two logs.
	jump int
}

func newServer(t *testing.T, seed uint64) *server {
	s := &server{
		t: t, scn: 1000, files: []*redoFile{{sequence: 1, first: 900}}, commits: []int{0}, user: "APP", history: "1", threads: 1,
		writers: map[*scripted.Transaction]*writer{}, started: map[*scripted.Transaction]int{}, common: seed%2 == 0,
	}
	docs := []string{"ID NUMBER(10,0)", "TITLE NVARCHAR2(40)"}
	for i := len(docs); i < scripted.Body; i++ {
		docs = append(docs, fmt.Sprintf("N%d NUMBER(4,0)", i))
	}
	s.Source = &scripted.Source{
		Server: &scripted.Server{Script: s.answer}, Model: scripted.NewModel(seed, s),
		Catalog: scripted.Catalog{Queries: &catalog, Schema: "APP", Tables: []scripted.Table{
			{Name: "ITEMS", Columns: []string{"ID NUMBER(10,0)", "NAME VARCHAR2(40 CHAR)", "AMOUNT NUMBER(10,2)", "AT TIMESTAMP(6)"}},
			{Name: "DOCS", Columns: append(docs, "BODY CLOB")},
			{Name: "TALLY", Columns: []string{"N NUMBER(4,0)", "LABEL VARCHAR2(10 BYTE)"}, Keyless: true},
		}},
		Open: func(ctx context.Context, _ connector.Config) (connector.Database, error) {
			return open(ctx, time.Millisecond, func(sqlbase.Dialer) driver.Connector { return s.Server })
		},
	}
	return s
}

func (s *server) current() *redoFile { return s.files[len(s.files)-1] }

func (s *server) tick() int {
	s.scn, s.shares = s.scn+1, false
	return s.scn
}

func (s *server) flush(w *writer) {
	for _, row := range w.held {
		if s.records++; row.scn < s.written {
			s.lateRows++
		}
		row.record = fmt.Sprintf(" 0x%06x.%08x.0010 ", s.current().sequence, s.records)
		s.current().rows, s.written = append(s.current().rows, row), max(s.written, row.scn)
	}
	w.held = nil
}

func (s *server) switchLog() {
	for _, w := range s.writers {
		s.flush(w)
	}
	s.current().next = s.tick()
	s.scn += s.jump
	s.files = append(s.files, &redoFile{sequence: s.current().sequence + 1, first: s.scn})
}

func (s *server) log(t *scripted.Transaction, row redoRow) {
	w := s.writers[t]
	if row.scn == 0 {
		row.scn = s.tick()
	}
	row.slot, row.sequence = w.slot, cmp.Or(row.sequence, w.sequence)
	if w.held = append(w.held, row); !w.private || row.code == codeCommit || row.code == codeRollback {
		s.flush(w)
	}
}

func (s *server) Begin(t *scripted.Transaction) {
	if s.IntN(8) == 0 {
		s.switchLog()
	}
	w := &writer{sequence: t.ID, private: s.IntN(3) == 0}
	for taken := true; taken; {
		w.slot, taken = w.slot+1, false
		for _, other := range s.writers {
			taken = taken || other.slot == w.slot
		}
	}
	s.writers[t] = w
	s.log(t, redoRow{code: codeStart, user: s.user})
	s.started[t] = s.scn
}

func (s *server) Commit(t *scripted.Transaction) {
	if !s.shares || s.IntN(2) == 0 {
		s.tick()
	}
	s.commits, s.shares = append(s.commits, s.scn), true
	s.end(t, redoRow{code: codeCommit, scn: s.scn})
}

func (s *server) Rollback(t *scripted.Transaction) {
	s.end(t, redoRow{code: codeRollback, sequence: s.IntN(2) * anySequence})
}

func (s *server) end(t *scripted.Transaction, row redoRow) {
	s.log(t, row)
	delete(s.writers, t)
	delete(s.started, t)
}

// show prints a value as a query does.
func show(native string, v connector.Value) any {
	switch {
	case v.State == connector.Null:
		return nil
	case strings.HasPrefix(native, "NUMBER") && strings.Contains(v.Text, "."):
		return strings.TrimRight(strings.Replace(v.Text, "0.", ".", 1), "0")
	case strings.HasPrefix(native, "TIMESTAMP"):
		clock, fraction, _ := strings.Cut(v.Text, ".")
		return " " + clock + "." + (fraction + "000000000")[:9]
	}
	return v.Text
}

func literal(native string, v connector.Value) string {
	if v.State == connector.Null {
		return "NULL"
	}
	text := "'" + strings.ReplaceAll(sqlbase.Text(show(native, v)), "'", "''") + "'"
	switch {
	case strings.HasPrefix(native, "TIMESTAMP"):
		return "TO_TIMESTAMP(" + text + ")"
	case strings.HasPrefix(native, "NVARCHAR2") && !sqlbase.IsASCII(text):
		escaped := ""
		for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(text, `\`, `\\`))) {
			if unit < 0x80 {
				escaped += string(rune(unit))
			} else {
				escaped += fmt.Sprintf(`\%04X`, unit)
			}
		}
		return "UNISTR(" + escaped + ")"
	}
	return text
}

// parts renders the columns of a row, apart from its LOB and those that are the same in another row.
func (s *server) parts(table int, row, other connector.Row, render func(name, value string) string) (parts []string) {
	for place, value := range row {
		if name, native := s.Tables[table].Column(place); native != "CLOB" && (other == nil || other[place] != value) {
			parts = append(parts, render(`"`+name+`"`, literal(native, value)))
		}
	}
	return parts
}

func assign(name, value string) string { return name + " = " + value }

func (s *server) where(table int, row connector.Row) string {
	return " where " + strings.Join(s.parts(table, row, nil, func(name, value string) string {
		if value == "NULL" {
			return name + " IS NULL"
		}
		return assign(name, value)
	}), " and ")
}

func (s *server) insert(table int, row connector.Row) string {
	names := s.parts(table, row, nil, func(name, _ string) string { return name })
	values := s.parts(table, row, nil, func(_, value string) string { return value })
	if table == scripted.Docs {
		names, values = append(names, `"BODY"`), append(values, "EMPTY_CLOB()")
	}
	return fmt.Sprintf(`insert into "APP".%q(%s) values (%s)`, s.Tables[table].Name, strings.Join(names, ","), strings.Join(values, ","))
}

func rowID(w scripted.Write) string { return fmt.Sprintf("AAAR%014d", w.Row) }

func changesLOB(w scripted.Write) bool {
	return w.Table == scripted.Docs && w.After != nil && (w.Before == nil || w.Before[scripted.Body] != w.After[scripted.Body])
}

func (s *server) Write(t *scripted.Transaction, w scripted.Write) {
	row := redoRow{table: s.Tables[w.Table].Name, rowID: rowID(w), user: "UNKNOWN"}
	name := `"APP"."` + row.table + `"`
	switch w.Op {
	case connector.Insert:
		if row.code, row.redo = codeInsert, s.insert(w.Table, w.After); w.Table == scripted.Docs {
			row.rowID = noRowID
		}
	case connector.Delete:
		row.code, row.redo = codeDelete, "delete from "+name+s.where(w.Table, w.Before)
	default:
		if set := s.parts(w.Table, w.After, w.Before, assign); set != nil {
			row.code, row.redo = codeUpdate, "update "+name+" set "+strings.Join(set, ", ")+s.where(w.Table, w.Before)
		}
	}
	if row.code != 0 {
		s.log(t, row)
	}
	if !changesLOB(w) {
		return
	}
	body := w.After[scripted.Body]
	row.code, row.redo = codeUpdate, "update "+name+` set "BODY" = `+literal("CLOB", body)+s.where(w.Table, w.After)
	if len(body.Text) > 100 {
		row.code, row.rowID = codeWrite, noRowID
		row.redo = "DECLARE \n loc_c CLOB; \n buf_c VARCHAR2(6222); \nBEGIN\n" + ` select "BODY" into loc_c from ` + name + s.where(w.Table, w.After) +
			" for update;\n buf_c := " + literal("CLOB", body) + ";\n dbms_lob.write(loc_c, 1, 1, buf_c);\nEND;"
	}
	s.log(t, row)
}

func (s *server) Undo(t *scripted.Transaction, w scripted.Write) {
	row := redoRow{table: s.Tables[w.Table].Name, rowID: rowID(w), undo: true, sequence: s.IntN(2) * anySequence, code: codeUpdate}
	name := `"APP"."` + row.table + `"`
	switch set := s.parts(w.Table, w.Before, w.After, assign); {
	case w.Op == connector.Insert:
		row.code, row.redo = codeDelete, "delete from "+name+" where ROWID = '"+row.rowID+"'"
	case w.Op == connector.Delete:
		row.code, row.redo = codeInsert, s.insert(w.Table, w.Before)
	case set == nil:
		row.redo = "update " + name + ` set "BODY" = EMPTY_CLOB()`
	default:
		row.redo = "update " + name + " set " + strings.Join(set, ", ")
	}
	s.log(t, row)
}

// commitRows commits a transaction that the model does not know.
func (s *server) commitRows(rows ...redoRow) {
	t := &scripted.Transaction{ID: 1_000_000 + s.scn}
	s.Begin(t)
	for _, row := range rows {
		s.log(t, row)
	}
	s.end(t, redoRow{code: codeCommit})
}

func one(values ...any) [][]any {
	for i, value := range values {
		if n, ok := value.(int); ok {
			values[i] = strconv.Itoa(n) // the driver gives every NUMBER as text
		}
	}
	return [][]any{values}
}

func integer(arg any) int { return int(sqlbase.Number(sqlbase.Text(arg))) }

var asOfClause = regexp.MustCompile(`AS OF SCN (\d+)`)

func (s *server) answer(conn *scripted.Conn, query string, args []any) ([][]any, error) {
	s.Run(s.IntN(4))
	if rows, ok := s.Answer(query); ok {
		return rows, nil
	}
	state := s.Now()
	if m := asOfClause.FindStringSubmatch(query); m != nil {
		after, _ := slices.BinarySearch(s.commits, integer(m[1])+1)
		state = s.States[after-1]
	}
	if rows, ok := s.Select(query, args, state, show); ok {
		for _, row := range rows { // the driver may give NULL for an empty LOB
			if strings.Contains(query, "GETLENGTH") && row[len(row)-1] == "" {
				row[len(row)-2] = nil
			}
		}
		return rows, nil
	}
	has := func(text string) bool { return strings.Contains(query, text) }
	switch {
	case query == aboutQuery:
		return one("1/2", "APP", 3, "SHOP", map[bool]string{true: "YES", false: "NO"}[s.common], utf8Charset, "19.0.0.0.0"), nil
	case query == stateQuery:
		now := time.Now().In(time.FixedZone("", 7200)).Format(time.DateTime + ".000000 -07:00")
		return one(s.history, s.written, s.threads, now, "ARCHIVELOG", "YES", map[bool]string{true: "NO", false: "YES"}[s.unlogged], "YES"), nil
	case has("CURRENT_SCN"):
		return one(s.tick()), nil
	case query == nudge:
		s.written = s.tick()
	case has("MIN(START_SCN)"):
		oldest := 0
		for _, scn := range s.started {
			oldest = min(cmp.Or(oldest, scn), scn)
		}
		return one(oldest), nil
	case query == filesQuery:
		return s.list(integer(args[0])), nil
	case has("WHERE 1 = 0"), has("ALTER SESSION"), has("ALL_POLICIES"), has("REDACTION_POLICIES"), has("ALL_LOG_GROUPS"):
	case has("SESSION_PRIVS"):
		return [][]any{{"LOGMINING"}, {"SET CONTAINER"}}, nil
	case has("OBJECT_NAME = 'DBMS_LOGMNR'"):
		return one("DBMS_LOGMNR"), nil
	case has("LOGMNR"):
		if conn.State == nil {
			conn.State = &mining{}
		}
		return s.logMiner(conn.State.(*mining), query, args)
	default:
		s.t.Errorf("the script does not know: %s", query)
		return nil, network.NewOracleError(900)
	}
	return nil, nil
}

func (s *server) list(after int) (rows [][]any) {
	for i, file := range s.files {
		if file.next != 0 && file.next <= after {
			continue
		}
		if file.next != 0 && !file.deleted {
			rows = append(rows, one(file.sequence, file.first, file.next, 1000, fmt.Sprint("archive ", file.sequence))...)
		}
		if i >= len(s.files)-2 {
			rows = append(rows, one(file.sequence, file.first, file.next, 1000, fmt.Sprint("online ", file.sequence))...)
		}
	}
	return rows
}

func (s *server) logMiner(m *mining, query string, args []any) (rows [][]any, _ error) {
	switch has := func(text string) bool { return strings.Contains(query, text) }; {
	case has("END_LOGMNR"):
		m.files = nil
	case has("ADD_LOGFILE") && !s.common:
		return nil, network.NewOracleError(65040)
	case has("ADD_LOGFILE"):
		if has(".NEW") {
			m.files = nil
		}
		file := s.files[integer(strings.Fields(args[0].(string))[1])-1]
		if slices.Contains(m.files, file) {
			return nil, network.NewOracleError(1289)
		}
		m.files = append(m.files, file)
	case has("V$LOGMNR_LOGS"):
		for _, file := range m.files {
			rows = append(rows, one(file.sequence)...)
		}
	case query == startMining:
		if m.start, m.end = integer(args[0]), integer(args[1]); !s.common {
			m.files = slices.Clone(s.files)
		}
		if m.start > m.end {
			return nil, network.NewOracleError(1281)
		}
	default:
		return s.contents(m, args), nil
	}
	return rows, nil
}

// contents gives only what is in the added files and the range, as LogMiner does, and says nothing of the rest.
func (s *server) contents(m *mining, args []any) (rows [][]any) {
	var found []redoRow
	for _, file := range m.files {
		for _, row := range file.rows {
			inRange := row.scn >= m.start && row.scn <= min(m.end, integer(args[0])) && (row.scn > integer(args[1]) || row.record > args[2].(string))
			if inRange && (row.table == "" || row.table == markTable || row.code == codeDDL || slices.Contains(args, any(row.table))) {
				found = append(found, row)
			}
		}
	}
	// Commits that share an SCN come in no particular order.
	slices.SortStableFunc(found, func(a, b redoRow) int { return cmp.Or(a.scn-b.scn, a.slot-b.slot) })
	for _, row := range found {
		pieces := slices.Collect(slices.Chunk([]byte(row.redo+" "), 150))
		for i, piece := range pieces {
			rows = append(rows, one(row.scn, row.record, row.code, 7, row.slot, row.sequence, "2027-01-02 14:00:00", row.user,
				"APP", row.table, row.rowID, row.undo, 0, row.info, i < len(pieces)-1, string(piece))...)
		}
	}
	return rows
}

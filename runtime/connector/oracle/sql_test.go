package oracle

import (
	"context"
	"database/sql/driver"
	"strings"
	"testing"

	"github.com/sijms/go-ora/v2/network"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/scripted"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlbase"
)

// target opens an empty database that takes every statement.
func target(t *testing.T, charset int, transcript *scripted.Transcript) connector.Database {
	empty := scripted.Catalog{Queries: &catalog}
	server := &scripted.Server{Script: func(_ *scripted.Conn, query string, args []any) ([][]any, error) {
		if query == aboutQuery {
			return one("1/2", "APP", 0, "SHOP", "NO", charset, "19.0.0.0.0"), nil
		}
		if _, ok := empty.Answer(query); !ok {
			transcript.Add(query, args)
		}
		if strings.Contains(query, "CURRENT_SCN") || strings.Contains(query, "LAST_NUMBER") {
			return one(501, 2), nil
		}
		return nil, nil
	}}
	db, err := open(context.Background(), 0, func(sqlbase.Dialer) driver.Connector { return server })
	testenv.Must(t, err)
	t.Cleanup(db.Close)
	return db
}

func TestGoldenTarget(t *testing.T) {
	var transcript scripted.Transcript
	transcript.Exercise(t, target(t, utf8Charset, &transcript))
	transcript.Check(t, "target.sql")
}

func TestGoldenCapture(t *testing.T) {
	s := newServer(t, 0)
	var transcript scripted.Transcript
	seen := map[string]bool{}
	s.Script = func(conn *scripted.Conn, query string, args []any) ([][]any, error) {
		if _, ok := s.Answer(query); !ok && !seen[query] {
			seen[query] = true
			transcript.Add(query, nil)
		}
		return s.answer(conn, query, args)
	}
	f := s.Attach(t)
	stream, err := f.Log.Read(f.Ctx, f.Capture, f.At)
	testenv.Must(t, err)
	_, err = stream.Next(f.Ctx)
	testenv.Must(t, err)
	stream.Close()
	transcript.Check(t, "capture.sql")
}

func TestRefusesSilentChanges(t *testing.T) {
	const western = 31 // WE8ISO8859P1
	ctx, db := context.Background(), target(t, western, new(scripted.Transcript))
	session, err := db.Session(ctx, "")
	testenv.Must(t, err)
	defer session.Close()
	digits := func(n int) string { return strings.Repeat("7", n) }
	for _, test := range [][3]string{ // a type, a value that it holds, and one that it would change
		{text40, "é", "ő"},
		{"NUMBER", digits(40), digits(41)},
		{"NUMBER", "7." + digits(38), "7." + digits(39)},
		{"NUMBER", "0." + strings.Repeat("0", 129) + "1", "0." + strings.Repeat("0", 130) + "1"},
		{"NUMBER(5,-2)", "1200", "1250"},
		{"FLOAT(10)", "1.234", "1.2345"},
		{"DATE", "1582-10-15 00:00:00", "1582-10-14 23:59:59"},
	} {
		for i, want := range []connector.Class{connector.Fatal, connector.Refused} {
			err := session.Write(ctx, &connector.Batch{Table: tableOf(test[0]).Table, Op: connector.Insert, Rows: []connector.Row{values(test[1+i])}})
			if (err != nil) != (i == 1) || connector.ClassOf(err) != want {
				t.Errorf("%s into %s gives %v", test[1+i], test[0], err)
			}
		}
	}
}

func TestSurrogatePairs(t *testing.T) {
	ctx, table := context.Background(), tableOf(text40).Table
	if got, err := (dialect{}).Decode(table.Columns[0].Type, "한\xed\xa0\xbd\xed\xb8\x80"); err != nil || got != "한😀" {
		t.Errorf("two halves are read as %q, %v", got, err)
	}
	session, err := target(t, cesuCharset, new(scripted.Transcript)).Session(ctx, "")
	testenv.Must(t, err)
	defer session.Close()
	testenv.Must(t, session.Write(ctx, &connector.Batch{Table: table, Op: connector.Insert, Rows: []connector.Row{values("한")}}))
	err = session.Write(ctx, &connector.Batch{Table: table, Op: connector.Insert, Rows: []connector.Row{values("😀")}})
	if connector.ClassOf(err) != connector.Refused {
		t.Errorf("a character that the driver would store malformed gives %v", err)
	}
}

func TestFiltersTellEmptyFromNULL(t *testing.T) {
	var transcript scripted.Transcript
	ctx, table := context.Background(), tableOf("CLOB", "BLOB", "RAW(9)").Table
	session, err := target(t, utf8Charset, &transcript).Session(ctx, "")
	testenv.Must(t, err)
	defer session.Close()
	transcript.Reset()
	table.TableName = connector.TableName{Schema: "ERP", Name: "T"}
	for _, c := range []connector.Comparison{
		{Op: api.OpEq, Values: []string{""}}, {Op: api.OpNotIn, Values: []string{"a", ""}}, {Op: api.OpLike, Values: []string{""}},
		{Op: api.OpLike, Values: []string{"%%"}}, {Column: 1, Op: api.OpLt, Values: []string{"\x00"}}, {Column: 2, Op: api.OpNe, Values: []string{""}},
	} {
		testenv.Must(t, session.Read(ctx, connector.Query{Table: table, Columns: []int{2}, Where: connector.Filter{{c}}}, nil))
	}
	transcript.Check(t, "empty.sql")
}

func TestRedactionIsRefused(t *testing.T) {
	const exempt, look = `Run: GRANT EXEMPT REDACTION POLICY TO "APP";`, `Run: GRANT SELECT ON SYS.REDACTION_POLICIES TO "APP";`
	for name, test := range map[string]struct {
		privilege, redacted string
		view                bool
		remedy              string
	}{
		"a policy on the table": {redacted: "T", remedy: exempt},
		"a policy on another":   {redacted: "OTHER"},
		"a view over any table": {redacted: "OTHER", view: true, remedy: exempt},
		"policies out of sight": {remedy: look},
		"an exempt account":     {privilege: "EXEMPT REDACTION POLICY"},
	} {
		table := tableOf(text40).Table
		table.TableName, table.View = connector.TableName{Schema: "ERP", Name: "T"}, test.view
		server := &scripted.Server{Script: func(_ *scripted.Conn, query string, _ []any) ([][]any, error) {
			switch {
			case query == aboutQuery:
				return one("1/2", "APP", 0, "SHOP", "NO", utf8Charset, "19.0.0.0.0"), nil
			case strings.Contains(query, "CURRENT_SCN"):
				return one(501), nil
			case query == "SELECT PRIVILEGE FROM SESSION_PRIVS":
				return one(test.privilege), nil
			case !strings.Contains(query, "REDACTION_POLICIES"):
				return nil, nil
			case test.redacted == "":
				return nil, network.NewOracleError(942)
			}
			return one(table.Schema, test.redacted, "MASK_CARDS"), nil
		}}
		db, err := open(t.Context(), 0, func(sqlbase.Dialer) driver.Connector { return server })
		testenv.Must(t, err)
		findings, err := db.CheckRead(t.Context(), []*connector.Table{table})
		if db.Close(); err != nil || (findings.Err() == nil) != (test.remedy == "") || !strings.HasSuffix(findings.Error(), test.remedy) {
			t.Errorf("%s gives %v, %v", name, findings, err)
		}
	}
}

func TestLOBsAreBoundLast(t *testing.T) {
	var transcript scripted.Transcript
	ctx, table := context.Background(), tableOf("CLOB", text40).Table
	session, err := target(t, utf8Charset, &transcript).Session(ctx, "")
	testenv.Must(t, err)
	defer session.Close()
	testenv.Must(t, session.Write(ctx, &connector.Batch{Table: table, Op: connector.Insert, Rows: []connector.Row{values("lob", "plain")}}))
	want := `("B", "A") VALUES (:1, :2)` + "\n" + `  --  []string{"plain"}`
	if !strings.Contains(transcript.String(), want) {
		t.Errorf("the statements lack %s:\n%s", want, transcript.String())
	}
}

func TestNULLsThatAreNoValues(t *testing.T) {
	table := tableOf("NUMBER", "NUMBER", "NUMBER")
	table.Columns[1].Generated, table.Columns[2].NotNull = &connector.Expression{Unlogged: true}, true
	change, err := table.change(`update "APP"."T" set "A" = '2', "B" = NULL where "A" = '1' and "C" IS NULL`, new(connector.Slab))
	if err != nil || change.After[1] != unknown || change.After[2].State != connector.Unchanged {
		t.Errorf("got %v, %v", change, err)
	}
}

func TestRunTakesStatementsAsTyped(t *testing.T) {
	var transcript scripted.Transcript
	ctx := context.Background()
	session, err := target(t, utf8Charset, &transcript).Session(ctx, "")
	testenv.Must(t, err)
	defer session.Close()
	for typed, want := range map[string]string{
		"create index i on t (a);\r\n":            "create index i on t (a)",
		"update beginners set a = 4 / 2\n/\n":     "update beginners set a = 4 / 2",
		"-- figures\nBEGIN p; END;\r\n/\r\n":      "-- figures\nBEGIN p; END;",
		"create or replace procedure p as x end;": "create or replace procedure p as x end;",
	} {
		transcript.Reset()
		if testenv.Must(t, session.Run(ctx, typed)); transcript.String() != want+"\n" {
			t.Errorf("%q is sent as %q", typed, transcript.String())
		}
	}
}

func TestWrittenTypes(t *testing.T) {
	db := target(t, utf8Charset, new(scripted.Transcript))
	for native, want := range map[string]connector.Kind{
		"number(12, 3)": connector.Decimal, "Varchar2(10 Char)": connector.Text, "timestamp(3) with time zone": connector.Instant,
		"varchar2": "", "long": "", "date default sysdate": "", "number, b number": "", "number); drop table t --": "", "clob/**/": "",
	} {
		wish := &connector.Table{Columns: []connector.Column{{Name: "c", Type: connector.Type{Native: native}}}}
		table, err := db.Design(context.Background(), wish)
		if (err != nil) != (want == "") || err == nil && table.Columns[0].Type.Kind != want {
			t.Errorf("%q gives %+v, %v", native, table, err)
		}
	}
}

func TestErrors(t *testing.T) {
	for number, want := range map[int]connector.Class{
		1: connector.Duplicate, 1400: connector.Refused, 20001: connector.Refused, 60: connector.Transient, 1017: connector.Login, 942: connector.Fatal,
	} {
		if got := classify(network.NewOracleError(number)); got.Class != want {
			t.Errorf("%s has class %d, want %d", got.Code, got.Class, want)
		}
	}
	duplicate := classify(&network.OracleError{ErrCode: 1, ErrMsg: "ORA-00001: unique constraint violated\nORA-03301: row with (A:'secret')"})
	if duplicate.Code != "ORA-00001" || strings.Contains(duplicate.Error(), "secret") {
		t.Errorf("a duplicate gives %s: %v", duplicate.Code, duplicate)
	}
}

func TestRealDriver(t *testing.T) { scripted.CheckDriver(t, api.Oracle, Open) }

package sqlserver

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/scripted"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlbase"
)

// target opens an empty database that takes every statement.
func target(t *testing.T, transcript *scripted.Transcript) connector.Database {
	empty, copied := scripted.Catalog{Queries: &catalog}, 0
	server := &scripted.Server{Script: func(_ *scripted.Conn, query string, args []any) ([][]any, error) {
		if query == aboutQuery {
			return one("guid", "dbo", int64(1), "app"), nil
		}
		if strings.HasPrefix(query, "INSERTBULK") && len(args) > 0 {
			if copied++; copied > 2 {
				return nil, nil
			}
		}
		if _, ok := empty.Answer(query); !ok {
			transcript.Add(query, args)
		}
		if strings.HasPrefix(query, "SELECT name FROM sys.columns") {
			return [][]any{{"id"}, {"code"}, {"name"}}, nil
		}
		return nil, nil
	}}
	db, err := open(context.Background(), pace{}, func(sqlbase.Dialer) driver.Connector { return server })
	testenv.Must(t, err)
	t.Cleanup(db.Close)
	return db
}

func tableOf(natives ...string) *connector.Table {
	table := &connector.Table{TableName: connector.TableName{Schema: "dbo", Name: "t"}}
	for i, native := range natives {
		t, _ := dialect{}.Type(native, "Latin1_General_CI_AS")
		table.Columns = append(table.Columns, connector.Column{Name: fmt.Sprint("c", i), Type: t})
	}
	return table
}

func newSession(t *testing.T, db connector.Database) connector.Session {
	session, err := db.Session(context.Background(), "")
	testenv.Must(t, err)
	t.Cleanup(session.Close)
	return session
}

func TestGoldenTarget(t *testing.T) {
	var transcript scripted.Transcript
	ctx, db := context.Background(), target(t, &transcript)
	transcript.Exercise(t, db)
	transcript.Note("update many rows of native types, of which the first two are shown")
	session := newSession(t, db)
	batch := &connector.Batch{
		Table: tableOf("varchar(10)", "decimal(10,2)", "tinyint", "geography", "xml"), Op: connector.Update, Match: []int{0}, Columns: []int{1, 2, 3, 4},
	}
	for i := range 200 {
		batch.Rows = append(batch.Rows, scripted.Row(fmt.Sprint("é", i), "5", "300", "\xe6\x10\x00\x00\x01", "NULL"))
	}
	batch.Keys = batch.Rows
	testenv.Must(t, session.Write(ctx, batch))
	testenv.Must(t, session.Read(ctx, connector.Query{Table: batch.Table}, nil))
	transcript.Check(t, "target.sql")
}

func TestGoldenCapture(t *testing.T) {
	s := newServer(t, 0)
	var queries []string
	s.before = func(query string) {
		if _, ok := s.Answer(query); !ok {
			queries = append(queries, query)
		}
	}
	f := s.Attach(t)
	s.Do(func() { s.Apply(item(1)) })
	snapshot, _, err := f.Log.Snapshot(f.Ctx, f.Capture, sqlbase.Subscribed(f.Capture), 1)
	testenv.Must(t, err)
	snapshot.Close()
	_, err = f.Events()
	testenv.Must(t, err)
	var transcript scripted.Transcript
	slices.Sort(queries)
	for _, query := range slices.Compact(queries) {
		transcript.Add(query, nil)
	}
	transcript.Check(t, "capture.sql")
}

func TestRefusesRounding(t *testing.T) {
	session := newSession(t, target(t, new(scripted.Transcript)))
	for _, test := range [][3]string{ // a type, a value that it holds, and one that it would round
		{"datetime", "2027-01-02 09:30:00.997", "2027-01-02 09:30:00.999"},
		{"datetime", "2027-01-02 09:30:00.01", "2027-01-02 09:30:00.011"},
		{"smalldatetime", "2027-01-02 09:30:00", "2027-01-02 09:30:31"},
	} {
		for i, want := range []connector.Class{connector.Fatal, connector.Refused} {
			err := session.Write(context.Background(), &connector.Batch{Table: tableOf(test[0]), Op: connector.Insert, Rows: []connector.Row{scripted.Row(test[1+i])}})
			if (err != nil) != (i == 1) || connector.ClassOf(err) != want {
				t.Errorf("%s into %s gives %v", test[1+i], test[0], err)
			}
		}
	}
}

func TestDecode(t *testing.T) {
	at := time.Date(2027, 1, 2, 0, 30, 0, 250_000_100, time.UTC)
	for _, test := range []struct {
		native string
		value  any
		want   string
	}{
		{"bit", true, "1"}, {"tinyint", int64(255), "255"}, {"money", []byte("-1.5000"), "-1.5000"},
		{"real", float64(float32(0.1)), "0.1"}, {"float", 1e300, "1e+300"}, {"varbinary(2)", []byte{0, 255}, "\x00\xff"},
		{"date", at, "2027-01-02"}, {"time(7)", at, "00:30:00.2500001"}, {"datetime2(7)", at, "2027-01-02 00:30:00.2500001"},
		{"datetimeoffset(0)", time.Date(2027, 1, 2, 0, 30, 0, 0, time.FixedZone("", 3600)), "2027-01-01 23:30:00"},
		{"geography", []byte{0, 0, 0x10, 0xe6, 1}, "\xe6\x10\x00\x00\x01"},
	} {
		if got, err := (dialect{}).Decode(tableOf(test.native).Columns[0].Type, test.value); err != nil || got != test.want {
			t.Errorf("%s gives %q, %v; want %q", test.native, got, err, test.want)
		}
	}
}

func TestHalfACharacterIsRefused(t *testing.T) {
	for raw, want := range map[string]string{"a\x00\xfd\xff=\xd8\x00\xde": "a\ufffd😀", "a\x00=\xd8": "", "\x00\xdea\x00": ""} {
		server := &scripted.Server{Script: func(_ *scripted.Conn, query string, _ []any) ([][]any, error) {
			if query == aboutQuery {
				return one("guid", "dbo", int64(1), "app"), nil
			} else if strings.HasPrefix(query, "SELECT CONVERT(varbinary(8000), [c0]) FROM") {
				return one([]byte(raw)), nil
			}
			return nil, nil
		}}
		db, err := open(t.Context(), pace{}, func(sqlbase.Dialer) driver.Connector { return server })
		testenv.Must(t, err)
		t.Cleanup(db.Close)
		got := ""
		err = newSession(t, db).Read(t.Context(), connector.Query{Table: tableOf("nvarchar(9)")}, func(row connector.Row) error {
			got = row[0].Text
			return nil
		})
		if refused := strings.Contains(fmt.Sprint(err), "column c0: a value holds half"); got != want || refused != (want == "") {
			t.Errorf("%q is read as %q, %v", raw, got, err)
		}
	}
}

func TestHiddenRowsAreRefused(t *testing.T) {
	for _, test := range []struct {
		sees         int64
		policy, want string
	}{{0, "", "Run: GRANT VIEW DEFINITION TO [app];"}, {1, "tenants", "security policy tenants"}, {1, "", ""}} {
		server := &scripted.Server{Script: func(_ *scripted.Conn, query string, _ []any) ([][]any, error) {
			switch {
			case query == aboutQuery:
				return one("guid", "dbo", int64(1), "app"), nil
			case strings.Contains(query, "recovery_fork_guid"):
				return one("a", false, int64(1), int64(0), int64(0), int64(-1), test.sees), nil
			case strings.Contains(query, "sys.security_predicates"):
				return one("dbo", "t", int64(0), test.policy), nil
			}
			return nil, nil
		}}
		db, err := open(t.Context(), pace{}, func(sqlbase.Dialer) driver.Connector { return server })
		testenv.Must(t, err)
		findings, err := db.CheckRead(t.Context(), []*connector.Table{tableOf("int")})
		if db.Close(); err != nil || (findings.Err() == nil) != (test.want == "") || !strings.Contains(findings.Error(), test.want) {
			t.Errorf("%+v gives %v, %v", test, findings, err)
		}
	}
}

func TestErrors(t *testing.T) {
	ended := mssql.Error{Number: 3621, Message: "The statement has been terminated."}
	for _, test := range []struct {
		number  int32
		message string
		want    connector.Class
	}{
		{2627, "Violation of PRIMARY KEY constraint 'pk'. The duplicate key value is (secret).", connector.Duplicate},
		{2628, "String or binary data would be truncated in table 't', column 'c'. Truncated value: 'secret'.", connector.Refused},
		{245, "Conversion failed when converting the nvarchar value 'secret' to data type int.", connector.Refused},
		{1205, "deadlock", connector.Transient}, {18456, "Login failed", connector.Login}, {208, "Invalid object name", connector.Fatal},
	} {
		ended.All = []mssql.Error{{Number: test.number, Message: test.message}, {Number: ended.Number}}
		if got := classify(ended); got.Class != test.want || got.Code != fmt.Sprint(test.number) || strings.Contains(got.Error(), "secret") {
			t.Errorf("error %d gives class %d, code %s: %v", test.number, got.Class, got.Code, got)
		}
	}
}

func TestRealDriver(t *testing.T) { scripted.CheckDriver(t, api.SQLServer, Open) }

func TestCheckWrite(t *testing.T) {
	server := &scripted.Server{Script: func(_ *scripted.Conn, query string, _ []any) ([][]any, error) {
		switch {
		case query == aboutQuery:
			return one("guid", "dbo", int64(1), "app"), nil
		case scripted.Is(query, catalog.References):
			return [][]any{{"DBO", "T", "sales", "child", "on", "1"}, {"dbo", "t", "dbo", "t", "off", "0"}}, nil
		case strings.Contains(query, "recovery_fork_guid"):
			return one("a", false, int64(0), int64(0), int64(0), int64(-1), int64(0)), nil
		case strings.HasPrefix(query, "SELECT SCHEMA_ID"):
			return one(nil, nil, nil, int64(0), int64(1)), nil
		}
		return nil, nil
	}}
	ctx := context.Background()
	db, err := open(ctx, pace{}, func(sqlbase.Dialer) driver.Connector { return server })
	testenv.Must(t, err)
	defer db.Close()
	tables := []*connector.Table{tableOf("int")}
	findings, err := db.CheckWrite(ctx, tables, tables)
	testenv.Must(t, err)
	if len(findings) != 2 || findings[0].Remedy != "Run: ALTER TABLE [sales].[child] NOCHECK CONSTRAINT [on];" ||
		findings[1].Remedy != "Run: GRANT CREATE SCHEMA TO [app];" {
		t.Errorf("the findings are:\n%v", findings)
	}
	if err := newSession(t, db).Drop(ctx, tables); code(err) != api.CodeTargetShape {
		t.Errorf("dropping a table that another points at gives %v", err)
	}
}

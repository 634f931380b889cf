package mysql

import (
	"context"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/schema"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/wire"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

// mender asks the tables themselves for what the catalog garbles. That shows characters beyond U+FFFF as question
// marks; in binary defaults, MariaDB does the same to bytes that are not text, and MySQL stops at the first zero.
type mender struct {
	db *database
	// conn is opened on first use, which most tables never need.
	conn *wire.Conn
}

func (m *mender) close() { closeAll([]*wire.Conn{m.conn}) }

// query gives no rows where the account lacks a privilege, and the catalog's word must do.
func (m *mender) query(ctx context.Context, text string) (rows []connector.Row, err error) {
	if m.conn == nil {
		if m.conn, err = m.db.connect(ctx, ", sql_mode = '', lock_wait_timeout = 5"); err != nil {
			return nil, err
		}
	}
	if rows, err = m.conn.Query(ctx, text); wire.Is(err, errNoDatabaseAccess, errNoTableAccess, errNoColumnAccess) {
		return nil, nil
	}
	return rows, changed(err)
}

// column mends a row for addColumn.
func (m *mender) column(ctx context.Context, t *connector.Table, row connector.Row) error {
	name, native, value, generation := row[0].Text, &row[1].Text, &row[4].Text, &row[6].Text
	typ, _ := m.db.server.ParseType(*native, row[2].Text)
	if typ.Labels != nil && strings.Contains(*native, "?") {
		if err := m.labels(ctx, t, name, typ, native); err != nil {
			return err
		}
	}
	literal, garbled := !strings.Contains(row[5].Text, "DEFAULT_GENERATED"), strings.Contains(*value, "?")
	if m.db.server.MariaDB {
		literal = strings.HasPrefix(*value, "'") && !strings.HasSuffix(typ.Name, "text") && !strings.HasSuffix(typ.Name, "blob")
	} else if typ.Kind == connector.Bytes {
		garbled = *value != ""
	}
	switch {
	case t.View:
		return nil
	case *generation != "":
		return m.expression(ctx, t, "\n  "+sql.Quote(name)+" ", generation)
	case !literal && row[4].State == connector.Null && !m.db.server.MariaDB:
		return m.omittedDefault(ctx, t, name, &row[4])
	case literal && garbled:
		return m.literal(ctx, t, name, typ, value)
	}
	return m.expression(ctx, t, "\n  "+sql.Quote(name)+" ", value)
}

// check mends a row for addCheck.
func (m *mender) check(ctx context.Context, t *connector.Table, row connector.Row) error {
	start := "\n  CONSTRAINT "
	if row[2].Text == "Column" {
		start = "\n  "
	}
	return m.expression(ctx, t, start+sql.Quote(row[0].Text)+" ", &row[1].Text)
}

// labels stores each label by its number in a temporary column of the same type, and reads it back.
func (m *mender) labels(ctx context.Context, t *connector.Table, column string, typ connector.Type, native *string) error {
	numbers := make([]string, len(typ.Labels))
	for i := range numbers {
		if numbers[i] = strconv.Itoa(i + 1); typ.Kind == connector.Set {
			numbers[i] = strconv.FormatUint(1<<i, 10)
		}
	}
	rows, err := m.query(ctx, fmt.Sprintf("CREATE TEMPORARY TABLE %[1]s (n int AUTO_INCREMENT PRIMARY KEY) SELECT %[2]s AS label FROM %[3]s LIMIT 0; "+
		"INSERT INTO %[1]s (label) VALUES (%[4]s); SELECT CONVERT(label USING utf8mb4) FROM %[1]s ORDER BY n; DROP TEMPORARY TABLE %[1]s",
		sql.Table(connector.TableName{Schema: t.Schema, Name: schema.LedgerPrefix + "labels"}), sql.Quote(column), sql.Table(t.TableName), strings.Join(numbers, "), (")))
	if len(rows) == len(numbers) {
		*native = typ.Name + "(" + sqlgen.Join(rows, ",", func(row connector.Row) string { return schema.QuoteText(row[0].Text) }) + ")"
	}
	return err
}

// literal reads a constant default, and spells it as the catalog should have. DEFAULT() needs a row, of any values.
func (m *mender) literal(ctx context.Context, t *connector.Table, column string, typ connector.Type, value *string) error {
	selected := "DEFAULT(" + sql.Quote(column) + ")"
	if typ.Kind != connector.Bytes {
		selected = "CONVERT(" + selected + " USING utf8mb4)"
	}
	rows, err := m.query(ctx, fmt.Sprintf("SELECT %s FROM (SELECT t.%s FROM (SELECT 1) one LEFT JOIN %s t ON FALSE LIMIT 1) d",
		selected, sql.Quote(column), sql.Table(t.TableName)))
	switch {
	case len(rows) == 0 || rows[0][0].State != connector.Present:
	case typ.Kind == connector.Bytes:
		*value = "0x" + strings.ToUpper(hex.EncodeToString([]byte(rows[0][0].Text)))
	case m.db.server.MariaDB:
		*value = schema.QuoteText(rows[0][0].Text)
	default:
		*value = rows[0][0].Text
	}
	return err
}

// omittedDefault finds the default of a TEXT or BLOB column in the table's definition, as early versions of MySQL 8.0
// leave it out of the catalog. It spells it as the catalog does others.
func (m *mender) omittedDefault(ctx context.Context, t *connector.Table, column string, value *connector.Value) error {
	rows, err := m.query(ctx, "SHOW CREATE TABLE "+sql.Table(t.TableName))
	if len(rows) == 0 {
		return err
	}
	_, definition, _ := strings.Cut(rows[0][1].Text, "\n  "+sql.Quote(column)+" ")
	_, definition, _ = strings.Cut(definition, " DEFAULT ")
	if expression, ok := schema.Enclosed(definition); ok {
		var latin1 []rune
		for _, b := range []byte(strings.ReplaceAll(expression, `\`, `\\`)) {
			latin1 = append(latin1, rune(b))
		}
		*value = connector.Of(string(latin1))
	}
	return nil
}

var beyondFFFF = regexp.MustCompile(`[\x{10000}-\x{10FFFF}]`)

// expression finds one of MariaDB's in the table's definition, after start. The catalog has a question mark for each
// byte, so the definition garbled alike has it in the same place.
func (m *mender) expression(ctx context.Context, t *connector.Table, start string, text *string) error {
	const marks = "????"
	if !m.db.server.MariaDB || !strings.Contains(*text, marks) {
		return nil
	}
	rows, err := m.query(ctx, "SHOW CREATE TABLE "+sql.Table(t.TableName))
	if len(rows) > 0 {
		_, definition, _ := strings.Cut(rows[0][1].Text, start)
		if at := strings.Index(beyondFFFF.ReplaceAllString(definition, marks), *text); at >= 0 {
			*text = definition[at : at+len(*text)]
		}
	}
	return err
}

package oracle

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	goora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/converters"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlbase"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

// dialect implements sqlbase.Dialect. Numbers and times travel as text both ways, and the server converts them:
// the driver misreads some decimals, and mislabels zones.
type dialect struct {
	marks connector.TableName
	// charset is nil where the database holds all of Unicode.
	charset converters.IStringConverter
}

// Quote doubles quotes, which no name of Oracle's has, so that such a name fails as a name.
func (dialect) Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (d dialect) builder() *sqlgen.Builder { return &sqlgen.Builder{Dialect: d} }

// convert returns the expression that turns printed text into a value of the type.
func convert(t connector.Type, text string) string {
	switch {
	case t.Kind == connector.Int || t.Kind == connector.Decimal:
		return "TO_NUMBER(" + text + ")"
	case t.Kind == connector.Bool:
		return "TO_BOOLEAN(TO_NUMBER(" + text + "))"
	case t.Kind == connector.Float:
		return "TO_" + strings.ToUpper(t.Name) + "(" + text + ")"
	case t.Name == "date":
		return "TO_DATE(" + text + ", '" + dateMask + "')"
	case t.Kind == connector.Timestamp:
		return "TO_TIMESTAMP(" + text + ", '" + timestampMask + "')"
	case t.Kind == connector.Instant:
		return "FROM_TZ(TO_TIMESTAMP(" + text + ", '" + timestampMask + "'), '+00:00')"
	case t.Name == "interval year to month":
		return "TO_YMINTERVAL(" + text + ")"
	case t.Name == "interval day to second":
		return "TO_DSINTERVAL(" + text + ")"
	}
	return text
}

// comparand is convert for a value that a column is compared with. Only two CHARs compare without their padding.
func comparand(t connector.Type, text string) string {
	switch t.Name {
	case "char":
		return "CAST(" + text + " AS CHAR(2000 BYTE))"
	case "nchar":
		return "CAST(" + text + " AS NCHAR(1000))"
	}
	return convert(t, text)
}

func bind(b *sqlgen.Builder, arg any) string { return ":" + strconv.Itoa(b.Bind(arg)) }

func (dialect) Key(b *sqlgen.Builder, t connector.Type, text string) string {
	var arg any = printed(t, text)
	if t.Kind == connector.Bytes {
		arg = []byte(text)
	} else if isNational(t) {
		arg = goora.NVarChar(text)
	}
	return comparand(t, bind(b, arg))
}

// Value stands in the least value for an empty one, which Oracle would take for NULL.
func (d dialect) Value(b *sqlgen.Builder, t connector.Type, text string) string {
	if text == "" && t.Kind == connector.Text && !isLOB(t) {
		if text = "\x00"; t.Fixed {
			text = " "
		}
	}
	return d.Key(b, t, text)
}

// Exact relies on the session's binary sort. LOBs and bytes are compared by their start, behind a mark that keeps an
// empty one from being NULL.
func (dialect) Exact(t connector.Type, expr string) string {
	var marked string
	switch t.Name {
	case "clob", "nclob":
		marked = "(N'.' || TO_NCHAR(SUBSTR(" + expr + ", 1, 1000)))"
	case "blob", "raw":
		marked = "UTL_RAW.CONCAT(HEXTORAW('00'), DBMS_LOB.SUBSTR(TO_BLOB(" + expr + "), 1999))"
	default:
		return expr
	}
	if isColumn := strings.HasPrefix(expr, `"`); isColumn {
		return "CASE WHEN " + expr + " IS NOT NULL THEN " + marked + " END"
	}
	return marked
}

func (dialect) Like(b *sqlgen.Builder, t connector.Type, column, pattern string) string {
	switch { // Only these patterns match an empty LOB, for which LIKE is not known to hold.
	case pattern == "" && isLOB(t):
		return "DBMS_LOB.GETLENGTH(" + column + ") = 0"
	case pattern != "" && strings.Trim(pattern, "%") == "":
		return column + " IS NOT NULL"
	}
	if t.Fixed {
		column = "RTRIM(" + column + ")"
	}
	var arg any = sqlbase.LikePattern(pattern, "%_")
	if isNational(t) {
		arg = goora.NVarChar(sqlbase.LikePattern(pattern, "%_"))
	}
	return column + " LIKEC " + bind(b, arg) + ` ESCAPE '\'`
}

func (dialect) Literal(t connector.Type, text string) string {
	quoted := "'" + strings.ReplaceAll(printed(t, text), "'", "''") + "'"
	switch {
	case t.Kind == connector.Bytes:
		return "HEXTORAW('" + hex.EncodeToString([]byte(text)) + "')"
	case (t.Kind == connector.Int || t.Kind == connector.Decimal) && strings.Trim(text, "-.0123456789") == "":
		return text // TO_NUMBER would depend on the settings of the session that inserts
	case isNational(t):
		return "N" + quoted
	}
	return convert(t, quoted)
}

func (d dialect) Field(t connector.Type, column string) (value, probe string) {
	switch {
	case t.Kind == connector.Int || t.Kind == connector.Decimal:
		return "TO_CHAR(" + column + ", 'TM9')", ""
	case t.Kind == connector.Instant:
		return "TO_CHAR(SYS_EXTRACT_UTC(" + column + "))", ""
	case t.Kind == connector.Timestamp || t.Kind == connector.Float || strings.HasPrefix(t.Name, "interval "):
		return "TO_CHAR(" + column + ")", ""
	case t.Kind == connector.Bool:
		return "CASE WHEN " + column + " THEN '1' WHEN NOT " + column + " THEN '0' END", ""
	case t.Kind == connector.JSON:
		return "JSON_SERIALIZE(" + column + " RETURNING CLOB)", ""
	case t.Name == "xmltype":
		return "XMLSERIALIZE(CONTENT " + column + " AS CLOB)", ""
	case isLOB(t):
		return column, "DBMS_LOB.GETLENGTH(" + column + ")"
	case t.Kind != connector.Other || strings.HasSuffix(t.Name, "rowid"):
		return column, ""
	}
	return "", ""
}

func (dialect) Decode(t connector.Type, value any) (string, error) {
	text := sqlbase.Text(value)
	if t.Kind != connector.Bytes && strings.Contains(text, surrogateStart) {
		text = joinSurrogates(text)
	}
	return canonical(t, text)
}

func (d dialect) Select(query connector.Query, fields, from string, conditions []string) string {
	// ROWNUM counts before the sort, and FETCH cannot go with a lock.
	if query.Limit > 0 && query.Greatest == nil {
		conditions = append(conditions, fmt.Sprintf("ROWNUM <= %d", query.Limit))
	}
	sql := "SELECT " + fields + " FROM " + from + sqlbase.Where(conditions) + sqlbase.Order(d, query)
	if query.Limit > 0 && query.Greatest != nil {
		sql += fmt.Sprintf(" FETCH FIRST %d ROWS ONLY", query.Limit)
	}
	if query.Lock {
		sql += " FOR UPDATE"
	}
	return sql
}

func (dialect) Definition(c connector.Column) string {
	sql := c.Type.Native
	switch {
	case c.Generated != nil:
		sql += " GENERATED ALWAYS AS (" + c.Generated.SQL + ") VIRTUAL"
	case c.Serial:
		sql += " GENERATED BY DEFAULT AS IDENTITY"
	case c.Default != "":
		sql += " DEFAULT " + endComment(c.Default)
	}
	if c.NotNull {
		sql += " NOT NULL"
	}
	return sql
}

// endComment keeps a comment, which Oracle stores with a default, from swallowing what follows.
func endComment(sql string) string {
	if strings.Contains(sql, "--") {
		return sql + "\n"
	}
	return sql
}

// CreateIndex names the index's schema, which would otherwise be the account's.
func (d dialect) CreateIndex(table *connector.Table, index connector.Index) string {
	return strings.Replace(d.builder().CreateIndex(table.TableName, index), "INDEX ", "INDEX "+d.Quote(table.Schema)+".", 1)
}

func (d dialect) Edit(table *connector.Table, edit connector.Edit) []string {
	alter := "ALTER TABLE " + d.builder().Table(table.TableName) + " "
	switch edit.Kind {
	case connector.AddColumn:
		column, name := edit.Column, d.Quote(edit.Column.Name)
		if column.Generated != nil {
			return []string{alter + "ADD (" + name + " " + d.Definition(column) + ")"}
		}
		// Existing rows get the default that the column is added with.
		first, last := column, "NULL"
		if first.Default, first.Serial = "", false; column.Fill != nil && column.Fill.State == connector.Present {
			first.Default = d.Literal(column.Type, column.Fill.Text)
		}
		statements := []string{alter + "ADD (" + name + " " + d.Definition(first) + ")"}
		if column.Default != "" {
			last = endComment(column.Default)
		}
		if first.Default != column.Default {
			statements = append(statements, alter+"MODIFY ("+name+" DEFAULT "+last+")")
		}
		return statements
	case connector.ChangeColumn:
		return d.changeColumn(alter, table.Columns[table.Column(edit.Name)], edit.Column)
	case connector.RenameTable:
		return []string{alter + "RENAME TO " + d.Quote(edit.Name)}
	default:
		if slices.ContainsFunc(table.Indexes, func(i connector.Index) bool { return i.Name == edit.Name && !i.Constraint }) {
			return []string{"DROP INDEX " + d.Quote(table.Schema) + "." + d.Quote(edit.Name)}
		}
		return []string{alter + "DROP CONSTRAINT " + d.Quote(edit.Name)}
	}
}

// changeColumn names only what differs, as Oracle refuses to set what is already so.
func (d dialect) changeColumn(alter string, was, now connector.Column) (statements []string) {
	name := d.Quote(now.Name)
	if was.Name != now.Name {
		statements = append(statements, alter+"RENAME COLUMN "+d.Quote(was.Name)+" TO "+name)
	}
	if was.Type.Native != now.Type.Native {
		statements = append(statements, alter+"MODIFY ("+name+" "+now.Type.Native+")")
	}
	if was.NotNull && !now.NotNull {
		statements = append(statements, alter+"MODIFY ("+name+" NULL)")
	} else if !was.NotNull && now.NotNull {
		statements = append(statements, alter+"MODIFY ("+name+" NOT NULL)")
	}
	return statements
}

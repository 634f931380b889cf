package postgres

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

// dialect writes values as literals, since COPY takes no parameters.
type dialect struct{}

// gen is shared, which is safe because the dialect binds nothing.
var gen = &sqlgen.Builder{Dialect: dialect{}}

func (dialect) Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (dialect) Value(_ *sqlgen.Builder, t connector.Type, text string) string {
	switch {
	case t.Kind == connector.Bytes:
		text = `\x` + hex.EncodeToString([]byte(text))
	case t.Kind == connector.Text && t.Fixed:
		text = strings.TrimRight(text, " ")
	}
	return literal(text)
}

func (dialect) Exact(t connector.Type, expr string) string {
	switch t.Kind {
	case connector.Text, connector.Enum:
		return "(" + expr + `::text COLLATE "C")`
	case connector.JSON, connector.Other:
		// Unlike some casts to text, concat gives the type's own output.
		return `(CASE WHEN num_nulls(` + expr + `) = 0 THEN concat(` + expr + `) END COLLATE "C")`
	default:
		return expr
	}
}

func (d dialect) Like(_ *sqlgen.Builder, t connector.Type, column, pattern string) string {
	return d.Exact(t, column) + "::text LIKE " + literal(pattern)
}

// literal quotes text so that it means the same under any setting of standard_conforming_strings.
func literal(text string) string {
	text = quoteSimply(text)
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(text, `\`, `\\`)
	}
	return text
}

// quoteSimply quotes for the replication protocol, in which a backslash is never special.
func quoteSimply(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// unquote undoes the quoting of a literal that the server printed.
func unquote(text string) string {
	if len(text) < 2 || text[0] != '\'' {
		return text
	}
	return strings.ReplaceAll(text[1:len(text)-1], "''", "'")
}

const literalPattern = `'(?:[^']|'')*'`

var bareName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// spell returns a qualified name as the server prints it.
func (db *database) spell(schema, name string) string {
	return db.spellPart(schema) + "." + db.spellPart(name)
}

func (db *database) spellPart(name string) string {
	if bareName.MatchString(name) && !slices.Contains(db.keywords, name) {
		return name
	}
	return gen.Quote(name)
}

// only names a table without those that inherit from it, but with its partitions.
func only(table *connector.Table) string {
	if partitioned(table) {
		return gen.Table(table.TableName)
	}
	return "ONLY " + gen.Table(table.TableName)
}

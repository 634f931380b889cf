package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// The sql_mode of every session, and the one for the few statements that must be let off with a warning.
const (
	LaxMode    = "'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION'"
	StrictMode = "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION'"
)

// TypeSQL spells a type with its collation.
func TypeSQL(t connector.Type) string {
	if t.Collation == "" {
		return t.Native
	}
	return t.Native + " COLLATE " + SQL.Quote(t.Collation)
}

// definition returns what follows a column's name.
func (s *Server) definition(c connector.Column) string {
	detail := Detail[ColumnDetail](c.Private)
	parts := []string{TypeSQL(c.Type)}
	add := func(when bool, text string) {
		if when {
			parts = append(parts, text)
		}
	}
	if c.Generated != nil {
		add(true, "AS ("+c.Generated.SQL+")")
		add(detail.Stored, "STORED")
		add(c.NotNull && !s.MariaDB, "NOT NULL")
	} else {
		add(c.NotNull, "NOT NULL")
		add(!c.NotNull, "NULL")
		add(c.Default != "", "DEFAULT "+c.Default)
		add(detail.OnUpdate != "", "ON UPDATE "+detail.OnUpdate)
		add(c.Serial, "AUTO_INCREMENT")
	}
	add(detail.SRID != "", "SRID "+detail.SRID)
	add(detail.Invisible && s.Version >= 80023, "INVISIBLE")
	return strings.Join(parts, " ")
}

// DefaultSQL spells a constant default. Those of types that are stored apart must be expressions.
func DefaultSQL(t connector.Type, text string) string {
	if isLOB(t) {
		return "(" + SQL.Value(SQL, t, text) + ")"
	}
	return SQL.Value(SQL, t, text)
}

// IndexClause defines an index. A Special is a kind, such as FULLTEXT or none, and then its parts in parentheses.
func IndexClause(index connector.Index) string {
	kind, parts, _ := strings.Cut(cmp.Or(index.Special, "("+SQL.Names(index.Columns)+")"), "(")
	switch {
	case index.Primary:
		return "PRIMARY KEY (" + parts
	case index.Unique:
		kind = "UNIQUE "
	}
	return kind + "KEY " + SQL.Quote(index.Name) + " (" + parts
}

// isBare reports whether an index must be there from the start: one that InnoDB keeps the rows in, or that an
// auto-increment column needs.
func isBare(table *connector.Table, index connector.Index) bool {
	return index.Primary || index.Unique && slices.Equal(index.Columns, table.Key) ||
		len(index.Columns) > 0 && table.Columns[table.Column(index.Columns[0])].Serial
}

// BareIndexes returns the indexes of a designed table's Bare stage.
func BareIndexes(table *connector.Table) []connector.Index {
	return slices.DeleteFunc(slices.Clone(table.Indexes), func(index connector.Index) bool { return !isBare(table, index) })
}

// CreateTable returns the statement for a designed table's Bare stage.
func (s *Server) CreateTable(table *connector.Table) string {
	var keys []string
	for _, index := range BareIndexes(table) {
		keys = append(keys, IndexClause(index))
	}
	sql := SQL.CreateTable(table, s.definition, keys...) + " ENGINE=InnoDB ROW_FORMAT=DYNAMIC"
	if collation := Detail[TableDetail](table.Private).Collation; collation != "" {
		sql += " COLLATE=" + SQL.Quote(collation)
	}
	return sql
}

// AddIndexes returns the statements that give an existing table the designed indexes that it lacks. They are built
// together, but for full-text ones, which InnoDB adds one at a time.
func AddIndexes(designed, existing *connector.Table, stage connector.Stage) (statements []string) {
	alter := "ALTER TABLE " + SQL.Table(designed.TableName) + " ADD "
	var together []string
	for _, index := range designed.Indexes {
		switch {
		case stage == connector.Keyed && !isBare(designed, index):
		case slices.ContainsFunc(existing.Indexes, func(have connector.Index) bool {
			return have.Primary && index.Primary || strings.EqualFold(have.Name, index.Name)
		}):
		case strings.HasPrefix(index.Special, "FULLTEXT"):
			statements = append(statements, alter+IndexClause(index))
		default:
			together = append(together, IndexClause(index))
		}
	}
	if together != nil {
		statements = slices.Insert(statements, 0, alter+strings.Join(together, ", ADD "))
	}
	return statements
}

// Alter returns the statements for connector.Designer.Alter.
func (s *Server) Alter(table *connector.Table, edits []connector.Edit) (statements []string, err error) {
	alter := "ALTER TABLE " + SQL.Table(table.TableName) + " "
	for _, edit := range edits {
		switch edit.Kind {
		case connector.AddColumn:
			statements = append(statements, s.addColumn(alter, edit.Column)...)
		case connector.ChangeColumn:
			place := table.Column(edit.Name)
			if place < 0 {
				return nil, fmt.Errorf("table %s has no column %s", table, edit.Name)
			}
			statements = append(statements, s.changeColumn(alter, table, table.Columns[place], edit.Column))
		case connector.DropIndex:
			statements = append(statements, alter+dropIndex(table, edit.Name))
		case connector.DropConstraint:
			drop := "DROP CONSTRAINT "
			if slices.ContainsFunc(table.ForeignKeys, func(key connector.ForeignKey) bool { return key.Name == edit.Name }) {
				drop = "DROP FOREIGN KEY "
			} else if s.Version < 80019 {
				drop = "DROP CHECK "
			}
			statements = append(statements, alter+drop+SQL.Quote(edit.Name))
		case connector.RenameTable:
			statements = append(statements, alter+"RENAME TO "+SQL.Table(connector.TableName{Schema: table.Schema, Name: edit.Name}))
		}
	}
	return statements, nil
}

// dropIndex leaves a plain index in place of one that a foreign key or an auto-increment column rests on.
func dropIndex(table *connector.Table, name string) string {
	sql := "DROP INDEX " + SQL.Quote(name)
	for _, index := range table.Indexes {
		if index.Name != name || len(index.Columns) == 0 {
			continue
		}
		first := index.Columns[0]
		if table.Columns[table.Column(first)].Serial ||
			slices.ContainsFunc(table.ForeignKeys, func(key connector.ForeignKey) bool { return key.Columns[0] == first }) {
			sql += ", ADD KEY (" + SQL.Quote(first) + ")"
		}
	}
	return sql
}

func (s *Server) addColumn(alter string, c connector.Column) []string {
	name := SQL.Quote(c.Name) + " "
	c.Serial = false
	first := c
	if c.Fill != nil && c.Fill.State == connector.Present {
		first.Default = DefaultSQL(c.Type, c.Fill.Text)
	} else if c.Generated == nil {
		first.Default, first.NotNull, c.NotNull = "", false, false
	}
	statements := []string{alter + "ADD COLUMN " + name + s.definition(first)}
	if first.Default != c.Default {
		statements = append(statements, alter+"MODIFY COLUMN "+name+s.definition(c))
	}
	return statements
}

func (s *Server) changeColumn(alter string, table *connector.Table, old, c connector.Column) string {
	c.Serial = old.Serial && c.Type.Kind == connector.Int
	sql := alter + "CHANGE COLUMN " + SQL.Quote(old.Name) + " " + SQL.Quote(c.Name) + " " + s.definition(c)
	for _, index := range table.Indexes {
		if !index.Unique && index.Special == "" && slices.Contains(index.Columns, old.Name) {
			columns := make([]connector.Column, len(index.Columns))
			for i, place := range table.Places(index.Columns) {
				if columns[i] = table.Columns[place]; columns[i].Name == old.Name {
					columns[i] = c
				}
			}
			if index.Special = prefixed(columns); index.Special != "" {
				sql += ", DROP INDEX " + SQL.Quote(index.Name) + ", ADD " + IndexClause(index)
			}
		}
	}
	if old.Type.Kind == c.Type.Kind && (Widens(old.Type, c.Type) || c.Type.Kind == connector.Enum) {
		return sql
	}
	// The source converted its values, so the table is reloaded; rows that it still has must not stand in the way.
	return "SET sql_mode = " + LaxMode + "; " + sql + "; SET sql_mode = " + StrictMode
}

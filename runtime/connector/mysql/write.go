package mysql

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/schema"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/mysql/wire"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlgen"
)

const (
	// loadRows is where LOAD DATA repays its round trips, and stageRows where a temporary table does.
	loadRows  = 256
	stageRows = 24
	// loadValues is the same for wide rows, of which a batch holds few.
	loadValues = 16 * loadRows
	// laxRows keeps the warnings of one statement within what the protocol counts.
	laxRows = 50
)

func (s *session) Write(ctx context.Context, b *connector.Batch) error {
	b.Found = 0
	s.guard.note(b.Table)
	switch {
	case b.Op == connector.Truncate:
		s.queue("DELETE FROM " + sql.Table(b.Table.TableName) + sql.Where(connector.Query{Table: b.Table, Where: b.Where}))
		return nil
	case b.Op == connector.Insert:
		return s.insert(ctx, b.Table, b.Rows)
	case b.Keyless:
		return s.writeKeyless(ctx, b)
	case b.Op == connector.Delete:
		return s.delete(ctx, b)
	case s.canStage && (len(b.Keys) >= stageRows || s.isLarge(b.Rows)):
		return s.updateStaged(ctx, b)
	default:
		return s.updateEach(ctx, b)
	}
}

// isLarge reports whether a row may be too long for a statement.
func (s *session) isLarge(rows []connector.Row) bool {
	return slices.ContainsFunc(rows, func(row connector.Row) bool { return row.Size() > min(s.packetLimit/4, statementBytes) })
}

// oddities knows the columns whose values the server may not take at their word.
type oddities struct {
	table  *connector.Table
	places []int
}

func odditiesOf(table *connector.Table, places []int) oddities {
	o := oddities{table: table}
	for _, place := range places {
		if t := &table.Columns[place].Type; t.Kind == connector.Enum && !byNumber(t) || t.Rewrites || t.Name == "year" || t.Kind == connector.Float && strings.Contains(t.Native, "(") {
			o.places = append(o.places, place)
		}
	}
	return o
}

// inspect counts a row's invalid ENUM values, which are only stored with a warning each, and reports whether the
// row needs SQL and not just text. It refuses the values that the server would change in silence.
func (o oddities) inspect(row connector.Row) (warnings int, needsSQL bool, err error) {
	for _, place := range o.places {
		c, v, refusal := &o.table.Columns[place], row[place], ""
		switch {
		case v.State != connector.Present:
		case c.Type.Kind == connector.Enum:
			if v.Text == "" {
				warnings, needsSQL = warnings+1, true
			}
		case c.Type.Kind == connector.Float:
			if !keepsDigits(c.Type, v.Text) {
				refusal = "the value has more decimal places than " + c.Type.Native + " keeps"
			}
		case !c.Type.Rewrites:
			if v.Text != "0" && len(v.Text) < 4 {
				refusal = "YEAR holds 0 and 1901 to 2155"
			}
		case !schema.ParsesExactly(v.Text):
			if needsSQL = true; schema.HasOpaque(v.Text) {
				refusal = "the document holds a binary value of a type that SQL cannot write; give the target column the type longtext"
			}
		}
		if refusal != "" {
			return 0, false, &connector.Error{Class: connector.Refused, Code: "1264", Err: errors.New("column " + c.Name + ": " + refusal)}
		}
	}
	return warnings, needsSQL, nil
}

// keepsDigits reports whether FLOAT(M,D) or DOUBLE(M,D) stores a value without rounding it, but for its last bits.
func keepsDigits(t connector.Type, text string) bool {
	_, rest, _ := strings.Cut(t.Native, ",")
	digits, _, _ := strings.Cut(rest, ")")
	f, _ := strconv.ParseFloat(text, t.Size)
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'f', int(number(digits)), 64), t.Size)
	return math.Abs(rounded-f) <= max(math.Abs(f), 1)*1e-15
}

func (s *session) insert(ctx context.Context, table *connector.Table, rows []connector.Row) error {
	places := table.All()
	odd := odditiesOf(table, places)
	if s.canLoad && (len(rows) >= loadRows || len(rows)*len(places) >= loadValues || s.isLarge(rows)) {
		var plain, others []connector.Row
		for _, row := range rows {
			if _, needsSQL, err := odd.inspect(row); err != nil {
				return err
			} else if needsSQL {
				others = append(others, row)
			} else {
				plain = append(plain, row)
			}
		}
		if err := s.load(ctx, table, plain); err != nil {
			return err
		}
		rows = others
	}
	head := "INSERT INTO " + sql.Table(table.TableName) + " (" + sql.Columns(table, places) + ") VALUES "
	for len(rows) > 0 {
		text, expect := append(s.scratch[:0], head...), step{}
		for ; len(rows) > 0 && len(text) < statementBytes && expect.warnings < laxRows; rows = rows[1:] {
			warnings, _, err := odd.inspect(rows[0])
			if err != nil {
				return err
			}
			longer := append(appendRow(text, table, places, rows[0]), ',')
			if len(longer) > s.packetLimit && len(text) > len(head) {
				break
			}
			text, expect.warnings = longer, expect.warnings+warnings
		}
		s.scratch = text
		if err := s.add(ctx, text[:len(text)-1], expect); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) load(ctx context.Context, table *connector.Table, rows []connector.Row) error {
	if len(rows) == 0 {
		return nil
	}
	send := func(file *wire.File) error {
		for _, row := range rows {
			for place, v := range row {
				// No type with values this long needs them whole to spell them.
				for ; len(v.Text) > 2*statementBytes; v.Text = v.Text[statementBytes:] {
					file.Data = schema.AppendField(file.Data, &table.Columns[place].Type, connector.Of(v.Text[:statementBytes]))
					if err := file.Drain(); err != nil {
						return err
					}
				}
				file.Data = append(schema.AppendField(file.Data, &table.Columns[place].Type, v), '\t')
			}
			file.Data[len(file.Data)-1] = '\n'
			if err := file.Drain(); err != nil {
				return err
			}
		}
		return nil
	}
	return s.add(ctx, []byte(schema.LoadData(sql.Table(table.TableName), table.Columns)), step{rows: len(rows), file: send})
}

func (s *session) delete(ctx context.Context, b *connector.Batch) error {
	for keys, n := b.Keys, 0; len(keys) > 0; keys = keys[n:] {
		s.scratch, n = appendKeys(append(s.scratch[:0], "DELETE FROM "+sql.Table(b.Table.TableName)+" WHERE "...), b.Table, b.Match, keys)
		if err := s.add(ctx, s.scratch, step{batch: b, rows: n}); err != nil {
			return err
		}
	}
	return nil
}

// keepers returns assignments that keep the server from setting the ON UPDATE columns that the batch leaves alone.
// There is always an assignment, so that an update of no columns still finds its rows.
func keepers(b *connector.Batch, alias string) (assignments []string) {
	for place, c := range b.Table.Columns {
		timed := c.Type.Kind == connector.Instant || c.Type.Kind == connector.Timestamp
		if timed && c.Generated == nil && !slices.Contains(b.Columns, place) || len(b.Columns) == 0 && place == b.Match[0] {
			name := alias + sql.Quote(c.Name)
			assignments = append(assignments, name+" = "+name)
		}
	}
	return assignments
}

// updateEach sends one statement for each row.
func (s *session) updateEach(ctx context.Context, b *connector.Batch) error {
	head := "UPDATE " + sql.Table(b.Table.TableName) + " SET "
	for _, assignment := range keepers(b, "") {
		head += assignment + ","
	}
	odd := odditiesOf(b.Table, b.Columns)
	for i, row := range b.Rows {
		warnings, _, err := odd.inspect(row)
		if err != nil {
			return err
		}
		text := append(s.scratch[:0], head...)
		for _, place := range b.Columns {
			c := &b.Table.Columns[place]
			text = append(schema.AppendValue(append(append(text, sql.Quote(c.Name)...), '='), &c.Type, row[place]), ',')
		}
		if text = append(text[:len(text)-1], " WHERE "...); b.Keyless {
			s.scratch = append(appendExact(text, b, b.Keys[i]), " LIMIT 1"...)
		} else {
			s.scratch, _ = appendKeys(text, b.Table, b.Match, b.Keys[i:i+1])
		}
		if err := s.add(ctx, s.scratch, step{batch: b, rows: 1, warnings: warnings}); err != nil {
			return err
		}
	}
	return nil
}

// updateStaged joins the table to a temporary one. That has the columns' own types, so the key's index serves.
func (s *session) updateStaged(ctx context.Context, b *connector.Batch) error {
	stage := &connector.Table{TableName: connector.TableName{Schema: s.db.config.Database, Name: schema.LedgerPrefix + "stage"}}
	var pairs []string
	for i, place := range slices.Concat(b.Match, b.Columns) {
		c, name := b.Table.Columns[place], "c"+strconv.Itoa(i)
		stage.Columns = append(stage.Columns, connector.Column{Name: name, Type: c.Type})
		pairs = append(pairs, "t."+sql.Quote(c.Name)+" = s."+name)
	}
	// It is made anew each time: TRUNCATE would commit, and deleted rows would pile up until the transaction ends.
	name := sql.Table(stage.TableName)
	s.queue("DROP TEMPORARY TABLE IF EXISTS " + name)
	s.queue("CREATE TEMPORARY TABLE " + name + " (n int AUTO_INCREMENT PRIMARY KEY, " + sqlgen.Join(stage.Columns, ", ", func(c connector.Column) string {
		return c.Name + " " + schema.TypeSQL(c.Type) + " NULL"
	}) + ") ENGINE=InnoDB ROW_FORMAT=DYNAMIC")
	var slab connector.Slab
	rows := make([]connector.Row, len(b.Rows))
	for i := range rows {
		rows[i] = slab.Row(len(stage.Columns))[:0]
		for _, place := range b.Match {
			rows[i] = append(rows[i], b.Keys[i][place])
		}
		for _, place := range b.Columns {
			rows[i] = append(rows[i], b.Rows[i][place])
		}
	}
	if err := s.insert(ctx, stage, rows); err != nil {
		return err
	}
	text := "UPDATE " + name + " s STRAIGHT_JOIN " + sql.Table(b.Table.TableName) + " t ON " + strings.Join(pairs[:len(b.Match)], " AND ") +
		" SET " + strings.Join(append(keepers(b, "t."), pairs[len(b.Match):]...), ", ")
	return s.add(ctx, []byte(text), step{batch: b, rows: len(rows)})
}

package oracle

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector/sqlbase"
)

// gap matches the white space and comments that may stand before a word.
const gap = `(?:\s|/\*.*?\*/|--[^\n]*\n)`

var (
	truncates = regexp.MustCompile(`(?is)^` + gap + `*truncate` + gap + `+table\b`)
	// moves matches DDL that can swap the rows behind the name of any table that it mentions.
	moves = regexp.MustCompile(`(?is)^` + gap + `*(rename\b|flashback\b|alter` + gap + `+table\b.*\b(exchange|rename\s+to)\b)`)
	// loses matches DDL that can remove rows or values, and still leave the table's shape as it was.
	loses = regexp.MustCompile(`(?is)\balter\s+table\b.*\b((drop|truncate)\s+(sub)?partition|drop\s*(column\b|\()|` +
		`set\s+unused|rename\s+column|including\s+rows)`)
	identifiers = regexp.MustCompile(`[\pL\pN_$#]+`)
)

// mentions pairs no quotes, as one in a comment or a literal would hide the names after it. It may say yes in error.
func mentions(ddl, name string) bool {
	return strings.Contains(ddl, `"`+name+`"`) || slices.ContainsFunc(identifiers.FindAllString(ddl, -1), func(word string) bool {
		return strings.ToUpper(word) == name
	})
}

func (a *assembler) takeDDL(ctx context.Context, e *entry) error {
	if strings.HasPrefix(e.info, "INTERNAL DDL") {
		return nil
	}
	moving, concerned := moves.MatchString(e.redo), false
	for place, table := range a.tables {
		own := table.TableName == e.table
		near := e.table.Schema == "" || e.table.Schema == table.Schema || mentions(e.redo, table.Schema)
		if !own && (!near || !mentions(e.redo, table.Name)) {
			continue
		}
		switch {
		case own && truncates.MatchString(e.redo):
			if err := a.find(e).changes.push(record{Table: place, Op: connector.Truncate}); err != nil {
				return err
			}
		case moving || own && loses.MatchString(e.redo):
			a.find(e).doubt(place, fmt.Sprintf("DDL at SCN %d changed its rows without logging them", e.scn))
			concerned = true
		default:
			concerned = true
		}
	}
	if !concerned {
		return nil
	}
	return a.compare(ctx)
}

// compare ends the stream if tables are no longer as subscribed.
func (a *assembler) compare(ctx context.Context) error {
	alterations, err := a.db.Alterations(ctx, a.described)
	if err == nil && alterations != nil {
		return sqlbase.Altered(alterations)
	}
	return err
}

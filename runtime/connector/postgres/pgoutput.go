package postgres

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

var errMalformed = errors.New("the source sent a malformed replication message")

// cursor reads a message. Past its end it gives zeros, and is bad from then on.
type cursor struct {
	data []byte
	// text is the same as data, once a string is needed. All strings of a message share it.
	text string
	at   int
	bad  bool
}

var zeros [8]byte

func (c *cursor) take(n int) []byte {
	if len(c.data)-c.at < n {
		c.bad = true
		return zeros[:n]
	}
	c.at += n
	return c.data[c.at-n : c.at]
}

func (c *cursor) byte() byte     { return c.take(1)[0] }
func (c *cursor) uint16() int    { return int(binary.BigEndian.Uint16(c.take(2))) }
func (c *cursor) uint32() uint32 { return binary.BigEndian.Uint32(c.take(4)) }
func (c *cursor) uint64() uint64 { return binary.BigEndian.Uint64(c.take(8)) }

func (c *cursor) string(n int) string {
	if n < 0 || len(c.data)-c.at < n {
		c.bad = true
		return ""
	}
	if c.text == "" {
		c.text = string(c.data)
	}
	c.at += n
	return c.text[c.at-n : c.at]
}

// counted reads a string that follows its length, and name one that ends with a NUL.
func (c *cursor) counted() string { return c.string(int(c.uint32())) }

func (c *cursor) name() string {
	start := c.at
	rest := c.string(len(c.data) - start)
	name, _, found := strings.Cut(rest, "\x00")
	c.at, c.bad = min(start+len(name)+1, len(c.data)), c.bad || !found
	return name
}

// relation is a table or partition as the log describes it, which it does before the first row after any DDL.
type relation struct {
	oid  uint32
	name connector.TableName
	// full is set where before images have every column.
	full    bool
	columns []loggedColumn

	// shapes has one entry for each subscription that the relation feeds, once resolved is set.
	shapes   []*shapeMap
	resolved bool
}

type loggedColumn struct {
	name     string
	identity bool
	typ      uint32
	modifier uint32
}

func parseRelation(c *cursor) *relation {
	r := &relation{oid: c.uint32(), name: connector.TableName{Schema: c.name(), Name: c.name()}, full: c.byte() == 'f'}
	for n := c.uint16(); n > 0 && !c.bad; n-- {
		r.columns = append(r.columns, loggedColumn{identity: c.byte()&1 != 0, name: c.name(), typ: c.uint32(), modifier: c.uint32()})
	}
	return r
}

// shapeMap puts a relation's tuples into the shape of a subscribed table.
type shapeMap struct {
	*subscribed
	// columns has an entry for each logged column.
	columns []mappedColumn
	// absent has the values of the columns that are not logged.
	absent []absentColumn
	// unreadable and unidentified say why no row, or no update or delete, can be understood.
	unreadable, unidentified string
}

type mappedColumn struct {
	// place is -1 for a column that the table no longer has.
	place    int
	kind     connector.Kind
	identity bool
	// labels has the words that the column's values may be made of, if its type is or holds an enum.
	labels map[string]bool
}

type absentColumn struct {
	place int
	value connector.Value
}

// decoder turns tuples into rows.
type decoder struct {
	slab connector.Slab
	// newLabel is set when a value may hold an enum label that the subscribed table lacks.
	newLabel bool
}

// change reads what follows the relation's OID in an insert, update or delete message.
func (d *decoder) change(c *cursor, op connector.Op, shape *shapeMap) (change connector.Change, err error) {
	change.Op = op
	image := c.byte()
	if op != connector.Insert && (image == 'K' || image == 'O') {
		if change.Before, err = d.tuple(c, shape, image == 'K'); err != nil || op == connector.Delete {
			return change, err
		}
		image = c.byte()
	}
	if image != 'N' || op == connector.Delete {
		return change, errMalformed
	}
	change.After, err = d.tuple(c, shape, false)
	return change, err
}

// tuple reads one image. In one that has only the key, the other columns are sent as NULL but are not known.
func (d *decoder) tuple(c *cursor, shape *shapeMap, keyOnly bool) (connector.Row, error) {
	if c.uint16() != len(shape.columns) {
		return nil, errMalformed
	}
	row := d.slab.Row(len(shape.table.Columns))
	defer d.slab.Filled(row)
	for _, column := range shape.absent {
		row[column.place] = either(keyOnly, connector.Value{State: connector.Unknown}, column.value)
	}
	for i := range shape.columns {
		column := &shape.columns[i]
		var value connector.Value
		switch c.byte() {
		case 'n':
			if keyOnly && !column.identity {
				value.State = connector.Unknown
			}
		case 'u':
			value.State = connector.Unchanged
		case 't':
			text, err := canonical(column.kind, c.counted())
			if err != nil {
				return nil, err
			}
			if value = connector.Of(text); column.labels != nil && !column.knows(text) {
				d.newLabel = true
			}
		default:
			return nil, errMalformed
		}
		if column.place >= 0 {
			row[column.place] = value
		}
	}
	if c.bad {
		return nil, errMalformed
	}
	return row, nil
}

// knows reports whether a value is a label or an array of them. It may say no in error, which costs a query.
func (c *mappedColumn) knows(text string) bool {
	labels := c.labels
	if labels[text] || c.kind == connector.Enum || strings.Contains(text, `\`) {
		return labels[text]
	}
	elements, ok := strings.CutPrefix(text, "{")
	if !ok || elements == "}" {
		return ok
	}
	for element := range strings.SplitSeq(strings.TrimSuffix(elements, "}"), ",") {
		if len(element) > 1 && element[0] == '"' && element[len(element)-1] == '"' {
			element = element[1 : len(element)-1]
		} else if element == "NULL" {
			continue
		}
		if !labels[element] {
			return false
		}
	}
	return true
}

package connector

import (
	"context"
	"io"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// Query selects rows of one table, without those of tables that inherit from it. All its parts must hold.
type Query struct {
	Table *Table
	// Columns are the places to read, nil for all. Rows always have the table's full width; other places are NULL.
	Columns []int
	Where   Filter
	Chunk   Chunk

	// Match and Keys select the rows that equal any of Keys at the places in Match, as the database compares, so
	// that its index serves. Keys have the table's full width, are distinct, and are any number.
	Match []int
	Keys  []Row

	// Greatest, if set, is the place of a column by which rows come in descending order, as the database sorts it.
	Greatest *int
	// Limit is zero for all rows.
	Limit int
	// Lock keeps others from changing the rows until the Session's transaction ends.
	Lock bool
}

// Reader streams a query's rows in bounded memory, in no particular order.
type Reader interface {
	Read(ctx context.Context, query Query, each func(Row) error) error
}

// Filter holds where each of its conditions does.
type Filter []Condition

// Condition holds where any of its comparisons does.
type Condition []Comparison

// Comparison tests a column against canonical values. It means the same in every database as in Filter.Match:
// NULL fails all but is_null, text and labels compare by code point, and the padding of fixed text is ignored.
// The operator is never within_days.
type Comparison struct {
	Column int
	Op     api.Operator
	Values []string
}

// Chunk is a part of a table. The zero Chunk is all of it.
type Chunk struct {
	// From (inclusive) and To (exclusive) bound the first key column in the database's own order. Nil is open.
	From *string `json:"from,omitempty"`
	To   *string `json:"to,omitempty"`
	// Physical is the connector's own bound, such as a range of pages. It holds within one snapshot only.
	Physical string `json:"physical,omitempty"`
}

// Snapshot is a consistent view of some tables. It is safe for concurrent use, and opens a connection for each
// concurrent read where the database allows it. A table that can no longer be read as it was gives a Transient error.
type Snapshot interface {
	Reader
	// Split divides a table into chunks that cover it and do not overlap. A large table with a key is split by key,
	// so that its load can go on in another snapshot.
	Split(ctx context.Context, table *Table) ([]Chunk, error)
	Close()
}

// Witness is a Snapshot that knows the definitions of its tables.
type Witness interface {
	// Shows reports whether a table is certain to be in the snapshot as it is described.
	Shows(table *Table) bool
}

// Exporter is a Snapshot that can write rows undecoded, for an Importer of the same engine.
type Exporter interface {
	// Export writes the query's Columns, in that order.
	Export(ctx context.Context, query Query, to io.Writer) error
}

// Importer is a Session that can insert what an Exporter of the same engine wrote.
type Importer interface {
	// Accepts reports whether exported values of one column arrive unchanged in the other.
	Accepts(from, to Column) bool
	// Import inserts into every column of the table, in order, within the open transaction.
	Import(ctx context.Context, table *Table, from io.Reader) (rows int64, err error)
}

// HasRows reports whether a table has any row.
func HasRows(ctx context.Context, reader Reader, table *Table) (found bool, err error) {
	err = reader.Read(ctx, Query{Table: table, Columns: []int{0}, Limit: 1}, func(Row) error {
		found = true
		return nil
	})
	return found, err
}

package connector

import (
	"context"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// Mark names the places that a transaction's changes have come through, in at most 1,000 ASCII characters. It is
// empty for transactions that rowsync did not write.
type Mark string

// Session is one connection that writes, for one goroutine at a time. Foreign keys are neither checked nor acted
// on, triggers do not fire where that can be had, and a commit is durable.
//
// Begin and Write may put off their work until the next call of any other method, so that a whole transaction can
// take one round trip. Their errors then come from that call, and nothing is committed. After any error outside
// Try, the caller rolls back or closes.
type Session interface {
	// Reader reads within the open transaction, if there is one.
	Reader
	// Begin opens a transaction. A mark that is not empty is the first thing that the database's own Log shows of it.
	Begin(ctx context.Context, mark Mark) error
	// Write applies a batch, by the fastest way for its size. The batch is not touched until its work is done.
	Write(ctx context.Context, batch *Batch) error
	// Flush does the work that was put off.
	Flush(ctx context.Context) error
	// Try flushes, then runs and flushes work. If that fails it undoes it and leaves the transaction usable. Calls
	// do not nest.
	Try(ctx context.Context, work func() error) error
	// Commit gives ErrRetyped, where it can tell, rather than store values that a narrowed column has rounded.
	Commit(ctx context.Context) error
	// Rollback does nothing outside a transaction.
	Rollback(ctx context.Context) error

	// The methods below are called outside transactions.

	// Exec runs a statement from Designer.Alter.
	Exec(ctx context.Context, sql string) error
	// Run runs a statement that a user wrote, with the server's usual settings, triggers and foreign keys.
	Run(ctx context.Context, sql string) error
	// Create builds one stage of a table from Designer.Design, and skips what is there already.
	Create(ctx context.Context, table *Table, stage Stage) error
	// Drop drops the tables together, with their foreign keys to each other, and nothing else that depends on them.
	Drop(ctx context.Context, tables []*Table) error
	// Empty removes all rows of a table by the fastest way, although foreign keys may point at it. Its
	// log must not show that as unmarked changes.
	Empty(ctx context.Context, table *Table, mark Mark) error
	// AdvanceSequences moves the sequence of each Serial column past the column's values, never back, and in its
	// own steps, so that interleaved sequences stay interleaved.
	AdvanceSequences(ctx context.Context, tables []*Table) error
	Close()
}

// Batch is one operation on any number of rows of a table. The table may list only some of the real columns, in
// any order; rows have its full width, and the values in use are Known and fit their types.
type Batch struct {
	Table *Table
	// Op is Insert, Update or Delete; or Truncate, which deletes the rows that pass Where, within the transaction.
	Op    Op
	Where Filter

	// Rows are the new values. An insert writes every column, and an update those in Columns.
	Rows    []Row
	Columns []int

	// Keys[i] finds the rows that are deleted, or that get Rows[i], by equality at the places in Match as the
	// database compares. No two keys find the same row.
	Keys  []Row
	Match []int
	// Keyless changes that: each key finds at most one row of its own, whose values are exactly the key's, NULLs
	// included, and keys may repeat.
	Keyless bool

	// Strict makes it an ErrMismatch if an update or delete does not find exactly one row for each key.
	Strict bool
	// Found is set to the number of rows that an update or delete found, once the work is done.
	Found int64
}

// Stage is a step in building a table. Each needs the ones before it.
type Stage uint8

// The stages.
const (
	// Bare is the schema, types, sequences, columns and checks: all that rows need. It has the primary key too
	// where that holds the rows.
	Bare Stage = iota + 1
	// Keyed adds the primary key.
	Keyed
	// Indexed adds the other indexes.
	Indexed
	// Linked adds foreign keys and inheritance.
	Linked
)

// Designer decides what tables look like in a target.
type Designer interface {
	// Design returns the table that would be created for a wish, with the limits of each type as Describe would
	// give them. A wish of this engine keeps its native types and SQL. Of another engine's, each column gets a type
	// that holds every value where one exists, and keys that differ stay apart; what cannot be carried over is left
	// out. A column with a Native type and no Kind has the type that a user wrote. Names that are too long, and
	// types that are not just a type, are api.Findings.
	Design(ctx context.Context, wish *Table) (*Table, error)
	// Alter returns the statements that make the edits to an existing table, in order. New definitions come from
	// Design. It changes nothing itself.
	Alter(ctx context.Context, table *Table, edits []Edit) ([]string, error)
	// CheckWrite reports all that keeps the account from safely creating the designed tables, writing to them and
	// to the existing ones, and keeping its bookkeeping.
	CheckWrite(ctx context.Context, designed, existing []*Table) (api.Findings, error)
}

// EditKind is a kind of change to a table.
type EditKind uint8

// The kinds of edit.
const (
	// AddColumn adds Column. Existing rows get its Fill, or NULL if it has none.
	AddColumn EditKind = iota + 1
	// ChangeColumn gives the column called Name the name, type, labels and nullability of Column.
	ChangeColumn
	// DropIndex drops the index called Name, and DropConstraint the check or foreign key.
	DropIndex
	DropConstraint
	// RenameTable renames the table to Name, in its schema. It comes last.
	RenameTable
)

// Edit is one change to a table.
type Edit struct {
	Kind   EditKind
	Name   string
	Column Column
}

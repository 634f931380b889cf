// Package connector is the seam between the engine and the databases: one row and type model, and the interfaces
// that each database meets. A connector maps to and from this model, never to another connector.
package connector

import "slices"

// State says whether a value is there, and if not, why.
type State uint8

// The states of a value.
const (
	// Null is SQL's NULL, and the zero Value.
	Null State = iota
	// Present values have their canonical form in Text.
	Present
	// Unchanged stands in the after image of an update for a value that the update left alone.
	Unchanged
	// Unknown is a value that the log does not carry.
	Unknown
	// Unfit is a mapped value that the target cannot hold. It keeps its text, for a reject, and is never written.
	Unfit
)

// Value is one column of one row. Text is the canonical form of the column's Kind, so rows pass between a reader
// and a writer as slices of the bytes that were received, and decimals never pass through floats.
type Value struct {
	Text  string
	State State
}

// Of returns a present value.
func Of(text string) Value { return Value{Text: text, State: Present} }

// Known reports whether the value is present or NULL.
func (v Value) Known() bool { return v.State <= Present }

// Row has one value for each column of its Table, in order. Whoever receives a row may keep it.
type Row []Value

// valueSize is the memory that a Value takes beside its text.
const valueSize = 24

// Size estimates the memory that the row holds, in bytes.
func (r Row) Size() int {
	size := len(r) * valueSize
	for _, v := range r {
		size += len(v.Text)
	}
	return size
}

// Unfit reports whether the row has a value that the target cannot hold.
func (r Row) Unfit() bool {
	for _, v := range r {
		if v.State == Unfit {
			return true
		}
	}
	return false
}

// Holds reports whether the row has a present value at each of the places.
func (r Row) Holds(places []int) bool {
	return !slices.ContainsFunc(places, func(place int) bool { return r[place].State != Present })
}

// Slab hands out rows that share one allocation. The zero Slab is ready for use.
type Slab struct {
	free []Value
	// length is that of the last allocation, and held the size of its rows.
	length, held int
}

const (
	slabValues = 512
	slabBytes  = 256 << 10
)

// Row returns a row of n NULLs. Allocations start small, as a task may have a slab for each of thousands of tables.
func (s *Slab) Row(n int) Row {
	if len(s.free) < n {
		s.length, s.held = max(n, min(2*s.length, slabValues)), 0
		s.free = make([]Value, s.length)
	}
	row := s.free[:n:n]
	s.free = s.free[n:]
	return row
}

// Filled is told of each row once it has its values. The slab and each of its rows keep all the others in memory, so
// large rows must not share one.
func (s *Slab) Filled(row Row) {
	if s.held += row.Size(); s.held > slabBytes {
		*s = Slab{}
	}
}

// Op is what a change does to a table.
type Op uint8

// The operations.
const (
	Insert Op = iota + 1
	Update
	Delete
	Truncate
)

func (o Op) String() string { return [...]string{"", "insert", "update", "delete", "truncate"}[o] }

// Change is what happened to one row. Updates and deletes have Before, with at least the key known; inserts and
// updates have After. An update that keeps its key may leave Before nil where the log has no before image.
type Change struct {
	Op            Op
	Before, After Row
}

// Old returns the image that holds the key under which the change finds its row.
func (c Change) Old() Row {
	if c.Before != nil {
		return c.Before
	}
	return c.After
}

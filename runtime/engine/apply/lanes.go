package apply

import (
	"hash/crc32"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// spreadChanges is the number of a table's changes from which dividing them repays the further statements.
const spreadChanges = 256

// Divide plans so many lanes for changes. No change depends on one in another lane, so they can be committed in any
// order. It returns nil where a change reaches beyond its own table.
func (w *Writer) Divide(changes []Change, count int, until connector.Position) []ledger.Lane {
	sizes, tied := map[*Table]int{}, map[*Table]bool{}
	var tables []*Table
	for i := range changes {
		c, t := &changes[i], changes[i].Table
		if len(t.Target.Triggers) > 0 || c.Manner == Note || c.Manner == Cascade && len(t.Links) > 0 {
			return nil
		}
		if sizes[t]++; sizes[t] == 1 {
			tables, tied[t] = append(tables, t), !t.rowsStandAlone() || w.rejected.inTable(t)
		}
		if c.Manner == Cascade || c.Op == connector.Truncate || t.moves(c.Change) {
			tied[t] = true
		}
	}
	slices.SortStableFunc(tables, func(a, b *Table) int { return sizes[b] - sizes[a] })
	lanes, loads := make([]ledger.Lane, count), make([]int, count)
	var spread []string
	for _, t := range tables {
		if !tied[t] && sizes[t] >= spreadChanges {
			spread = append(spread, t.id)
			continue
		}
		lightest := slices.Index(loads, slices.Min(loads))
		if t.Shared {
			lightest = 0
		}
		lanes[lightest].Whole, loads[lightest] = append(lanes[lightest].Whole, t.id), loads[lightest]+sizes[t]
	}
	slices.Sort(spread)
	for number := range lanes {
		lane := &lanes[number]
		lane.Number, lane.Of, lane.Until, lane.Spread = number, count, until, spread
		slices.Sort(lane.Whole)
	}
	return lanes
}

// rowsStandAlone reports whether rows with keys that are spelled differently can never be in each other's way. The
// source's indexes count too, as the target may have got them since it was described.
func (t *Table) rowsStandAlone() bool {
	binds := func(key []string) func(connector.Index) bool {
		return func(i connector.Index) bool {
			return (i.Unique || i.Constraint) && (i.Special != "" || !slices.Equal(i.Columns, key))
		}
	}
	return !t.keyless() && !t.Shared &&
		!slices.ContainsFunc(t.identity, func(place int) bool { return t.View.Columns[place].Type.Loose }) &&
		!slices.ContainsFunc(t.Target.Indexes, binds(t.View.Key)) && !slices.ContainsFunc(t.Table.Indexes, binds(t.Table.Key))
}

// In reports whether a change is of a lane's tables and keys. Stored lanes rely on the hash, so it must never change.
func (c *Change) In(lane *ledger.Lane) bool {
	if _, whole := slices.BinarySearch(lane.Whole, c.Table.id); whole {
		return true
	}
	_, spread := slices.BinarySearch(lane.Spread, c.Table.id)
	return spread && c.Old() != nil && int(crc32.ChecksumIEEE([]byte(c.Table.keyOf(c.Old())))>>8)%lane.Of == lane.Number
}

package mapping

import (
	"cmp"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// Change returns what a source change means for the target, in the shape of View, and false if it means nothing. An
// update that takes a row into or out of the filter becomes an insert or a delete. With a *ValueError it returns the
// whole change too. An old value that is Unfit is no error unless the row is found by it.
func (m *Map) Change(change connector.Change) (connector.Change, bool, error) {
	if change.Op == connector.Update {
		change.After = Completed(change)
	}
	if len(m.Filter) > 0 && change.Op != connector.Truncate {
		var err error
		if change, err = m.filter(change); change.Op == 0 {
			return change, false, err
		}
	}
	if (change.Op == connector.Delete || change.Op == connector.Truncate) && !m.Rules.Deletes() {
		return connector.Change{}, false, nil
	}
	var errBefore, errAfter error
	if change.Before != nil {
		if change.Before, errBefore = m.Row(change.Before); errBefore != nil && m.findable(change.Before) {
			errBefore = nil
		}
	}
	if change.After != nil {
		change.After, errAfter = m.Row(change.After)
	}
	return change, true, cmp.Or(errAfter, errBefore)
}

func (m *Map) findable(row connector.Row) bool {
	return m.key != nil && !slices.ContainsFunc(m.key, func(place int) bool { return row[place].State != connector.Present })
}

// Completed returns a change's after image with the Unchanged values that its before image has.
func Completed(change connector.Change) connector.Row {
	after, owned := change.After, false
	for place, old := range change.Before {
		if after != nil && after[place].State == connector.Unchanged && old.Known() {
			if !owned {
				after, owned = slices.Clone(after), true
			}
			after[place] = old
		}
	}
	return after
}

// filter returns the part of a change that lies within the filter, or the zero Change.
func (m *Map) filter(change connector.Change) (connector.Change, error) {
	old := change.Old()
	// Where the log does not say that the old row was outside, it may be in the target.
	unsure := change.Op != connector.Insert && (!known(old, m.filtered) || change.Before == nil && !m.keyFiltered())
	was := change.Op != connector.Insert && (unsure || m.Filter.Match(m.Table, old))
	if change.Op != connector.Delete && !known(change.After, m.filtered) {
		return connector.Change{}, m.partialImage()
	}
	stays := change.Op != connector.Delete && m.Filter.Match(m.Table, change.After)
	switch {
	case stays && unsure, stays && !was && slices.ContainsFunc(m.Reads, func(place int) bool { return change.After[place].State == connector.Unchanged }):
		return connector.Change{}, m.partialImage()
	case stays && was:
		return change, nil
	case stays:
		return connector.Change{Op: connector.Insert, After: change.After}, nil
	case was:
		return connector.Change{Op: connector.Delete, Before: old}, nil
	default:
		return connector.Change{}, nil
	}
}

// keyFiltered reports whether the filter reads only the key.
func (m *Map) keyFiltered() bool {
	return !slices.ContainsFunc(m.filtered, func(place int) bool { return !slices.Contains(m.Table.Key, m.Table.Columns[place].Name) })
}

func known(row connector.Row, places []int) bool {
	return !slices.ContainsFunc(places, func(place int) bool { return !row[place].Known() })
}

func (m *Map) partialImage() error {
	return api.Finding{
		Code: api.CodeRowImage, Attribute: attribute, Table: m.Source.String(),
		Message: "the log lacks values that are needed to apply the filter to a change",
		Remedy:  "Have the source log whole rows, and reload the table.",
	}
}

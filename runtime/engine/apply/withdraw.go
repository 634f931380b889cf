package apply

import (
	"context"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// Missing reports, for the key of each row, whether the source lacks it.
type Missing func(ctx context.Context, rows []connector.Row) ([]bool, error)

// Withdraw deletes the rejected rows that the source no longer has, with their rejects. Where no log tells of a
// delete, a replay would otherwise bring such a row back.
func (w *Writer) Withdraw(ctx context.Context, t *Table, missing Missing) error {
	if !w.rejected.inTable(t) {
		return nil
	}
	var refs []ledger.RejectRef
	var keys []connector.Row
	err := w.Ledger.Rejects(ctx, w.Session, func(r ledger.Reject) error {
		if r.Op != connector.Delete {
			refs, keys = append(refs, r.RejectRef), append(keys, t.onlyKey(t.restore(r).After))
		}
		return nil
	}, t.id)
	if err != nil || refs == nil {
		return err
	}
	gone, err := missing(ctx, keys)
	if err != nil {
		return err
	}
	var withdrawn []ledger.RejectRef
	var deletes []Change
	for i, key := range keys {
		if !gone[i] {
			continue
		}
		// A key that does not fit is not in the target.
		if withdrawn = append(withdrawn, refs[i]); key.Holds(t.identity) {
			deletes = append(deletes, Change{Change: connector.Change{Op: connector.Delete, Before: key}, Table: t, Manner: Overwrite})
		}
	}
	w.staged.pending -= int64(len(withdrawn))
	if err := w.Ledger.RemoveReject(ctx, w.Session, withdrawn...); err != nil {
		return err
	}
	_, err = w.Trace(ctx, deletes)
	return err
}

// onlyKey returns a row with nothing but the key of a rejected one, as today's mapping gives it.
func (t *Table) onlyKey(row connector.Row) connector.Row {
	key := make(connector.Row, len(row))
	for _, place := range t.identity {
		key[place] = row[place]
	}
	key, _ = t.Fit(key) // The row itself shows what does not fit.
	return key
}

package apply

import (
	"context"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// net is the net effect of a run of changes on one key: first a delete, then an insert or update. With neither, a
// row came and went, and the key must have been free.
type net struct {
	// key finds the row that was there before the run.
	key connector.Row
	// deleted is set if that row goes, and needed if an update relied on it before then.
	deleted, needed bool
	op              connector.Op
	row             connector.Row
	moved           bool
}

// absorb adds the key's next change, or reports that the two cannot be told as one.
func (n *net) absorb(c connector.Change) bool {
	switch {
	case n.moved || (c.Op == connector.Insert) != (n.op == 0):
		return false
	case c.Op == connector.Insert:
		n.op, n.row = connector.Insert, c.After
	case c.Op == connector.Update:
		n.row = overlay(n.row, c.After)
	case n.op == connector.Update:
		n.op, n.deleted, n.needed = 0, true, true
	default:
		n.op = 0
	}
	return true
}

// reducer gathers the changes of one keyed table, and writes them as sets whenever the next cannot join them.
type reducer struct {
	w     *Writer
	t     *Table
	index map[string]int
	nets  []net
}

func (r *reducer) add(ctx context.Context, c connector.Change) error {
	c.After = spareLarge(c)
	key := r.t.keyOf(c.Old())
	moved := r.t.moves(c)
	newKey := key
	if moved {
		c.After = overlayAt(c.Before, c.After, r.t.identity)
		newKey = r.t.keyOf(c.After)
	}
	at, known := r.index[key]
	if known && !moved && r.nets[at].absorb(c) {
		return nil
	}
	if !known && moved {
		_, known = r.index[newKey]
	}
	if known {
		if err := r.flush(ctx); err != nil {
			return err
		}
	}
	n := net{key: c.Old(), op: c.Op, row: c.After, moved: moved}
	if c.Op == connector.Delete {
		n.op, n.deleted = 0, true
	}
	if r.index == nil {
		r.index = map[string]int{}
	}
	r.index[key] = len(r.nets)
	if moved {
		r.index[newKey] = len(r.nets)
	}
	r.nets = append(r.nets, n)
	return nil
}

// largeValue is the size from which a value is not sent again by an update that leaves it alone.
const largeValue = 8 << 10

func spareLarge(c connector.Change) connector.Row {
	after, owned := c.After, false
	for place := 0; c.Op == connector.Update && place < len(c.Before); place++ {
		if len(after[place].Text) >= largeValue && after[place] == c.Before[place] {
			if !owned {
				after, owned = slices.Clone(after), true
			}
			after[place] = connector.Value{State: connector.Unchanged}
		}
	}
	return after
}

// overlayAt is overlay for some places only.
func overlayAt(older, newer connector.Row, places []int) connector.Row {
	row := slices.Clone(newer)
	for _, p := range places {
		if unchanged(row[p]) {
			row[p] = older[p]
		}
	}
	return row
}

// flush writes deletes, then updates, then inserts, which frees unique values before they are taken again.
func (r *reducer) flush(ctx context.Context) error {
	t := r.t
	if t.sortable {
		slices.SortFunc(r.nets, func(a, b net) int {
			return compareKeys(a.key[t.identity[0]].Text, b.key[t.identity[0]].Text, t.numbered)
		})
	}
	var free []connector.Row
	deletes, needed := t.batch(connector.Delete, false), t.batch(connector.Delete, true)
	inserts := t.batch(connector.Insert, false)
	updates := updateSets{t: t}
	for _, n := range r.nets {
		switch {
		// Columns that only the target has are reset by a delete and an insert, and kept by an update.
		case n.deleted && n.op == connector.Insert && !t.Extra:
			updates.add(n.key, n.row, differ(n.key, n.row, t.identity))
			continue
		case n.needed:
			needed.Keys = append(needed.Keys, n.key)
		case n.deleted:
			deletes.Keys = append(deletes.Keys, n.key)
		case n.op == 0:
			free = append(free, n.key)
		}
		switch n.op {
		case connector.Insert:
			inserts.Rows = append(inserts.Rows, n.row)
		case connector.Update:
			updates.add(n.key, n.row, n.moved)
		}
	}
	r.index, r.nets = nil, r.nets[:0]
	if len(free) > 0 {
		query := connector.Query{Table: t.View, Columns: t.identity, Match: t.identity, Keys: free, Limit: 1}
		if err := r.w.Session.Read(ctx, query, func(connector.Row) error { return connector.ErrMismatch }); err != nil {
			return err
		}
	}
	return r.w.send(ctx, slices.Concat([]*connector.Batch{deletes, needed}, updates.batches, []*connector.Batch{inserts})...)
}

// compareKeys roughly orders keys as an index does, so that a set visits each of its pages once.
func compareKeys(a, b string, numbers bool) int {
	if numbers && len(a) != len(b) {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}

func (t *Table) batch(op connector.Op, strict bool) *connector.Batch {
	batch := &connector.Batch{Table: t.View, Op: op, Strict: strict}
	if op != connector.Insert {
		batch.Match, batch.Keyless = t.identity, t.keyless()
	}
	return batch
}

// updateSets sorts updates by the columns that they write.
type updateSets struct {
	t       *Table
	batches []*connector.Batch
	// byShape finds the batch of a mask of written columns.
	byShape map[string]*connector.Batch
	mask    []byte
}

func (u *updateSets) add(key, row connector.Row, moved bool) {
	u.mask = u.mask[:0]
	for _, v := range row {
		if v.Known() {
			u.mask = append(u.mask, 1)
		} else {
			u.mask = append(u.mask, 0)
		}
	}
	if !moved {
		for _, p := range u.t.identity {
			u.mask[p] = 0
		}
	}
	batch := u.byShape[string(u.mask)]
	if batch == nil {
		batch = u.open()
	}
	batch.Keys, batch.Rows = append(batch.Keys, key), append(batch.Rows, row)
}

func (u *updateSets) open() *connector.Batch {
	batch := u.t.batch(connector.Update, true)
	for place, written := range u.mask {
		if written == 1 {
			batch.Columns = append(batch.Columns, place)
		}
	}
	if batch.Columns == nil {
		batch.Columns = u.t.identity
	}
	if u.byShape == nil {
		u.byShape = map[string]*connector.Batch{}
	}
	u.byShape[string(u.mask)], u.batches = batch, append(u.batches, batch)
	return batch
}

package stream

import (
	"context"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// maxDoubts bounds the keys that a route remembers. Past it, all of them are in doubt.
const maxDoubts = 50_000

// doubts knows which rows of a replayed table may have values from later than the change at hand. An update that
// leaves a value unchanged cannot rely on such a row, so the value is read from the source. What is read may be from
// later still: the row stays in doubt, and the replay goes on, until the log has passed that read.
type doubts struct {
	// all is the position up to which every row is in doubt, and keys has the later ones of single rows.
	all  connector.Position
	keys map[string]connector.Position
	// extended is the parcel for whose read the replay was last extended.
	extended int
}

// reread fills in the unchanged values of the first event, if its row is in doubt.
func (r *router) reread(ctx context.Context, route *Route, events []connector.Event) error {
	d, t := &route.doubts, route.Table.Table
	key := t.Places(t.Key)
	from, to := t.KeyOf(events[0].Old(), key), t.KeyOf(events[0].After, key)
	switch until := d.keys[from]; {
	case r.within(&d.all):
	case from == to:
		return nil // The changes that follow put it right. Only a row that moves would escape them.
	case !r.within(&until):
		delete(d.keys, to)
		return nil
	}
	err := r.source.complete(ctx, route.Table, events, connector.Unchanged, true)
	if err == nil && d.extended != r.parcels {
		route.Until, err = route.Extend(ctx)
		d.extended, r.out.goal = r.parcels, route.Until
	}
	if len(d.keys) >= maxDoubts {
		d.all, d.keys = route.Until, nil
	}
	if d.keys == nil {
		d.keys = map[string]connector.Position{}
	}
	d.keys[strings.Clone(to)] = route.Until // The copy lets go of the row's memory.
	return err
}

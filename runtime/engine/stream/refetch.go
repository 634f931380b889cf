package stream

import (
	"context"
	"slices"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// visibleWithin is how long a commit may be in the log before queries see it, where the source cannot tell.
const visibleWithin = 25 * time.Millisecond

// refetcher reads from the source what the log leaves out. A value may then be newer than its change, but the change
// that made it follows.
type refetcher struct {
	db      connector.Database
	log     connector.Stream
	session connector.Session
	// rows has what was read for the events at hand, by key.
	rows map[*apply.Table]map[string]connector.Row
}

func (f *refetcher) forget() { f.rows = nil }

func (f *refetcher) close() {
	if f.session != nil {
		f.session.Close()
	}
}

func has(t *apply.Table, after connector.Row, state connector.State) bool {
	return after != nil && slices.ContainsFunc(t.Reads, func(place int) bool { return after[place].State == state })
}

// complete fills in the values of a state in the first event, and reads for the later ones of its table at the same
// time: in a replay also for those that leave values unchanged.
func (f *refetcher) complete(ctx context.Context, t *apply.Table, events []connector.Event, state connector.State, replay bool) error {
	if len(t.Table.Key) == 0 {
		return api.Finding{
			Code: api.CodeUnsupported, Table: t.Table.String(), Message: "the log lacks some columns, and the table has no key to read them by",
			Remedy: "Exclude its generated columns, or give it a key or key_columns.",
		}
	}
	key := t.Table.Places(t.Table.Key)
	if f.rows[t] == nil {
		if err := f.fetch(ctx, t, key, events, replay); err != nil {
			return err
		}
	}
	after := events[0].After
	now := f.rows[t][t.Table.KeyOf(after, key)]
	for _, place := range t.Reads {
		switch {
		case after[place].State != state:
		case now != nil:
			after[place] = now[place]
		case state == connector.Unknown:
			after[place] = connector.Value{} // The row is gone, and a later change says so.
		}
	}
	return nil
}

func (f *refetcher) fetch(ctx context.Context, t *apply.Table, key []int, events []connector.Event, replay bool) (err error) {
	if f.session == nil {
		if f.session, err = f.db.Session(ctx, ""); err != nil {
			return err
		}
	}
	if err := f.reveal(ctx, events[len(events)-1].Time); err != nil {
		return err
	}
	rows := map[string]connector.Row{}
	query := connector.Query{Table: t.Table, Columns: slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.Reads, key)))), Match: key}
	for i := range events {
		event := &events[i]
		if event.Kind != connector.Changed || event.Table != events[0].Table {
			continue
		}
		after := mapping.Completed(event.Change)
		if !has(t, after, connector.Unknown) && (!replay || !has(t, after, connector.Unchanged)) {
			continue
		}
		if _, seen := rows[t.Table.KeyOf(after, key)]; !seen {
			rows[t.Table.KeyOf(after, key)], query.Keys = nil, append(query.Keys, after)
		}
	}
	if f.rows == nil {
		f.rows = map[*apply.Table]map[string]connector.Row{}
	}
	f.rows[t] = rows
	return f.session.Read(ctx, query, func(row connector.Row) error {
		rows[t.Table.KeyOf(row, key)] = row
		return nil
	})
}

// reveal waits until queries see the events at hand, the last of which has the given time.
func (f *refetcher) reveal(ctx context.Context, last int64) error {
	if revealer, ok := f.log.(connector.Revealer); ok {
		return revealer.Reveal(ctx)
	}
	if last == 0 || time.Since(time.UnixMicro(last)) < time.Minute {
		time.Sleep(visibleWithin)
	}
	return nil
}

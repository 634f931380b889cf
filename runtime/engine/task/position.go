package task

import (
	"context"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/check"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// place gives an attached flow its checkpoint, and each table that has none its place in the log. It returns the
// checkpoint if that is new.
func place(ctx context.Context, f *flow) (position connector.Position, err error) {
	o, log := f.outline, f.source.Log()
	if !o.Streams() {
		for _, t := range o.Tables {
			if t.State.Phase == ledger.Joined {
				t.State.Phase = ledger.Loaded
			}
			t.State.From, t.State.Until, t.State.Since, t.State.Chunks = "", "", "", nil
		}
		return "", nil
	}
	afresh := o.Capture.Anchor == ""
	o.Capture.Anchor = f.state.Task.Anchor
	var now connector.Position
	barrier := func() connector.Position {
		if now == "" && err == nil {
			now, err = log.Barrier(ctx, o.Capture)
		}
		return now
	}
	start := o.Asked.Start
	if afresh || start != nil {
		if start == nil {
			start = &connector.Start{}
		}
		if position, err = log.Locate(ctx, o.Capture, *start); err != nil {
			return "", err
		}
		// The target may already have the changes that follow a point in the past.
		var until connector.Position
		if afresh && (start.Position != "" || !start.Time.IsZero()) {
			until = barrier()
		} else if !afresh && !log.Covers(position, f.state.Position) {
			until = f.state.Reached(log)
		}
		if afresh || until != "" {
			f.state.Lanes = nil
		}
		for _, t := range o.Tables {
			jump(log, t, position, until, afresh)
		}
		for _, watched := range o.Watched {
			watched.Since = position
		}
		return position, err
	}
	for _, t := range o.Tables {
		if t.State.Phase == ledger.Loaded && t.State.From == "" {
			t.State.From = barrier()
		}
		if t.State.Since == "" {
			t.State.Since = barrier()
		}
	}
	for _, watched := range o.Watched {
		if watched.Since == "" {
			watched.Since = barrier()
		}
	}
	return "", err
}

// jump makes a table go on from a new checkpoint.
func jump(log connector.Log, t *check.Table, position, until connector.Position, afresh bool) {
	state := t.State
	state.Since = position
	if t.Owed() {
		state.Owe(state.Method)
		return
	}
	if afresh {
		state.From, state.Until = "", ""
	}
	// Rows that were loaded after the new point stay exact by skipping up to their snapshot, unless it goes back.
	if state.From == "" || until != "" || log.Covers(position, state.From) {
		if until != "" && len(t.Table.Key) > 0 {
			state.Until, state.Filled = latest(log, until, state.Until, state.From), false
		}
		state.From = position
	}
}

// latest returns the position that covers the others. Empty ones do not count.
func latest(log connector.Log, positions ...connector.Position) (last connector.Position) {
	for _, p := range positions {
		if p != "" && (last == "" || log.Covers(p, last)) {
			last = p
		}
	}
	return last
}

// join takes loaded tables into the stream. The checkpoint goes back to the oldest of their snapshots, and the
// tables that were streaming note where they are, so that they skip what they have.
func (f *flow) join(ctx context.Context) error {
	o, log := f.outline, f.source.Log()
	var joining, joined []*ledger.Table
	for _, t := range o.Tables {
		switch {
		case t.State.Phase == ledger.Joined:
			joined = append(joined, t.State)
		case t.State.Phase == ledger.Loaded && (o.Forward == nil || o.Forward.Table(t.Target).State.Phase == ledger.Joined):
			joining = append(joining, t.State)
		}
	}
	// The first stream starts only once the first load is whole.
	if joining == nil || joined == nil && slices.ContainsFunc(o.Tables, (*check.Table).Owed) {
		return nil
	}
	position := joining[0].From
	if joined != nil {
		position = f.state.Position
	}
	for _, state := range joining {
		if state.Phase = ledger.Joined; log.Covers(position, state.From) {
			position = state.From
		}
	}
	if position != f.state.Position {
		for _, state := range joined {
			state.From = latest(log, state.From, f.state.Position)
		}
	}
	return f.save(ctx, position, nil)
}

// ahead returns a position if the checkpoint has not reached it, and else nothing.
func (f *flow) ahead(position connector.Position) connector.Position {
	if position == "" || f.source.Log().Covers(f.state.Position, position) {
		return ""
	}
	return position
}

// goal returns the position from which all streaming tables are exact and level, unless they are so now.
func (f *flow) goal() (goal connector.Position) {
	for _, t := range f.outline.Tables {
		if t.State.Phase == ledger.Joined {
			goal = latest(f.source.Log(), goal, f.ahead(t.State.From), f.ahead(t.State.Until))
		}
	}
	return goal
}

// level reports whether every table is in the stream, at the checkpoint.
func (f *flow) level() bool {
	return f.goal() == "" && !slices.ContainsFunc(f.outline.Tables, func(t *check.Table) bool { return t.State.Phase != ledger.Joined })
}

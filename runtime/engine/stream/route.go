package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/mapping"
)

// Route says what becomes of the changes of one subscribed table.
type Route struct {
	// Table is nil for a table that is read only for its cascades, and for the notes.
	Table *apply.Table
	// The table needs no changes up to From, and may already have those up to Until. Empty means none.
	From, Until connector.Position
	// Extend stores a later Until, and returns it: one that covers all that the source has committed.
	Extend func(context.Context) (connector.Position, error)
	doubts doubts
	// Filled is set if the rows up to Until are all from the source's own snapshots, which is no conflict.
	Filled bool
	// Home has the sites of the target table: a change that came through one does not return.
	Home     []Site
	Cascades []Cascade
	// Notes is set on the route of the other direction's notes, to that direction's ledger.
	Notes *ledger.Ledger
}

// Cascade leads from a parent's route to a child's.
type Cascade struct {
	apply.Link
	// Route is the child's place in the routes.
	Route int
	// Inexact is set where the target would not find the children by the source's collation.
	Inexact bool
}

// router turns a log's events into changes for the target.
type router struct {
	*Config
	// The open transaction.
	begin connector.Position
	came  []Site
	mark  connector.Mark

	// out is the last of so many parcels.
	out     *queue
	parcels int
	source  refetcher
}

// read feeds the applier until the log ends or fails. That comes last in line, so all before it is applied.
func (r *router) read(ctx context.Context, log connector.Stream, parcels chan<- *queue) {
	for _, route := range r.Routes {
		route.doubts = doubts{all: route.Until}
	}
	for {
		err := r.next(ctx, log)
		r.out.err, r.out.open = err, transaction{begin: r.begin, mark: r.mark}
		if len(r.out.changes) > 0 {
			r.Gauge.Seen.Add(1)
		}
		// Reading on past a very large value would hold one of them for each place in line.
		var written chan struct{}
		if r.out.size >= batchBytes {
			written = make(chan struct{})
		}
		last := r.out.ended()
		r.out.written = written
		select {
		case parcels <- r.out:
		case <-ctx.Done():
			return
		}
		if r.out = nil; last {
			return
		}
		if written != nil {
			select {
			case <-written:
			case <-ctx.Done():
				return
			}
		}
	}
}

// next routes the log's next events into a new parcel.
func (r *router) next(ctx context.Context, log connector.Stream) (err error) {
	defer connector.Contain(&err)
	r.out = &queue{}
	r.parcels++
	r.source.forget()
	events, err := log.Next(ctx)
	r.out.changes = make([]apply.Change, 0, len(events))
	for i := 0; i < len(events) && err == nil && r.out.ending == nil; i++ {
		err = r.route(ctx, events[i:])
	}
	return err
}

// route takes the first of the events. It sees the others so that it can read ahead for them.
func (r *router) route(ctx context.Context, events []connector.Event) (err error) {
	event := &events[0]
	switch event.Kind {
	case connector.Begin:
		r.begin, r.came, r.mark = event.Position, nil, r.Mark
		if event.Detail != nil && event.Detail.Mark != "" {
			r.came = sitesOf(event.Detail.Mark)
			r.mark, err = MarkOf(slices.Concat(r.came, sitesOf(r.Mark)))
		}
	case connector.Changed:
		return r.change(ctx, events)
	case connector.Progress:
		r.begin = event.Position
		fallthrough
	case connector.Commit:
		r.out.close(transaction{begin: r.begin, position: event.Position, time: event.Time, mark: r.mark, store: event.Store})
	case connector.Altered:
		r.out.ending = &Ending{Position: event.Position, Alterations: event.Detail.Alterations}
	default:
		err = fmt.Errorf("unknown kind of log event: %d", event.Kind)
	}
	return err
}

// within reports whether the open transaction is at or before a bound, and forgets a bound that is passed.
func (r *router) within(bound *connector.Position) bool {
	if *bound != "" && !r.Log.Covers(*bound, r.begin) {
		*bound = ""
	}
	return *bound != ""
}

func (r *router) change(ctx context.Context, events []connector.Event) error {
	event := &events[0]
	route := r.Routes[event.Table]
	if route.Notes != nil {
		return r.note(route.Notes, event.Change)
	}
	if r.came != nil && (r.ExcludeReplicated || slices.ContainsFunc(route.Home, func(s Site) bool { return slices.Contains(r.came, s) })) {
		r.Gauge.SkippedOwn.Add(1)
		r.Logger.Debug("skipped a replicated change", "table", r.Capture.Tables[event.Table].Table.TableName, "position", r.begin)
		return nil
	}
	if route.Table != nil && !r.within(&route.From) {
		if event.Op == connector.Truncate {
			r.truncate(route, event)
		} else if err := r.row(ctx, route, events); err != nil {
			return err
		}
	}
	if !event.NoCascade {
		r.cascade(route, event.Change)
	}
	return nil
}

func (r *router) row(ctx context.Context, route *Route, events []connector.Event) error {
	t := route.Table
	change := apply.Change{Table: t, Position: r.begin}
	replay := r.within(&route.Until)
	switch {
	case replay && len(t.View.Key) == 0:
		return api.Finding{
			Code: api.CodeUnsupported, Table: t.Table.String(),
			Message: "the table has no key, and was written to while its load began, so a change may or may not be in the loaded rows",
			Remedy:  "Reload it while it is quiet, or give it a key or key_columns.",
		}
	case replay && (t.Rule == nil || route.Filled):
		change.Manner = apply.Replay
	case !t.Rules.Deletes() && t.Rule == nil && len(t.View.Key) > 0:
		change.Manner = apply.Overwrite // The key may be that of a row whose delete was skipped.
	}
	if err := r.complete(ctx, route, events, replay); err != nil {
		return err
	}
	var wanted bool
	var err error
	change.Change, wanted, err = t.Change(events[0].Change)
	if err != nil {
		if _, change.Unfit = errors.AsType[*mapping.ValueError](err); !change.Unfit {
			return err
		}
	}
	if wanted {
		r.out.add(change)
	}
	return nil
}

// complete gives the first event the values that the target needs and the log left out.
func (r *router) complete(ctx context.Context, route *Route, events []connector.Event, replay bool) error {
	t, event := route.Table, &events[0]
	event.After = mapping.Completed(event.Change)
	if has(t, event.After, connector.Unknown) {
		if err := r.source.complete(ctx, t, events, connector.Unknown, replay); err != nil {
			return err
		}
	}
	if replay && has(t, event.After, connector.Unchanged) {
		return r.reread(ctx, route, events)
	}
	return nil
}

func (r *router) truncate(route *Route, event *connector.Event) {
	t := route.Table
	change := apply.Change{Change: connector.Change{Op: connector.Truncate}, Table: t, Position: r.begin}
	told := !t.Shared
	if told && event.Detail != nil && event.Detail.Where != nil {
		change.Scope = &apply.Scope{}
		change.Scope.Where, told = t.TargetFilter(event.Detail.Where)
	}
	switch {
	case !t.Rules.Deletes():
	case told:
		r.out.add(change)
	default:
		r.reload(event.Table, "a TRUNCATE removed rows that cannot be told from others in the target")
	}
}

func (r *router) cascade(route *Route, parent connector.Change) {
	for _, cascade := range route.Cascades {
		change, acts := cascade.Follow(parent)
		if !acts || r.within(&r.Routes[cascade.Route].From) {
			continue
		}
		if cascade.Inexact || r.within(&r.Routes[cascade.Route].Until) {
			r.reload(cascade.Route, "a foreign key cascaded to rows that cannot be found exactly in the target")
			return
		}
		change.Position = r.begin
		r.out.add(change)
	}
}

func (r *router) reload(table int, reason string) {
	r.out.ending = &Ending{Alterations: []connector.Alteration{{Table: table, Reload: reason}}}
}

func (r *router) note(from *ledger.Ledger, change connector.Change) error {
	note, ok, err := from.ReadNote(change)
	if !ok {
		return err
	}
	for _, route := range r.Routes {
		t := route.Table
		if t == nil || t.Table.TableName != note.Table || t.Rule == nil || r.within(&route.From) {
			continue
		}
		// A note is in the shape of the table that this direction reads, so it is mapped as that table's rows are.
		rows := [2]connector.Row{note.Key, note.Row}
		for i, row := range rows {
			if row == nil {
				continue
			}
			source := apply.Reshape(t.Table, row, note.Columns, func(int) connector.Value { return connector.Value{State: connector.Unchanged} })
			if rows[i], err = t.Row(source); err != nil {
				return err
			}
		}
		// A correction comes from the other side alone, wherever the changes beside its note came from.
		r.mark = r.Mark
		r.out.add(apply.Change{
			Change: connector.Change{Before: rows[0], After: rows[1]}, Table: t, Manner: apply.Note, Position: r.begin, Scope: &apply.Scope{Seal: note.Seal},
		})
	}
	return nil
}
